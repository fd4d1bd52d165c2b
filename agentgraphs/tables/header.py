"""Finding a table's header when no column's name is known."""

import re
from collections.abc import Sequence
from itertools import islice

from agentgraphs.errors import InputError
from agentgraphs.tables.dates import is_date
from agentgraphs.tables.grid import SAMPLE_ROWS, Cells, Grid, filled
from agentgraphs.tables.numbers import is_number


def find_header(grid: Grid) -> tuple[Cells, int]:
    """The header's cells, and the number of the last row above the data.

    A table that starts with its data has a header of empty cells.
    """
    rows = dict(islice(grid.rows.items(), SAMPLE_ROWS))
    numbers = list(rows)
    if grid.text_columns is not None:
        return rows[numbers[0]], numbers[0]
    widths = {number: len(filled(cells)) for number, cells in rows.items()}
    several = sorted(width for width in widths.values() if width > 1)
    if len(several) < 2 and widths[numbers[0]] == 1 and len(rows) > 3:
        several = []  # It is a single column, with a note beside one cell.
    full = several[len(several) * 3 // 4] if several else 1
    below = {n: list(rows.values())[i + 1 : i + 6] for i, n in enumerate(numbers)}
    # A title is a single cell, and a row such as `Account:, 1234` is a part of the title.
    wide = [n for n in numbers if widths[n] >= min(2, full) and not _is_setting(rows[n])] or numbers
    labels = [n for n in wide if _are_labels(rows[n], below[n])]
    data = [n for n in wide if n not in labels]

    # The data starts at the first full row with a number or a date, unless that is a lone row
    # which blank rows part from a header.
    starts = (n for n in data if widths[n] * 2 > full)
    start = next(
        (n for n in starts if min(labels, default=n) < n or not _ends_title(n, labels, rows)), None
    )
    above = [n for n in labels if start is None or n < start]
    if not above:
        first = start or wide[0]
        if (names := rows.get(first - 1)) and _lacks_corner(names, full) and _are_labels(names):
            return names, first - 1
        return [""] * max(map(len, rows.values())), first - 1
    # Of the rows of words above the data, the header is the first that is about as wide as any.
    widest = max(widths[n] for n in above)
    fitting = [n for n in above if widths[n] * 4 >= widest * 3]
    if start and len(fitting) > 1 and _ends_title(fitting[0], fitting[1:], rows):
        del fitting[0]
    return rows[fitting[0]], fitting[0]


def is_units(cells: Cells, below: Cells) -> bool:
    """Whether a row gives only the units of the numbers below it, such as `EUR` and `[kg]`."""
    pairs = [(a.strip(), b.strip()) for a, b in zip(cells, below, strict=True) if a.strip()]
    return all(re.fullmatch(r"\D{1,12}", unit) and is_number(number) for unit, number in pairs)


def column_names(header: Cells) -> list[str]:
    """A name for each column. An empty one becomes `column_3`, and a repeated one `amount_2`."""
    written = [" ".join(cell.split()) for cell in header]
    names: dict[str, None] = {}
    taken, counts = set(written), dict[str, int]()
    for position, cell in enumerate(written, start=1):
        name = stem = cell or f"column_{position}"
        while name in names or (name != cell and name in taken):
            counts[stem] = counts.get(stem, 1) + 1
            name = f"{stem}_{counts[stem]}"
        names[name] = None
    return list(names)


def refuse_second_table(grid: Grid, rows: dict[int, Cells]) -> None:
    """A blank row and then words over numbers start another table, which must not pass for data."""
    numbers = list(rows)
    for above, number, below in zip(numbers, numbers[1:], numbers[2:], strict=False):
        if number - above == 1 or len(filled(rows[number])) < 2:
            continue
        has_blank = number - above > 1 + "".join(rows[above]).count("\n") * bool(grid.delimiter)
        if has_blank and _are_labels(rows[number]) and all(map(str.strip, rows[number][:2])):
            cells = zip(rows[number], rows[below], strict=False)
            names_numbers = any(re.search(r"\w{3}", a) and is_number(b) for a, b in cells)
            if names_numbers and not _are_labels(rows[above]):
                raise InputError(
                    f"{grid.place(number)} starts a second table. Give each its own file or sheet."
                )


def _is_setting(cells: Cells) -> bool:
    first, *others = filled(cells)
    return first.endswith(":") and len(others) == 1 and not others[0].endswith(":")


def _lacks_corner(cells: Cells, width: int) -> bool:
    """Whether only the first column has no name, as when it holds the labels of the rows."""
    return not cells[0].strip() and len(filled(cells)) == width - 1


def _ends_title(number: int, labels: list[int], rows: dict[int, Cells]) -> bool:
    """Whether blank rows, and then one of the rows of `labels`, follow this row."""
    following = next((n for n in rows if n > number), None)
    return following in labels and following != number + 1


def _are_labels(cells: Cells, below: Sequence[Cells] = ()) -> bool:
    """Whether a row could name columns. A year or a date can, unless more of them are below it."""
    for index, cell in enumerate(cells):
        if (kind := _kind(cell.strip())) != "word":
            under = filled([cell for row in below for cell in row[index : index + 1]])
            if kind == "value" or set(map(_kind, under)) == {kind}:
                return False
    return True


def _kind(text: str) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", text):
        return "year"
    if is_number(text) or re.fullmatch(r"[^\s@]+@[^\s@.]+\.\S+", text):
        return "value"
    return "date" if is_date(text) else "word"
