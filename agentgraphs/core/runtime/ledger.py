"""The ledger: an append-only log of a thread's writes, kept in its checkpointer.

LangGraph's state cannot hold this log. State is stored only when a node ends, and a rewind or a new
turn drops it. So each entry is an empty checkpoint of the thread, whose pending writes hold the
call and its outcome. It has a namespace to itself, since pruning keeps only the latest of each.

A checkpointer keeps the first value that is written under a task id. So a caller claims the next
position by writing its entry and reading it back: of two callers, only one reads its own.

An attempt to undo a write is an entry too: a copy of the write's, marked `is_undo`.
"""

import pickle
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NotRequired
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint
from typing_extensions import TypedDict

from agentgraphs.core.exact import Types
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.slots import Slots
from agentgraphs.core.state import Outcome, Status, Update
from agentgraphs.errors import ConfigError, ConflictError, mark_fatal

FORMAT = 1
NAMESPACE = "agentgraphs.change"
HEARTBEAT_SECONDS = 1.0
"""How often a caller notes that its write is still running."""
SILENCE_SECONDS = 3.0
"""A caller that has noted nothing for this long is taken to have crashed."""

_FEW = 10
_MAX_REMEMBERED = 32
_NO_ENTRIES = pickle.dumps([])
_CONFLICT = (
    "Another caller is running this turn of the thread, or undoing its changes, so this call "
    "stopped and made no further change. Read the thread's state to see how the other one ends."
)
_HALF_UNDONE = Outcome(status="unknown", value=None, error="It was made, but may have been undone.")
# InMemorySaver does not lock, so callers in one process take turns to append to a thread.
_append_locks: WeakValueDictionary[tuple[int, str], Slots] = WeakValueDictionary()
# A cache of ended entries, or each resume of a long turn would read them all again. They are
# pickled, so that each reader gets its own copy.
_ended: dict[Any, bytes] = {}
_remembering = threading.Lock()


class Entry(TypedDict):
    """One attempt at a write. Until it has an `outcome`, it is running or its caller has died."""

    id: str
    """The id of the change. A retry of the same call has the same id, and supersedes this entry."""
    turn: str
    plan: str
    path: str
    """The call's `Place` in its turn, as text."""
    asked: str
    """A digest of the call as its plan had it, before any edit by a person or by middleware."""
    sent: str
    """A digest of `tool` and `args`."""
    tool: str
    args: dict[str, Any]
    arg_types: NotRequired[Types]
    """How to restore arguments that JSON cannot hold. See `core/exact.py`."""
    call_id: str
    started: float
    decision: dict[str, Any] | None
    is_repeat: bool
    """Whether the model asked for this write again after it was held as a likely repeat."""
    position: NotRequired[int]
    outcome: NotRequired[Outcome]
    updates: NotRequired[list[Update]]
    """The tool's updates to the application's own keys of the state."""
    paused: NotRequired[bool]
    """The tool paused the run itself, so it has to be called again on resume."""
    last_seen: NotRequired[float]
    is_undo: NotRequired[bool]
    undo_outcome: NotRequired[Outcome]
    """How the undo ended. Its `outcome` is still that of the write."""


def has_ended(entry: Entry) -> bool:
    """Whether the write or the undo has an outcome, after which its entry never changes."""
    return ("undo_outcome" if entry.get("is_undo") else "outcome") in entry


def undo_status(entry: Entry) -> Status | None:
    """How an attempt to undo ended: `ok`, `failed` or `unknown`. None for a write's own entry."""
    if not entry.get("is_undo"):
        return None
    return entry["undo_outcome"]["status"] if has_ended(entry) else "unknown"


def may_have_been_made(entry: Entry) -> bool:
    """Whether the write succeeded, or its outcome is unknown."""
    if "outcome" not in entry:
        return not entry.get("paused")
    return entry["outcome"]["status"] in ("ok", "unknown")


class Ledger:
    """A thread's log as one call of `invoke` sees it. With no checkpointer, it is in memory."""

    def __init__(self, saver: BaseCheckpointSaver[Any] | None = None, thread_id: str = "") -> None:
        self.turn = ""
        self.entries: list[Entry] = []
        """The entries of `turn`, oldest first."""
        self.next_position = 0
        self.stored_checkpoints: set[str] = set()
        """The graph's own checkpoints that are known to be in the checkpointer."""
        self._saver, self._thread_id = saver, thread_id
        self.thread_key = (id(saver), thread_id) if saver else (0, uuid.uuid4().hex)
        """A key that tells this thread from the others in the process."""
        self._lock = _append_locks.setdefault(self.thread_key, Slots(1))
        self._by_path: dict[str, list[Entry]] = defaultdict(list)
        self._by_call: dict[str, dict[str, Entry]] = defaultdict(dict)

    @property
    def is_stored(self) -> bool:
        """Whether there is a checkpointer, so that the log outlasts this call of `invoke`."""
        return self._saver is not None

    def open(self, turn: str, found: list[Entry]) -> None:
        """Make `turn` the current turn, and keep its entries from those that `read` has `found`.

        A write that was undone is left out, so that a replay of the turn makes it afresh.
        """
        self.turn = turn
        undos = {entry["id"]: undo_status(entry) for entry in found}
        for entry in found:
            undo = undos[entry["id"]]
            if entry["turn"] == turn and not entry.get("is_undo") and undo != "ok":
                self._add(entry | {"outcome": _HALF_UNDONE} if undo == "unknown" else entry)

    async def read(self, driver: Driver, start: int) -> list[Entry]:
        """The entries of every turn from position `start` on. New ones will follow them."""
        found = await self._remembered(driver, start)
        known = len(found)
        while self._saver and (entry := await self._get(driver, start + len(found))):
            found.append(entry)
            if len(found) - known == _FEW:
                # After this many single reads, one query for the whole thread is quicker.
                listed = {one["position"]: one for one in await self.read_all(driver)}
                while start + len(found) in listed:
                    found.append(listed[start + len(found)])
        self.next_position = start + len(found)
        if len(ended := [*takewhile(has_ended, found)]) >= known + _FEW:
            with _remembering:
                _ended[self.thread_key, start] = pickle.dumps(ended)
                if len(_ended) > _MAX_REMEMBERED:
                    del _ended[next(iter(_ended))]
        return found

    async def _remembered(self, driver: Driver, start: int) -> list[Entry]:
        """Ended entries that this process has read before. An entry never changes once it ends."""
        found: list[Entry] = pickle.loads(_ended.get((self.thread_key, start), _NO_ENTRIES))
        # The thread may have been deleted and begun again, so compare the last cached entry with
        # the stored one. Their random tokens would then differ.
        is_current = found and await self._get(driver, found[-1]["position"]) == found[-1]
        return found if is_current else []

    async def read_all(self, driver: Driver) -> list[Entry]:
        """Every stored entry of the thread, oldest first, in one query."""
        thread, end = {"configurable": {"thread_id": self._thread_id}}, self._config(2**64)
        stored = await driver.collect(self._saver, "list", thread, before=end)
        entries = filter(None, map(_entry_in, stored))
        return sorted(entries, key=lambda entry: entry["position"])

    def at(self, path: str) -> list[Entry]:
        """The attempts at one call of this turn."""
        return self._by_path.get(path, [])

    def made(self, digest: str) -> list[Entry]:
        """This turn's writes with this digest that may have been made: the last of each plan."""
        return list(self._by_call.get(digest, {}).values())

    async def append(self, driver: Driver, entry: Entry) -> None:
        """Store an entry. Raises `ConflictError` if another caller has added to this turn.

        An undo conflicts with an entry of any turn, since later writes may rely on what it undoes.
        """
        request = self._lock.request()
        try:
            await driver.wait(request)
            while winner := await self._claim(driver, entry):
                if winner["turn"] == self.turn or winner.get("is_undo") or entry.get("is_undo"):
                    raise ConflictError(_CONFLICT)
                self.next_position += 1
            entry["position"] = self.next_position
            self.next_position += 1
            self._add(entry, is_running=True)
        finally:
            self._lock.release(request)

    async def finish(self, driver: Driver, entry: Entry, **ending: Any) -> None:
        """Store how an attempt ended: its `outcome` and `updates`, `paused` or `undo_outcome`."""
        entry.update(ending)  # type: ignore[typeddict-item]
        self._index(entry)
        await self._put(driver, entry["position"], "ending", ending)

    async def beat(self, driver: Driver, entry: Entry) -> None:
        """Note now and then that a write is still running, for `require_dead` to find."""
        if (now := time.time()) - entry.get("last_seen", entry["started"]) >= HEARTBEAT_SECONDS:
            entry["last_seen"] = now
            await self._put(driver, entry["position"], "beat", now, key=str(now))

    async def require_dead(self, driver: Driver, entry: Entry) -> None:
        """Raise `ConflictError` if an unfinished entry changes, as its caller is then alive."""
        silent_for = time.time() - entry.get("last_seen", entry["started"])
        deadline = time.monotonic() + SILENCE_SECONDS - max(silent_for, 0)
        while True:
            if await self._get(driver, entry["position"]) != entry:
                raise ConflictError(_CONFLICT)
            if time.monotonic() > deadline:
                return
            await driver.sleep(0.05)

    def _add(self, entry: Entry, *, is_running: bool = False) -> None:
        self.entries.append(entry)
        self._by_path[entry["path"]].append(entry)
        if "outcome" in entry or not is_running:
            self._index(entry)

    def _index(self, entry: Entry) -> None:
        if may_have_been_made(entry):
            for digest in (entry["asked"], entry["sent"]):
                self._by_call[digest][entry["plan"]] = entry

    async def _claim(self, driver: Driver, entry: Entry) -> Entry | None:
        """Try to store the entry at the next position. Returns another's entry if that won."""
        if not self._saver:
            return None
        position, token = self.next_position, uuid.uuid4().hex
        checkpoint = empty_checkpoint() | {"id": _checkpoint_id(position)}
        metadata = {"source": "update", "step": position, "parents": {}}
        namespace = self._config(position, of_namespace=True)
        with _ending_the_run():
            await driver.call(self._saver, "put", namespace, checkpoint, metadata, {})
        await self._put(driver, position, "entry", {**entry, "format": FORMAT, "token": token})
        stored = await self._get(driver, position)
        if not stored:
            raise ConfigError("The checkpointer lost the record of a write, so it was not made.")
        return None if stored.get("token") == token else stored

    async def _get(self, driver: Driver, position: int) -> Entry | None:
        with _ending_the_run():
            stored = await driver.call(self._saver, "get_tuple", self._config(position))
        return _entry_in(stored) if stored else None

    async def _put(
        self, driver: Driver, position: int, channel: str, value: Any, key: str = ""
    ) -> None:
        if self._saver:
            config, task_id = self._config(position), uuid.uuid5(uuid.NAMESPACE_OID, channel + key)
            with _ending_the_run():
                await driver.call(
                    self._saver, "put_writes", config, [(channel, value)], str(task_id)
                )

    def _config(self, position: int, *, of_namespace: bool = False) -> RunnableConfig:
        settings = {"thread_id": self._thread_id, "checkpoint_ns": f"{NAMESPACE}.{position}"}
        at = {} if of_namespace else {"checkpoint_id": _checkpoint_id(position)}
        return {"configurable": settings | at}


@contextmanager
def _ending_the_run() -> Iterator[None]:
    """Make a checkpointer's error end the run. As a tool's error, it would fail only one step."""
    try:
        yield
    except Exception as error:
        mark_fatal(error)
        raise


def _checkpoint_id(position: int) -> str:
    """A UUID, as some checkpointers require. It sorts before all of LangGraph's own."""
    return str(uuid.UUID(int=position + 1))


def _position_of(stored: CheckpointTuple) -> int:
    return uuid.UUID(stored.checkpoint["id"]).int - 1


def _entry_in(stored: CheckpointTuple) -> Entry | None:
    """The entry in a checkpoint, or None if its caller died before it could store the entry."""
    writes = [(channel, value) for _, channel, value in stored.pending_writes or ()]
    parts = dict(writes)
    if "entry" not in parts:
        return None
    if parts["entry"]["format"] > FORMAT:
        raise ConfigError("This thread was stored by a newer release of agentgraphs. Upgrade it.")
    entry: Entry = parts["entry"] | parts.get("ending", {}) | {"position": _position_of(stored)}
    if beats := [value for channel, value in writes if channel == "beat"]:
        entry["last_seen"] = max(beats)
    return entry
