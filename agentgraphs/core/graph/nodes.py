"""The wrapper around every node: it builds the `Run`, stores usage and completes the answer."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.runtime import RunControl, get_runtime

from agentgraphs.core.graph.chat import tell_user
from agentgraphs.core.graph.record import ledger_of, new_changes, untold_changes
from agentgraphs.core.model.answer import best_answer, conclude
from agentgraphs.core.prompt.media import keeping_attachments
from agentgraphs.core.runtime.answer_stream import AnswerStream
from agentgraphs.core.runtime.budget import BudgetExceeded, Meter, bounded
from agentgraphs.core.runtime.create_agent_args import structured_response
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.resume import each_pause_once, erase_outer_decision, saved_work
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.state import State, Update
from agentgraphs.core.tool.notice import notice

logger = logging.getLogger("agentgraphs")

Node = Callable[[Any, Run], Awaitable[Update]]


async def open_run(state: State, setup: Setup, driver: Driver, default_model_calls: int) -> Run:
    """Build a node's `Run` from the state, under the limits of any outer graph."""
    budget = bounded(setup.options.get("budget"), default_model_calls)
    turn, outer = state["_turn"].copy(), enclosing_run()
    # The graph's `approve_tools` always apply, even if the stored turn is older or was edited.
    turn["approve_tools"] = [*turn["approve_tools"], *dict(setup.gates)]
    meter = outer.meter.nested(turn["id"], budget) if outer else Meter(budget)
    meter.restore(state["usage"])
    meter.seconds = state["_seconds"]  # Time spent paused is not counted.
    control = get_runtime().control or RunControl()
    run = Run(setup, turn, meter, driver, control, state, await ledger_of(driver, turn))
    run.history, run.older_history = untold_changes(run), notice(turn.get("shown_changes", ()))
    run.retrieved = [] if run.cites else outer.retrieved if outer else None
    if outer:
        return replace(run, outer=outer, slots=outer.slots, pauses=outer.pauses)
    return replace(run, answer_stream=AnswerStream(state.get("_said"))) if turn.get("chat") else run


async def run_node(node: Node, state: State, run: Run, *, solves: bool) -> Update:
    """Run a node, and add its usage, writes and messages to its update.

    `solves` is true for the solver node, whose answer ends the turn.
    """
    is_outermost = enclosing_run() is None
    saved = await saved_work(run.driver) if is_outermost or run.setup.options.get("budget") else []
    run.meter.restore_clock(work.get("clocks") or () for work in saved)
    try:
        with (
            run.enclosing(),
            run.meter.reserving(work["usage"] for work in saved),
            each_pause_once(),
            keeping_attachments() as attachments,
            run.hidden_from_chat(),
        ):
            update = await (_solve if solves else _work)(node, state, run)
            if solves and "answer" in update and (close_turn := run.setup.hooks.close_turn):
                update = await close_turn(run, update)
    except GraphInterrupt:
        if is_outermost:
            await erase_outer_decision(run.driver)
        raise
    if solves and (schema := run.setup.response_format):
        update["structured_response"] = structured_response(schema, update.get("output"))
    if run.cites and run.retrieved:
        update["_retrieved"] = run.retrieved
    if is_outermost:
        update = tell_user(state, update, run, attachments.left_out)
    update |= new_changes(state, run, is_outermost=is_outermost)
    if is_outermost and "answer" in update and update.get("stop_reason") == "budget":
        logger.warning("A limit stopped the run before its task was done.")
    if clocks := run.meter.clocks:
        update["_clocks"] = clocks
    if run.meter.budget and run.meter.budget.seconds:
        update["_seconds"] = run.meter.seconds
    return _with_cuts(update, state, run) | {"usage": run.meter.usage}


def _with_cuts(update: Update, state: State, run: Run) -> Update:
    """Set `truncated` on each result that a prompt showed only in part, even an earlier node's."""
    if not run.seen_cut:
        return update
    flagged = {
        step_id: result | {"truncated": True}
        for step_id, result in (state["results"] | update.get("results", {})).items()
        if step_id in run.seen_cut and "truncated" not in result
    }
    return update | {"results": update.get("results", {}) | flagged} if flagged else update


async def _work(node: Node, state: State, run: Run) -> Update:
    """Run a node, turning a spent budget or a question for the user into a `stop_reason`."""
    try:
        update = await node(state, run)
    except BudgetExceeded:
        update = {"stop_reason": "budget"}
    if question := run.meter.question:
        return {**update, "stop_reason": "done", "answer": question, "_question": question}
    return {"stop_reason": "budget", **update} if run.meter.exhausted else dict(update)


async def _solve(solver: Node, state: State, run: Run) -> Update:
    """Run the solver. If the run was stopped and it has no answer, use `best_answer`."""
    if state["stop_reason"] in ("rejected", "done"):
        return await conclude(run, {"answer": state["answer"]}, state)
    update = await _work(solver, state, run)
    if "answer" not in update:
        if not (state["stop_reason"] or update.get("stop_reason")):
            return update
        update |= await best_answer(state, run)
    return await conclude(run, update, state)
