"""An agenda: steps in prose, which executors carry out one at a time.

The agenda is the steps that have no result yet, in the order of `steps`.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langgraph.types import Overwrite

from agentgraphs.core.model.answer import SOLVER, answer
from agentgraphs.core.model.messages import write_brief
from agentgraphs.core.prompt.evidence import Evidence, observation
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome, State, Step, Update, next_number, pending
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import ended
from agentgraphs.patterns.shared.agenda.brief import EXECUTOR, TO_LATER_STEPS, TO_USER, UNFINISHED
from agentgraphs.patterns.shared.agenda.executors import DEFAULT_NAME, Team
from agentgraphs.patterns.shared.agenda.lists import read_items, split_executor
from agentgraphs.patterns.shared.agenda.memory import Entry, Memory
from agentgraphs.plan.order import dependencies
from agentgraphs.plan.planning import review_plan, scope_of
from agentgraphs.plan.scheduler import run_plan
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan

_TAKES_A_TASK = {"properties": {"task": {"type": "string"}}, "required": ["task"]}


class AgendaState(State):
    _approved: bool
    """Whether a person has seen the agenda since it last changed."""


@dataclass(frozen=True)
class Agenda:
    """Who carries out the steps, and what they are told of earlier ones."""

    team: Team
    memory: Memory

    def scope(self, state: State, run: Run) -> Scope:
        executors = dict.fromkeys(self.team.names, _TAKES_A_TASK)
        return replace(scope_of(state, run), tools=executors)

    def read(self, state: State, run: Run, reply: str) -> list[Step]:
        """The steps that a reply lists, under ids that no step so far has had."""
        scope = self.scope(state, run)
        steps = []
        for number, item in enumerate(read_items(reply), next_number(state["steps"])):
            executor, text = split_executor(item, scope)
            steps.append(
                {"id": f"E{number}", "purpose": text, "tool": executor, "args": {"task": text}}
            )
        return check_plan(steps, scope)

    async def recall(self, state: State, run: Run, query: str) -> Evidence:
        entries = outcomes(state)
        ids = dict(zip(entries, state["results"], strict=True))
        recalled = await self.memory.recall(run, entries, query)
        return Evidence(recalled, [ids[entry] for entry in recalled])

    async def do_next(self, state: State, run: Run, *, answers: bool = False) -> Update:
        """The `tool` node: carry out the first step that waits for no other.

        With `answers`, the executor replies to the user, and if all goes well that is the answer.
        """
        ready = (s for s in pending(state) if state["results"].keys() >= set(dependencies(s)))
        if not (step := next(ready, None)):
            return {}
        earlier = await self.recall(state, run, text_of(step))
        values = {"results": earlier, "report": TO_USER if answers else TO_LATER_STEPS}

        async def call(run: Run, step: Step, args: dict[str, Any]) -> Outcome:
            briefing = _without_instructions(run) if await self.team.is_large_react(run) else run
            brief = await write_brief(briefing, EXECUTOR, values | {"step": args["task"]})
            return await self.team.carry_out(run, step["tool"], as_text(args["task"]), brief)

        update = await run_plan({**state, "steps": [step]}, run, call)
        result = update["results"][step["id"]]
        if "overruled" in result or "missed_write" in result:
            # The other steps were planned on the assumption that this change would go through.
            reason = "Not done, because an earlier change did not go as planned."
            update["results"] |= _skipped([s for s in pending(state) if s is not step], reason)
        elif answers and result["status"] == "ok" and not UNFINISHED.match(result["value"]):
            update["answer"] = result["value"]
        return update

    async def review(self, state: AgendaState, run: Run) -> Update:
        """The `review` node: it pauses when the agenda has changed, and not before every step."""
        if state["_approved"]:
            return {}
        update = await review_plan(state, run, partial(check_plan, scope=self.scope(state, run)))
        if "steps" in update:
            update["plan"] = write_steps(update["steps"].value)
        return update | {"_approved": True}

    async def solve(self, state: State, run: Run) -> Update:
        """The `solver` node: answer, and put on record the steps that were never reached."""
        await self.memory.forget(run, outcomes(state))
        update: Update = {"results": _skipped(pending(state), "The run ended before this step.")}
        if state["answer"]:
            return update | {"answer": state["answer"]}
        with suppress(BudgetExceeded):  # The core then says what was found.
            update |= await answer(run, SOLVER, results=all_outcomes(state), plan=state["plan"])
        return update


def _without_instructions(run: Run) -> Run:
    """A run for writing the brief of an executor that has the instructions in its own prompt."""
    setup = copy(run.setup)
    setup.options = setup.options | {"instructions": None}
    return replace(run, setup=setup)


def _skipped(steps: Sequence[Step], reason: str) -> dict[str, Any]:
    return {step["id"]: ended(step, not_made(reason))["result"] for step in steps}


def steps_taken(state: State) -> int:
    """How many steps were given to an executor. Skipped steps use up no limit."""
    return sum(result["status"] != "skipped" for result in state["results"].values())


def with_agenda(state: State, steps: Sequence[Step]) -> Update:
    """Replace the steps that are yet to run."""
    done = [step for step in state["steps"] if step["id"] in state["results"]]
    update = {"steps": Overwrite([*done, *steps]), "_approved": False}
    return update | {"plan": write_steps([*done, *steps])}


def text_of(step: Step) -> str:
    return as_text(step["args"]["task"])


def meaning(step: Step) -> tuple[str, str]:
    """What two steps share if they say the same."""
    return step["tool"], " ".join(text_of(step).casefold().split()).rstrip(".?!")


def outcomes(state: State) -> list[Entry]:
    """Each step that has ended with its result, in the order in which they ran."""
    steps = {step["id"]: step for step in state["steps"]}
    return [(_line(steps[key]), observation(result)) for key, result in state["results"].items()]


def all_outcomes(state: State) -> Evidence:
    return Evidence(outcomes(state), list(state["results"]))


def write_steps(steps: Sequence[Step]) -> str:
    return "\n".join(f"{number}. {_line(step)}" for number, step in enumerate(steps, 1))


def _line(step: Step) -> str:
    return text_of(step) if step["tool"] == DEFAULT_NAME else f"[{step['tool']}] {text_of(step)}"
