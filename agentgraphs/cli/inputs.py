"""The values in an `--inputs` table. Every row is checked before the first one runs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentgraphs.cli.cells import read_column
from agentgraphs.core.tool.arguments import types_in
from agentgraphs.errors import InputError
from agentgraphs.program.recipes.file import Recipe
from agentgraphs.tables.footer import TOTAL
from agentgraphs.tables.rows import Row, column_name, read_rows


def read_inputs(path: Path, names: list[str], decimal: str | None) -> list[dict[str, Any]]:
    """Each row's values for a plan's inputs. A plan declares no types, so text stays text.

    `decimal` is "comma" or "point", if the user has said how the file writes numbers.
    """
    rows = _data_rows(path, [[column_name(name)] for name in names])
    columns = [read_column(rows, _cells(rows, name), None, decimal) for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def read_arguments(
    path: Path, recipe: Recipe, fixed: Mapping[str, Any], decimal: str | None
) -> list[dict[str, Any]]:
    """Each row's values for the parameters that are not `fixed`, read as the types they declare.

    A row leaves out a parameter that has a default, if it has no value for it.
    """
    if not (names := [name for name in recipe.tool.parameters if name not in fixed]):
        raise InputError(f"Every row would be the same: {recipe.name} has no parameter left.")
    required = [name for name in names if name in recipe.tool.schema["required"]]
    headers = [[column_name(name)] for name in required] or [list(map(column_name, names))]
    rows = _data_rows(path, headers)
    arguments: list[dict[str, Any]] = [{} for _ in rows]
    for name in names:
        (kind,) = types_in(recipe.tool.parameters[name]) - {"null"}
        cells = _cells(rows, name, is_optional=name not in required)
        for given, value in zip(arguments, read_column(rows, cells, kind, decimal), strict=True):
            if value is not None:
                given[name] = value
    for row, given in zip(rows, arguments, strict=True):
        try:
            recipe.fit({**fixed, **given})
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
    return arguments


def _data_rows(path: Path, headers: list[list[str]]) -> list[Row]:
    if not (rows := [row for row in read_rows(path, headers, numbers=True) if _filled(row)]):
        raise InputError(f"{path} has no rows.")
    if len(rows) > 1 and "json" not in path.suffix.lower():
        _refuse_footer(rows[:-1], rows[-1])
    return rows


def _refuse_footer(rows: list[Row], last: Row) -> None:
    """A report often ends in totals or a note. Run as a row, a total would be paid out again."""
    first, *others = _filled(last)
    is_note = not others and all(len(_filled(row)) > 2 for row in rows)
    if is_note or TOTAL.fullmatch(first) or _is_unlabelled_total(rows, last):
        raise InputError(
            f"{last.place} starts with {first!r}, and looks like a total or a note. "
            "Delete it, or if it is data, move it above another row."
        )


def _is_unlabelled_total(rows: list[Row], last: Row) -> bool:
    """Whether a row lacks a cell that all the others have, and holds the sum of some column."""
    columns = list(zip(*([cell for _, cell in row.cells] for row in [*rows, last]), strict=True))
    has_gap = any(all(above) and not cell for *above, cell in columns)
    # With the marks left out, 1.50 + 2.25 is 150 + 225, however the numbers are spelled.
    digits = [[re.sub(r"[^\w-]", "", cell) for cell in column] for column in columns]
    numbers = [list(map(int, c)) for c in digits if all(re.fullmatch(r"-?\d{1,18}", d) for d in c)]
    return has_gap and len(rows) > 1 and any(0 != cell == sum(above) for *above, cell in numbers)


def _cells(rows: list[Row], name: str, *, is_optional: bool = False) -> list[Any]:
    """The column of that name, with None for an empty cell."""
    column = []
    for row in rows:
        cells = [cell for header, cell in row.cells if header == column_name(name)]
        if len(cells) > 1:
            raise InputError(f"{row.place} has {len(cells)} columns named {name!r}.")
        cell = _stripped(cells[0]) if cells else None
        if cell is None and not is_optional:
            raise InputError(f"{row.place} has no value for {name!r}.")
        column.append(cell)
    return column


def _filled(row: Row) -> list[Any]:
    return [value for _, cell in row.cells if (value := _stripped(cell)) is not None]


def _stripped(cell: Any) -> Any:
    return (cell.strip() or None) if isinstance(cell, str) else cell
