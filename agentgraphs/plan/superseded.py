"""Steps that a later plan of the same run made up for, which a saved plan must not run too."""

from collections.abc import Mapping
from typing import Any

from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update
from agentgraphs.core.tool.order import writes
from agentgraphs.errors import PlanError
from agentgraphs.plan.order import as_written


def mark_superseded(state: State, run: Run, update: Update) -> Update:
    """A node's update, with `superseded` set on each step that a later one may stand in for.

    It is "yes" if the stand-in is known to do all of the step's job, and otherwise "maybe".
    """
    added = {step["id"]: step for step in update.get("steps", ())}
    steps = {step["id"]: step for step in state["steps"]} | added
    results = state["results"] | update.get("results", {})
    marks: dict[str, str] = {}
    unmade: list[str] = []
    # A plan makes no write after one that went wrong, so such a write belongs to a later plan.
    for step in as_written([step for step in steps.values() if step["id"] in results]):
        status = results[step["id"]]["status"]
        if writes(run, step) and status != "skipped":
            marks |= dict.fromkeys(unmade, "maybe")
        if writes(run, step) and status != "ok":
            unmade.append(step["id"])
    for old, new in update.get("replaced", state.get("replaced", {})).items():
        covers_all = "items" not in results[old] or steps[new].get("each") == steps[old].get("each")
        marks[old] = "yes" if covers_all else "maybe"
    marked = {key: {**steps[key], "superseded": mark} for key, mark in marks.items()}
    return update | {"steps": list((added | marked).values())} if marked else update


def is_superseded(step: Any) -> bool:
    """Whether to leave a step out of a saved plan. Raises PlanError if only a person can tell."""
    mark = step.get("superseded") if isinstance(step, Mapping) else None
    if mark and mark != "yes":
        raise PlanError(
            "It did not work, and later steps may do some or all of its job. To reuse the plan, "
            'remove either this step, or those steps and its key "superseded".'
        )
    return bool(mark)
