"""Checks a plan one step at a time, so that a streamed and a whole plan obey the same rules."""

import re
from collections import defaultdict, deque
from typing import Any

from agentgraphs.core.state import Step
from agentgraphs.core.text import as_text
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, in_step
from agentgraphs.plan.formats.conditions import INSTEAD
from agentgraphs.plan.limits import MAX_STEPS, TOO_MANY_STEPS
from agentgraphs.plan.order import dependencies, in_order
from agentgraphs.plan.references import (
    REFERENCE,
    STEP_NUMBER,
    input_named,
    references_in,
    rename_steps,
)
from agentgraphs.plan.scope import Scope, check_arguments, takes_any_argument

STEP_ID = re.compile(rf"E{STEP_NUMBER}")
_SELECTOR = re.compile(r"\[|\.[*\[]|\.\.\w|\?\.\w")
_BACKSLASH = re.compile(r"(?<![^\s(])\\")


class PlanBuilder:
    """Takes steps as written, and releases each once all that it needs has been released.

    A label is the id that the author wrote. It is also the step's id, unless that is taken.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.steps: list[Step] = []
        self._earlier = frozenset(scope.earlier)
        self._taken = set(self._earlier)
        self._highest = max((int(i[1:]) for i in self._taken if STEP_ID.fullmatch(i)), default=0)
        self._ids: dict[str, str] = {}  # By label, from its first mention on.
        self._names: dict[str, str] = {}  # What errors call each step written so far, by id.
        self._awaited: dict[str, str] = {}  # Labels not yet written, with a step that uses each.
        self._released = set(self._earlier)
        self._unmet: dict[str, set[str]] = {}
        self._waiting_for: dict[str, list[Step]] = defaultdict(list)
        self._ready: list[Step] = []

    def defines(self, label: str) -> bool:
        """Whether this plan has written a step with this label."""
        return self._ids.get(label) in self._names

    def knows(self, label: str) -> bool:
        """Whether a label means a step before this point, in this plan or an earlier one."""
        return self.defines(label) or label in self._earlier

    def next_number(self) -> int:
        """A number above that of every step so far."""
        return self._highest + 1

    def add(self, written: Step, name: str | None = None) -> None:
        """Check one step. Errors call it `name`, or else by its label."""
        label = written["id"]
        name = name or label
        if len(self.steps) == MAX_STEPS:
            raise PlanError(TOO_MANY_STEPS)
        with in_step(name):
            if self.defines(label):
                raise PlanError("Duplicate id. Give each step its own.")
            step = self._with_tool(written)
            self._check_references(step)
            step = self._with_ids(step, name)
        self._names[step["id"]] = name
        self._awaited.pop(label, None)
        self.steps.append(step)
        self._release(step)
        if step["id"] in self._unmet.get(step["id"], ()) or (self._unmet and not self._awaited):
            self._refuse_cycle()

    def take_ready(self) -> list[Step]:
        """The steps released since the last call."""
        ready, self._ready = self._ready, []
        return ready

    def finish(self) -> list[Step]:
        """The whole plan, in the order written."""
        for label, user in self._awaited.items():
            raise PlanError(
                f"Step {brief(user)}: It refers to #{label}, but no such step exists. "
                f"For the plain text, write #!{label}."
            )
        return self.steps

    def _with_tool(self, step: Step) -> Step:
        scope = self.scope
        if scope.fallback and not scope.find_tool(step["tool"]) and "llm" in scope.tools:
            request: dict[str, Any] = {"prompt": _stand_in_prompt(step)}
            if takes_any_argument(scope.tools["llm"]):  # The user's own may want the call itself.
                request["call"] = {"tool": step["tool"], "args": step["args"]}
            step = {**step, "tool": "llm", "args": request}
        tool = scope.require_tool(step["tool"])
        args = check_arguments(tool, step["args"], scope.tools[tool])
        return {**step, "tool": tool, "args": args}

    def _check_references(self, step: Step) -> None:
        if "each" in step:
            source = REFERENCE.fullmatch(step["each"])
            if not source or source["item"]:
                raise PlanError(f"'each' must be one reference to a list, such as #E1. {INSTEAD}")
            if not any(reference["item"] for reference in references_in(step["args"])):
                raise PlanError("With 'for each', write #item in the input for the current item.")
        for reference in references_in([step.get("each"), step["args"]]):
            if reference["input"]:
                input_named(reference["input"], self.scope.inputs)
            if not reference["brace"] and ("each" in step or not reference["item"]):
                _check_edges(reference)

    def _with_ids(self, written: Step, name: str) -> Step:
        def meant_by(label: str) -> str:
            if not self.defines(label):
                if label in self.scope.failed:
                    raise PlanError(f"#{label} did not work, so no step can use it or wait for it.")
                if label in self._earlier:
                    return label
                self._awaited.setdefault(label, name)
            return self._id_for(label)

        step: Step = {
            "id": self._id_for(written["id"]),
            "purpose": written["purpose"],
            "tool": written["tool"],
            "args": rename_steps(written["args"], meant_by),
            "after": list(dict.fromkeys(map(meant_by, written["after"]))),
        }
        if "each" in written:
            step["each"] = rename_steps(written["each"], meant_by)
        return step

    def _id_for(self, label: str) -> str:
        if label not in self._ids:
            fresh = f"E{self.next_number()}" if label in self._taken else label
            if not STEP_ID.fullmatch(fresh):
                raise PlanError("Step numbers end at 9999.")
            self._ids[label] = fresh
            self._taken.add(fresh)
            self._highest = max(self._highest, int(fresh[1:]))
        return self._ids[label]

    def _release(self, step: Step) -> None:
        if unmet := set(dependencies(step)) - self._released:
            self._unmet[step["id"]] = unmet
            for need in unmet:
                self._waiting_for[need].append(step)
            return
        free = deque([step])
        while free:
            self._ready.append(step := free.popleft())
            self._released.add(step["id"])
            for waiter in self._waiting_for.pop(step["id"], ()):
                self._unmet[waiter["id"]].remove(step["id"])
                if not self._unmet[waiter["id"]]:
                    del self._unmet[waiter["id"]]
                    free.append(waiter)

    def _refuse_cycle(self) -> None:
        names = self._names
        in_order(
            {
                names[step]: sorted(names[need] for need in unmet if need in names)
                for step, unmet in self._unmet.items()
            }
        )


def _check_edges(reference: re.Match[str]) -> None:
    """Refuse `#E1[*].id` and `#E1.upper()`, which would put in the whole result and stray text."""
    text, start, end = reference.string, reference.start(), reference.end()
    is_method = text.startswith("(", end) and reference["path"][-1:] not in ("", "]")
    if is_method or _SELECTOR.match(text, end):
        raise PlanError(
            f"'{brief(text[start:], 40)}' cannot be worked out. A reference takes only .field and "
            "[0], with no wildcard, slice, filter or method. For a field of every item, write: "
            "tool[#item.field] for each #E1. To follow a result with such text, write #{E1}."
        )
    if start and _BACKSLASH.match(text, start - 1):
        raise PlanError(f"A backslash is no escape. For the text, write #!{reference[0][1:]}.")


def _stand_in_prompt(step: Step) -> str:
    # A purpose may mention any step, even its own, without depending on it.
    purpose = REFERENCE.sub(lambda reference: reference[0][1:], step["purpose"])
    request = f"Act as the tool '{step['tool']}'. Reply only with its result for:"
    arguments = [f"{name}: {as_text(value)}" for name, value in step["args"].items()]
    return "\n".join([purpose, request, *arguments]).strip()
