"""Rows that are not data: totals, and the notes below a table."""

import re
from collections.abc import Sequence
from decimal import Decimal

from agentgraphs.tables.grid import SAMPLE_ROWS, Cells, filled
from agentgraphs.tables.numbers import is_number, spelled

_WORD = (
    r"(?:(?:sub-?)?totals?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|somme|suma|totale|totaal"
    r"|razem|итого|合計|合计)"
)
TOTAL = re.compile(rf"(?:\w+ (?=(?:sub-?)?total))?{_WORD}(?: ?:| \(.*\))?", re.IGNORECASE)
"""A cell that only says that its row holds totals."""

_MENTION = re.compile(rf"\b{_WORD}\b", re.IGNORECASE)
_STEMS = ("tota", "sum", "gesamt", "somme", "razem", "итого", "合計", "合计")
_NOTE = re.compile(
    r"[*#©]|[^:]{1,30}: |(?:generated|exported|printed|created|page|end of) "
    r"|\(?\d+ (?:rows|records)",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|mean|count|min(?:imum)?|max(?:imum)?):?", re.IGNORECASE)


def without_totals(rows: dict[int, Cells], uncomputed: set[int]) -> dict[int, Cells]:
    """The rows without the subtotals among them, and without the totals and notes at their end."""
    numbers = list(rows)
    sample = [rows[number] for number in numbers[: min(SAMPLE_ROWS, len(rows) - 1)]]
    if not sample or max(len(filled(cells)) for cells in sample) == 1:
        return _without_end_of_list(rows)
    data: dict[int, Cells] = {}
    group: list[Cells] = []
    for number, cells in rows.items():
        if data and _mentions_total(cells) and _is_labelled_total(cells, group, data):
            group = []
        else:
            data[number] = cells
            group.append(cells)

    kept = list(data)
    while len(kept) > 1 and _is_below_table(kept, data, rows):
        del data[kept.pop()]
    if len(kept) > 1:
        *above, last = data.values()
        is_formulas = kept[-1] in uncomputed and kept[-2] not in uncomputed
        is_unlabelled = len(data) > 2 and _is_unlabelled_total(last, above)
        if is_unlabelled or _is_last_total(last, above) or (is_formulas and not _words(last)):
            del data[kept[-1]]
    return data


def _without_end_of_list(rows: dict[int, Cells]) -> dict[int, Cells]:
    """A single column has no room for a label, unless that is put beside it."""
    if len(rows) > 1 and any(map(TOTAL.fullmatch, filled(rows[last := max(rows)]))):
        return {number: cells for number, cells in rows.items() if number != last}
    return rows


def _mentions_total(cells: Cells) -> bool:
    text = "\n".join(cells).lower()
    return any(map(text.__contains__, _STEMS)) and bool(_MENTION.search(text))


def _is_labelled_total(cells: Cells, group: list[Cells], data: dict[int, Cells]) -> bool:
    """A customer may be called Total, so the label alone does not decide."""
    words = _words(cells)
    if not any(_MENTION.search(word) for word in words):
        return False
    above = group[-SAMPLE_ROWS:] or [next(reversed(data.values()))]
    has_gap = _has_gap(cells, above)
    if len(words) == 1 and TOTAL.fullmatch(words[0]) and has_gap:
        return True
    # The sums are slow, so they are left to the few rows that lack the words which data has.
    is_bare = len(words) == 1 or (has_gap and any(map(TOTAL.fullmatch, words)))
    if not (is_bare and (has_gap or TOTAL.fullmatch(words[0]))):
        return False
    return any(_sums(cells, group)) or (
        len(data) > len(group) and any(_sums(cells, [*data.values()]))
    )


def _is_last_total(cells: Cells, above: list[Cells]) -> bool:
    if not (words := _words(cells)):
        return False
    if len(words) == 1 and TOTAL.fullmatch(words[0]):
        return True
    return bool(_MENTION.search(words[0])) and len(above) > 1 and any(_sums(cells, above))


def _is_unlabelled_total(cells: Cells, above: list[Cells]) -> bool:
    """Whether a row holds sums, under no label or one in a language that we do not know."""
    words, has_gap = _words(cells), _has_gap(cells, above[-SAMPLE_ROWS:])
    if len(words) > 1 or (words and words != filled(cells)[:1]):
        return False
    # Among few rows, a sum may be chance. The more a row looks like data, the more it takes.
    enough = (3 if has_gap else 6) if words else 2
    sums = _sums(cells, above, enough) if words or has_gap else []
    return bool(sums) and (all(sums) if words else any(sums))


def _is_below_table(kept: list[int], data: dict[int, Cells], rows: dict[int, Cells]) -> bool:
    """Whether the last of the rows is a note or a statistic."""
    first, *others = filled(data[kept[-1]])
    top = [data[number] for number in kept[: min(SAMPLE_ROWS, len(kept) - 1)]]
    # It is apart if a blank row or a total is above it, and the rows at the top have none.
    is_apart = kept[-1] - kept[-2] > 1 and (len(kept) < 3 or kept[1] - kept[0] == 1)
    follows_total = kept[-1] - 1 in rows and kept[-1] - 1 not in data
    if others:
        is_label = first.endswith(":") or _STATISTIC.fullmatch(first)
        return bool(is_label and len(_words(data[kept[-1]])) <= 2) and (
            is_apart or follows_total or (first.endswith(":") and _has_gap(data[kept[-1]], top))
        )
    is_sparse = sum(len(filled(cells)) == 1 for cells in top) * 2 > len(top)
    reads_as_note = bool(_NOTE.match(first)) or len(first.split()) > 5
    return not is_sparse and not is_number(first) and (is_apart or follows_total or reads_as_note)


def _words(cells: Cells) -> list[str]:
    return [text for text in filled(cells) if not is_number(text) and text.strip("-–—")]


def _has_gap(cells: Cells, above: Sequence[Cells]) -> bool:
    """Whether the row lacks a cell that all the rows above have."""
    return any(
        not cell.strip(" -–—") and all(row[index].strip() for row in above)
        for index, cell in enumerate(cells)
    )


def _sums(cells: Cells, above: Sequence[Cells], enough: int = 1) -> list[bool]:
    """For each number in the row, whether it is the sum of `enough` numbers above it."""
    return [
        any(_is_sum(total.value(mark), above, index, mark, enough) for mark in total.marks)
        for index, cell in enumerate(cells)
        if (total := spelled(cell.strip())) and total.digits.strip("0.,")
    ]


def _is_sum(total: Decimal, above: Sequence[Cells], index: int, mark: str, enough: int) -> bool:
    found, count = Decimal(0), 0
    for row in above:
        if (number := spelled(row[index].strip())) and mark in number.marks:
            found += (value := number.value(mark))
            count += value != 0
    return count >= enough and abs(found - total) < Decimal("0.005")
