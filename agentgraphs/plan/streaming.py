"""Running a plan while its planner is still writing it."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from agentgraphs.core.model.ask import send
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.reply import CUT_OFF, Reply
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record
from agentgraphs.core.state import State, Step, Update
from agentgraphs.core.text import as_json
from agentgraphs.core.tool.direct import with_direct_answer
from agentgraphs.core.tool.steps import as_update
from agentgraphs.errors import PlanError
from agentgraphs.plan.order import dependencies
from agentgraphs.plan.parse import PlanStream
from agentgraphs.plan.planning import Style, plan_update, planner_values
from agentgraphs.plan.scheduler import Call, Fit, Schedule, call_step
from agentgraphs.plan.scope import Scope


class Streamed(NamedTuple):
    update: Update
    mistake: str
    """What was wrong with the plan, if anything."""
    prose: str
    """The planner's reply, if it held no step."""


async def stream_plan(
    state: State,
    run: Run,
    prompt: Prompt[Any],
    scope: Scope,
    style: Style,
    call: Call = call_step,
    fit: Fit | None = None,
    **values: Any,
) -> Streamed:
    """Plan and run at once. The steps before a mistake have started, so they stay on record."""
    schedule = Schedule(run, state, call, fit)

    async def plan(run: Run) -> Record:
        reader = _Reader(schedule, scope)
        write = partial(write_messages, run, prompt, planner_values(run, style) | values)
        try:
            reply = await send(run, prompt, write, listener=reader.restart)
        except BudgetExceeded:
            return plan_update([], scope, style)
        reader.close(reply)
        update = plan_update(list(schedule.steps.values()), scope, style)
        if reader.mistake:
            return update | {"mistake": reader.mistake}
        return update if schedule.steps else update | {"prose": reply.text}

    def start_saved_steps(outcome: Future[Record]) -> None:
        for step in [] if outcome.exception() else outcome.result()["steps"]:
            if step["id"] not in schedule.steps:
                schedule.add(step)

    # The planner is one more task. If it was saved before a pause, its steps arrive all at once.
    schedule.planner = schedule.tasks.add(prompt.name, plan)
    schedule.planner.add_done_callback(start_saved_steps)
    planned, *records = await schedule.finish()
    ran = as_update(planned["steps"], records)
    steps = planned["steps"] + ran.get("steps", [])
    update = {"plan": planned["plan"], "steps": steps, "results": ran["results"]}
    if "mistake" not in planned:
        update = with_direct_answer(run, steps, update, dependencies)
    return Streamed(update, planned.get("mistake", ""), planned.get("prose", ""))


class _Reader:
    """Hands each step to the schedule as the stream releases it, up to the first mistake."""

    def __init__(self, schedule: Schedule, scope: Scope) -> None:
        self._schedule, self._scope = schedule, scope
        self.restart()

    def restart(self) -> Callable[[str], None]:
        """A broken stream is asked for again, and the plan then arrives from its start."""
        self.mistake: str | None = None
        self._stream = PlanStream(self._scope)
        return lambda text: self._hand_over(lambda: self._stream.feed(text))

    def close(self, reply: Reply) -> None:
        if reply.fault == CUT_OFF:
            self.mistake = self.mistake or "The plan was cut off. Keep it shorter."
        elif reply.fault:
            self.mistake = reply.fault
        self._hand_over(self._stream.close)
        dropped = self._schedule.steps.keys() - {step["id"] for step in self._stream.steps}
        if dropped and not self.mistake:
            self.mistake = f"The plan broke off, and {min(dropped)} had already started."

    def _hand_over(self, read: Callable[[], list[Step]]) -> None:
        if self.mistake:
            return
        try:
            for step in as_json(read()):
                started = self._schedule.steps.get(step["id"])
                if not started:
                    self._schedule.add(step)
                elif started | {"purpose": ""} != step | {"purpose": ""}:
                    raise PlanError(f"The plan broke off, and {step['id']} had already started.")
        except PlanError as error:
            self.mistake = str(error)
