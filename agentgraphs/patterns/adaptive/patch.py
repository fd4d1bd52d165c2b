"""Changing a plan that has partly run, without running anything twice."""

from collections.abc import Sequence
from typing import Any

from agentgraphs.core.state import State, Step, next_number
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.plan.order import as_written, dependencies
from agentgraphs.plan.references import rename_steps


class Patch:
    """New steps for a plan. Steps that have ended stay on record as they are."""

    def __init__(self, state: State, replaced: dict[str, str], tools: Toolbox) -> None:
        self._tools = tools
        self.steps: list[Step] = []
        self.replaced = dict(replaced)
        """For each step that broke or was skipped, the step that stands in for it."""
        self._state = state
        self._number = next_number(state["steps"])
        self._calls = {
            self._call_of(step): step["id"]
            for step in state["steps"]
            if state["results"][step["id"]]["status"] == "ok" and not self._writes(step)
        }

    def add(self, steps: Sequence[Step], replacing: str | None = None) -> None:
        """Add steps under fresh ids. The last takes the place of the step they are `replacing`."""
        ids: dict[str, str] = {}
        for step in as_written(steps):
            step = _renamed(step, ids)
            if self._writes(step) and self._calls.get(self._call_of(step)) in ids.values():
                del self._calls[self._call_of(step)]  # The same write twice in one plan is meant.
            ids[step["id"]] = self._add(step)
        if replacing and steps:
            self.replaced[replacing] = ids[steps[-1]["id"]]

    def retry_dependents(self) -> None:
        """Give each skipped step another go, once all that it lacked has a stand-in."""
        results = self._state["results"]
        for step in as_written(self._state["steps"]):
            if results[step["id"]]["status"] != "skipped" or step["id"] in self.replaced:
                continue
            stand_ins = {need: self._latest(need) for need in dependencies(step)}
            lacked = [need for need in stand_ins if results[need]["status"] != "ok"]
            if lacked and all(self._serves(stand_ins[need], need) for need in lacked):
                self.replaced[step["id"]] = self._add(_renamed(step, stand_ins))

    def _serves(self, new: str, old: str) -> bool:
        """Whether a stand-in may give what was wanted. One for a single item is no whole list."""
        result = self._state["results"].get(new)
        if result and result["status"] != "ok":
            return False
        if "items" not in self._state["results"][old]:
            return True
        lists = {step["id"]: step.get("each") for step in [*self._state["steps"], *self.steps]}
        return lists[new] == lists[old]

    def _add(self, step: Step) -> str:
        """Returns the step's new id, or that of an equal step whose result will serve."""
        call = self._call_of(step)
        if call not in self._calls:
            self._calls[call] = f"E{self._number + len(self.steps)}"
            self.steps.append({**step, "id": self._calls[call]})
        return self._calls[call]

    def _writes(self, step: Step) -> bool:
        return step["tool"] in self._tools and not self._tools[step["tool"]].read_only

    def _call_of(self, step: Step) -> tuple[str, str | None]:
        return call_identity(self._tools, step["tool"], step["args"]), step.get("each")

    def _latest(self, step_id: str) -> str:
        while step_id in self.replaced:
            step_id = self.replaced[step_id]
        return step_id


def _renamed(step: Step, ids: dict[str, str]) -> Step:
    def rename(old: str) -> str:
        return ids.get(old, old)

    changed: Any = {
        key: rename_steps(step.get(key), rename) for key in ("args", "each") if key in step
    }
    renamed: Step = step | changed | {"after": list(map(rename, step["after"]))}
    return renamed
