"""A table's rows as exact values, and a line that describes the table without showing any."""

import json
from collections.abc import Collection
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

from agentgraphs.core.prompt.fences import unfenced
from agentgraphs.errors import InputError
from agentgraphs.files import decode
from agentgraphs.tables.columns import Column
from agentgraphs.tables.delimited import ONE_COLUMN, read_delimited, refuse_split_cell
from agentgraphs.tables.footer import without_totals
from agentgraphs.tables.grid import CellError, Cells, Grid, check_size, filled
from agentgraphs.tables.header import column_names, find_header, is_units, refuse_second_table
from agentgraphs.tables.workbook import Workbook

T = TypeVar("T")

_TEXT_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_MARKS = {None: None, "comma": "comma", ",": "comma", "point": "point", ".": "point"}
_MAX_BYTES = 200_000_000
_SHOWN_COLUMNS, _SHOWN_SHEETS, _SHOWN_CHARACTERS = 40, 5, 60


class _Table(NamedTuple):
    types: dict[str, str]
    columns: list[Any]
    left_out: int
    """How many rows of totals and notes it had."""


def read_table(
    name: str,
    content: bytes,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> list[dict[str, Any]]:
    """The rows of a CSV or Excel file, without its titles, blank rows, totals and notes.

    `decimal` ("comma" or "point") and `day_first` say how to read `1,250` and `01/02/2030`, in a
    column that does not show it.
    """
    if not isinstance(decimal, str | None) or decimal not in _MARKS:
        raise InputError(f'decimal must be "comma" or "point", not {decimal!r}.')
    if not isinstance(day_first, bool | None):
        raise InputError(f"day_first must be True or False, not {day_first!r}.")
    grids = _grids(name, content, sheet)
    # A cover sheet or a sheet of notes has a few lines of text, and no table.
    grids = {title: grid for title, grid in grids.items() if not _is_notes(grid)} or grids
    if len(grids) > 1:
        raise InputError(f"{name} has several sheets: {_listed(grids)}. Pass one as sheet=.")
    table = _read(grids.popitem()[1], _MARKS[decimal], day_first)
    return [dict(zip(table.types, row, strict=True)) for row in zip(*table.columns, strict=True)]


def describe_table(name: str, content: bytes) -> str | None:
    """One line with a table's columns, their types and its size, or None if it is no table."""
    if PurePath(name).suffix.lower() not in _TEXT_TABLES + _WORKBOOKS + _OTHER_SPREADSHEETS:
        return None
    try:
        grids = _grids(name, content, None)
    except InputError as error:
        return _reason(error)
    if len(grids) == 1:
        return _describe(grids.popitem()[1])
    titles = list(grids)
    sheets = [
        f"sheet={_quoted(title)}: {_describe(grids[title])}" for title in titles[:_SHOWN_SHEETS]
    ]
    more = [f"also {_listed(titles[_SHOWN_SHEETS:])}"] if titles[_SHOWN_SHEETS:] else []
    return "; ".join([f"{len(titles)} sheets", *sheets, *more])


def _describe(grid: Grid) -> str:
    doubt = ""
    try:
        try:
            table = _read(grid, None, None)
        except CellError as error:  # The columns are worth showing even if an argument is needed.
            table, doubt = _read(grid, "point", True), f". {error.without_value}"
    except InputError as error:
        return _reason(error)
    count = len(table.columns[0]) if table.columns else 0
    columns = [f"{_quoted(name)}: {kind}" for name, kind in table.types.items()]
    if len(columns) > _SHOWN_COLUMNS:
        columns[_SHOWN_COLUMNS:] = [f"and {len(columns) - _SHOWN_COLUMNS} more"]
    left_out = f" (and {table.left_out} of totals or notes, left out)" if table.left_out else ""
    size = f"{count:,} row{'s' * (count != 1)}{left_out}"
    return f"{size} with {', '.join(columns) or 'no columns'}{doubt}"


def _reason(error: InputError) -> str:
    reason = error.without_value if isinstance(error, CellError) else str(error)
    return f"cannot be read: {' '.join(reason.split())}"


def _quoted(name: str) -> str:
    shown = name if len(name) <= _SHOWN_CHARACTERS else f"{name[:_SHOWN_CHARACTERS]}…"
    return json.dumps(shown, ensure_ascii=False)


def _listed(titles: Collection[str]) -> str:
    return ", ".join(map(_quoted, list(titles)[:_SHOWN_COLUMNS]))


def _grids(name: str, content: bytes, sheet: str | None) -> dict[str, Grid]:
    """The sheet that was asked for, or else the visible ones that are not empty."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in (*_TEXT_TABLES, ".txt", *_WORKBOOKS):
        raise InputError(f"{name} is not a .csv, .tsv or .xlsx file. Save it as one of those.")
    if len(content) > _MAX_BYTES:
        raise InputError(f"{name} has more than {_MAX_BYTES:,} bytes. Split it into parts.")
    if suffix not in _WORKBOOKS and not content.startswith(b"PK\x03\x04"):
        text = unfenced(decode(content, name, feeds_tools=True))
        if "\0" in text:
            raise InputError(f"{name} is not text. Save it again as CSV or as .xlsx.")
        return {"": read_delimited(name, text)}
    book = Workbook(name, content)
    if sheet is not None:
        if not isinstance(sheet, str) or sheet not in book.sheets:
            raise InputError(f"{name} has no sheet {sheet!r}, only: {_listed(book.sheets)}.")
        return {sheet: book.grid(sheet)}
    grids, cells = {}, 0
    for title in book.visible:
        if (grid := book.grid(title)).rows:
            grids[title] = grid
            check_size(name, cells := cells + sum(map(len, grid.rows.values())))
    return grids or {"": Grid(name)}


def _is_notes(grid: Grid) -> bool:
    return len(grid.rows) < 5 and all(len(filled(cells)) == 1 for cells in grid.rows.values())


def _read(grid: Grid, decimal: str | None, day_first: bool | None) -> _Table:
    if not grid.rows:
        _refuse_uncomputed(grid, (), (), 0)
        return _Table({}, [], 0)
    _fill_merged(grid)
    header, last_above = find_header(grid)
    body = _body(grid, header, last_above)
    rows = without_totals(body, grid.uncomputed)
    refuse_second_table(grid, rows)
    _refuse_uncomputed(grid, rows, body, last_above)

    numbers = list(rows)
    cells = list(zip(*rows.values(), strict=True)) or [()] * len(header)
    columns = {
        name: Column(
            column,
            lambda i: grid.place(numbers[i]),
            is_csv=bool(grid.delimiter),
            is_text=index in (grid.text_columns or ()),
        )
        for index, (name, column) in enumerate(zip(column_names(header), cells, strict=True))
        if header[index].strip() or any(map(str.strip, column))
    }
    marks = {mark for column in columns.values() for mark in column.marks}
    if day_first is None:
        day_first = _only({order for column in columns.values() for order in column.orders})
    values = [
        column.values(decimal or _only(marks or _usual_marks(grid, column)), day_first)
        for column in columns.values()
    ]
    return _Table({name: c.type for name, c in columns.items()}, values, len(body) - len(rows))


def _refuse_uncomputed(
    grid: Grid, rows: Collection[int], body: Collection[int], header: int
) -> None:
    """A formula with no value would pass for an empty cell. In a row of totals it does no harm."""
    numbers = sorted(n for n in grid.uncomputed if n in rows or (n >= header and n not in body))
    is_total = len(numbers) == 1 and rows and numbers[0] > max(rows)
    if numbers and not is_total:
        raise InputError(
            f"{grid.place(numbers[0])} has a formula with no stored value. "
            "Open the file in a spreadsheet program and save it."
        )


def _usual_marks(grid: Grid, column: Column) -> set[str]:
    """Where commas part the cells, `1.250` is as a program writes it. `"1,250"` is still open."""
    return {"point"} if grid.delimiter in (",", ONE_COLUMN) and not column.has_comma else set()


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None


def _fill_merged(grid: Grid) -> None:
    """A cell that spans several rows holds the value for each of them."""
    check_size(grid.source, sum(bottom - top for _, top, bottom in grid.merged))
    for index, top, bottom in grid.merged:
        if value := grid.rows.get(top, ())[index : index + 1]:
            for number in range(top + 1, bottom + 1):
                if cells := grid.rows.get(number):
                    grid.rows[number] = (*cells[:index], *value, *cells[index + 1 :])


def _body(grid: Grid, header: Cells, last_above: int) -> dict[int, Cells]:
    """The rows below the header, each as wide as it. Files that were joined repeat their header."""
    width = len(header)
    check_size(grid.source, width * len(grid.rows))
    rows = {n: cells for n, cells in grid.rows.items() if n > last_above and cells != header}
    shortest = min((len(cells) for cells in rows.values() if len(cells) >= width), default=0)
    for number, cells in rows.items():
        if len(cells) != width:
            refuse_split_cell(grid.place(number), cells, header, shortest)
            rows[number] = (*cells, *[""] * width)[:width]
    top = list(islice(rows.values(), 2))
    if len(top) == 2 and width > 1 and grid.text_columns is None and is_units(*top):
        del rows[min(rows)]
    return rows
