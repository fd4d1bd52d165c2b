"""Checks steps that arrive as data: a saved plan, or a person's edit."""

import math
import re
from collections.abc import Mapping
from typing import Any

from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan import limits
from agentgraphs.plan.builder import PlanBuilder
from agentgraphs.plan.error_text import in_step, listed
from agentgraphs.plan.formats.conditions import condition_error, sets_condition
from agentgraphs.plan.references import STEP_NUMBER, step_id
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.superseded import is_superseded

_KEYS = ("id", "purpose", "tool", "args", "after", "each")
_ID = re.compile(rf"#?E{STEP_NUMBER}", re.IGNORECASE)


def check_plan(steps: object, scope: Scope) -> list[Step]:
    """Fresh, complete steps from untrusted data, or a PlanError that names step and cause."""
    if not isinstance(steps, list | tuple):
        raise PlanError(f"A plan must be a list of steps, not {type(steps).__name__}.")
    if len(steps) > limits.MAX_STEPS:
        raise PlanError(limits.TOO_MANY_STEPS)
    builder, copier = PlanBuilder(scope), JsonCopier()
    for position, step in enumerate(steps, 1):
        named = isinstance(step, Mapping) and _is_id(step.get("id"))
        with in_step(step["id"] if named else str(position)):
            if is_superseded(step):
                continue
            shaped = as_step(step, copier)
            # A purpose that is also the step's input reaches the tool, which can heed it.
            purpose = shaped["purpose"]
            is_unread = scope.writes(shaped["tool"]) and purpose not in shaped["args"].values()
            if is_unread and sets_condition(purpose):
                raise condition_error(purpose)
        builder.add(shaped)
    return builder.finish()


class JsonCopier:
    """Copies plain JSON, counting its size: a few shared lists can stand for a vast tree."""

    def __init__(self) -> None:
        self._size = 0

    def copy(self, value: object, depth: int = 0) -> Any:
        self._size += max(1, len(value)) if isinstance(value, str) else 1
        if self._size > limits.MAX_CHARACTERS:
            raise PlanError(limits.TOO_LONG)
        if isinstance(value, float) and not math.isfinite(value):
            raise PlanError(f"Arguments must be JSON values, not {value}.")
        if value is None or isinstance(value, str | int | float):
            return value
        if depth > limits.MAX_NESTING:
            raise PlanError(limits.TOO_DEEP)
        if isinstance(value, list | tuple):
            return [self.copy(inner, depth + 1) for inner in value]
        if not isinstance(value, Mapping):
            raise PlanError(f"Arguments must be JSON values, not {type(value).__name__}.")
        if not all(isinstance(key, str) for key in value):
            raise PlanError("The keys in arguments must be text.")
        return {self.copy(key): self.copy(inner, depth + 1) for key, inner in value.items()}


def as_step(data: object, copier: JsonCopier) -> Step:
    """Data in the shape of a step, with the optional keys filled in."""
    if not isinstance(data, Mapping):
        raise PlanError('A step must be an object with "id", "tool" and "args".')
    if unknown := [key for key in data if key not in _KEYS]:
        raise PlanError(f"Unknown key: {listed(unknown)}. A step has: {listed(_KEYS)}.")
    if not _is_id(data.get("id")):
        raise PlanError('"id" must be E and a number, such as "E1".')
    after = _field(data, "after", list | tuple, 'a list of step ids, such as ["E1"]', [])
    if not all(map(_is_id, after)):
        raise PlanError('"after" must be a list of step ids, such as ["E1"].')
    step: Step = {
        "id": step_id(data["id"]),
        "purpose": copier.copy(_field(data, "purpose", str, "text", "")),
        "tool": _field(data, "tool", str, "the name of a tool", None),
        "args": copier.copy(_field(data, "args", Mapping, "an object of named arguments", {})),
        "after": copier.copy([step_id(need) for need in after]),
    }
    if each := _field(data, "each", str, 'a reference such as "#E1"', ""):
        step["each"] = each
    return step


def _is_id(value: object) -> bool:
    return isinstance(value, str) and bool(_ID.fullmatch(value))


def _field(data: Mapping[Any, Any], key: str, kind: Any, expected: str, default: Any) -> Any:
    value = default if data.get(key) is None else data[key]
    if not isinstance(value, kind):
        raise PlanError(f'"{key}" must be {expected}.')
    return value
