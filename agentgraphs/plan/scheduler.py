"""Running a plan in the time of its critical path: each step starts when its inputs are ready."""

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from agentgraphs.core.exact import decode
from agentgraphs.core.model.profiles import room_for_evidence
from agentgraphs.core.prompt.evidence import noting_cuts
from agentgraphs.core.runtime.place import Place
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, Tasks, outcome_of, task_name
from agentgraphs.core.runtime.tracing import step_title
from agentgraphs.core.state import Outcome, State, Step, Update, pending
from agentgraphs.core.tool.call import WORKER, call_tool
from agentgraphs.core.tool.direct import with_direct_answer
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.order import FATES, WriteOrder, writes
from agentgraphs.core.tool.steps import as_update, ended, run_step
from agentgraphs.core.toolbox import LLM, with_llm
from agentgraphs.plan.fan_out import fan_out
from agentgraphs.plan.order import dependencies, launch_order
from agentgraphs.plan.references import items_of, substitute
from agentgraphs.plan.stored import record_stored_writes
from agentgraphs.plan.worker import quote_results

Call = Callable[[Run, Step, dict[str, Any]], Awaitable[Outcome]]
"""Carries out a step whose references have been replaced."""

Fit = Callable[[Run, Step, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Given the values of the steps that a step needs, by id, returns the values to put in."""

Kept = Callable[[Step, int, Any], Outcome | None]
"""Given a `for each` step, an index and its item, returns the outcome if the item is done."""


async def call_step(run: Run, step: Step, args: dict[str, Any]) -> Outcome:
    return await call_tool(run, step["tool"], args, with_llm(run.tools))


async def run_plan(
    state: State, run: Run, call: Call = call_step, fit: Fit | None = None, kept: Kept | None = None
) -> Update:
    """The `tool` node: run every step that has no result yet, each when its inputs are ready."""
    schedule = Schedule(run, state, call, fit, kept)
    schedule.add_all(pending(state))
    update = as_update(state["steps"], await schedule.finish())
    return with_direct_answer(run, state["steps"], update, dependencies)


class Schedule:
    """Steps to run. Each is added after the steps it needs, even while those are running."""

    def __init__(
        self,
        run: Run,
        state: State,
        call: Call = call_step,
        fit: Fit | None = None,
        kept: Kept | None = None,
    ) -> None:
        self.tasks = Tasks(run)
        self.steps: dict[str, Step] = {}
        self.planner: Future[Record] | None = None
        """The task that is still writing the plan. No write starts until the plan is whole."""
        self._run, self._state, self._call, self._fit, self._kept = run, state, call, fit, kept
        self._order = WriteOrder(run)
        self._names: dict[str, str] = {}
        self._plan: Place | None = None

    def add_all(self, steps: Sequence[Step]) -> None:
        self._plan = self._place_of(steps)
        for step in launch_order(steps, partial(writes, self._run)):
            self.add(step)

    def add(self, step: Step) -> None:
        needs = [self._names.get(need) for need in dependencies(step)]
        name = task_name(step["id"], step["tool"], step["args"], step.get("each"), needs)
        self.steps[step["id"]], self._names[step["id"]] = step, name
        work = partial(self._run_step, step)
        self._order.add(step, partial(self.tasks.add, name, work, step_title(step)))

    async def finish(self) -> list[Record]:
        """Run the tasks, and return their records in the order in which they were added."""
        await record_stored_writes(self._state, self._run)
        return await self.tasks.finish()

    def _place_of(self, steps: Sequence[Step]) -> Place:
        return self._run.plan_place([(s["tool"], s["args"], s.get("each")) for s in steps])

    async def _run_step(self, step: Step, run: Run) -> Record:
        halted = await self._order.wait_for_turn(run, step)
        if self.planner and run.setup.hooks.check_call:
            await outcome_of(run, self.planner)  # Its task knows which tools middleware hid.
        if self.planner and writes(run, step):
            if "mistake" in (planned := await outcome_of(run, self.planner)):
                return ended(
                    step, not_made("It writes, and the rest of its plan could not be used.")
                )
            self._plan = self._plan or self._place_of(planned["steps"])
        values = {}
        for need in dependencies(step):
            result = self._state["results"].get(need)
            result = result or (await outcome_of(run, self._order.records[need]))["result"]
            if result["status"] != "ok":
                return ended(step, not_made(f"It needs #{need}, which {FATES[result['status']]}."))
            values[need] = decode(result["value"], result.get("types"))
        if halted:
            return ended(step, not_made(halted))
        # A read of a plan that is still streaming has no place, and needs none.
        run = replace(run, place=self._plan and self._plan.at(step["id"]))
        return await run_step(run, step, partial(self._carry_out, run, step, values))

    async def _carry_out(self, run: Run, step: Step, values: dict[str, Any]) -> Outcome:
        if self._fit:
            values = await self._fit(run, step, values)
        room = await room_for_evidence(run, WORKER.role) if _asks_worker(run, step) else 0
        inputs = decode(run.given.get("inputs", {}), run.turn.get("input_types"))
        args_for = partial(_fill_arguments, run, step, values, inputs, room)

        async def call(run: Run, **item: Any) -> Outcome:
            with noting_cuts(run.seen_cut):
                return await self._call(run, step, args_for(**item))

        async def call_item(run: Run, index: int) -> Outcome:
            done = self._kept and self._kept(step, index, items[index])
            return done or await call(run, item=items[index])

        if "each" not in step:
            return await call(run)
        # A turn that an earlier release stored may be part-way through the items as it split them.
        items = items_of(step, values, inputs, strict=writes(run, step) and not run.is_old_turn)
        return await fan_out(run, step, items, call_item, args_for)


def _asks_worker(run: Run, step: Step) -> bool:
    return step["tool"] == LLM.name and LLM.name not in run.tools


def _fill_arguments(
    run: Run, step: Step, values: dict[str, Any], inputs: dict[str, Any], room: int, **item: Any
) -> dict[str, Any]:
    is_question = step["tool"] == LLM.name

    def fill(args: dict[str, Any]) -> dict[str, Any]:
        return substitute(args, values, inputs, allow_null=is_question, **item)

    if _asks_worker(run, step) and isinstance(prompt := step["args"].get("prompt"), str):
        return {"prompt": quote_results(prompt, fill, room, step.get("each", ""))}
    return fill(step["args"])
