"""Named conversations, kept in SQLite."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.runtime.ledger import Ledger, undo_status
from agentgraphs.display.wording import one_line
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.files import read_bytes

_ANSWERED = "agentgraphs_answered"
"""A table of the checkpoint whose answer each thread printed last."""


@dataclass(frozen=True)
class Job:
    """What a command set out to do. Each checkpoint notes it, from the input's to the last."""

    title: str
    digest: str
    review_plan: bool
    approve_tools: list[str]
    read_only: list[str] | None = None
    trust: dict[str, Any] = field(default_factory=dict)
    """Any `untrusted` and `allow_untrusted`."""
    review_changes: bool = False
    """Whether a person reviews every list of changes, whatever the `rule` says."""
    rule: str | None = None
    files: list[Any] | None = None
    """The files that the command named, or None if the thread was stored with no such note."""
    contents: dict[str, str] = field(default_factory=dict)
    """A hash of each of those files, by its path."""

    @classmethod
    def of(cls, request: dict[str, Any], **options: Any) -> "Job":
        return cls(one_line(request["task"]), _digest(request), **options)

    @property
    def options(self) -> dict[str, Any]:
        keys = ("review_plan", "approve_tools", "read_only")
        return {key: getattr(self, key) for key in keys} | self.trust

    def is_for(self, request: dict[str, Any]) -> bool:
        return self.digest == _digest(request)


@dataclass(frozen=True)
class Thread:
    """A thread, and what its last run left."""

    name: str
    saver: BaseCheckpointSaver[Any]
    pattern: str | None = None
    tools: str | None = None
    unfinished: Job | None = None
    untrusted: Sequence[str] = ()
    latest: Job | None = None
    """The job of the last run, whether that finished or not."""

    @property
    def address(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.name}}

    def config(self, pattern: str, tools: list[str], job: Job) -> RunnableConfig:
        # Only names are kept. Code and servers are always those that the command gives.
        notes = {
            "agentgraphs_pattern": pattern,
            "agentgraphs_tools": ", ".join(tools),
            "agentgraphs_job": json.dumps(asdict(job)),
        }
        return self.address | {"metadata": notes}

    def check_resumable(self, pattern: str, tools: list[str], asked: dict[str, Any]) -> None:
        """A run keeps the options that it began with, so a new one would silently not hold."""
        begun = self.unfinished
        assert begun
        if (pattern, ", ".join(tools)) != (self.pattern, self.tools):
            raise ConfigError(
                f"The run on the thread {self.name!r} began with --pattern {self.pattern} and "
                f"the tools [{self.tools}], not {pattern} and [{', '.join(tools)}]. "
                "Give the same flags to resume it."
            )
        more_gates = set(asked["approve_tools"]) - set(begun.approve_tools)
        if more_gates or (asked["review_plan"] and not begun.review_plan):
            raise ConfigError("--review and --approve cannot be added to a run that has begun.")
        if asked["rule"] != begun.rule:
            given = f"--rule {begun.rule}" if begun.rule else "no --rule"
            raise ConfigError(f"This run began with {given}. Give the same to resume it.")
        if asked["files"] and begun.files not in (None, asked["files"]):
            raise ConfigError(
                "Files cannot be changed in a run that has begun. Leave them out to resume, "
                "or give a task to start a new turn."
            )
        for path, content in asked["contents"].items():
            # Resuming would ignore the new content, and a new turn might repeat writes.
            if begun.contents.get(path, content) != content:
                raise ConfigError(
                    f"{path} has changed since the unfinished run on the thread {self.name!r} "
                    "began. Use another --thread, or finish that run on the old content by "
                    "giving no task, --plan, --recipe or file."
                )
        if asked["read_only"] not in (None, begun.read_only):
            raise ConfigError(
                "--read-only cannot be changed in a run that has begun. Leave it out to resume."
            )
        if any(value != begun.trust.get(key) for key, value in asked["trust"].items()):
            raise ConfigError(
                "--untrusted and --allow-untrusted cannot be changed in a run that has begun. "
                "Leave them out to resume, or use another --thread."
            )

    def check_guarded(self, trust: dict[str, Any]) -> None:
        """The conversation may hold untrusted text, which a turn with no guard would be shown."""
        if not set(self.untrusted) <= set(trust.get("untrusted", ())):
            raise ConfigError(
                f"The thread {self.name!r} has run with --untrusted {','.join(self.untrusted)}, "
                "and may hold text from there. Give that flag again, or start another thread."
            )

    def mark_answered(self) -> None:
        """Until this is called, the same command prints the answer and starts no new turn."""
        if isinstance(self.saver, SqliteSaver) and (last := _last(self.name, self.saver)):
            with self.saver.cursor() as cursor:
                row = (self.name, last.checkpoint["id"])
                cursor.execute(f"REPLACE INTO {_ANSWERED} VALUES (?, ?)", row)


@contextmanager
def open_thread(name: str | None, database: str, *, as_copy: bool = False) -> Iterator[Thread]:
    """With no name, a thread that lasts as long as the command, which is enough for a pause.

    Nothing that is done to a copy is kept, so it needs no lock.
    """
    if name is None:
        yield Thread("unnamed", InMemorySaver())
        return
    path = Path(database).expanduser()
    try:
        with (
            nullcontext() if as_copy else _lock(name, path),
            closing(_copy_of(path) if as_copy else _connect(path)) as db,
        ):
            yield _as_left(name, SqliteSaver(db))
    except sqlite3.Error as error:
        raise ConfigError(f"Threads cannot be kept in {path}: {error}.") from error


@contextmanager
def stored_thread(name: str, database: str, *, as_copy: bool = False) -> Iterator[Thread]:
    """A thread that must exist already."""
    if not Path(database).expanduser().is_file():
        raise InputError(f"There is no {database}. Give the threads' file with --db.")
    with open_thread(name, database, as_copy=as_copy) as thread:
        if not thread.saver.get_tuple(thread.address):
            raise InputError(f"{database} has no thread {name!r}.")
        yield thread


def hashes_of(paths: Sequence[str]) -> dict[str, str]:
    return {path: hashlib.sha256(read_bytes(Path(path).expanduser())).hexdigest() for path in paths}


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, check_same_thread=False)


def _copy_of(path: Path) -> sqlite3.Connection:
    """A temporary database, which SQLite deletes when it is closed, with the content of `path`."""
    copy = _connect("")
    if path.exists():
        with closing(_connect(path)) as original:
            original.backup(copy)
    return copy


@contextmanager
def _lock(name: str, database: Path) -> Iterator[None]:
    """The system holds it for the process, so a command that is killed leaves none behind."""
    path = Path(f"{database.resolve()}.locks", _digest(name))
    lock = FileLock(path, blocking=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ConfigError(
            f"Another command is using the thread {name!r}. Wait for it to end, or stop it."
        ) from None
    except OSError as error:
        raise ConfigError(f"Threads cannot be kept in {database}: {error}.") from error
    try:
        yield
    finally:
        lock.release()


def _as_left(name: str, saver: SqliteSaver) -> Thread:
    with saver.cursor() as cursor:
        columns = "thread_id TEXT PRIMARY KEY, checkpoint_id TEXT"
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {_ANSWERED} ({columns})")
        cursor.execute(f"SELECT checkpoint_id FROM {_ANSWERED} WHERE thread_id = ?", (name,))
        answered = cursor.fetchone()
    if not (last := _last(name, saver)):
        return Thread(name, saver)
    notes = dict[str, Any](last.metadata)
    if "agentgraphs_job" in notes:
        noted = Job(**json.loads(notes["agentgraphs_job"]))
        is_over = answered == (last.checkpoint["id"],) or _was_undone(name, saver, last)
        job = None if is_over else noted
        untrusted = noted.trust.get("untrusted", ())
    else:
        noted, untrusted = None, ()
        job = _job_in(last.checkpoint["channel_values"])
    pattern, tools = notes.get("agentgraphs_pattern"), notes.get("agentgraphs_tools")
    return Thread(name, saver, pattern, tools, job, untrusted, noted)


def _was_undone(name: str, saver: SqliteSaver, last: CheckpointTuple) -> bool:
    """Whether a change was undone after the last turn began, so that the turn cannot be resumed."""
    since = last.checkpoint["channel_values"].get("_turn", {}).get("ledger_told", 0)
    entries = Blocking().adapt(Ledger(saver, name).read)(Blocking(), since)
    return any(undo_status(entry) in ("ok", "unknown") for entry in entries)


def _job_in(state: dict[str, Any]) -> Job | None:
    """With no note, as in a thread of version 0.1, a turn is unfinished if a node of it is due."""
    due = {key.removeprefix("branch:to:") for key in state if key.startswith("branch:to:")}
    if not due - {"start"}:
        return None
    turn = state["_turn"]
    gates = {key: turn[key] for key in ("review_plan", "approve_tools")}
    return Job.of({"task": turn["task"], **turn["given"]}, **gates)


def _last(name: str, saver: SqliteSaver) -> CheckpointTuple | None:
    return saver.get_tuple({"configurable": {"thread_id": name}})


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
