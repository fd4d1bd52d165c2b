"""Connecting a turn to its thread's ledger of writes, as it starts and around each node."""

from collections.abc import Mapping
from typing import Any

from langgraph.config import get_config

from agentgraphs.core.graph.turn_id import replayable_id
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.invocation import current_invocation
from agentgraphs.core.runtime.ledger import Entry, Ledger, undo_status
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.runtime.saving import checkpointer
from agentgraphs.core.state import State, Turn, Update, scope_of_turn
from agentgraphs.core.tool.changes import as_change, current
from agentgraphs.core.tool.notice import in_brief, notice, within_limits
from agentgraphs.errors import ConflictError


async def open_record(driver: Driver, turn: Turn, state: Mapping[str, Any], setup: Setup) -> Turn:
    """The new turn, plus where its ledger entries start and the earlier writes to show a model."""
    if outer := enclosing_run():
        own = f"{scope_of_turn(outer.turn)}/{turn['id']}"
        return turn | {"scope": outer.place.path if outer.place else own}
    ledger, previous = _ledger(), state.get("_turn") or {}
    found = await ledger.read(driver, previous.get("ledger_start", 0))
    recorded = {entry["turn"] for entry in found}
    scope = await replayable_id(driver, turn, state, recorded) if ledger.is_stored else turn["id"]
    ledger.open(scope, found)
    own_positions = (entry["position"] for entry in found if entry["turn"] == scope)
    start = next(own_positions, ledger.next_position)
    undone = {entry["id"] for entry in _undos(found)}
    writes = current(e for e in found if not (e.get("is_undo") or e["id"] in undone))
    writes = [entry for entry in writes if entry["turn"] != scope]
    # A chat's messages already show the calls of finished steps, so those writes are not listed
    # again. The exception is a graph with untrusted tools.
    is_chat = turn.get("chat") and previous.get("chat") and not setup.trust
    shown = _in_results(state) if is_chat else set()
    untold = [e for e in writes if not (e["id"] in shown and e["path"].count("/") == 2)]
    untold += _undos(found, since=previous.get("ledger_told", 0))
    earlier = within_limits(previous.get("earlier_changes", ()), [*map(in_brief, untold)])
    turn = turn | {"scope": scope, "ledger_start": start, "earlier_changes": earlier}
    turn["ledger_told"] = ledger.next_position
    of_calls = [in_brief(entry) for entry in writes if entry["id"] in shown]
    if not setup.trust and (past := within_limits(previous.get("shown_changes", ()), of_calls)):
        turn["shown_changes"] = past
    return turn


async def ledger_of(driver: Driver, turn: Turn) -> Ledger:
    """The ledger that all nodes and nested graphs of this invocation share."""
    if outer := enclosing_run():
        return outer.ledger
    if not (ledger := _ledger()).turn:
        found = await ledger.read(driver, turn.get("ledger_start", 0))
        if undos := _undos(found, since=turn.get("ledger_told", 0)):
            raise ConflictError(
                f"This turn cannot be resumed, because a call of {undos[0]['tool']} was undone "
                "after it began, and its remaining steps may rely on that change. Send a new task, "
                "or the same one again to make whichever of its changes do not stand."
            )
        ledger.open(scope_of_turn(turn), found)
    return ledger


def untold_changes(run: Run) -> str:
    """Prompt text on earlier turns' writes, and on any of this turn's that a rewind has hidden."""
    if "ledger_start" not in run.turn:  # A nested graph is told what it needs in its task.
        return ""
    known = _in_results(run.state) if run.ledger.entries else set()
    lost = [in_brief(entry) for entry in current(run.ledger.entries) if entry["id"] not in known]
    earlier = run.turn["earlier_changes"]
    return notice(within_limits(earlier, lost) if lost else earlier, hide_data=run.hides_data)


def new_changes(state: State, run: Run, *, is_outermost: bool) -> Update:
    """The update that brings `changes` up to date. A nested graph lists only its own."""
    within = "" if is_outermost else f"{scope_of_turn(run.turn)}/"
    listed = {change["id"]: change["status"] for change in state.get("changes") or ()}
    changes = (as_change(e) for e in current(run.ledger.entries) if e["path"].startswith(within))
    new = [change for change in changes if listed.get(change["id"]) != change["status"]]
    return {"changes": new} if new else {}


def _undos(found: list[Entry], since: int = 0) -> list[Entry]:
    """The undos from a position on that took effect, or may have."""
    return [e for e in found if e["position"] >= since and undo_status(e) in ("ok", "unknown")]


def _ledger() -> Ledger:
    if not (invocation := current_invocation()).ledger:
        saver = checkpointer()
        ledger = Ledger(saver, str(get_config()["configurable"]["thread_id"]) if saver else "")
        invocation.ledger = ledger
        invocation.changes = lambda: list(map(as_change, current(ledger.entries)))
    return invocation.ledger


def _in_results(state: Mapping[str, Any]) -> set[str]:
    results = (state.get("results") or {}).values()
    return {change_id for result in results for change_id in result.get("changes", ())}
