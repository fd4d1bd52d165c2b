"""CSV and Excel. Each row is a passage, in which every value has its column's name."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise, zip_longest
from typing import Any

import regex

from agentgraphs.errors import InputError
from agentgraphs.patterns.shared.passages import Passage, passage
from agentgraphs.tables.workbook import cell_text
from agentgraphs.tools.formats.file import File, labelled

Rows = dict[int, list[str]]
"""The rows that are not empty, by the numbers that a spreadsheet shows."""

_SAMPLE_ROWS = 50
_MAX_CELLS = 5_000_000
# In a number format, `_€` is only a space as wide as that sign, and `[$-409]` only a language.
_CURRENCY = regex.compile(r"_.|\[\$([^\]-]*)[^\]]*\]|([A-Z]*\p{Sc})")


def read_delimited(file: File) -> Iterator[Passage]:
    text = file.text()
    if named := re.match(r"sep=(.)\n", text):  # Excel's own hint, which it does not show as a row.
        text = text[named.end() :]

    def parse(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        lines = io.StringIO(text)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def rows_alike(delimiter: str) -> int:
        widths = Counter(len(row) for row in islice(parse(delimiter), _SAMPLE_ROWS) if row[1:])
        return max(widths.values(), default=0)

    with file.read_as("table"):
        # csv.Sniffer is misled by title rows. In a tie, the commas are likely decimal marks.
        delimiter = named[1] if named else max("\t;|,", key=rows_alike)
        # Leniently read, a quote that is never closed would swallow the rows below it.
        rows = enumerate(parse(delimiter, strict=delimiter != "\t"), start=1)
        filled = {n: cells for n, row in rows if any(cells := [cell.strip() for cell in row])}
    return _by_row(file, file.path.stem, "#row=", filled)


def read_workbook(file: File) -> Iterator[Passage]:
    from openpyxl import load_workbook

    with file.read_as("Excel file"):
        values, formulas = load_workbook(file.path, data_only=True), load_workbook(file.path)
        for sheet in values.worksheets:
            place = f"#sheet={sheet.title}"
            if sheet.sheet_state != "visible":
                file.gaps.append(f"{file.path}{place} is hidden.")
                continue
            if sheet.max_row * sheet.max_column > _MAX_CELLS:
                raise InputError(f"{file.path}{place} spans more than {_MAX_CELLS:,} cells.")
            rows, lacks_results = _sheet_rows(sheet, formulas[sheet.title])
            if lacks_results:
                file.gaps.append(
                    f"{file.path}{place} has formulas with no saved result. "
                    "Open it in a spreadsheet program and save it."
                )
            yield from _by_row(file, f"{file.path.stem} > {sheet.title}", f"{place}&row=", rows)


def _sheet_rows(sheet: Any, formulas: Any) -> tuple[Rows, bool]:
    grid = [[_shown(c.value, c.number_format or "") for c in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:
        for row, column in merged.cells:
            grid[row - 1][column - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    results = (sheet[c.coordinate] for row in formulas.rows for c in row if c.data_type == "f")
    # A formula whose result is empty text has that type, and no value either.
    lacks_results = any(cell.value is None and cell.data_type == "n" for cell in results)
    return {n: cells for n, cells in enumerate(grid, start=1) if any(cells)}, lacks_results


def _shown(value: Any, style: str) -> str:
    """A cell's text, with the currency that only its format holds."""
    signs = _CURRENCY.findall(style) if type(value) in (int, float) else []
    sign = next(filter(None, map("".join, signs)), "")
    return f"{sign}{' ' * sign.isalpha()}{cell_text(value, style)}".strip()


def _by_row(file: File, title: str, place: str, rows: Rows) -> Iterator[Passage]:
    for table in _tables(rows):
        yield from _table_passages(file, title, place, table)


def _tables(rows: Rows) -> list[Rows]:
    """A sheet's tables. A new one starts where empty rows part a row of numbers from a header."""
    blocks: list[Rows] = []
    for number, cells in rows.items():
        if number - 1 not in rows:
            blocks.append({})
        blocks[-1][number] = cells
    tables = blocks[:1]
    last: list[str] = []  # The last row so far that is more than a title.
    for above, block in pairwise(blocks):
        last = next((cells for cells in reversed(above.values()) if any(cells[1:])), last)
        _, header = _find_header(block)
        is_header = len(set(header) - {""}) > 1 and not _has_digits(header)
        if is_header and _has_digits(last) and any(map(_has_digits, block.values())):
            tables.append(block)
        else:
            tables[-1] |= block
    return tables


def _has_digits(cells: list[str]) -> bool:
    return any(map(str.isdigit, "".join(cells)))


def _table_passages(file: File, title: str, place: str, rows: Rows) -> Iterator[Passage]:
    header_rows, header = _find_header(rows)
    for number, cells in rows.items():
        if number in header_rows:
            continue
        if header_rows and number > header_rows[0]:
            texts = labelled(header, cells, file.size)
        else:
            key, *values = dict.fromkeys(filter(None, cells))
            if key.endswith(":") and values:
                texts = labelled([key[:-1]], values, file.size)
            else:
                texts = labelled((), [key, *values], file.size)
        yield from (passage(title, f"{file.path}{place}{number}", text) for text in texts)


def _find_header(rows: Rows) -> tuple[list[int], list[str]]:
    """The first row that is about as full as the table. Titles and notes above it are not."""
    sample = list(islice(rows, _SAMPLE_ROWS))
    filled = {n: [cell for cell in rows[n] if cell] for n in sample}
    widths = {n: len(cells) if len(set(cells)) > 1 else 1 for n, cells in filled.items()}
    several = sorted(width for width in widths.values() if width > 1) or [1]
    full = several[(len(several) - 1) * 3 // 4]  # A note beside one row does not count.
    for number, below in pairwise(sample):
        # A wide header may lack one name in four, such as that of the column of row labels.
        lacks_corner = not rows[number][0] and widths[number] == full - 1
        if widths[number] * 4 < full * 3 and not lacks_corner:
            continue
        names = rows[number]
        if filled[number][0].endswith(":") and not filled[number][-1].endswith(":"):
            continue  # It is a key and its value, as in a form.
        has_groups = any(a and a == b for a, b in pairwise(names))
        if has_groups and below != sample[-1] and len(set(filled[below])) > 1:
            levels = zip_longest(names, rows[below], fillvalue="")
            return [number, below], [" ".join(dict.fromkeys(pair)).strip() for pair in levels]
        return [number], names
    return [], []
