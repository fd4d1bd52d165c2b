"""Making one call of a program as a step of the turn: a read, a write, a question or a sleep."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.runtime import get_runtime

from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import wait_for_checkpoints
from agentgraphs.core.runtime.tasks import Record
from agentgraphs.core.state import Outcome, Step
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.approval import Approval, task_id
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.call import call_tool
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.question import put_question
from agentgraphs.core.tool.steps import ended, run_step, start_step
from agentgraphs.core.tool.writes import Write
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.prefetch.lookahead import CallKey
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.review import Refusal
from agentgraphs.program.taint.guard import TaintGuard


async def make_read(
    run: Run, step: Step, request: Request, key: CallKey, prefetcher: Prefetcher
) -> Record:
    """Wait for a read, which may have been prefetched, and report it in the custom stream."""
    try:
        start_step(run, step)
    except BudgetExceeded as error:
        return ended(step, not_made(str(error)))
    try:
        done = await prefetcher.wait_for(run, key, request)
    except Exception:
        run.meter.release("steps")
        raise
    get_runtime().stream_writer({"type": "step_ended", "step": step, "result": done["result"]})
    return done


async def make_call(
    run: Run,
    step: Step,
    request: Request,
    functions: Functions,
    guard: TaintGuard,
    approval: Approval | None,
) -> Record:
    """Make a call that may pause, inside a task of its own. A write is recorded at `run.place`."""

    async def work() -> Outcome:
        if request.kind == "question":
            reply = put_question(run, as_text(request.args["question"]))
            return Outcome(status="ok", value=reply, error=None)
        if request.kind == "sleep":
            await _sleep(run, request.args["seconds"])
            return Outcome(status="ok", value=None, error=None)
        about, decided = None, approval
        if approval and not approval["call_id"] and "decision" in approval:  # It is from a review.
            with suppress(ArgumentError):  # Making the call will raise this again, and report it.
                args = fit_arguments(run.tools[request.tool], request.args)
                decided = approval | {"call_id": task_id(), "args": args}
        # Middleware may change the call and so need a new approval, which shows these details.
        if guard.is_on or run.turn["approve_tools"]:
            about = guard.approval_details(request)
        # `Approvals` has applied the rules. Untrusted arguments need approval whatever they say.
        asks = not approval and bool(guard.tainted_arguments(request))
        call = partial(call_tool, run, request.tool, request.exact_args, functions.toolbox)
        return await call(approval=decided, asks=asks, about=about)

    await wait_for_checkpoints(run)
    return await run_step(run, step, work)


async def refuse_call(run: Run, step: Step, refusal: Refusal) -> Record:
    """End a write's step without making it. The ledger records what a person refused."""
    if refusal.kind in ("error", "dry run"):
        return ended(step, not_made(refusal.reason) | {"held": []})
    assert run.place
    listed: list[Any] = [
        (run.place.at(c["id"]), c["id"], c["tool"], c["args"]) for c in refusal.changes
    ]
    outcome = not_made(refusal.reason, "rejected") | {"changes": []}
    for place, id_, tool, args in listed or [
        (run.place, run.place.change, step["tool"], step["args"])
    ]:
        write = Write(replace(run, place=replace(place, change=id_)), run.tools[tool], args)
        await write.refused(refusal.reason, task_id(), refusal.decision)
        outcome["changes"] += (await write.end(not_made(refusal.reason), []))["changes"]
    if refusal.kind == "left out":
        return ended(step, outcome | {"placeholder": refusal.id})
    return ended(step, outcome | {"held": []})


async def _sleep(run: Run, seconds: float) -> None:
    """Sleep for the whole time or raise, since the program may rely on the wait."""
    if seconds > run.meter.step_seconds:
        raise TimedOut(f"A program may sleep for {run.meter.step_seconds:g} seconds at most.")
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        await run.sleep(min(left, 0.25))
        run.stop_if_drained()
        if not run.meter.is_within_budget:
            raise BudgetExceeded("The budget's limit on seconds was reached.")
