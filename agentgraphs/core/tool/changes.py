"""The public record of writes: `output["changes"]` and `read_changes`."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.core.runtime.ledger import Entry, Ledger, undo_status
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Change, Outcome
from agentgraphs.errors import ConfigError

_NO_ENDING = Outcome(
    status="unknown",
    value=None,
    error="The call is still running or paused, or its run was killed.",
)
UNDO_IN_DOUBT = "It may have been undone, so its undo is not tried again."
_NO_UNDO_ENDING = _NO_ENDING | {"error": f"Its undo is running, or was cut off. {UNDO_IN_DOUBT}"}


def read_changes(graph: Any, config: RunnableConfig) -> list[Change]:
    """List every write of a thread, oldest first.

    It works at any time: during a pause, after a crash, and for turns that were cancelled,
    abandoned or rewound. A write that is still running has the status `unknown`.

    Args:
        graph: The graph that has the thread's checkpointer: a pattern, or a graph around one.
        config: The thread's config, with its `thread_id`.
    """
    changes: list[Change] = Blocking().adapt(_read)(Blocking(), graph, config)
    return changes


async def aread_changes(graph: Any, config: RunnableConfig) -> list[Change]:
    """`read_changes`, for a graph with an async checkpointer."""
    return await _read(Awaiting(), graph, config)


async def _read(driver: Driver, graph: Any, config: RunnableConfig) -> list[Change]:
    return list(map(as_change, current(await stored_ledger(graph, config).read_all(driver))))


def stored_ledger(graph: Any, config: RunnableConfig) -> Ledger:
    """The ledger of a thread, for use outside any run."""
    saver = getattr(graph, "checkpointer", None)
    thread_id = config.get("configurable", {}).get("thread_id")
    if not isinstance(saver, BaseCheckpointSaver) or thread_id is None:
        raise ConfigError(
            "read_changes and undo need a graph with a checkpointer, and a config with a "
            'thread_id. Without them, the only record is output["changes"].'
        )
    return Ledger(saver, str(thread_id))


def current(entries: Iterable[Entry]) -> list[Entry]:
    """The last attempt at each write, or at undoing it."""
    return list({entry["id"]: entry for entry in entries}.values())


def as_change(entry: Entry) -> Change:
    """A ledger entry as the public `Change`. One with no outcome has the status `unknown`."""
    outcome = entry.get("outcome", _NO_ENDING)
    change = Change(
        id=entry["id"],
        turn=entry["turn"],
        tool=entry["tool"],
        args=entry["args"],
        status="undone" if undo_status(entry) == "ok" else outcome["status"],
        value=outcome["value"],
        error=outcome["error"],
        started=entry["started"],
        decision=entry["decision"],
    )
    if entry.get("is_undo") and (error := entry.get("undo_outcome", _NO_UNDO_ENDING)["error"]):
        change["undo_error"] = error
    return change


def left_undone(run: Run, changes: Sequence[Change]) -> Change | None:
    """The first unsuccessful write in a nested agent's last plan that wrote, if there is one."""
    ids = {change["id"] for change in changes}
    entries = [entry for entry in current(run.ledger.entries) if entry["id"] in ids]
    last_plan = [as_change(entry) for entry in entries if entry["plan"] == entries[-1]["plan"]]
    return next((change for change in last_plan if change["status"] != "ok"), None)
