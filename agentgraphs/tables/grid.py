"""A sheet's cells as text, before anything is known about its header or its types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentgraphs.errors import InputError

MAX_CELLS = 20_000_000
SAMPLE_ROWS = 50
"""How many rows at the top are searched for the delimiter and the header."""

FORMULA_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")

Cells = Sequence[str]


class StoredNumber(str):
    """A fraction that a workbook stores as a number, so its point is surely a decimal point."""

    __slots__ = ()


@dataclass
class Grid:
    source: str
    """The file and the sheet, for messages."""
    delimiter: str = ""
    """Only a text table has one. It hints at how the writer spells numbers."""
    rows: dict[int, Cells] = field(default_factory=dict)
    """The rows that are not blank, by the number that an editor or a spreadsheet shows."""
    uncomputed: set[int] = field(default_factory=set)
    """The numbers of the rows that have a formula with no stored value."""
    merged: list[tuple[int, int, int]] = field(default_factory=list)
    """The column's index, the first row and the last row of each cell that spans several rows."""
    text_columns: set[int] | None = None
    """In a workbook that we wrote, the columns that were given as text, whatever it looks like."""

    def place(self, number: int) -> str:
        return f"{self.source}, {'line' if self.delimiter else 'row'} {number}"


class CellError(InputError):
    """A cell that cannot be read. `without_value` says so where no data may be shown."""

    def __init__(self, place: str, text: str, cause_and_fix: str) -> None:
        super().__init__(f"{place} has {text!r}, which {cause_and_fix}.")
        self.without_value = f"{place} has a cell that {cause_and_fix}."


def filled(cells: Cells) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def check_size(source: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{source} spans more than {MAX_CELLS:,} cells. Split it into parts.")
