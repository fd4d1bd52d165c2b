"""Rows that are not data: totals, and the notes below a table."""

import re
from decimal import Decimal
from statistics import median_low

from agentgraphs.tables.grid import SAMPLE_ROWS, Cells, filled
from agentgraphs.tables.numbers import is_number, spelled

_WORD = (
    r"(?:(?:sub-?)?totals?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|somme|suma|totale|totaal"
    r"|razem|итого|合計|合计)"
)
TOTAL = re.compile(rf"(?:\w+ (?=(?:sub-?)?total))?{_WORD}(?: ?:| \(.*\))?", re.IGNORECASE)
"""A cell that only says that its row holds totals."""

_MENTION = re.compile(rf"\b{_WORD}\b", re.IGNORECASE)
_STEMS = re.compile("tota|sum|gesamt|somme|razem|итого|合")
"""A quicker search, which rules out most rows."""
_DASHES = " -–—"
_NOTE = re.compile(
    r"[*#©]|[^:]{1,30}: |(?:generated|exported|printed|created|page|end of) "
    r"|\(?\d+ (?:rows|records)",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|mean|count|min(?:imum)?|max(?:imum)?):?", re.IGNORECASE)


class _Sums:
    """Rows, and the sums of their columns. A column is added up only when it is asked for, once."""

    def __init__(self) -> None:
        self.rows: list[Cells] = []
        self._running: dict[tuple[int, str], tuple[int, Decimal, int]] = {}

    def match(self, cells: Cells, enough: int = 1) -> list[bool]:
        """For each number in the row, whether it is the sum of `enough` numbers in its column."""
        return [
            any(self._is_sum(total.value(mark), index, mark, enough) for mark in total.marks)
            for index, cell in enumerate(cells)
            if (total := spelled(cell.strip())) and total.digits.strip("0.,")
        ]

    def _is_sum(self, total: Decimal, index: int, mark: str, enough: int) -> bool:
        done, found, count = self._running.get((index, mark), (0, Decimal(0), 0))
        for row in self.rows[done:]:
            if (number := spelled(row[index].strip())) and mark in number.marks:
                found += (value := number.value(mark))
                count += value != 0
        self._running[index, mark] = len(self.rows), found, count
        return count >= enough and abs(found - total) < Decimal("0.005")

    def have_more_than(self, cells: Cells) -> bool:
        """Whether the row lacks a cell that the last rows all have."""
        return any(
            not cell.strip(_DASHES) and all(row[index].strip() for row in self.rows[-SAMPLE_ROWS:])
            for index, cell in enumerate(cells)
        )


def without_totals(rows: dict[int, Cells], uncomputed: set[int]) -> dict[int, Cells]:
    """The rows without the subtotals among them, and without the totals and notes at their end."""
    data: dict[int, Cells] = {}
    group, whole = _Sums(), _Sums()
    for number, cells in rows.items():
        if data and _mentions_total(cells) and _is_labelled_total(cells, group, whole):
            group = _Sums()
        else:
            data[number] = cells
            group.rows.append(cells)
            whole.rows.append(cells)

    kept = list(data)
    while len(kept) > 1 and _is_note(kept, data, rows):
        del data[kept.pop()]
    if len(kept) > 1:
        above = _Sums()
        *above.rows, last = data.values()
        is_only_formulas = kept[-1] in uncomputed and set(filled(last)) == {"0"}
        if is_only_formulas or _is_last_total(last, above):
            del data[kept[-1]]
    return data


def _mentions_total(cells: Cells) -> bool:
    text = "\n".join(cells).lower()
    return bool(_STEMS.search(text) and _MENTION.search(text))


def _is_labelled_total(cells: Cells, group: _Sums, whole: _Sums) -> bool:
    """A customer may be called Total, so the label alone does not decide."""
    words, has_gap = _words(cells), whole.have_more_than(cells)
    is_alone, is_exact = len(words) == 1, any(map(TOTAL.fullmatch, words))
    signs = is_alone + is_exact + has_gap
    # With fewer than all three signs, a sum has to confirm it.
    return signs == 3 or (signs == 2 and any(group.match(cells) + whole.match(cells)))


def _is_last_total(cells: Cells, above: _Sums) -> bool:
    """Whether the last row holds totals. Its label may be missing, or in any language.

    Among few rows a sum may be chance, so the more the row looks like data, the more it takes.
    """
    words, has_gap = _words(cells), above.have_more_than(cells)
    if len(words) == 1 and TOTAL.fullmatch(words[0]):
        return True
    if (words and _MENTION.search(words[0])) or not (words or cells[0].strip()):
        return any(above.match(cells, enough=2))
    if words[1:] or (words and words != filled(cells)[:1]) or not (words or has_gap):
        return False
    sums = above.match(cells, enough=3 if has_gap else 6)
    return bool(sums) and all(sums)


def _is_note(kept: list[int], data: dict[int, Cells], rows: dict[int, Cells]) -> bool:
    """Whether the last of the kept rows is a note or a statistic."""
    cells, top = data[kept[-1]], kept[: min(SAMPLE_ROWS, len(kept) - 1)]
    first, *others = filled(cells)
    usual_width = median_low(len(filled(data[number])) for number in top)
    # A blank row above it means nothing if the other rows have one too.
    follows_blank = kept[-1] - kept[-2] > 1 and (len(kept) < 3 or kept[1] - kept[0] == 1)
    follows_total = kept[-1] - 1 in rows and kept[-1] - 1 not in data
    if usual_width == 1 or is_number(first):
        return False
    if others:
        is_label = first.endswith(":") or bool(_STATISTIC.fullmatch(first))
        is_apart = follows_blank or follows_total or len(others) + 2 < usual_width
        return is_label and is_apart and len(_words(cells)) <= 2
    reads_as_note = bool(_NOTE.match(first)) or len(first.split()) > 5
    return reads_as_note or follows_total or (follows_blank and usual_width > 2)


def _words(cells: Cells) -> list[str]:
    return [text for text in filled(cells) if not is_number(text) and text.strip(_DASHES)]
