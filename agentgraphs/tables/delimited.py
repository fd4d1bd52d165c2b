"""The cells of a CSV or TSV file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from agentgraphs.errors import InputError
from agentgraphs.tables.grid import SAMPLE_ROWS, Cells, Grid, check_size, filled
from agentgraphs.tables.numbers import is_number

# In a tie the earlier one wins, because the commas are then likely to be decimal marks.
DELIMITERS = "\t;|,"
ONE_COLUMN = "\N{INFORMATION SEPARATOR ONE}"
"""A delimiter that splits nothing."""

_SAMPLE_CHARACTERS = 1_000_000


def read_delimited(source: str, text: str) -> Grid:
    if named := re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', text):  # Excel's hint, which is not a row.
        text = text[named.end() :]
    grid = Grid(source, named[1] if named else _find_delimiter(text[:_SAMPLE_CHARACTERS]))
    check_size(source, text.count(grid.delimiter) + text.count("\n"))
    rows = split(source, text, grid.delimiter, strict=True)
    grid.rows = {line: tuple(cells) for line, cells in rows if "".join(cells).strip()}
    return grid


def split(source: str, text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, Cells]]:
    """Each row, with the line on which it starts. Unless `strict`, a broken row ends the rows."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{source}, line {line} cannot be read: {error}. A cell that starts with a quote "
                'must end with one, and each quote inside it is doubled: "a ""word"" here".'
            ) from None


def refuse_split_cell(place: str, cells: Cells, header: Cells, shortest: int) -> None:
    """Every row may end in a delimiter. One that is longer than the rest has had a cell split."""
    width = len(header)
    if filled(cells[width:]) or (cells[max(width, shortest) :] and cells[width - 1]):
        raise InputError(
            f"{place} has {len(cells)} cells, and the header has {width}. "
            "Put quotes around a cell that holds the delimiter."
        )


def _find_delimiter(text: str) -> str:
    """The one that gives the most rows of one width. `csv.Sniffer` is misled by title rows."""

    def rows_alike(delimiter: str) -> int:
        every = (cells for _, cells in split("", text, delimiter, strict=False) if cells)
        if not (rows := list(islice(every, SAMPLE_ROWS))):
            return 0
        alike = max(Counter(len(row) for row in rows if row[1:]).values(), default=0)
        if rows[0][1:]:
            return alike
        # The first row is a title, or the name of a single column in which some cells have commas.
        are_numbers = all(is_number(delimiter.join(row)) for row in rows if row[1:])
        return 0 if are_numbers or alike < max(2, len(rows) / 4) else alike

    return max(ONE_COLUMN + DELIMITERS, key=rows_alike)
