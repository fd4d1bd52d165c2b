"""Drawing tables of changes for a terminal, or whole for a pipe."""

import json
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import TextIO

from rich.cells import cell_len, set_cell_size

from agentgraphs.display.change_tables import Row, Table
from agentgraphs.display.wording import counted, one_line

_GAP = "  "
_NARROWEST = 12  # A value that is cut to less says nothing, so the line wraps instead.
_WIDEST_PADDING = 40  # One long value, shown whole, must not push every other row off the screen.

Labels = Mapping[str, Sequence[str]]
"""Columns that go before the arguments, by heading. Each has a cell for every row, by number."""


def print_tables(
    tables: Sequence[Table], labels: Labels, file: TextIO, remedy: str, most: int | None = None
) -> None:
    """Print tables that fit a terminal, with at most `most` rows each. A pipe gets everything.

    Whatever is shortened is counted in a last line, which ends with `remedy`.
    """
    if not (width := _width_of(file)):
        print_whole(tables, labels, file)
        return
    hidden = cut = 0
    for table in tables:
        # What has changed since the last review must not be among the rows that are not shown.
        rows = sorted(table.rows, key=lambda row: "changed" not in row.change)
        headings, *cells = _cells(table, rows[:most], labels)
        widths = _fitted(_widths([headings, *cells]), headings, 1 + len(labels), width)
        cut += sum(cell_len(c) > w for line in cells for c, w in zip(line, widths, strict=True))
        lines = [_line(map(_cut, line, widths), widths) for line in [headings, *cells]]
        if rest := rows[len(cells) :]:
            lines.append(f"{_GAP}… and {len(rest):,} more: {_some_numbers(rest)}")
        hidden += len(rest)
        print(_title(table, rows), *lines, *_untrusted(rows), "", sep="\n", file=file)
    parts = [f"{counted(hidden, 'change')} not shown"] * bool(hidden)
    if parts := parts + [f"{counted(cut, 'value')} cut short at …"] * bool(cut):
        print(f"Shortened: {', '.join(parts)}. {remedy}", file=file)


def print_whole(
    tables: Sequence[Table], labels: Labels, file: TextIO, only: Container[int] | None = None
) -> None:
    """Print every row, or those with the numbers in `only`, with every value in full."""
    for table in tables:
        if rows := [row for row in table.rows if only is None or row.number in only]:
            cells = _cells(table, rows, labels)
            widths = [min(width, _WIDEST_PADDING) for width in _widths(cells)]
            lines = (_line(line, widths) for line in cells)
            print(_title(table, rows), *lines, *_untrusted(rows), "", sep="\n", file=file)


def ranges(numbers: Iterable[int]) -> str:
    """Numbers as a person would type them, such as "2, 5-9"."""
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)


def visible(text: object) -> str:
    """Text on one line. A character that is invisible or controls a terminal is spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _width_of(file: TextIO) -> int | None:
    with suppress(OSError):
        return os.get_terminal_size(file.fileno()).columns or 80
    return None


def _some_numbers(rows: Iterable[Row]) -> str:
    return one_line(ranges(row.number for row in rows), _WIDEST_PADDING)


def _title(table: Table, rows: list[Row]) -> str:
    return f"{visible(table.tool)}: {counted(len(rows), 'change')}"


def _cells(table: Table, rows: list[Row], labels: Labels) -> list[list[str]]:
    """The headings, and then each row. Arguments are JSON, so that "5" differs from 5."""
    lines = [["Row", *labels, *table.arguments, *table.notes]]
    for row in rows:
        own = (column[row.number - 1] for column in labels.values())
        lines.append(
            [str(row.number), *own, *table.cells(row, partial(json.dumps, ensure_ascii=False))]
        )
    return [[*map(visible, line)] for line in lines]


def _widths(lines: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*lines, strict=True)]


def _fitted(widths: list[int], headings: list[str], kept: int, room: int) -> list[int]:
    """Narrow the widest columns until a line fits. Headings and the first `kept` stay whole."""

    def capped(cap: int) -> list[int]:
        limits = [
            room if heading == "Outcome" else max(cap, cell_len(heading)) for heading in headings
        ]
        return [*widths[:kept], *map(min, widths[kept:], limits[kept:])]

    fits = (c for c in range(room, _NARROWEST, -1) if sum(capped(c)) + 2 * len(widths) <= room)
    return capped(next(fits, _NARROWEST))


def _cut(cell: str, width: int) -> str:
    return cell if cell_len(cell) <= width else f"{set_cell_size(cell, width - 1)}…"


def _line(cells: Iterable[str], widths: list[int]) -> str:
    padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
    return (_GAP + _GAP.join(padded)).rstrip()


def _untrusted(rows: list[Row]) -> Iterator[str]:
    """A line for each untrusted argument. It covers the rows that are not shown, too."""
    for name in dict.fromkeys(name for row in rows for name in row.change.get("untrusted", ())):
        found = [row for row in rows if name in row.change.get("untrusted", ())]
        tools = sorted({tool for row in found for tool in row.change["sources"].get(name, ())})
        origin = f" may come from {', '.join(tools)}" if tools else ""
        yield visible(f"UNTRUSTED: {name}{origin} (row {_some_numbers(found)})")
