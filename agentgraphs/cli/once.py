"""One run of `agentgraphs run`, through its pauses, to its answer and files."""

import argparse
import json
import sys
import warnings
from contextlib import nullcontext
from typing import Any, TextIO

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from agentgraphs.cli import FAILED, options, say
from agentgraphs.cli.deciding import decide
from agentgraphs.cli.outcome import shortfalls, writes_made
from agentgraphs.cli.request import NO_TASK, check_request, pattern_for, read_request
from agentgraphs.cli.reuse import keep_plan
from agentgraphs.cli.threads import Job, Thread, open_thread
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.tool.changes import read_changes
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.display import write_report
from agentgraphs.display.trace import Trace, Watched
from agentgraphs.display.watching import follow, view_for
from agentgraphs.display.wording import printable
from agentgraphs.errors import InputError
from agentgraphs.specs import Pattern


def run_once(args: argparse.Namespace, results: TextIO) -> int:
    with open_thread(args.thread, args.db) as thread:
        graph, start, config = _prepare(args, thread)
        trace = Trace(graph.get_name())
        options.start_local_models(args)
        try:
            is_answered = _see_through(trace, graph, start, config, args)
        except BaseException:
            # A named thread keeps its record, and resumes with no write made twice.
            if not args.thread and (made := writes_made(read_changes(graph, config))):
                say(f"warning: the run had already made these writes: {made}")
            raise
        finally:
            if args.report and trace.state:  # A run that failed is the one to look into.
                write_report(Watched(trace), args.report)
        if args.json:
            print(as_json_line(trace.output), file=results)
        elif args.quiet:
            print(printable(trace.answer), file=results)
        results.flush()
        try:
            if args.save_plan:
                given = trace.state["_turn"]["given"]
                keep_plan(trace.name, trace.task, trace.output, given, args.save_plan)
        finally:
            thread.mark_answered()
    reasons = shortfalls(graph, trace.output) if is_answered else ["nobody replied to its question"]
    if reasons:
        say(f"error: the job is not complete: {'; '.join(reasons)}")
    return FAILED if reasons else 0


def as_json_line(output: dict[str, Any]) -> str:
    messages = [{"type": m.type, "content": m.text} for m in output.get("messages", ())]
    return json.dumps(output | {"messages": messages} if messages else output)


def _prepare(args: argparse.Namespace, thread: Thread) -> tuple[Graph, Any, RunnableConfig]:
    """The graph, its input, which is None to resume, and its config."""
    request = read_request(args, may_resume=bool(thread.unfinished))
    resumed = _job_to_resume(thread, request)
    if not resumed and "task" not in request:
        raise InputError(NO_TASK)
    pattern = pattern_for(request, args, thread.pattern)
    chosen, tools = Pattern.parse(pattern), options.load_tools(args)
    names = sorted(make_toolbox(tools))
    gated = options.names_in(args.approve)
    asked: dict[str, Any] = {
        "review_plan": args.review,
        "approve_tools": names if "all" in gated else gated,
        "read_only": options.load_read_only(args),
        "trust": options.load_trust(args),
    }
    if resumed:
        thread.check_resumable(pattern, names, asked)
    else:
        thread.check_guarded(asked["trust"])
    job = resumed or Job.of(request, **asked)
    graph = options.build_graph(chosen, args, tools, checkpointer=thread.saver, **job.options)
    if not resumed:
        check_request(request, graph, args)
        _refuse_blind_retry(thread, request, graph)
    elif not args.quiet:
        print(f"Resuming: {job.title}", file=sys.stderr)
    return graph, None if resumed else request, thread.config(pattern, names, job)


def _refuse_blind_retry(thread: Thread, request: dict[str, Any], graph: Graph) -> None:
    """A scheduler runs a failed command again. As a new turn, that would repeat its writes."""
    if not (thread.latest and thread.latest.is_for(request)):
        return
    last = graph.get_state({"configurable": {"thread_id": thread.name}}).values
    changes = last.get("changes") or []
    # A model is told what was made, and can go on from there. A saved plan or a recipe cannot.
    is_fixed = not request.keys().isdisjoint({"saved_plan", "recipe"})
    is_unknown = any(change["status"] == "unknown" for change in changes)
    if (made := writes_made(changes)) and (is_unknown or (is_fixed and shortfalls(graph, last))):
        raise InputError(
            f"This job has already run on the thread {thread.name!r}, and stopped after these "
            f"writes: {made}. Check them. To run it again from the top, use another --thread."
        )


def _job_to_resume(thread: Thread, request: dict[str, Any]) -> Job | None:
    """The thread's unfinished job, unless this is a different task."""
    job = thread.unfinished
    if not job or "task" not in request or job.is_for(request):
        return job
    warnings.warn("The thread's last task was unfinished, and is given up.", stacklevel=1)
    return None


def _see_through(
    trace: Trace, graph: Graph, start: Any, config: RunnableConfig, args: argparse.Namespace
) -> bool:
    """Run to the end, asking at each pause. False if it ended at a question that got no reply."""
    later = " Run the same command again to resume." if args.thread else ""
    last = None
    try:
        while True:
            view = nullcontext(lambda: None) if args.quiet else view_for(trace, sys.stdout)
            follow(trace, view, graph, start, config, durability="sync")
            if not trace.pauses:
                return True
            replies = {key: decide(ask.value, last) for key, ask in trace.pauses.items()}
            last = next(iter(replies.values()))  # A review is the only pause of its node.
            start = Command(resume=replies)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(later) from None
    except EOFError:
        match [pause.value for pause in trace.pauses.values()]:
            case [{"type": "question", "question": question}] if not args.thread:
                # No reply can ever come, so it ends as a run with no checkpointer does.
                trace.end_with(question)
                if not (args.json or args.quiet):
                    print(f"Answer: {printable(question)}")
                return False
        raise InputError(f"The run needs a decision, and there is nobody to ask.{later}") from None
