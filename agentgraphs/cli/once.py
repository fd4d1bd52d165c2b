"""One run of `agentgraphs run`, through its pauses, to its answer and files."""

import argparse
import json
import sys
import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TextIO

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from agentgraphs.cli import FAILED, options, say
from agentgraphs.cli.deciding import decide
from agentgraphs.cli.outcome import shortfalls, writes_made
from agentgraphs.cli.request import NO_TASK, check_request, pattern_for, read_request
from agentgraphs.cli.reuse import keep_plan
from agentgraphs.cli.reviewing import (
    foreseen_refusal,
    is_review,
    needs_a_person,
    print_planned,
    review,
    rule_of,
    wants_review,
    why_asked,
)
from agentgraphs.cli.saving import save_files
from agentgraphs.cli.threads import Job, Thread, hashes_of, open_thread
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.tool.change_review import always_asking, tally
from agentgraphs.core.tool.changes import read_changes
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.display import write_report
from agentgraphs.display.trace import Trace, Watched
from agentgraphs.display.watching import follow, view_for
from agentgraphs.display.wording import printable
from agentgraphs.errors import InputError
from agentgraphs.specs import Pattern


def run_once(args: argparse.Namespace, results: TextIO) -> int:
    # A dry run sees the thread's conversation, and leaves the thread and any paused job as it was.
    with open_thread(args.thread, args.db, as_copy=args.dry_run) as thread:
        thread = replace(thread, unfinished=None, latest=None) if args.dry_run else thread
        graph, start, job, config = _prepare(args, thread)
        trace = Trace(graph.get_name())
        options.start_local_models(args, graph)
        try:
            is_answered = _see_through(trace, graph, start, job, config, args)
        except BaseException:
            # A named thread keeps its record, and resumes with no write made twice.
            if not args.thread and (made := writes_made(read_changes(graph, config))):
                say(f"warning: the run had already made these writes: {made}")
            raise
        finally:
            if args.report and trace.state:  # A run that failed is the one to look into.
                write_report(Watched(trace), args.report)
        if args.dry_run and not args.json:
            print_planned({0: trace.output["changes"]}, results)
        output = trace.output
        unsaved = save_files(output, trace.task, args) if trace.is_program else []
        if args.json:
            print(as_json_line(output), file=results)
        elif args.quiet:
            print(printable(trace.answer), file=results)
        results.flush()
        try:
            if args.save_plan:
                given = trace.state["_turn"]["given"]
                keep_plan(trace.name, trace.task, trace.output, given, args.save_plan)
        finally:
            if not unsaved:  # Otherwise the same command tries again to save them, and only that.
                thread.mark_answered()
    reasons = shortfalls(graph, trace.output) if is_answered else ["nobody replied to its question"]
    reasons += foreseen_refusal(args, graph, trace.output["changes"]) + unsaved
    if reasons:
        say(f"error: the job is not complete: {'; '.join(reasons)}")
    return FAILED if reasons else 0


def as_json_line(output: dict[str, Any]) -> str:
    messages = [{"type": m.type, "content": m.text} for m in output.get("messages", ())]
    return json.dumps(output | {"messages": messages} if messages else output)


def _prepare(args: argparse.Namespace, thread: Thread) -> tuple[Graph, Any, Job, RunnableConfig]:
    """The graph, its input, which is None to resume, its job and its config."""
    request = read_request(args, may_resume=bool(thread.unfinished))
    resumed = _job_to_resume(thread, request)
    if not resumed and "task" not in request:
        raise InputError(NO_TASK)
    pattern = pattern_for(request, args, thread.pattern)
    chosen = Pattern.parse(pattern)
    tools = options.load_tools(args, chosen)
    names = sorted(make_toolbox(tools))
    gated = options.names_in(args.approve)
    asked: dict[str, Any] = {
        "review_plan": args.review,
        "approve_tools": names if "all" in gated else gated,
        "read_only": options.load_read_only(args),
        "trust": options.load_trust(args),
        "review_changes": wants_review(args, chosen),
        "rule": args.rule,
        "files": request.get("files", []),
        "contents": hashes_of([*args.file, *args.untrusted_file]),
    }
    if resumed:
        thread.check_resumable(pattern, names, asked)
    else:
        thread.check_guarded(asked["trust"])
    job = resumed or Job.of(request, **asked)
    keywords = job.options | {"checkpointer": thread.saver}
    if chosen.name == "program":
        rule, asks = rule_of(args), job.review_changes and not args.yes
        keywords["review_changes"] = always_asking(rule) if rule and asks else rule or asks
    graph = options.build_graph(chosen, args, tools, **keywords)
    if not resumed:
        check_request(request, graph, args)
        _refuse_blind_retry(thread, request, graph)
    elif not args.quiet:
        print(f"Resuming: {job.title}", file=sys.stderr)
    return graph, None if resumed else request, job, thread.config(pattern, names, job)


def _refuse_blind_retry(thread: Thread, request: dict[str, Any], graph: Graph) -> None:
    """A scheduler runs a failed command again. As a new turn, that would repeat its writes."""
    if not (thread.latest and thread.latest.is_for(request)):
        return
    last = graph.get_state(thread.address).values
    ids = {change["id"] for change in last.get("changes") or ()}
    # The ledger knows what has been undone since, and the state does not.
    changes = [change for change in read_changes(graph, thread.address) if change["id"] in ids]
    # A model is told what was made, and can go on from there. A saved plan or a recipe cannot.
    is_fixed = not request.keys().isdisjoint({"saved_plan", "recipe"})
    made = [change for change in changes if change["status"] in ("ok", "unknown")]
    unknown = writes_made([change for change in made if change["status"] == "unknown"])
    if unknown or (made and is_fixed and shortfalls(graph, last)):
        raise InputError(
            f"This job has already run on the thread {thread.name!r}, and stopped after these "
            f"writes: {tally(made)}{f', among them {unknown}' if unknown else ''}. Check them with "
            "`agentgraphs changes`. To run it again from the top, use another --thread."
        )


def _job_to_resume(thread: Thread, request: dict[str, Any]) -> Job | None:
    """The thread's unfinished job, unless this is a different task."""
    job = thread.unfinished
    if not job or "task" not in request or job.is_for(request):
        return job
    warnings.warn("The thread's last task was unfinished, and is given up.", stacklevel=1)
    return None


def _see_through(
    trace: Trace,
    graph: Graph,
    start: Any,
    job: Job,
    config: RunnableConfig,
    args: argparse.Namespace,
) -> bool:
    """Run to the end, asking at each pause. False if it ended at a question that got no reply."""
    is_kept = args.thread and not args.dry_run
    later = " Run the same command again to resume." if is_kept else ""
    last = None

    def reply_to(request: Any) -> Any:
        if not is_review(request):
            return decide(request, last)
        # A run that began with no `--yes` may be resumed with it. A rule's wish is not overruled.
        if args.yes and not (job.rule or needs_a_person(request, job.approve_tools)):
            return {"type": "approve", "by": "--yes"}
        return review({0: request}, read_changes(graph, config))[0]

    try:
        while True:
            view = nullcontext(lambda: None) if args.quiet else view_for(trace, sys.stdout)
            follow(trace, view, graph, start, config, durability="sync")
            if not trace.pauses:
                return True
            replies = {key: reply_to(ask.value) for key, ask in trace.pauses.items()}
            last = next(iter(replies.values()))  # A review is the only pause of its node.
            start = Command(resume=replies)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(later) from None
    except EOFError:
        why = ""
        match [pause.value for pause in trace.pauses.values()]:
            case [{"type": "change_review", "changes": changes}]:
                is_only_cause = not (job.review_changes or job.approve_tools)
                why = why_asked(changes, by_rule=bool(job.rule) and is_only_cause)
            case [{"type": "tool_approval", "name": name} as call, *_]:
                why = why_asked([call | {"tool": name}], by_rule=False)
            case [{"type": "question", "question": question}] if not is_kept:
                # No reply can ever come, so it ends as a run with no checkpointer does.
                trace.end_with(question)
                if not (args.json or args.quiet):
                    print(f"Answer: {printable(question)}")
                return False
        later = " In a terminal, run the same command again to resume." if is_kept else ""
        raise InputError(
            f"The run needs a decision{why}, and there is nobody to ask.{later}"
        ) from None
