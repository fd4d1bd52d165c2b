"""Rows as a CSV or Excel file. The same rows always give the same bytes."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from agentgraphs.errors import InputError
from agentgraphs.tables.columns import FORMULA_START
from agentgraphs.tables.grid import check_size
from agentgraphs.tables.numbers import EITHER
from agentgraphs.tables.xlsx import Value, workbook_bytes

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_MAX_EXPONENT = 300
# A spreadsheet may split at any of these, so `csv.writer`, which quotes only one, is not enough.
_NEEDS_QUOTES = re.compile(r'[,;\t|"\r\n]|^0\d')


def write_table(name: str, rows: list[dict[Any, Any]] | list[list[Any]]) -> bytes:
    """A file of the kind that the name's suffix says. Among lists, the first is the header."""
    suffix = PurePath(name).suffix.lower()
    if suffix != ".xlsx" and suffix not in _DELIMITERS:
        raise InputError(f"{name} cannot be written as a table. End it in .csv, .tsv or .xlsx.")
    header, body = _header_and_body(name, rows)
    table: list[Sequence[Value]] = [["" if cell is None else str(cell) for cell in header]]
    for number, row in enumerate(body, start=2):
        try:
            table.append(tuple([c if type(c) is str else _value(c) for c in row]))
        except InputError as error:
            raise InputError(f"{name}, row {number} (the header is row 1) has {error}") from None
    try:
        return (
            workbook_bytes(name, table) if suffix == ".xlsx" else _csv(table, _DELIMITERS[suffix])
        )
    except UnicodeEncodeError:
        raise InputError(f"{name} would have text that is not valid Unicode.") from None


def _header_and_body(name: str, rows: Any) -> tuple[Sequence[Any], Sequence[Sequence[Any]]]:
    if isinstance(rows, list | tuple):
        if all(isinstance(row, dict) for row in rows):
            header = list({key: None for row in rows for key in row})
            check_size(name, len(header) * len(rows))
            return header, [tuple(map(row.get, header)) for row in rows]
        if all(isinstance(row, list | tuple) for row in rows):
            width = max(map(len, rows))
            check_size(name, width * len(rows))
            header, *body = ([*row, *[None] * (width - len(row))] for row in rows)
            return header, body
    raise InputError(
        f"The rows for {name} must be a list of dicts, or a list of lists with the header first."
    )


def _value(cell: Any) -> Value:
    if cell is None or isinstance(cell, bool):
        return cell
    if isinstance(cell, int):
        if abs(cell) > 10**_MAX_EXPONENT:
            raise InputError("a number that is too large for a spreadsheet.")
        return cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else _value(Decimal(repr(cell)))
    if isinstance(cell, Decimal):
        if not cell.is_finite() or abs(cell.adjusted()) > _MAX_EXPONENT:
            raise InputError(f"{cell:.3}, which a spreadsheet cannot hold. Write None or text.")
        return cell
    if isinstance(cell, str | datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    raise InputError(
        f"a {type(cell).__name__}. A cell holds text, a number, a bool, a date or None. "
        "Turn it into text, or give its parts their own columns."
    )


def _csv(table: list[Sequence[Value]], delimiter: str) -> bytes:
    def text(cell: Value) -> str:
        if isinstance(cell, str):
            if FORMULA_START.match(cell):
                cell = f"'{cell}"
            return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
        if isinstance(cell, Decimal):
            digits = f"{cell:f}"
            # Between tabs, a reader could take 1.250 for 1250. It cannot so mistake 1.2500.
            is_doubtful = delimiter == "\t" and EITHER.fullmatch(digits.lstrip("-"))
            return f"{digits}0" if is_doubtful else digits
        return "" if cell is None else str(cell).upper()

    lines = "".join([delimiter.join(map(text, row)) + "\r\n" for row in table])
    return lines.encode("utf-8-sig")  # Excel needs the byte-order mark to read UTF-8.
