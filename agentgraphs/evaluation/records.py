"""The results file: one JSON line for each run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NotRequired, cast

from filelock import FileLock, Timeout
from typing_extensions import TypedDict

from agentgraphs.core.state import Result, Step, Usage
from agentgraphs.errors import ConfigError, InputError

VERSION = 2
"""The format of a line. Version 1 is still read: it is the same, without `repeat` and `case`."""
CHECK = "check"
"""The name under which an environment's verdict is a score."""


class Failure(TypedDict):
    """Why a run gave no answer. `last_reply` is the last thing that a model wrote in it."""

    cause: Literal["plan", "reply", "model", "exception"]
    message: str
    last_reply: str | None


class Call(TypedDict):
    """A call of a tool. `result` is the start and end of its value or error, as text."""

    tool: str
    args: Any
    writes: bool
    status: Literal["ok", "failed", "unknown", "unfinished"]
    result: str
    turn: NotRequired[int]  # Counted from 1. Older results files lack it.


class Record(TypedDict):
    """One line. `docs/evaluation.md` explains each key."""

    version: int
    pattern: str
    id: str | None
    question: str
    expected: str
    aliases: list[str]
    answer: str | None
    correct: bool | None
    scores: dict[str, float | None]
    stop_reason: str | None
    error: Failure | None
    seconds: float
    usage: Usage
    plan: str
    steps: list[Step]
    results: dict[str, Result]
    settings: dict[str, Any]
    pattern_settings: dict[str, Any]
    repeat: NotRequired[int]  # Lines of version 1 lack it.
    # Only a run in an environment has the rest.
    case: NotRequired[str]
    passed: NotRequired[bool | None]
    changed: NotRequired[bool | None]
    needed_writes: NotRequired[int | None]
    calls: NotRequired[list[Call]]
    pauses: NotRequired[list[dict[str, Any]]]
    turns: NotRequired[list[dict[str, Any]]]


Key = tuple[str, str, int]


def key_of(record: Record) -> Key:
    return question_of(record), record["pattern"], record.get("repeat", 1)


def question_of(record: Record) -> str:
    """What the runs of one question share."""
    return record.get("case", record["question"])


def is_final(record: Record) -> bool:
    """A lost model, or a check that failed, says nothing about a pattern. That run is repeated."""
    has_lost_model = record["error"] and record["error"]["cause"] == "model"
    return not has_lost_model and None not in (record.get("passed", 0), record.get("changed", 0))


def read_records(path: Path) -> dict[Key, Record]:
    """The lines of a results file, without a last one that a kill cut short."""
    try:
        lines = re.split(rb"\r\n?|\n", path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    records: dict[Key, Record] = {}
    first_by_pattern: dict[str, Record] = {}
    for number, line in enumerate(lines, start=1):
        try:
            value = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            if number == len(lines) and b'{"version": '.startswith(line[:12]):
                continue
            value = {}
        if value is not None:
            record = _checked(value, f"{path}, line {number}")
            first = next(iter(records.values()), record)
            kin = first_by_pattern.setdefault(record["pattern"], record)
            above = f"{path}, before line {number},"
            require_same(first["settings"], record["settings"], above)
            require_same(kin["pattern_settings"], record["pattern_settings"], above)
            records[key_of(record)] = record
    return records


def _checked(value: Any, place: str) -> Record:
    version = value.get("version") if isinstance(value, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{place} has format version {version}. Upgrade agentgraphs to read it.")
    if version not in (1, VERSION) or Record.__required_keys__ - value.keys():
        raise InputError(f"{place} is not a result of agentgraphs eval.")
    return cast(Record, value)


def require_same(old: Mapping[str, Any], new: Mapping[str, Any], holder: str) -> None:
    changes = [
        f"{name} was {json.dumps(old.get(name))} and is now {json.dumps(new.get(name))}"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
    if changes:
        raise ConfigError(
            f"{holder} holds results made under other settings: {'; '.join(changes)}. "
            "Use those settings, or another results file."
        )


class Journal:
    """The records so far. With a path, each is on disk as soon as it is added."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.records = read_records(path) if path and path.exists() else {}

    def add(self, record: Record) -> None:
        self.records[key_of(record)] = record
        if self.path:
            _write(self.path, "a", [record])

    def rewrite(self) -> None:
        """Leave one whole line for each record. A kill leaves either the old file or the new."""
        if self.path:
            draft = self.path.with_name(f"{self.path.name}.part")
            _write(draft, "w", self.records.values())
            draft.replace(self.path)


@contextmanager
def open_journal(out: str | Path | None) -> Iterator[Journal]:
    if out is None:
        yield Journal(None)
        return
    path = Path(out).expanduser().resolve()
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx") or (path.exists() and not path.is_file()):
        raise ConfigError(f"Results go to a JSON Lines file, such as results.jsonl, not {out}.")
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ConfigError(f"Another evaluation is writing to {out}.") from None
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from error
    try:
        yield Journal(path)
    finally:
        lock.release()


def _write(path: Path, mode: str, records: Iterable[Record]) -> None:
    with path.open(mode, encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
