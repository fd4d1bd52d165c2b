"""A program's source, with each call at its line."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from agentgraphs.display.trace import StepTrace, Trace
from agentgraphs.display.wording import counted, one_line, source_lines

_WORST_FIRST = ("running", "paused", "unknown", "failed", "rejected", "skipped", "waiting", "ok")


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    calls: list[StepTrace]
    planned: int
    """How many writes of this line wait for a review, or were held by a dry run."""

    @property
    def status(self) -> str:
        return min((call.status for call in self.calls), key=_WORST_FIRST.index)

    @property
    def summary(self) -> str:
        tools = ", ".join(dict.fromkeys(call.step["tool"] for call in self.calls))
        counts = Counter(call.status for call in self.calls)
        states = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        return f"{counted(len(self.calls), 'call')} of {one_line(tools)}: {states}"

    def sample(self, size: int) -> list[StepTrace]:
        """So many calls, in their order. Those that are running or went wrong are taken first."""
        chosen = sorted(self.calls, key=lambda call: _WORST_FIRST.index(call.status))[:size]
        return sorted(chosen, key=lambda call: call.earlier_at_line)


@dataclass(frozen=True)
class Listing:
    """One round. What it printed, and its error, are known once it has ended."""

    number: int
    lines: list[Line]
    printed: str
    error: str | None
    error_line: int | None


def listings(trace: Trace) -> list[Listing]:
    """Nothing, unless the run is one of `program`."""
    if not trace.is_program:
        return []
    calls: dict[tuple[int, int], list[StepTrace]] = defaultdict(list)
    for traced in trace.steps.values():
        if traced.place:
            calls[traced.place].append(traced)
    rounds, plan = trace.listed("rounds"), trace.state.get("plan")
    is_new = not rounds or plan != rounds[-1]["source"]
    if plan and (is_new or any(number > len(rounds) for number, _ in calls)):
        rounds = [*rounds, {"source": plan, "printed": "", "error": None, "line": None}]
    held = [change for review in trace.requests("change_review") for change in review["changes"]]
    held += [change for change in trace.listed("changes") if change["status"] == "planned"]
    planned = Counter((len(rounds), change["line"]) for change in held)
    return [
        Listing(
            number,
            [
                Line(n, text, calls.get((number, n), []), planned[number, n])
                for n, text in enumerate(source_lines(one["source"]), 1)
            ],
            one["printed"].rstrip(),
            one["error"],
            one["line"],
        )
        for number, one in enumerate(rounds, 1)
    ]
