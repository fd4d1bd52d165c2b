"""Changes as plain text: one table for each tool, with a column for each argument."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TextIO

from rich.cells import cell_len, set_cell_size

from agentgraphs.core.nested import map_text
from agentgraphs.display.wording import counted
from agentgraphs.program.placeholders import needed_by

_GAP = "  "
_NARROWEST = 12  # A value that is cut to less says nothing, so the line wraps instead.
_WIDEST_PADDING = 40  # One long value, shown whole, must not push every other row off the screen.


@dataclass(frozen=True)
class Row:
    """A change, with the cells that go before and after its arguments, by their headings."""

    change: Mapping[str, Any]
    before: dict[str, str]
    after: dict[str, str] = field(default_factory=dict)


def numbered(lists: Mapping[int, Sequence[Mapping[str, Any]]]) -> list[tuple[int, Row]]:
    """Number planned changes in the order of their tables. Each comes with the key of its list.

    The keys are the rows of `--inputs`, or 0 for a single run. A placeholder for the result of a
    change is rewritten to name that change's number.
    """
    found = [(key, change) for key, changes in lists.items() for change in changes]
    tools = [*dict.fromkeys(change["tool"] for _, change in found)]
    found.sort(key=lambda one: tools.index(one[1]["tool"]))
    numbers = {(key, change["id"]): n for n, (key, change) in enumerate(found, 1)}

    def row(key: int, change: Mapping[str, Any]) -> Row:
        args, needs = change["args"], needed_by(change["args"])
        for id_ in (id_ for id_ in needs if (key, id_) in numbers):
            args = _replaced(args, f"<result of {id_}", f"<result of #{numbers[key, id_]}")
        needed = {numbers[key, id_] for id_ in needs if (key, id_) in numbers}
        cells = {"#": str(numbers[key, change["id"]])} | ({"row": str(key)} if key else {})
        return Row({**change, "args": args, "needs": needed}, cells)

    return [(key, row(key, change)) for key, change in found]


def print_tables(rows: Sequence[Row], file: TextIO, remedy: str, most: int | None = None) -> None:
    """Print tables that fit a terminal, with at most `most` rows each. A pipe gets everything.

    Whatever is shortened is counted in a last line, which ends with `remedy`.
    """
    if not (width := _width_of(file)):
        print_whole(rows, file)
        return
    hidden = cut = 0
    for group in _by_tool(rows):
        shown = group[:most]
        headings, *cells = _cells(shown)
        widths = _fitted(_widths([headings, *cells]), headings, len(group[0].before), width)
        cut += sum(cell_len(c) > w for line in cells for c, w in zip(line, widths, strict=True))
        lines = [_line(map(_cut, line, widths), widths) for line in [headings, *cells]]
        if rest := len(group) - len(shown):
            lines.append(f"{_GAP}… and {rest:,} more: {ranges(_numbers(group[most:]))}")
        hidden += rest
        print(_title(group), *lines, *_untrusted(group), "", sep="\n", file=file)
    parts = [f"{counted(hidden, 'change')} not shown"] * bool(hidden)
    if parts := parts + [f"{counted(cut, 'value')} cut short at …"] * bool(cut):
        print(f"Shortened: {', '.join(parts)}. {remedy}", file=file)


def print_whole(rows: Sequence[Row], file: TextIO) -> None:
    """Print every row and every value in full."""
    for group in _by_tool(rows):
        cells = _cells(group)
        widths = [min(width, _WIDEST_PADDING) for width in _widths(cells)]
        lines = (_line(line, widths) for line in cells)
        print(_title(group), *lines, *_untrusted(group), "", sep="\n", file=file)


def ranges(numbers: Iterable[int]) -> str:
    """Numbers as a person would type them, such as "2, 5-9"."""
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)


def visible(text: object) -> str:
    """Text on one line. A character that is invisible or controls a terminal is spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _replaced(value: Any, old: str, new: str) -> Any:
    return map_text(value, lambda text: text.replace(old, new))


def _width_of(file: TextIO) -> int | None:
    with suppress(OSError):
        return os.get_terminal_size(file.fileno()).columns or 80
    return None


def _by_tool(rows: Sequence[Row]) -> Iterable[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.change["tool"], []).append(row)
    return groups.values()


def _numbers(rows: Iterable[Row]) -> list[int]:
    return [int(row.before["#"]) for row in rows]


def _title(group: list[Row]) -> str:
    return f"{visible(group[0].change['tool'])}: {counted(len(group), 'change')}"


def _cells(group: list[Row]) -> list[list[str]]:
    """The headings, and then each row. Arguments are JSON, so that "5" differs from 5."""
    names = dict.fromkeys(name for row in group for name in row.change["args"])
    notes = [key for key in group[0].after if any(row.after[key] for row in group)]
    lines = [[*group[0].before, *names, *notes]]
    for row in group:
        args = row.change["args"]
        values = (json.dumps(args[n], ensure_ascii=False) if n in args else "" for n in names)
        lines.append([*row.before.values(), *values, *(row.after[key] for key in notes)])
    return [[*map(visible, line)] for line in lines]


def _widths(lines: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*lines, strict=True)]


def _fitted(widths: list[int], headings: list[str], kept: int, room: int) -> list[int]:
    """Narrow the widest columns until a line fits. Headings and the first `kept` stay whole."""

    def capped(cap: int) -> list[int]:
        limits = [max(cap, cell_len(heading)) for heading in headings]
        return [*widths[:kept], *map(min, widths[kept:], limits[kept:])]

    fits = (c for c in range(room, _NARROWEST, -1) if sum(capped(c)) + 2 * len(widths) <= room)
    return capped(next(fits, _NARROWEST))


def _cut(cell: str, width: int) -> str:
    return cell if cell_len(cell) <= width else f"{set_cell_size(cell, width - 1)}…"


def _line(cells: Iterable[str], widths: list[int]) -> str:
    padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
    return (_GAP + _GAP.join(padded)).rstrip()


def _untrusted(group: list[Row]) -> Iterator[str]:
    """A line for each untrusted argument. It covers the rows that are not shown, too."""
    for name in dict.fromkeys(name for row in group for name in row.change.get("untrusted", ())):
        rows = [row for row in group if name in row.change.get("untrusted", ())]
        tools = sorted({tool for row in rows for tool in row.change["sources"].get(name, ())})
        origin = f" may come from {', '.join(tools)}" if tools else ""
        yield visible(f"UNTRUSTED: {name}{origin} (# {ranges(_numbers(rows))})")
