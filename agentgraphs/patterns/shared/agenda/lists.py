"""Plans that are a list of steps in prose."""

import re
import textwrap
from itertools import pairwise

from agentgraphs.core.prompt.fences import FENCE
from agentgraphs.core.prompt.replies import find_json
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, listed
from agentgraphs.plan.formats.conditions import sets_condition
from agentgraphs.plan.scope import Scope

_NUMBERED = re.compile(
    r"[#* ]*(?:(?:step|task) |E)?\d{1,4}[.):．、）：](?!\d)\**\s*", re.IGNORECASE
)
_BULLETED = re.compile(r" *[-*+•]\s+")
_JSON = re.compile(rf"""\s*(?:{FENCE}\s*)?(?:\{{|\[\s*["\]])""")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)(.{1,500}?)\*\*(?![\w*])")
_NAMED = re.compile(r"\[([^\]\n]+)\]:?\s*|\(([^)\n]+)\):?\s*|([^:：\n]+)[:：]\s*")


def read_items(text: str) -> list[str]:
    """The items of a numbered, bulleted or JSON list, with their sub-points. Prose has none."""
    if _JSON.match(text):
        return _json_items(text)
    lines = textwrap.dedent(text).splitlines()
    marker = _NUMBERED if any(map(_NUMBERED.match, lines)) else _BULLETED
    margin = min((_indent(line) for line in lines if marker.match(line)), default=0)
    items: list[list[str]] = []
    unread: list[str] = []
    for previous, line in pairwise(["", *lines]):
        is_wrapped = line[:1].islower() and bool(items) and previous.endswith(items[-1][-1])
        if (start := marker.match(line)) and _indent(line) <= margin + 1:
            items.append([line[start.end() :]])
        elif items and (
            _indent(line) > margin or _BULLETED.match(line) or is_wrapped or not items[-1][-1]
        ):
            items[-1] += [line] if line.strip() else []
        else:
            unread.append(line)
    if items and (condition := next(filter(sets_condition, unread), None)):
        raise PlanError(
            f"'{brief(condition.strip())}' is in no step, so nobody would heed it. "
            "Write each condition inside the numbered step that it governs."
        )
    # A number in bold leaves its closing stars behind.
    cleaned = (_BOLD.sub(r"\1", " ".join(item)).strip().removesuffix("**") for item in items)
    return [" ".join(item.split()) for item in cleaned if item]


def split_executor(item: str, scope: Scope) -> tuple[str, str]:
    """Who is to carry out an item such as `[maths] Add them up`, and what they are to do."""
    label = _NAMED.match(item)
    written = label[label.lastindex or 0] if label else ""
    if label and (name := scope.find_tool(written)) and item[label.end() :]:
        return name, item[label.end() :]
    if len(scope.tools) == 1:
        return next(iter(scope.tools)), item
    raise PlanError(
        f"The step '{brief(item)}' names no executor. "
        f"Start it with one of these in brackets: {listed(scope.tools)}."
    )


def _json_items(text: str) -> list[str]:
    match find_json(text):
        case {"steps": _, **rest} if sets_condition(" ".join(f"{k} {v}" for k, v in rest.items())):
            pass
        case {"steps": list(items)} | list(items) if all(isinstance(i, str) for i in items):
            return [item.strip() for item in items if item.strip()]
    raise PlanError("Write the steps as numbered lines.")


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())
