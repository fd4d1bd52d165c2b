"""When each node and step ran, and which steps the run had to wait for."""

from dataclasses import dataclass, replace
from itertools import groupby

from agentgraphs.display.trace import Trace

_LONGEST_GAP = 0.5


@dataclass(frozen=True)
class Bar:
    """`start` is in seconds from the start of the run. A node has the status "node"."""

    id: str
    label: str
    status: str
    start: float
    seconds: float


def timeline(trace: Trace) -> list[Bar]:
    """Steps that ran and visits of nodes, by their start, with pauses left out."""
    bars = [
        Bar("", visit.node, "node", visit.started, (visit.ended or visit.started) - visit.started)
        for visit in trace.visits
    ]
    bars += [
        Bar(traced.id, traced.step["tool"], traced.status, ran["started"], ran["seconds"])
        for traced in trace.steps.values()
        if (ran := traced.result) and traced.status != "skipped"
    ]
    bars.sort(key=lambda bar: bar.start)
    placed: list[Bar] = []
    offset = busy_until = 0.0
    for bar in bars:
        # While no node runs, the run is paused or stopped, perhaps for days.
        if not placed or (trace.visits and bar.start - busy_until > _LONGEST_GAP):
            offset += bar.start - busy_until
        busy_until = max(busy_until, bar.start + bar.seconds)
        placed.append(replace(bar, start=bar.start - offset))
    return placed


def critical_path(trace: Trace) -> list[str]:
    """In each round, the step that ended last, and back through the input that came last."""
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
