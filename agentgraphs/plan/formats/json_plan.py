"""Plans in JSON: a list of steps or `{"steps": [...]}`, among any other text."""

import re
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.literals import read_value
from agentgraphs.plan.limits import MAX_NESTING

_OPENING = re.compile(
    r"""(?:\[\s*+)?\{\s*+(?:["']|\w++\s*+:)|^[ \t]*+[\[{]\s*+\{?\s*+\Z""", re.MULTILINE
)
_EMPTY = re.compile(r"^[ \t`]*+(?:json)? ?\[\s*+\][ \t`\r]*+$", re.MULTILINE)
_PLAN_KEY = re.compile(r"""\b(?:steps|tool|id)["']?\s*+:""", re.IGNORECASE)
_NESTING = MAX_NESTING + 4  # The plan, its list, a step and its args enclose the values.
_LIST_KEYS = ("steps", "plan", "tasks")
_STEP_KEYS = {
    "id": ("id", "step"),
    "purpose": ("purpose", "thought", "description", "plan"),
    "tool": ("tool", "tool_name", "name"),
    "args": ("args", "arguments", "params", "parameters", "input", "tool_input"),
    "after": ("after", "depends_on", "dependencies"),
    "each": ("each", "for_each"),
}


def read_json_plan(text: str) -> list[dict[str, Any]] | None:
    """The records of the first JSON plan in a text, or None if it holds none."""
    lone_steps: list[Any] = []
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = read_value(text, opening.start(), _NESTING)
        except PlanError as error:
            opens_reply = text[: opening.start()].strip() in ("", "```", "```json")
            if opens_reply or lone_steps or _PLAN_KEY.search(text, opening.start()):
                raise PlanError(f"The plan is not valid JSON. {error}") from None
            break
        if (steps := _steps_in(value)) is not None:
            return _records(steps)
        if _is_step(value):
            lone_steps.append(value)
    if lone_steps:
        return _records(lone_steps)
    return [] if _EMPTY.search(text) else None


def _steps_in(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value if any(map(_is_step, value)) else None
    fields = _lower_keys(value)
    for key in _LIST_KEYS:
        if isinstance(steps := fields.get(key), list):
            return steps
        if isinstance(steps, dict):
            return _steps_in(steps)
    if "steps" in fields:
        raise PlanError('"steps" must be a list of steps.')
    return None


def _is_step(value: Any) -> bool:
    return not _lower_keys(value).keys().isdisjoint(("tool", "tool_name", "args", "arguments"))


def _records(steps: list[Any]) -> list[dict[str, Any]]:
    records = []
    for position, step in enumerate(steps, 1):
        if not isinstance(step, dict):
            raise PlanError(f'Step {position}: It must be an object with "id", "tool" and "args".')
        fields = _lower_keys(step)
        records.append(
            {
                key: next((fields[alias] for alias in aliases if alias in fields), None)
                for key, aliases in _STEP_KEYS.items()
            }
        )
    return records


def _lower_keys(value: Any) -> dict[str, Any]:
    return {key.lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
