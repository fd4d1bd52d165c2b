"""Running the rows of `--inputs`, with one review for the changes of them all."""

import argparse
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.runtime import RunControl
from langgraph.types import Command

from agentgraphs.cli.reuse import Plan, keep_plan, misfits, plan_to_reuse, unfinished_program
from agentgraphs.cli.reviewing import apply_rule, is_review, needs_a_person, review, rule_of
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.runtime.cancel import CANCELLED
from agentgraphs.core.text import as_text, describe
from agentgraphs.display.wording import one_line
from agentgraphs.errors import InputError, ModelError, PlanError, ToolError

Output = dict[str, Any]
"""A row's output. It has `error` if the row could not end."""


def thread_of(number: int) -> RunnableConfig:
    return {"configurable": {"thread_id": str(number)}}


class Batch:
    """Each row is a thread. All run as far as their reviews, and go on after the one decision."""

    def __init__(self, graph: Graph, args: argparse.Namespace, *, always_asks: bool) -> None:
        self._graph, self._args, self._always_asks = graph, args, always_asks
        self._rule = rule_of(args)
        self._reviews: dict[int, dict[str, Any]] = {}
        """The requests of the rows that are paused at a review."""
        self._made: dict[int, list[Any]] = {}
        """By row, the writes that may have been made so far."""

    def outputs(self, requests: list[Any], row: dict[str, Any]) -> Generator[Output, None, None]:
        """Each row's output, in order. `row` has the first row's own inputs."""
        ended, due = dict[int, Output](), 1
        with closing(self._as_they_end(dict(enumerate(requests, 1)), row)) as outputs:
            for number, output in outputs:
                ended[number] = output
                while due in ended:
                    yield ended.pop(due)
                    due += 1

    def _as_they_end(
        self, starts: dict[int, Any], row: dict[str, Any]
    ) -> Generator[tuple[int, Output], None, None]:
        """With no saved plan or recipe, the first row's plan serves the rest."""
        task, is_on_trial = starts[1]["task"], False
        if not (self._args.plan or self._args.recipe):
            first = self._run_row(1, starts.pop(1))
            plan = self._plan_for_all(task, row, first)
            starts = {number: later | {"saved_plan": plan} for number, later in starts.items()}
            if not (is_on_trial := 1 in self._reviews):
                yield 1, first
        yield from self._run_all(starts)
        while self._reviews:
            resumes = self._decide()
            # The first row's program has not been seen to end, so it goes on alone.
            if is_on_trial:
                first = self._run_row(1, resumes.pop(1))
                if not (is_on_trial := 1 in self._reviews):
                    if not any(change["status"] == "rejected" for change in first["changes"]):
                        self._plan_for_all(task, row, first)
                    yield 1, first
            yield from self._run_all(resumes)

    def _decide(self) -> dict[int, Command[Any]]:
        requests, self._reviews = dict(sorted(self._reviews.items())), {}
        decisions = {number: {"type": "approve", "by": "--rule"} for number in requests}
        try:
            is_wanted = self._rule and apply_rule(self._rule, self._graph, self._all(requests))
            if is_wanted or self._always_asks or any(map(needs_a_person, requests.values())):
                decisions = review(requests)
        except ToolError as error:
            raise InputError(
                f"The rule refused the changes, so they were not made. {error}"
            ) from None
        except EOFError:
            raise InputError("The changes need a decision, and there is nobody to ask.") from None
        return {number: Command(resume=decision) for number, decision in decisions.items()}

    def _all(self, requests: dict[int, dict[str, Any]]) -> list[Any]:
        """The changes of all the rows, so that a limit holds for the file and not for each row."""
        blank = {"status": "planned", "value": None, "error": None, "decision": None}
        planned = [
            change | blank | {"turn": str(number), "started": time.time()}
            for number, request in requests.items()
            for change in request["changes"]
        ]
        return [*(change for made in self._made.values() for change in made), *planned]

    def _plan_for_all(self, task: str, row: dict[str, Any], output: Output) -> Plan:
        """The first row's plan, if it fits the others."""
        pattern = self._graph.get_name()
        is_held = 1 in self._reviews or (self._args.dry_run and output.get("changes"))
        try:
            plan = unfinished_program(output) if is_held else plan_to_reuse(pattern, output)
        except PlanError as error:
            if is_held:
                raise PlanError(f"No row was run to its end, as {error}.") from None
            outcome = one_line(output.get("error") or output["answer"])
            raise PlanError(f"Only the first row was run, as {error}. It gave: {outcome}") from None
        if self._args.save_plan and 1 not in self._reviews:
            keep_plan(pattern, task, output, {}, self._args.save_plan)
        if found := misfits(task, plan, row, "of the plan"):
            raise PlanError(
                f"{found[0]}, so it fits only the first row. No row was run to its end."
                if is_held
                else f"{found[0]}, so it fits only the first row, which has been run. "
                "Save it with --save-plan, edit it, and run it with --plan."
            )
        return plan

    def _run_row(self, number: int, start: Any, **options: Any) -> Output:
        output = dict(self._graph.invoke(start, thread_of(number), **options))
        if self._rule:
            self._made[number] = [c for c in output["changes"] if c["status"] in ("ok", "unknown")]
        if pauses := output.pop("__interrupt__", None):
            match pauses[0].value:
                case request if is_review(request):
                    self._reviews[number] = request
                case {"question": asked} | {"type": "tool_approval", "description": asked} | asked:
                    output["error"] = f"It stopped to ask: {as_text(asked)}"
        return output

    def _run_all(self, starts: dict[int, Any]) -> Iterator[tuple[int, Output]]:
        """The rows that end, in order. A model's failure costs only its own row."""
        control = RunControl()

        def run_row(number: int, start: Any) -> tuple[int, Output]:
            try:
                return number, self._run_row(number, start, control=control)
            except ModelError as error:
                return number, {"error": describe(error)}

        with ThreadPoolExecutor(self._args.jobs) as pool:
            try:
                ran = pool.map(run_row, starts, starts.values())
                yield from (one for one in ran if one[0] not in self._reviews)
            finally:
                control.request_drain(CANCELLED)
