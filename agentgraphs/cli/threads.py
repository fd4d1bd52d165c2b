"""Named conversations, kept in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs.core.state import Turn
from agentgraphs.errors import ConfigError


@dataclass(frozen=True)
class Thread:
    """A thread, and what its last run left."""

    name: str
    saver: BaseCheckpointSaver[Any]
    pattern: str | None = None
    tools: str | None = None
    unfinished: Turn | None = None

    def config(self, pattern: str, tools: list[str]) -> RunnableConfig:
        # Only names are kept. Code and servers are always those that the command gives.
        notes = {"agentgraphs_pattern": pattern, "agentgraphs_tools": ", ".join(tools)}
        return {"configurable": {"thread_id": self.name}, "metadata": notes}

    def check_resumable(
        self, pattern: str, tools: list[str], review_plan: bool, approve_tools: list[str]
    ) -> None:
        """A run keeps the pauses that it began with, so a new one would silently not happen."""
        assert self.unfinished
        if (pattern, ", ".join(tools)) != (self.pattern, self.tools):
            raise ConfigError(
                f"The run on the thread {self.name!r} began with --pattern {self.pattern} and "
                f"the tools [{self.tools}], not {pattern} and [{', '.join(tools)}]. "
                "Give the same flags to resume it."
            )
        gated = self.unfinished["approve_tools"]
        if review_plan != self.unfinished["review_plan"] or not set(approve_tools) <= set(gated):
            raise ConfigError("--review and --approve cannot be added to a run that has begun.")


@contextmanager
def open_thread(name: str | None, database: str) -> Iterator[Thread]:
    """With no name, a thread that lasts as long as the command, which is enough for a pause."""
    if name is None:
        yield Thread("unnamed", InMemorySaver())
        return
    path = Path(database).expanduser()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            yield _as_left(name, SqliteSaver(connection))
    except (sqlite3.Error, FileExistsError, NotADirectoryError) as error:
        raise ConfigError(f"Threads cannot be kept in {path}: {error}.") from error


def _as_left(name: str, saver: SqliteSaver) -> Thread:
    last = saver.get_tuple({"configurable": {"thread_id": name}})
    if not last:
        return Thread(name, saver)
    state, notes = last.checkpoint["channel_values"], dict[str, Any](last.metadata)
    has_ended = state.get("stop_reason") and state["messages"][-1].type == "ai"
    return Thread(
        name,
        saver,
        notes.get("agentgraphs_pattern"),
        notes.get("agentgraphs_tools"),
        None if has_ended else state.get("_turn"),
    )
