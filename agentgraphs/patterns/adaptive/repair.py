"""Finding the steps that broke, and planning the steps that stand in for them."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from agentgraphs.core.exact import encode
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence, show_call
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Outcome, Step, Update, next_number
from agentgraphs.core.stored import was_stored_in_doubt
from agentgraphs.core.text import as_json
from agentgraphs.errors import PlanError
from agentgraphs.patterns.adaptive.patch import Patch
from agentgraphs.patterns.adaptive.prompts import REPLANNER
from agentgraphs.patterns.adaptive.state import AdaptiveState
from agentgraphs.plan.parse import read_plan
from agentgraphs.plan.planning import planner_values, scope_of
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.write import write_plan

EXECUTOR = "react"
"""The tool named by a step that was handed to ReAct."""


async def repair(state: AdaptiveState, run: Run) -> Update:
    """Patch each step that broke for the first time, and hand on each that broke again."""
    patch, scope = Patch(state, state["replaced"], run.tools), scope_of(state, run)
    evidence = current_evidence(state, run)
    broken = broken_steps(state)
    stand_ins = {
        new for old, new in state["replaced"].items() if state["results"][old]["status"] == "failed"
    }
    requests = {
        step["id"]: f"Plan another way to get what #{step['id']} was for."
        for step in broken
        if step["id"] not in stand_ins
    }
    if state["_request"]:
        requests[""] = state["_request"]

    async def plan_more(run: Run, key: str) -> tuple[str, list[Step] | None]:
        values: dict[str, Any] = planner_values(run, "rewoo") | {
            "number": next_number(state["steps"])
        }
        prompt = REPLANNER.giving(partial(_read_patch, scope=scope))
        with suppress(PlanError):
            return key, as_json(
                await ask(run, prompt, results=evidence, request=requests[key], **values)
            )
        return key, []

    planned = dict(await parallel(run, "replan", plan_more, requests))
    for key, steps in planned.items():
        patch.add(steps or [], replacing=key)
    for step in broken:
        is_given_up = planned.get(step["id"], []) is None
        if step["id"] not in patch.replaced and run.tools and not is_given_up:
            patch.add([_for_react(step, run)], replacing=step["id"])
    patch.retry_dependents()
    current = [step for step in state["steps"] + patch.steps if step["id"] not in patch.replaced]
    plan = write_plan(current, tools=scope.tools)
    return {"plan": plan, "steps": patch.steps, "replaced": patch.replaced, "_request": ""}


def _read_patch(reply: str, scope: Scope) -> list[Step] | None:
    """New steps, or None if the replanner says that nothing is left to try."""
    if re.match(r"\W*nothing (is )?left\b", reply, re.IGNORECASE) and "=" not in reply:
        return None
    return read_plan(reply, scope=scope)


def _for_react(step: Step, run: Run) -> Step:
    """A step for ReAct. The references in the call that failed are filled in as usual."""
    task = (
        f"{run.history}This is one step towards: {run.task}\n"
        f"Do this step only, and reply with its result or with 'not found': {step['purpose']}\n"
        f"This call failed: {show_call(step['tool'], step['args'], run.tools)}"
    )
    return {**step, "tool": EXECUTOR, "args": {"task": task}}


def _current(state: AdaptiveState) -> list[Step]:
    return [step for step in state["steps"] if step["id"] not in state["replaced"]]


def current_evidence(state: AdaptiveState, run: Run) -> Evidence:
    """The current steps, and any replaced one of which some items worked."""
    results = state["results"]
    kept = [
        s for s in state["steps"] if s["id"] not in state["replaced"] or "items" in results[s["id"]]
    ]
    return Evidence.of(kept, results, run.tools)


def broken_steps(state: AdaptiveState) -> list[Step]:
    """The failed steps that still have a remedy. A rejected or an unknown write is left alone."""
    return [
        step
        for step in _current(state)
        if state["results"][step["id"]]["status"] == "failed"
        and step["tool"] != EXECUTOR
        and not was_stored_in_doubt(state["results"][step["id"]])
    ]


def finished_item(state: AdaptiveState, step: Step, index: int, item: Any) -> Outcome | None:
    """An item's outcome, if it worked in the `for each` that this step stands in for."""
    originals = {new: old for old, new in state["replaced"].items()}
    step_id = step["id"]
    while step_id := originals.pop(step_id, ""):
        result = state["results"][step_id]
        done = [n for n, one in enumerate(result.get("items", ())) if one["status"] == "ok"]
        if index in done and result["items"][index]["item"] == encode(item)[0]:
            types = result["types"][index] if "types" in result else None
            return Outcome(status="ok", value=result["value"][index], error=None, types=types)
    return None
