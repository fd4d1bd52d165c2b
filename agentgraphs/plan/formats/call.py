"""One call on its own, as in a ReAct action."""

import re
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.arguments import arguments_for
from agentgraphs.plan.formats.brackets import MARKUP, TOOL_NAME, OpenCall
from agentgraphs.plan.limits import MAX_CHARACTERS, TOO_LONG
from agentgraphs.plan.scope import Scope, Signatures, check_arguments

_HEAD = re.compile(
    rf"\s*+(?:```\w*+\n)?{MARKUP}(?:action ?\d*+{MARKUP}:\s*+{MARKUP})?"
    rf"({TOOL_NAME}(?: {TOOL_NAME}){{0,3}}){MARKUP}([\[(])",
    re.IGNORECASE,
)


def read_call(text: str, tools: Signatures) -> tuple[str, dict[str, Any]]:
    """The tool and arguments of `Search[x]` or `search(query="x")`. Later text is ignored."""
    if len(text) > MAX_CHARACTERS:
        raise PlanError(TOO_LONG)
    head = _HEAD.match(text)
    if not head:
        raise PlanError("This is not a tool call. Write it as: tool[input]")
    scope = Scope(tools)
    tool = scope.require_tool(head[1])
    call = OpenCall(tool, head[2])
    end = call.read(text, head.end())
    if end is None:
        raise PlanError(f"The call is cut off, or its closing '{call.closer}' is missing.")
    call.reclaim(text[end:].partition("\n")[0])
    args = arguments_for(tool, call.input, scope, call.in_parentheses)
    return tool, check_arguments(tool, args, tools[tool])
