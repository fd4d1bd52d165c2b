"""The rows of the terminal's view: of steps, programs, attempts and search trees."""

import time
from collections.abc import Iterator

from rich.text import Text

from agentgraphs.display import wording
from agentgraphs.display.listing import Line, listings
from agentgraphs.display.search_tree import branches
from agentgraphs.display.timeline import timeline
from agentgraphs.display.trace import StepTrace, Trace
from agentgraphs.display.wording import MARKS, one_line

STYLES = {
    "waiting": "dim",
    "running": "blue",
    "paused": "yellow",
    "ok": "green",
    "failed": "red",
    "unknown": "red",
    "skipped": "dim",
    "rejected": "magenta",
}
_DEEPEST_INDENT = 6
_CALLS_A_LINE = 3
_PRINTED_LINES = 10
_TRACK_CELLS = 12

Row = tuple[Text | str, Text, str]
"""A mark, a line of text and a figure."""


def sections_of(trace: Trace) -> list[list[Row]]:
    calls = list(_programs(trace)) if trace.is_program else _steps(trace)
    return [rows for rows in (_tree(trace), calls, _attempts(trace)) if rows]


def _steps(trace: Trace) -> list[Row]:
    """Each step is indented by the length of the chain that it waits for."""
    rows: list[Row] = []
    depths: dict[str, int] = {}
    for traced in trace.steps.values():
        needs = traced.needs
        depths[traced.id] = max((depths.get(need, 0) + 1 for need in needs), default=0)
        margin = "  " * min(depths[traced.id], _DEEPEST_INDENT)
        style = STYLES[traced.status]
        call = one_line(wording.call_text(traced.step), 400)
        line = Text.assemble(margin, (traced.id, f"bold {style}"), " ", call)
        if needs:
            line.append(f"  ← {' '.join(needs)}", "dim")
        rows.append((Text(MARKS[traced.status], style), line, _time_of(traced)))
        if outcome := one_line(wording.outcome_text(traced), 400):
            indent = margin + " " * len(traced.id)
            rows.append(("", Text(f"{indent} {outcome}", _outcome_style(traced)), ""))
        for status, text in wording.some_items(traced):
            mark = (f"{MARKS[status]} ", STYLES[status]) if status else ""
            rows.append(("", Text.assemble(margin, "   ", mark, (text, "dim")), ""))
    return rows


def _programs(trace: Trace) -> Iterator[Row]:
    rounds, tracks = listings(trace), _Tracks(trace)
    for listing in rounds:
        if len(rounds) > 1:
            yield "", Text(f"Round {listing.number}", "bold"), ""
        for line in listing.lines:
            style = "red" if line.number == listing.error_line else ""
            yield "", Text.assemble((f"{line.number:>3}  ", "dim"), (line.text, style)), ""
            yield from _calls(line, tracks)
        printed = wording.printable(listing.printed).expandtabs().splitlines()
        if (more := len(printed) - _PRINTED_LINES) > 0:
            printed[_PRINTED_LINES:] = [f"… and {wording.counted(more, 'more line')}"]
        yield from (("", Text.assemble(("  │  ", "dim"), (t[:400], "cyan")), "") for t in printed)
        if listing.error:
            yield Text(MARKS["failed"], "red"), Text(one_line(listing.error, 400), "red"), ""


class _Tracks:
    """When calls ran, as a bar in a few cells that stand for the whole run."""

    def __init__(self, trace: Trace) -> None:
        bars = timeline(trace)
        self._bars = {bar.id: bar for bar in bars}
        self._cell = (max((bar.end for bar in bars), default=0) or 1) / _TRACK_CELLS

    def of(self, calls: list[StepTrace]) -> str:
        if not (bars := [self._bars[call.id] for call in calls if call.id in self._bars]):
            return ""
        cells = ["·"] * _TRACK_CELLS
        for bar in bars:
            first, last = (min(int(t / self._cell), len(cells) - 1) for t in (bar.start, bar.end))
            cells[first : last + 1] = "━" * (last + 1 - first)
        seconds = max(bar.end for bar in bars) - min(bar.start for bar in bars)
        return f"{wording.duration(seconds)} {''.join(cells)}"


def _calls(line: Line, tracks: _Tracks) -> Iterator[Row]:
    margin = " " * (7 + min(len(line.text) - len(line.text.lstrip()), 2 * _DEEPEST_INDENT))
    if len(line.calls) > _CALLS_A_LINE:
        style = STYLES[line.status]
        yield (
            Text(MARKS[line.status], style),
            Text(margin + line.summary, style),
            tracks.of(line.calls),
        )
        margin += "  "
    for call in line.sample(_CALLS_A_LINE):
        style, outcome = STYLES[call.status], one_line(wording.outcome_text(call))
        text = Text.assemble(margin, (call.id, f"bold {style}"), " ")
        text.append(one_line(wording.call_text(call.step), 60), "dim")
        text.append(outcome and f" → {outcome}", _outcome_style(call))
        yield Text(MARKS[call.status], style), text, tracks.of([call])


def _outcome_style(traced: StepTrace) -> str:
    return "red" if traced.status in ("failed", "unknown") else "dim"


def _time_of(traced: StepTrace) -> str:
    if traced.result:
        return "" if traced.status == "skipped" else wording.duration(traced.result["seconds"])
    running = traced.status == "running" and traced.started
    return wording.duration(time.time() - running) if running else ""


def _attempts(trace: Trace) -> list[Row]:
    rows: list[Row] = []
    for number, attempt in enumerate(trace.listed("attempts"), 1):
        status = "ok" if attempt.get("passed") else "failed"
        heading = (f"Attempt {number} ", f"bold {STYLES[status]}")
        line = Text.assemble(heading, one_line(attempt["answer"], 400))
        rows.append((Text(MARKS[status], STYLES[status]), line, wording.verdict(attempt)))
        notes = [key for key in ("feedback", "lesson") if attempt.get(key)]
        rows += [("", Text(f"{key}: {one_line(attempt[key], 400)}", "dim"), "") for key in notes]
    return rows


def _tree(trace: Trace) -> list[Row]:
    return [
        (
            Text(MARKS[branch.status], STYLES[branch.status]),
            Text(
                "│ " * (branch.depth - 1) + one_line(branch.node["text"], 400),
                "" if branch.status == "waiting" else STYLES[branch.status],
            ),
            branch.rating,
        )
        for branch in branches(trace.listed("tree"), trace.answer)
        if branch.depth
    ]
