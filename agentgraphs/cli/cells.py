"""Numbers and booleans as a table spells them. A cell that could mean two things is refused."""

import re
import unicodedata
from typing import Any

from pydantic import TypeAdapter

from agentgraphs.cli.request import as_input
from agentgraphs.tables.grid import FORMULA_ERROR, CellError
from agentgraphs.tables.numbers import (
    EITHER,
    IS_SHORTENED,
    SHORTENED,
    WITH_COMMA,
    WITH_POINT,
    marks_of,
)
from agentgraphs.tables.rows import Row

# A number may have a sign, a currency or a unit beside it.
_NUMBER = re.compile(
    r"(?:[^\w.,]|[A-Z]{3} )*(?P<digits>\d(?:[\d.,]|[\s'’](?=\d{3}))*)(?:[^\w.,]+[^\W\d]*)?"
)
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SAY_WHICH = "Say how the file marks decimals, with --decimal comma or --decimal point"
_BOOLEAN = TypeAdapter(bool)


def read_column(
    rows: list[Row], cells: list[Any], kind: str | None, decimal: str | None
) -> list[Any]:
    """The values of one column. `kind` is the JSON type that they must have, if that is known."""
    texts = [(row, cell) for row, cell in zip(rows, cells, strict=True) if isinstance(cell, str)]
    if kind in (None, "integer", "number") and not decimal:
        _refuse_doubtful(texts, kind)
    # A column's only currency symbol is formatting. Among several, each changes the amount.
    symbols = {char for _, text in texts for char in text if unicodedata.category(char) == "Sc"}
    currency = symbols.pop() if len(symbols) == 1 else ""
    return [
        _value(row, cell, kind, decimal, currency) if isinstance(cell, str) else cell
        for row, cell in zip(rows, cells, strict=True)
    ]


def _value(row: Row, text: str, kind: str | None, decimal: str | None, currency: str) -> Any:
    if SHORTENED.fullmatch(text):
        raise CellError(row.place, text, IS_SHORTENED)
    if FORMULA_ERROR.fullmatch(text):
        raise CellError(
            row.place, text, "is a formula's error. Mend the formula, or type the value"
        )
    match kind:
        case "string":
            return text
        case "boolean":
            try:
                return _BOOLEAN.validate_python(text)
            except ValueError:
                raise CellError(
                    row.place, text, "is not true or false. Write TRUE or FALSE"
                ) from None
        case "integer" | "number":
            return _number(row, text, decimal, currency)
    # Digits that only spaces part may be a telephone number.
    return as_input(_respelled(row, text, decimal) if decimal and re.search("[.,]", text) else text)


def _number(row: Row, text: str, decimal: str | None, currency: str) -> int | float:
    mark = decimal or ("point" if WITH_POINT.fullmatch(_digits(text)) else "comma")
    plain = _respelled(row, text, mark).replace("\N{MINUS SIGN}", "-")
    if currency:
        plain = re.sub(rf"\s*{re.escape(currency)}\s*", "", plain)
    if not _PLAIN.fullmatch(plain):
        raise CellError(row.place, text, "is not a plain number. Write it as 1250.5, with no unit")
    return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


def _respelled(row: Row, text: str, decimal: str) -> str:
    """The text with a decimal point and no marks of thousands, if it is a number."""
    digits = _digits(text)
    if decimal == "point" and WITH_POINT.fullmatch(digits):
        return text.replace(digits, re.sub(r"[^\d.]", "", digits))
    # In a workbook, a point may be that of a true number, which is no matter of spelling.
    may_be_true_number = not row.delimiter and re.fullmatch(r"\d+\.\d+", digits)
    if decimal == "comma" and WITH_COMMA.fullmatch(digits) and not may_be_true_number:
        return text.replace(digits, re.sub(r"[^\d,]", "", digits).replace(",", "."))
    return text


def _refuse_doubtful(texts: list[tuple[Row, str]], kind: str | None) -> None:
    """`1,250` is 1250 or 1.25. It is read only where the file or the type shows which."""
    marks = {_mark_shown(text) for _, text in texts} - {None}
    for row, text in texts:
        digits = _digits(text)
        is_unusual = (kind == "number" and "," in digits) or (kind == "integer" and "." in digits)
        is_doubtful = "comma" in marks if marks else row.delimiter == ";" or is_unusual
        if is_doubtful and EITHER.fullmatch(digits):
            raise CellError(row.place, text, f"may have decimals or thousands. {_SAY_WHICH}")
    for row, text in texts:
        # Where no type is known, 12,50 may as well be a list, and no tool takes it for a number.
        if kind is None and _mark_shown(text) == "comma" and "," in text:
            raise CellError(row.place, text, f"may have a decimal comma. {_SAY_WHICH}")


def _mark_shown(text: str) -> str | None:
    """The decimal mark of a number that can be read in only one way."""
    marks = marks_of(_digits(text))
    return marks[0] if len(marks) == 1 else None


def _digits(text: str) -> str:
    number = _NUMBER.fullmatch(text)
    return number["digits"] if number else ""
