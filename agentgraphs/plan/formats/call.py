"""One call on its own, as in a ReAct action."""

import re
from collections.abc import Collection
from typing import Any

from agentgraphs.core.prompt.fences import FENCE
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief
from agentgraphs.plan.formats.arguments import arguments_for
from agentgraphs.plan.formats.brackets import MARKUP, OPENER, TOOL_NAME, OpenCall
from agentgraphs.plan.formats.clauses import is_comment
from agentgraphs.plan.formats.conditions import sets_condition
from agentgraphs.plan.limits import MAX_CHARACTERS, TOO_LONG
from agentgraphs.plan.scope import Scope, Signatures, check_arguments

_HEAD = re.compile(
    rf"\s*+(?:{FENCE}\n)?{MARKUP}(?:action ?\d*+{MARKUP}[:：]\s*+{MARKUP})?"
    rf"({TOOL_NAME}(?: {TOOL_NAME}){{0,3}}){MARKUP}({OPENER})",
    re.IGNORECASE,
)
_NEXT_TURN = re.compile(r"\n\W{0,8}(?:observation|thought)\b", re.IGNORECASE)
_CALL = re.compile(rf"(?<![\w./-])({TOOL_NAME}){OPENER}")


def read_call(
    text: str, tools: Signatures, read_only: Collection[str] = ()
) -> tuple[str, dict[str, Any]]:
    """The tool and arguments of `Search[x]` or `search(query="x")`. Only a comment may follow."""
    if len(text) > MAX_CHARACTERS:
        raise PlanError(TOO_LONG)
    head = _HEAD.match(text)
    if not head:
        raise PlanError("This is not a tool call. Write it as: tool[input]")
    scope = Scope(tools, read_only=read_only)
    tool = scope.require_tool(head[1])
    call = OpenCall(tool, head[2])
    end = call.read(text, head.end())
    if end is None:
        raise PlanError(f"The call is cut off, or its closing '{call.closer}' is missing.")
    tail, _, below = _NEXT_TURN.split(text[end:], maxsplit=1)[0].partition("\n")
    tail = call.reclaim(tail)
    calls_again = any(scope.find_tool(name) for name in _CALL.findall(below))
    if not is_comment(tail, tool, scope) or calls_again or sets_condition(below):
        raise PlanError(
            f"'{brief(f'{tail} {below}'.strip())}' cannot follow the call. Write one call and "
            "nothing after it. To act on a condition, first get the result that decides it."
        )
    args = arguments_for(tool, call.input, scope, call.in_parentheses)
    return tool, check_arguments(tool, args, tools[tool])
