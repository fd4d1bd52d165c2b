"""A list of changes as tables of plain text, for a terminal or a page to draw."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from agentgraphs.core.nested import map_text
from agentgraphs.core.text import as_text
from agentgraphs.display.wording import printable
from agentgraphs.program.placeholders import needed_by

_OUTCOMES = {"ok": "made", "unknown": "may have been made", "rejected": "not made"}
_DECISIONS = {"approve": "approved", "reject": "rejected", "edit": "edited", "respond": "answered"}


@dataclass(frozen=True)
class Row:
    """One change. `number` is its place in the whole list, counting from 1."""

    number: int
    change: Mapping[str, Any]
    status: str
    arguments: dict[str, Any]
    """The values by name. A placeholder names the row that it stands for, in place of an id."""
    needs: set[int]
    """The numbers of the rows whose results it takes."""
    notes: dict[str, str]
    """What is known about the change, by heading, such as its outcome and who decided."""


@dataclass(frozen=True)
class Table:
    """The changes of one tool. It has a column for each argument and note that any row has."""

    tool: str
    arguments: list[str]
    notes: list[str]
    rows: list[Row]

    def cells(self, row: Row, write: Callable[[Any], str] = as_text) -> list[str]:
        """A row's text for each of `arguments`, and then for each of `notes`."""
        texts = {name: printable(write(value)) or '""' for name, value in row.arguments.items()}
        arguments = [texts.get(name, "") for name in self.arguments]
        return arguments + [printable(row.notes[heading]) for heading in self.notes]

    @property
    def summary(self) -> str:
        """How many changes had each outcome, as in "998 made, 2 not made"."""
        counts = Counter(row.status for row in self.rows)
        text = ", ".join(f"{n:,} {_OUTCOMES.get(status, status)}" for status, n in counts.items())
        errors = sum(bool(row.notes["Undo error"]) for row in self.rows)
        return f"{text} ({errors:,} with an undo error)" if errors else text

    def rarest_first(self) -> list[Row]:
        """The rows in an order that keeps two failures among 1,000 changes from being missed."""
        kinds = [(row.status, *map(bool, row.notes.values())) for row in self.rows]
        counts = Counter(kinds)
        pairs = sorted(zip(kinds, self.rows, strict=True), key=lambda pair: counts[pair[0]])
        return [row for _, row in pairs]


def change_tables(changes: Sequence[Mapping[str, Any]]) -> list[Table]:
    """Group planned or made changes by tool. Text is never cut, and has no control characters."""
    rows: dict[str, list[Row]] = defaultdict(list)
    numbers: dict[str, int] = {}
    oldest_first = sorted(changes, key=lambda change: change.get("started", 0))
    turns = list(dict.fromkeys(change.get("turn") for change in oldest_first))
    for number, change in enumerate(changes, 1):
        status = change.get("status", "planned")
        arguments = {printable(name): value for name, value in change["args"].items()}
        needs = {numbers[id_] for id_ in needed_by(arguments) if id_ in numbers}
        if status in ("planned", "rejected"):  # A call that was sent held no placeholder.
            arguments = map_text(arguments, partial(_name_rows, numbers))
        turn = str(turns.index(change.get("turn")) + 1) if len(turns) > 1 else ""
        notes = {"Turn": turn} | _notes(change)
        row = Row(number, change, status, arguments, needs, notes)
        rows[printable(change["tool"])].append(row)
        numbers[change["id"]] = number
    return [_table(tool, group) for tool, group in rows.items()]


def rows_of(tables: Sequence[Table]) -> list[Row]:
    """The rows of all the tables, by number."""
    return sorted((row for table in tables for row in table.rows), key=lambda row: row.number)


def _table(tool: str, rows: list[Row]) -> Table:
    arguments = dict.fromkeys(name for row in rows for name in row.arguments)
    notes = [heading for heading in rows[0].notes if any(row.notes[heading] for row in rows)]
    return Table(tool, list(arguments), notes, rows)


def _notes(change: Mapping[str, Any]) -> dict[str, str]:
    status = change.get("status", "planned")
    return {
        "Outcome": "" if status == "planned" else _OUTCOMES.get(status, status),
        "Decision": _decision_text(change),
        "Since the last review": "new or different" if change.get("changed") else "",
        "May be untrusted": ", ".join(change.get("untrusted", ())),
        "Error": "" if status == "rejected" and change["decision"] else change.get("error") or "",
        "Undo error": change.get("undo_error") or "",
    }


def _decision_text(change: Mapping[str, Any]) -> str:
    if not (decision := change.get("decision")):
        return ""
    kind = decision.get("type", "decided")
    is_left_out = kind == "approve" and change["status"] == "rejected"
    verb = "left out" if is_left_out else _DECISIONS.get(kind, kind)
    by = f" by {as_text(decision['by'])}" if decision.get("by") else ""
    message = f": {as_text(decision['message'])}" if decision.get("message") else ""
    return f"{verb}{by}{message}"


def _name_rows(numbers: Mapping[str, int], text: str) -> str:
    """Replace the id in each placeholder by the number of the row that it stands for."""
    for id_ in needed_by(text):
        source = f"row {numbers[id_]}" if id_ in numbers else "a change that was not made"
        text = text.replace(f"<result of {id_}", f"<the result of {source}")
    return text
