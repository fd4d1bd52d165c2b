"""How far a call has got, kept in the checkpointer while its question is with the user.

LangGraph runs a tool again from its start after a pause. A server may have done some of its work
before it asked, so the call must go on from the question, and not be sent again.
"""

import uuid
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import empty_checkpoint

from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import enclosing_run
from agentgraphs.core.runtime.saving import checkpointer, is_resumable
from agentgraphs.tools.mcp.connection import Asked

_NAMESPACE = "agentgraphs.mcp"
_CHECKPOINT_ID = str(uuid.UUID(int=1))  # It sorts before LangGraph's own, as the ledger's ids do.


class Progress:
    """A log of what one call has asked, in which None marks the end of an attempt.

    Like an entry of the ledger, it is the pending writes of an empty checkpoint, which has a
    namespace to itself. Nothing is stored for a call that asks nothing.
    """

    def __init__(self, driver: Driver, *call: Any) -> None:
        config, run = ensure_config(), enclosing_run()
        settings = config["configurable"]
        self.can_pause = "checkpoint_ns" in settings and is_resumable()
        self._driver, self._saver = driver, self.can_pause and checkpointer()
        # Our own graphs give a call an id that, unlike its task's namespace, survives a rewind.
        call_id = config["metadata"].get("tool_call_id")
        place = [run.ledger.turn, call_id] if run and call_id else settings.get("checkpoint_ns")
        self._where = {
            "thread_id": settings.get("thread_id"),
            "checkpoint_ns": f"{_NAMESPACE}.{digest(place, *call)}",
        }
        self._log: list[Asked | None] = []

    async def read(self) -> list[Asked | None]:
        """The log, if the call is waiting for the answer to its last item. Otherwise nothing."""
        if self._saver and (stored := await self._driver.call(self._saver, "get_tuple", self._at)):
            items = dict(value for *_, value in stored.pending_writes)
            self._log = [items[position] for position in sorted(items)]
        return list(self._log) if self._log and self._log[-1] else []

    async def keep(self, asked: Asked) -> bool:
        """Store a question, unless it was just read. Returns whether it is stored."""
        if self._saver and not (self._log and self._log[-1] is asked):
            await self._append(asked)
        return bool(self._saver)

    async def end(self) -> None:
        """Note that the attempt has ended, so that a retry starts afresh."""
        if self._log and self._log[-1]:
            await self._append(None)

    @property
    def _at(self) -> RunnableConfig:
        return {"configurable": self._where | {"checkpoint_id": _CHECKPOINT_ID}}

    async def _append(self, asked: Asked | None) -> None:
        if not (position := len(self._log)):
            checkpoint = empty_checkpoint() | {"id": _CHECKPOINT_ID}
            metadata = {"source": "update", "step": 0, "parents": {}}
            namespace = {"configurable": self._where}
            await self._driver.call(self._saver, "put", namespace, checkpoint, metadata, {})
        writes, task_id = [("asked", [position, asked])], str(uuid.UUID(int=position + 1))
        await self._driver.call(self._saver, "put_writes", self._at, writes, task_id)
        self._log.append(asked)
