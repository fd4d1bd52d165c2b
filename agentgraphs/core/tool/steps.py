"""Calls as the steps of a turn: counted, timed, and saved with their results."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile

from langgraph.runtime import get_runtime

from agentgraphs.core.runtime.place import tokens_in
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.runtime.tracing import step_title
from agentgraphs.core.state import Outcome, Step, Update
from agentgraphs.core.tool.call import call_tool
from agentgraphs.core.tool.direct import with_direct_answer
from agentgraphs.core.tool.failures import ends_the_run, failure, not_made
from agentgraphs.core.tool.order import WriteOrder, writes

Work = Callable[[], Awaitable[Outcome]]


async def call_all(run: Run, steps: Sequence[Step], after: Sequence[Step] | None = None) -> Update:
    """Run steps whose arguments are literal values: reads in parallel, and writes in order.

    `after` is for a ReAct-style loop, and lists the earlier steps whose results the model has read.
    If the model repeats a write that it saw succeed, with no failure since, the repeat is taken to
    be deliberate and is not held.
    """
    plan = run.plan_place([(step["tool"], step["args"]) for step in steps])
    if after is not None:
        results = run.state["results"]
        read = [results[step["id"]] for step in reversed(after) if step["id"] in results]
        untroubled = takewhile(lambda one: one["status"] == "ok" and "overruled" not in one, read)
        seen = frozenset(change for result in untroubled for change in result.get("changes", ()))
        plan = replace(plan, seen=seen, told=tokens_in(read))

    # Halt the writes if a call in the same reply could not be parsed. That call has failed already,
    # and may have been meant as a write that comes before them.
    ids = [step["id"] for step in steps]
    same_reply = dropwhile(lambda step: step["id"] not in ids, after or ())
    unread = [s for s in same_reply if s["id"] not in ids and not _only_reads(run, s)]
    halted = f"Not made, because #{unread[0]['id']} could not be read." if unread else None
    # Count a call of an unknown tool as a write, so that its failure also stops the later writes.
    unknown = [step["tool"] for step in steps if step["tool"] not in run.tools]
    if unknown:
        run = replace(run, turn=run.turn | {"writes": [*run.turn.get("writes", ()), *unknown]})

    async def call(step: Step, run: Run) -> Record:
        if reason := await order.wait_for_turn(run, step) or (writes(run, step) and halted):
            return ended(step, not_made(reason))
        run = replace(run, place=plan.at(step["id"]))
        return await run_step(run, step, partial(call_tool, run, step["tool"], step["args"]))

    tasks, order = Tasks(run), WriteOrder(run)
    for step in steps:
        name = task_name(step["id"], step["tool"], step["args"])
        order.add(step, partial(tasks.add, name, partial(call, step), step_title(step)))
    return with_direct_answer(run, steps, as_update(steps, await tasks.finish()))


def _only_reads(run: Run, step: Step) -> bool:
    return step["tool"] in run.tools and run.tools[step["tool"]].read_only


async def run_step(run: Run, step: Step, work: Work) -> Record:
    """Count a step against the budget, do its work, and return its record."""

    async def counted() -> Outcome:
        start_step(run, step)
        return await work()

    return await timed(step, counted)


def start_step(run: Run, step: Step) -> None:
    """Take the step from the budget, and announce it in `stream_mode="custom"`."""
    run.stop_if_drained()
    run.meter.take("steps")
    get_runtime().stream_writer({"type": "step_started", "step": step, "started": time.time()})


async def timed(step: Step, work: Work) -> Record:
    """Do and time a step's work. A failure is returned, as a raised one would rerun on resume."""
    started = time.time()
    try:
        outcome = await work()
    except Exception as error:
        if ends_the_run(error):
            raise
        outcome = failure(error)
    return ended(step, outcome, started)


def ended(step: Step, outcome: Outcome, started: float = 0.0) -> Record:
    """Build the record that a finished step's task saves and streams."""
    now = time.time()
    result = {**outcome, "started": started or now, "seconds": now - (started or now)}
    if result.get("args") == step["args"]:
        del result["args"]
    edited = {"edited": result.pop("edited")} if "edited" in result else {}
    return {"id": step["id"], "tool": step["tool"], "result": result, **edited}


def as_update(steps: Sequence[Step], records: Sequence[Record]) -> Update:
    """The state update for finished steps: their results, and any step that a person edited."""
    by_id = {step["id"]: step for step in steps}
    edited = [by_id[item["id"]] | item["edited"] for item in records if "edited" in item]
    results = {item["id"]: item["result"] for item in records}
    return {"results": results} | ({"steps": edited} if edited else {})
