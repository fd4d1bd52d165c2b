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
        self._by_id = {step["id"]: step for step in state["steps"]}
        self._number = next_number(state["steps"])
        self._calls: dict[tuple[str, str | None], str] = {}
        # A read is reused only while no write has come after it, since that may have changed it.
        self._fresh_reads: dict[tuple[str, str | None], str] = {}
        for step in as_written(state["steps"]):
            status = state["results"][step["id"]]["status"]
            if self._writes(step) and status != "skipped":
                self._fresh_reads.clear()
            elif status == "ok":
                self._fresh_reads[self._call_of(step)] = step["id"]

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
        """Give each skipped step another go, once all that it lacked has a stand-in.

        A write gets none while an earlier write has gone wrong and is not being made again. Only
        the model, which sees what happened, can say whether the later one is still wanted.
        """
        may_write = True
        for step in as_written(self._state["steps"]):
            latest = self._by_id[self._latest(step["id"])]
            if may_write or not self._writes(latest):
                self._retry(latest)
            if self._writes(step) and not self._is_on_course(step):
                may_write = False

    def _retry(self, step: Step) -> None:
        results = self._state["results"]
        if step["id"] not in results or results[step["id"]]["status"] != "skipped":
            return
        stand_ins = {need: self._latest(need) for need in dependencies(step)}
        lacked = [need for need in stand_ins if results[need]["status"] != "ok"]
        if lacked and all(self._serves(stand_ins[need], need) for need in lacked):
            self.replaced[step["id"]] = self._add(_renamed(step, stand_ins))

    def _is_on_course(self, write: Step) -> bool:
        """Whether the write, or a stand-in with the same tool, went as planned or is yet to run."""
        latest = self._by_id[self._latest(write["id"])]
        result = self._state["results"].get(latest["id"])
        went_wrong = result and (result["status"] != "ok" or "overruled" in result)
        return latest["tool"] == write["tool"] and not went_wrong

    def _serves(self, new: str, old: str) -> bool:
        """Whether a stand-in may give what was wanted. One for a single item is no whole list."""
        result = self._state["results"].get(new)
        if result and result["status"] != "ok":
            return False
        if "items" not in self._state["results"][old]:
            return True
        return self._by_id[new].get("each") == self._by_id[old].get("each")

    def _add(self, step: Step) -> str:
        """Returns the step's new id, or that of an equal step whose result will serve."""
        call = self._call_of(step)
        if equal := self._calls.get(call) or self._fresh_reads.get(call):
            return equal
        if self._writes(step):
            self._fresh_reads.clear()
        step = {**step, "id": f"E{self._number + len(self.steps)}"}
        self._calls[call], self._by_id[step["id"]] = step["id"], step
        self.steps.append(step)
        return step["id"]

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
