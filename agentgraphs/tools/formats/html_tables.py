"""HTML tables, tidied so that each value stays under the right label in Markdown."""

import re
from copy import copy

from bs4 import Tag

_MAX_SPAN = 100


def tidy_table(table: Tag) -> None:
    """Change a table in place into a plain grid with a header, or else into paragraphs."""
    rows = [row for row in table.select("tr") if row.find_parent("table") is table]
    if table.select_one("table, h1, h2, h3"):  # It lays out the page, and holds no data.
        for part in [table, *rows, *(cell for row in rows for cell in _cells(row))]:
            part.name = "div"
    else:
        _unmerge(rows)
        if (rows := table.select("tr")) and not _has_header(rows):
            _as_paragraphs(table, rows)


def _unmerge(rows: list[Tag]) -> None:
    """Repeat a merged cell in each place that it covers, or later cells would change column."""
    grid: list[dict[int, Tag]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for cell in _cells(row):
            while column in grid[number]:
                column += 1
            height, width = _take_span(cell, "rowspan"), _take_span(cell, "colspan")
            for covered in grid[number : number + height]:
                covered.update(dict.fromkeys(range(column, column + width), cell))
    for row, cells in zip(rows, grid, strict=True):
        row.clear()
        row.extend([copy(cells[column]) for column in sorted(cells)])
    # A title across the whole table is not its header.
    for row, cells in zip(rows[:-1], grid, strict=False):
        if len(cells) < 2 or len(set(map(id, cells.values()))) > 1:
            break
        if table := row.find_parent("table"):
            cells[0].name = "p"
            table.insert_before(cells[0])
            row.extract()


def _has_header(rows: list[Tag]) -> bool:
    """Whether the first row names the columns. In a table of keys and values, it is data."""
    first, *others = map(_cells, rows)
    marked = [bool(cell.name == "th" or cell.select_one("b, strong")) for cell in first]
    if rows[0].find_parent("thead") or all(marked[1:]):
        return True
    if len(first) > 2:
        return first[0].get("scope") != "row"
    # Word seldom marks a header, so one over two columns is known only by the numbers below it.
    has_digits = [bool(re.search(r"\d", cells[-1].text)) for cells in (first, *others) if cells]
    return not marked[0] and not has_digits[0] and all(has_digits[1:])


def _as_paragraphs(table: Tag, rows: list[Tag]) -> None:
    """Write each row of a table that has no header as `Key: value`."""
    for row in rows:
        for position, cell in enumerate(cells := _cells(row), start=1):
            for block in cell.select("p"):  # Word wraps each cell's text in a paragraph.
                block.insert_before(" " if block.previous_sibling else "")
                block.unwrap()
            cell.name = "span"
            if position < len(cells):
                cell.append("; " if position > 1 else " " if cell.text.endswith(":") else ": ")
        row.name = "p"
    table.name = "div"


def _cells(row: Tag) -> list[Tag]:
    return list(row.find_all(["td", "th"], recursive=False))


def _take_span(cell: Tag, name: str) -> int:
    span = str(cell.attrs.pop(name, "")).strip()
    return min(max(int(span), 1), _MAX_SPAN) if span.isdecimal() else 1
