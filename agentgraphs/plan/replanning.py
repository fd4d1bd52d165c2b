"""Planning the rest of a task again, after a step of its plan has failed."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update, next_number
from agentgraphs.errors import PlanError, ReplyError
from agentgraphs.plan.planning import make_plan
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.write import write_plan


class ReplanningState(State):
    _replans: list[int]
    """For each time that the rest was planned again, how many steps had ended by then."""


def may_replan(state: ReplanningState, limit: int) -> bool:
    """Whether a step of the latest plan failed, and a model may look for another way.

    It may not if a person refused or changed a call, since the new plan could undo that decision.
    Nor may it if a write's outcome is unknown, since it could make the write again in other words.
    """
    turn, results = state["_turn"], state["results"]
    # A saved plan runs as it was written, and so does a turn that release 0.2 or earlier stored.
    if "saved_plan" in turn["given"] or "format" not in turn:
        return False
    if any(r["status"] in ("rejected", "unknown") or "overruled" in r for r in results.values()):
        return False
    latest = [*results.values()][max(state["_replans"], default=0) :]
    return len(state["_replans"]) < limit and any(result["status"] == "failed" for result in latest)


async def plan_the_rest(
    state: ReplanningState, run: Run, prompt: Prompt[Any], scope: Scope
) -> Update:
    """Show the planner each call with its result, and add the steps that it then writes.

    Without budget or a usable reply, no step is added, and the results so far give the answer.
    """
    steps, results = state["steps"], state["results"]
    update: Update = {"_replans": [*state["_replans"], len(results)]}
    if not run.meter.has_room_for(model_calls=1):
        return update
    scope = replace(scope, failed=[key for key in results if results[key]["status"] != "ok"])
    seen = Evidence.of(steps, results, run.tools)
    with suppress(PlanError, ReplyError):
        update |= await make_plan(
            state, run, prompt, scope, results=seen, number=next_number(steps)
        )
        update["plan"] = write_plan(steps + update["steps"], tools=scope.tools)
    return update
