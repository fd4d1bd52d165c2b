"""Connecting the agent's turns to the thread's ledger of writes."""

import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config

from agentgraphs.core.graph.turn_id import replayable_id
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.invocation import Invocation
from agentgraphs.core.runtime.ledger import Entry, Ledger
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import enclosing_run
from agentgraphs.core.runtime.saving import checkpointer
from agentgraphs.core.scoped import scoped
from agentgraphs.core.state import Turn, Update
from agentgraphs.core.tool.changes import as_change, current
from agentgraphs.core.tool.notice import in_brief, notice, within_limits
from agentgraphs.middleware.state import Memory, memory_in, task_of

_FORGOTTEN = "The variables of earlier programs are gone, since they may be out of date.\n\n"


async def begin_turn(driver: Driver, state: Mapping[str, Any]) -> Update:
    """Choose the scope under which the turn's writes are recorded, and note any untold ones."""
    memory = memory_in(state) | {"programs": 0, "earlier": None, "ending": ""}
    turn: Any = {"task": task_of(state), "given": {}}
    if outer := enclosing_run():  # A subagent that a program has called shares its ledger.
        caller = outer.place.path if outer.place else uuid.uuid4().hex
        memory["turn"] = turn | {"scope": f"{caller}/{digest(turn['task'])}"}
        return {"program_memory": memory}
    ledger, previous = _ledger(), memory.get("turn")
    found = await ledger.read(driver, previous.get("ledger_start", 0) if previous else 0)
    scope = await _scope(driver, state, turn, found) if ledger.is_stored else uuid.uuid4().hex
    own = (entry["position"] for entry in found if entry["turn"] == scope)
    turn |= {"scope": scope, "ledger_start": next(own, ledger.next_position)}
    memory["turn"] = turn | {"ledger_told": ledger.next_position, "earlier_changes": []}
    if not ledger.is_stored:
        ledger.open(scope, [])
        return {"program_memory": memory, "program_ledger": ledger}
    if _is_nested() and not previous:  # The thread's earlier writes were those of other agents.
        memory["told"] = turn["ledger_start"]
    return _telling(state, memory, found, ledger, previous["scope"] if previous else scope)


async def catch_up(driver: Driver, state: Mapping[str, Any]) -> Update:
    """Note this turn's writes that no report has told of, as after a rewind or a caught error."""
    memory, ledger = memory_in(state).copy(), _ledger()
    if not (turn := memory.get("turn")):  # The turn began before the agent had this middleware.
        return await begin_turn(driver, state)
    if enclosing_run():
        return {}
    found = await ledger.read(driver, memory.get("told", 0))
    own = [entry for entry in found if entry["turn"] == turn["scope"]]
    return _telling(state, memory, own, ledger, turn["scope"]) if own else {}


async def _scope(driver: Driver, state: Mapping[str, Any], turn: Turn, found: list[Entry]) -> str:
    """The turn's scope, which is the same after a rewind, or if a task that was cut off is resent.

    The writes that were made the first time are then found, and not made twice.
    """
    memory = memory_in(state)
    previous, told = memory.get("turn"), memory.get("told", 0)
    untold = {one["turn"] for one in found if one["position"] >= told and not one.get("is_undo")}
    was_cut_off = previous and previous["scope"] in untold
    before = {"_turn": previous, "stop_reason": "" if was_cut_off else "done"}
    with scoped(var_child_runnable_config, Invocation().added_to(get_config(), state)):
        return await replayable_id(driver, turn, before, ())


def _telling(
    state: Mapping[str, Any], memory: Memory, found: list[Entry], ledger: Ledger, scope: str
) -> Update:
    """Store the memory, with a notice of the entries that the model has not been told of.

    Those of this `scope` are the agent's own. Others are from a subagent, or were rewound.
    """
    untold = current(entry for entry in found if entry["position"] >= memory.get("told", 0))
    if not (untold and state["messages"]):
        return {"program_memory": memory}
    own = [entry for entry in untold if entry["turn"] == scope or entry.get("is_undo")]
    stale = dict.fromkeys(state.get("program_variables") or ()) if own else {}
    text = notice(within_limits((), [*map(in_brief, untold)])) + _FORGOTTEN * bool(stale)
    memory["notices"] = memory.get("notices", {}) | {str(state["messages"][-1].id): text}
    memory["unlisted"] = [*memory.get("unlisted", ()), *map(as_change, own)]
    memory["told"] = ledger.next_position
    return {"program_memory": memory} | ({"program_variables": stale} if stale else {})


def _ledger() -> Ledger:
    saver = checkpointer()
    return Ledger(saver, str(get_config()["configurable"]["thread_id"]) if saver else "")


def _is_nested() -> bool:
    return "|" in get_config()["configurable"]["checkpoint_ns"]
