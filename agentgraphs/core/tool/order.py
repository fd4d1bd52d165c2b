"""Ordering a plan's writes: each runs alone, and none starts after an earlier one failed."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import replace

from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, outcome_of
from agentgraphs.core.state import Step

FATES = {
    "failed": "failed",
    "skipped": "was skipped",
    "rejected": "was rejected",
    "unknown": "has an unknown outcome",
}


def writes(run: Run, step: Step) -> bool:
    """Whether the step's tool counted as a write when the turn began."""
    return step["tool"] in run.turn.get("writes", ())


class WriteOrder:
    """Orders steps: a write waits for all earlier steps, and a read for earlier writes."""

    def __init__(self, run: Run) -> None:
        self.records: dict[str, Future[Record]] = {}
        self._run = run
        self._waits_for: dict[str, list[Step]] = {}
        self._last_write: list[Step] = []
        self._reads_since: list[Step] = []

    def add(self, step: Step, launch: Callable[[], Future[Record]]) -> None:
        """Note which earlier steps this one must wait for, and then start its task."""
        if writes(self._run, step):
            self._waits_for[step["id"]] = self._last_write + self._reads_since
            self._last_write, self._reads_since = [step], []
        else:
            self._waits_for[step["id"]] = self._last_write
            self._reads_since.append(step)
        self.records[step["id"]] = launch()

    async def wait_for_turn(self, run: Run, step: Step) -> str | None:
        """Wait inside the step's task. Returns the reason if the step is a write that must not run.

        A later write was planned on the assumption that the earlier ones went as planned: the mail
        that says "You are refunded" must not follow a refund that failed or that a person changed.
        """
        reason = None
        for earlier in self._waits_for[step["id"]]:
            result = (await outcome_of(run, self.records[earlier["id"]]))["result"]
            if "overruled" in result:
                reason = f"Not made, because it was planned before a change to #{earlier['id']}."
            elif result["status"] != "ok" and writes(self._run, earlier):
                fate = FATES[result["status"]]
                reason = f"Not made, because it comes after #{earlier['id']}, which {fate}."
        return reason if writes(self._run, step) else None


def with_aliases(run: Run, aliases: Mapping[str, Iterable[str]]) -> Run:
    """A run in which each alias, such as an executor, is a write if one of its tools is."""
    writing = run.turn.get("writes", [])
    also = [alias for alias, tools in aliases.items() if not set(writing).isdisjoint(tools)]
    return replace(run, turn={**run.turn, "writes": [*writing, *also]})
