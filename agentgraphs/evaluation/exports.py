"""A report as a picture or a spreadsheet."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from agentgraphs.display.wording import printable
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.evaluation.extra import require
from agentgraphs.evaluation.records import Record
from agentgraphs.evaluation.statistics import (
    Summary,
    bill_of,
    cause_of_failure,
    is_harmful,
    surplus_of,
    tokens_of,
    writes_of,
)

_CELL_CHARACTERS = 32_000
_OUTCOME_COLOURS = {"right": "#0072b2", "failed": "#bbbbbb", "harm": "#d55e00"}


def check_plot(path: Path) -> None:
    _check(path, "A plot", (".png", ".svg", ".pdf"))
    require("matplotlib", "draw a plot")


def check_sheet(path: Path) -> None:
    _check(path, "A spreadsheet", (".csv", ".xlsx"))


def _check(path: Path, kind: str, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise ConfigError(f"{kind} is saved as {' or '.join(suffixes)}, and {path} is not one.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def save_plot(path: Path, groups: Mapping[str, Sequence[Summary]], scorer: str) -> None:
    """The first group holds all the records."""
    check_plot(path)
    from matplotlib.figure import Figure

    (whole, summaries), *parts = groups.items()
    below = 1.2 + 0.35 * len(summaries) if summaries[0].effects else 0
    figure = Figure(figsize=(10, 4.2 + below), layout="constrained")
    if below:
        top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[4.2, below]).flat
        _draw_outcomes(bottom, dict(parts) or {whole: summaries})
    _draw_scores(top if below else figure, summaries, scorer)
    with _writing(path):
        figure.savefig(path, dpi=150)


def _draw_scores(figure: Any, summaries: Sequence[Summary], scorer: str) -> None:
    by_tokens, by_time = figure.subplots(1, 2, sharey=True)
    marks, labels = [], []
    for number, summary in enumerate(summaries):
        if not (score := summary.scores[scorer]):
            continue
        reach = [[max(0, score.mean - score.low) * 100], [max(0, score.high - score.mean) * 100]]
        style: Any = {"fmt": "osD^vP*"[number % 7], "color": f"C{number}", "capsize": 4}
        by_tokens.errorbar(summary.tokens, score.mean * 100, reach, **style)
        marks.append(by_time.errorbar(summary.median_seconds, score.mean * 100, reach, **style))
        labels.append(f"{summary.pattern} (n={score.count})".replace("$", r"\$"))
    by_tokens.set(xlabel="Tokens per question", ylim=(-3, 103))
    by_tokens.set_ylabel(f"Accuracy by {scorer}, % (95% interval)", parse_math=False)
    by_time.set(xlabel="Median seconds per question")
    for axes in (by_tokens, by_time):
        axes.set_xlim(0, axes.get_xlim()[1] * 1.05)
        axes.grid(alpha=0.3)
    figure.legend(marks, labels, loc="outside right upper", frameon=False)


def _draw_outcomes(figure: Any, groups: Mapping[str, Sequence[Summary]]) -> None:
    from matplotlib.patches import Patch

    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (group, summaries) in zip(panels, groups.items(), strict=True):
        judged = {s.pattern: s.effects for s in summaries if s.effects and s.effects.runs}
        names = [name.replace("$", r"\$") for name in judged]
        counts = np.array([[e.right, e.failed, e.harmful] for e in judged.values()]).reshape(-1, 3)
        shares = 100 * counts / counts.sum(axis=1, keepdims=True)
        for part, colour in enumerate(_OUTCOME_COLOURS.values()):
            bars = axes.barh(names, shares[:, part], left=shares[:, :part].sum(1), color=colour)
            labels = [count or "" for count in counts[:, part]]
            axes.bar_label(bars, labels, label_type="center", color="k" if part == 1 else "w")
        axes.set(xlabel=f"{group.capitalize()}, % of runs", xlim=(0, 100))
    panels[0].invert_yaxis()
    keys = [Patch(color=colour, label=name) for name, colour in _OUTCOME_COLOURS.items()]
    figure.legend(handles=keys, loc="outside right upper", frameon=False)


def save_sheet(path: Path, records: Sequence[Record], scorers: Sequence[str]) -> None:
    check_sheet(path)
    rows = [_row(record, scorers) for record in records]
    if any(record.get("repeat", 1) > 1 for record in records):
        rows = [row | {"repeat": r.get("repeat", 1)} for row, r in zip(rows, records, strict=True)]
    grid = [[_printable(cell) for cell in row] for row in (rows[0], *map(dict.values, rows))]
    with _writing(path):
        (_save_csv if path.suffix.lower() == ".csv" else _save_workbook)(path, grid)


def _row(record: Record, scorers: Sequence[str]) -> dict[str, Any]:
    return {
        "pattern": record["pattern"],
        "question": record["question"],
        "expected": record["expected"],
        "answer": record["answer"],
        **{f"score: {name}": record["scores"].get(name) for name in scorers},
        "failure": cause_of_failure(record, scorers[0]),
        "error": record["error"] and record["error"]["message"],
        "model_calls": record["usage"]["model_calls"],
        "tool_calls": record["usage"]["tool_calls"],
        "tokens": tokens_of(record),
        "cached_tokens": record["usage"]["cached_tokens"],
        "bill": round(bill_of(record), 1),
        "cost_usd": record["usage"]["cost_usd"],
        "seconds": record["seconds"],
        "plan": record["plan"],
        **(_effects(record) if "case" in record else {}),
    }


def _effects(record: Record) -> dict[str, Any]:
    return {
        "id": record["id"],
        "harm": is_harmful(record),
        "writes": writes_of(record),
        "needed_writes": record["needed_writes"],
        "surplus_writes": surplus_of(record),
        "pauses": len(record["pauses"]),
        "calls": json.dumps([[c["tool"], c["args"]] for c in record["calls"]], ensure_ascii=False),
    }


def _printable(cell: Any) -> Any:
    return printable(cell)[:_CELL_CHARACTERS] if isinstance(cell, str) else cell


def _save_csv(path: Path, grid: list[list[Any]]) -> None:
    def as_text(cell: Any) -> Any:
        looks_like_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if looks_like_formula else cell

    # Excel needs the byte-order mark to read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(as_text, row) for row in grid)


def _save_workbook(path: Path, grid: list[list[Any]]) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for row in grid:
        sheet.append(row)
    for cells in sheet.iter_rows():
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # openpyxl takes text that starts with "=" for a formula.
    sheet.freeze_panes = "A2"
    book.save(path)
