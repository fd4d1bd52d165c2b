"""The rows of a JSON, CSV or Excel file whose columns are known, with values as they were typed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agentgraphs.core.prompt.fences import unfenced
from agentgraphs.core.text import unique_keys
from agentgraphs.errors import InputError
from agentgraphs.files import read_bytes, read_text
from agentgraphs.tables.delimited import refuse_split_cell, split
from agentgraphs.tables.grid import FORMULA_ERROR, SAMPLE_ROWS, Cells
from agentgraphs.tables.workbook import Workbook

Columns = Sequence[Sequence[str]]
"""For each column that a table must have, the names that it may go by."""
Lines = Iterable[tuple[str, Cells]]

ASSERTION = "__expected"
"""promptfoo's column. Its cells are checks to make, so it must not pass for `expected`."""

_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    place: str
    """Where it is in the file, for messages."""
    cells: list[tuple[str, Any]]
    """(column name, value) pairs, as a name may occur twice."""
    delimiter: str = ""
    """Only a text table has one. It hints at how the writer spells numbers."""
    headers: Sequence[str] = ()
    """The cells' column names as they were written."""


def column_name(header: str) -> str:
    if re.fullmatch(rf"{ASSERTION}\d*", header.strip()):
        return ASSERTION
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def read_rows(path: Path, columns: Columns, *, numbers: bool = False) -> Iterator[Row]:
    """With `numbers`, those in a JSON file stay numbers."""
    reader = _READERS.get(path.suffix.lower())
    if not reader:
        raise InputError(f"{path} is not a kind of file that is read: {', '.join(_READERS)}.")
    return (
        _read_json(path, columns, None)
        if numbers and reader is _read_json
        else reader(path, columns)
    )


def _read_json(path: Path, columns: Columns, number: type[str] | None = str) -> Iterator[Row]:
    """One object a line, one list of objects, or an object that holds one such list."""
    text = unfenced(read_text(path, feeds_tools=True))
    decoder = json.JSONDecoder(parse_int=number, parse_float=number, object_pairs_hook=unique_keys)
    blank = re.compile(r"[\s\ufeff]*")
    end, line = 0, 1
    while (start := blank.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            began = f", in the record that starts on line {line}" if error.lineno != line else ""
            raise InputError(
                f"{path}, line {error.lineno} is not valid JSON{began}: {error.msg}."
            ) from None
        except ValueError as error:
            raise InputError(f"{path}, in the record that starts on line {line}: {error}") from None
        except RecursionError:
            raise InputError(f"{path}, line {line} is nested too deeply.") from None
        for place, item in _items(f"{path}, line {line}", value, columns):
            if not isinstance(item, dict):
                like = json.dumps({names[0]: "..." for names in columns})
                raise InputError(f"{place} is not like {like}.")
            cells = [(column_name(key), cell) for key, cell in item.items()]
            yield Row(place, cells, headers=list(item))
        line += text.count("\n", start, end)


def _items(place: str, value: Any, columns: Columns) -> list[tuple[str, Any]]:
    if isinstance(value, dict) and not _has_columns(value, columns[:1]):
        tables = [rows for part in value.values() if (rows := _rows_in(part, columns))]
        value = tables[0] if len(tables) == 1 else value
    elif isinstance(value, list):
        value = _rows_in(value, columns) or value
    if not isinstance(value, list):
        return [(place, value)]
    return [(f"{place}, item {number}", item) for number, item in enumerate(value, start=1)]


def _rows_in(value: Any, columns: Columns, depth: int = 3) -> list[Any]:
    """A list of rows, or the rows of its groups: SQuAD has articles of paragraphs of questions."""
    if not (depth and isinstance(value, list) and value and isinstance(value[0], dict)):
        return []
    if _has_columns(value[0], columns[:1]):
        return value
    keys = [key for key, part in value[0].items() if _rows_in(part, columns, depth - 1)]
    groups = [group.get(keys[0]) if isinstance(group, dict) else None for group in value if keys]
    if len(keys) != 1 or not all(isinstance(group, list) for group in groups):
        return []
    return [row for group in groups for row in _rows_in(group, columns, depth - 1) or group or ()]


def _read_delimited(path: Path, columns: Columns) -> Iterator[Row]:
    """The delimiter is the one that makes a header of some line, so nothing is guessed."""
    text = unfenced(read_text(path, feeds_tools=True))
    for delimiter in _DELIMITERS:
        if _has_header(_split(path, text, delimiter, strict=False), columns):
            rows = _under_header(_split(path, text, delimiter, strict=True), columns)
            return (row._replace(delimiter=delimiter) for row in rows)
    raise _no_header(path, columns, text.strip().partition("\n")[0])


def _split(path: Path, text: str, delimiter: str, *, strict: bool) -> Lines:
    rows = split(str(path), text, delimiter, strict=strict)
    return ((f"{path}, line {line}", cells) for line, cells in rows)


def _read_workbook(path: Path, columns: Columns) -> Iterator[Row]:
    book = Workbook(str(path), read_bytes(path))
    grids = {title: book.grid(title) for title in book.visible}
    sheets = {
        title: [(grid.place(number), list(map(str, cells))) for number, cells in grid.rows.items()]
        for title, grid in grids.items()
    }
    found = [title for title, grid in sheets.items() if _has_header(grid, columns)]
    if len(found) > 1:
        raise InputError(
            f"{path} has rows on several sheets: {', '.join(found)}. Hide or remove all but one."
        )
    if not found:
        lines = (", ".join(cells) for grid in sheets.values() for _, cells in grid if any(cells))
        raise _no_header(path, columns, next(lines, ""))
    return _under_header(sheets[found[0]], columns)


def _has_columns(headers: Iterable[str], columns: Columns) -> bool:
    names = set(map(column_name, headers))
    return all(names.intersection(choices) for choices in columns)


def _has_header(grid: Lines, columns: Columns) -> bool:
    top = zip(range(SAMPLE_ROWS), grid, strict=False)
    return any(_has_columns(cells, columns) for _, (_, cells) in top)


def _no_header(path: Path, columns: Columns, first_line: str) -> InputError:
    wanted = ", and one named ".join(" or ".join(map(repr, choices[:3])) for choices in columns)
    flags = ["--question-column", "--answer-column"][: len(columns)]
    hint = f", or name the column{'s' * (len(flags) > 1)} with {' and '.join(flags)}"
    return InputError(
        f"{path} has no header with a column named {wanted}. It starts with {first_line[:100]!r}. "
        f"Add a header{hint if 'question' in columns[0] else ''}."
    )


def _under_header(grid: Lines, columns: Columns) -> Iterator[Row]:
    rows = iter(grid)
    written = next([cell.strip() for cell in c] for _, c in rows if _has_columns(c, columns))
    header = list(map(column_name, written))
    filled = [(place, cells) for place, cells in rows if "".join(cells).strip()]
    shortest = min((len(cells) for _, cells in filled), default=0)
    for place, cells in filled:
        refuse_split_cell(place, cells, header, shortest)
        for name, cell in zip(header, cells, strict=False):
            if FORMULA_ERROR.fullmatch(cell) and any(name in choices for choices in columns):
                raise InputError(f"{place} has {cell!r}, a formula's error. Mend the formula.")
        if list(map(column_name, cells)) != header:  # Files that were joined repeat their header.
            padded = [*cells, *[""] * len(header)]
            yield Row(place, list(zip(header, padded, strict=False)), headers=written)


_READERS: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".json": _read_json,
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".xlsx": _read_workbook,
}
