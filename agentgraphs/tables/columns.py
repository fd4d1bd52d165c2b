"""The type of each column, and its cells as values of that type. A column is typed as a whole."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from agentgraphs.tables.dates import iso_dates
from agentgraphs.tables.grid import FORMULA_ERROR, CellError, Cells, StoredNumber
from agentgraphs.tables.numbers import (
    IS_SHORTENED,
    SHORTENED,
    Spelled,
    are_ids,
    marks_shown,
    spelled,
)

FORMULA_START = re.compile(r"'*\s*[-=+@＝\t\r]")
"""Text that a spreadsheet would run. In CSV it is written after an apostrophe."""

_BOOLEANS = dict.fromkeys(["true", "wahr", "vrai", "verdadero"], True) | dict.fromkeys(
    ["false", "falsch", "faux", "falso"], False
)
# Among numbers, dates or booleans, these words stand for an empty cell. Among text they are text.
_NO_VALUE = re.compile(r"n/?a|null|none|nan|nat|\\N|[-–—]+", re.IGNORECASE)
_PLAIN = re.compile(r"-?\d{1,15}(?:\.\d+)?", re.ASCII)


class Column:
    """A column is first read as far as it can be alone, as the others may settle what is open."""

    def __init__(
        self, cells: Cells, place: Callable[[int], str], *, is_csv: bool, is_text: bool
    ) -> None:
        self._cells, self._place, self._is_csv = cells, place, is_csv
        self.type = "str"
        self.marks: set[str] = set()
        """The decimal marks that its numbers show."""
        self.orders: set[bool] = set()
        """The value of `day_first` that its dates show."""
        self._plain: list[str] = []
        self._numbers: dict[str, Spelled] = {}
        self._dates: dict[bool, dict[str, str]] = {}
        self._booleans: dict[str, bool] = {}
        if not is_text:
            self._cells = [c if type(c) is StoredNumber else c.strip() for c in cells]
            self._examine([t for t in dict.fromkeys(self._cells) if t and not _is_missing(t)])

    def _examine(self, texts: list[str]) -> None:
        if not texts:
            self.type = "str" if any(self._cells) else "empty"
        elif all(text.lower() in _BOOLEANS for text in texts):
            self._booleans = {text: _BOOLEANS[text.lower()] for text in texts}
        elif not self._examine_numbers(texts):
            self._dates = {o: dates for o in (True, False) if (dates := iso_dates(texts, o))}
            self.orders = set(self._dates) if len(self._dates) == 1 else set()

    def _examine_numbers(self, texts: list[str]) -> bool:
        if "E+" in "".join(texts) and (short := next(filter(SHORTENED.fullmatch, texts), None)):
            raise self._refusal(short, IS_SHORTENED)
        if are_ids(texts):
            return False
        # Most columns of numbers are plain, and taking each cell apart would be slow.
        if all(map(_PLAIN.fullmatch, texts)):
            typed = (spelled(text) for text in texts if type(text) is str and "." in text)
            if (first := next(typed, None)) is None or not first.is_doubtful:
                self._plain, self.marks = texts, marks_shown([first] if first else [])
                return True
        numbers = {}
        for text in texts:
            if not (number := spelled(text)):
                self._note_exception(texts)
                return False
            numbers[text] = number
        # A column's only currency is formatting. Among several, each changes the amount.
        units, marks = {n.unit for n in numbers.values()} - {""}, marks_shown(numbers.values())
        if len(units) > 1 or len(marks) > 1:
            self.type = f"str (numbers with different {'units' if len(units) > 1 else 'marks'})"
            return False
        self._numbers, self.marks = numbers, marks
        return True

    def _note_exception(self, texts: list[str]) -> None:
        """A few words among numbers make the column text, which the planner would not expect."""
        sample = [text for text in texts[:100] if not FORMULA_ERROR.fullmatch(text)]
        if sum(spelled(text) is not None for text in sample) * 3 >= len(sample) * 2:
            self.type = "str (numbers, and some text)"

    def values(self, decimal: str | None, day_first: bool | None) -> Sequence[Any]:
        """Each cell's value. The arguments settle only what the column itself leaves open."""
        values: dict[str, Any]
        if self._booleans:
            self.type, values = "bool", self._booleans
        elif self._dates:
            self.type, values = "str (ISO date)", self._read_dates(day_first)
        elif self._plain or self._numbers:
            values = self._read_numbers(decimal)
        elif self._is_csv:
            return [_unguarded(c) if c.startswith(("'", "=")) else c or None for c in self._cells]
        else:
            return [str(cell) or None for cell in self._cells]
        return list(map(values.get, self._cells))

    def _read_numbers(self, decimal: str | None) -> dict[str, Any]:
        if not (mark := next(iter(self.marks), decimal)):
            for text, number in self._numbers.items():
                if number.is_doubtful:
                    fix = 'Pass decimal="comma" or decimal="point" to say how decimals are marked'
                    raise self._refusal(text, f"may have decimals or thousands. {fix}")
        numbers = dict(zip(self._plain, map(Decimal, self._plain), strict=True))
        numbers |= {text: number.value(mark or "point") for text, number in self._numbers.items()}
        # The values decide and not their spelling, because a workbook stores 12.00 as 12.
        if all(number == number.to_integral_value() for number in numbers.values()):
            self.type = "int"
            return {text: int(number) for text, number in numbers.items()}
        self.type = "Decimal"
        return numbers

    def _read_dates(self, day_first: bool | None) -> dict[str, str]:
        one, other = self._dates.get(True), self._dates.get(False)
        if not (one and other) or one == other:
            return one or other or {}
        if day_first is None:
            raise self._refusal(
                next(text for text in one if one[text] != other[text]),
                "may start with the day or the month. Pass day_first=True or day_first=False",
            )
        return self._dates[day_first]

    @property
    def has_comma(self) -> bool:
        return any("," in text for text in self._numbers)

    def _refusal(self, text: str, cause_and_fix: str) -> CellError:
        return CellError(self._place(self._cells.index(text)), text, cause_and_fix)


def _is_missing(text: str) -> bool:
    return len(text) < 5 and bool(_NO_VALUE.fullmatch(text))


def _unguarded(text: str) -> str:
    """A CSV cell without what keeps it text in a spreadsheet: `'=A1`, or `="007"` in exports."""
    if text.startswith("="):
        return text[2:-1] if re.fullmatch(r'="[^"]+"', text) else text
    return text[1:] if FORMULA_START.match(text) else text
