"""When each node and step ran, and which steps the run had to wait for."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

from agentgraphs.display.trace import Trace

_LONGEST_GAP = 0.5
_MOST_ROWS_A_LINE = 3


@dataclass(frozen=True)
class Bar:
    """`start` is in seconds from the start of the run. A node has the status "node"."""

    id: str
    label: str
    status: str
    start: float
    seconds: float
    place: tuple[int, int] | None = None

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass(frozen=True)
class Track:
    """A row of the timeline: one bar, or all of a program's line that made many calls."""

    bars: list[Bar]

    @property
    def label(self) -> str:
        first = self.bars[0]
        if first.place and len(self.bars) > 1:
            return f"line {first.place[1]}: {len(self.bars):,} calls"
        return f"{first.id} {first.label}"

    @property
    def seconds(self) -> float:
        return max(bar.end for bar in self.bars) - self.bars[0].start


def timeline(trace: Trace) -> list[Bar]:
    """Steps that ran and visits of nodes, by their start, with pauses left out."""
    now = time.time()
    bars = [
        Bar("", visit.node, "node", visit.started, (visit.ended or now) - visit.started)
        for visit in trace.visits
    ]
    for traced in trace.steps.values():
        bar = Bar(traced.id, traced.step["tool"], traced.status, 0, 0, traced.place)
        if (ran := traced.result) and traced.status != "skipped":
            bars.append(replace(bar, start=ran["started"], seconds=ran["seconds"]))
        elif traced.started and traced.status == "running":
            bars.append(replace(bar, start=traced.started, seconds=now - traced.started))
    bars.sort(key=lambda bar: bar.start)
    placed: list[Bar] = []
    offset = busy_until = 0.0
    decided = _decided_steps(trace)
    for bar in bars:
        # While no node runs, the run is paused or stopped, perhaps for days. The output of `invoke`
        # has no times of nodes, so there a pause is the gap before a step that a person decided on.
        may_follow_pause = trace.visits or bar.id in decided
        if not placed or (may_follow_pause and bar.start - busy_until > _LONGEST_GAP):
            offset += bar.start - busy_until
        busy_until = max(busy_until, bar.end)
        placed.append(replace(bar, start=bar.start - offset))
    return placed


def _decided_steps(trace: Trace) -> set[str]:
    changes = {change["id"] for change in trace.listed("changes") if change["decision"]}
    return {
        traced.id
        for traced in trace.steps.values()
        if traced.result and not changes.isdisjoint(traced.result.get("changes", ()))
    }


def tracks(bars: list[Bar]) -> list[Track]:
    calls = Counter(bar.place for bar in bars if bar.place)
    rows: dict[object, Track] = {}
    for number, bar in enumerate(bars):
        key = bar.place if bar.place and calls[bar.place] > _MOST_ROWS_A_LINE else number
        rows.setdefault(key, Track([])).bars.append(bar)
    return list(rows.values())


def critical_path(trace: Trace) -> list[str]:
    """In each round, the step that ended last, and back through the input that came last."""
    if trace.is_program:  # Its calls do not say which results they were made from.
        return []
    ends = {
        traced.id: traced.result["started"] + traced.result["seconds"]
        for traced in trace.steps.values()
        if traced.result and traced.status != "skipped"
    }
    path: list[str] = []
    by_round = sorted(ends, key=lambda step_id: trace.steps[step_id].round)
    for _, group in groupby(by_round, key=lambda step_id: trace.steps[step_id].round):
        left = set(group)
        chain, candidates = [], list(left)
        while candidates:
            chain.append(max(candidates, key=ends.__getitem__))
            left.remove(chain[-1])
            candidates = [need for need in trace.steps[chain[-1]].needs if need in left]
        path += reversed(chain)
    return path
