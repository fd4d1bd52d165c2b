"""The public record of writes: `output["changes"]` and `read_changes`."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.core.runtime.ledger import Entry, Ledger
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Change, Outcome
from agentgraphs.errors import ConfigError

_NO_ENDING = Outcome(
    status="unknown",
    value=None,
    error="The call is still running or paused, or its run was killed.",
)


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
    saver = getattr(graph, "checkpointer", None)
    thread_id = config.get("configurable", {}).get("thread_id")
    if not isinstance(saver, BaseCheckpointSaver) or thread_id is None:
        raise ConfigError(
            "read_changes needs a graph with a checkpointer, and a config with a thread_id. "
            'Without them, use output["changes"].'
        )
    return list(map(as_change, current(await Ledger(saver, str(thread_id)).read_all(driver))))


def current(entries: Iterable[Entry]) -> list[Entry]:
    """The last attempt at each write."""
    return list({entry["id"]: entry for entry in entries}.values())


def as_change(entry: Entry) -> Change:
    """A ledger entry as the public `Change`. One with no outcome has the status `unknown`."""
    outcome = entry.get("outcome", _NO_ENDING)
    return Change(
        id=entry["id"],
        turn=entry["turn"],
        tool=entry["tool"],
        args=entry["args"],
        status=outcome["status"],
        value=outcome["value"],
        error=outcome["error"],
        started=entry["started"],
        decision=entry["decision"],
    )


def left_undone(run: Run, changes: Sequence[Change]) -> Change | None:
    """The first unsuccessful write in a nested agent's last plan that wrote, if there is one."""
    ids = {change["id"] for change in changes}
    entries = [entry for entry in current(run.ledger.entries) if entry["id"] in ids]
    last_plan = [as_change(entry) for entry in entries if entry["plan"] == entries[-1]["plan"]]
    return next((change for change in last_plan if change["status"] != "ok"), None)
