"""Native tool calls, in a form that every provider accepts back."""

import re
from typing import Any

from langchain_core.messages import AIMessage

from agentgraphs.core.text import as_json
from agentgraphs.core.toolbox import Toolbox


def declare(toolbox: Toolbox) -> list[dict[str, Any]]:
    """The tools as `bind_tools` takes them."""
    return [
        {
            "type": "function",
            "function": {
                "name": alias,
                "description": toolbox[name].description,
                "parameters": toolbox[name].schema,
            },
        }
        for alias, name in real_names(toolbox).items()
    ]


def real_names(toolbox: Toolbox) -> dict[str, str]:
    """Each tool's name by the name that a provider allows for it."""
    names = {name: name for name in toolbox if _allowed(name) == name}
    for number, name in enumerate(toolbox):
        if name not in names:
            alias = _allowed(name)
            names[f"{alias[:56]}_{number}" if alias in names else alias] = name
    return names


def calls_in(reply: AIMessage) -> list[dict[str, Any]]:
    """The reply's calls. One whose arguments were not JSON has none, and an `error`."""
    unreadable = [
        {**call, "args": {}, "error": f"The arguments are not valid JSON: {call['args']}"}
        for call in reply.invalid_tool_calls
    ]
    return list(as_json([*reply.tool_calls, *unreadable]))


def to_record(reply: AIMessage, calls: list[dict[str, Any]], step_ids: list[str]) -> dict[str, Any]:
    """The fields of the reply as plain JSON, with the reasoning that providers ask to have back."""
    has_ids = len({call.get("id") for call in calls} - {None, ""}) == len(calls)
    sendable = [
        {
            "id": call["id"] if has_ids else step_id,
            "name": _allowed(call["name"]),
            "args": call["args"],
        }
        for call, step_id in zip(calls, step_ids, strict=True)
    ]
    provider = {
        key: value
        for key, value in reply.response_metadata.items()
        if key in ("model_provider", "output_version")
    }
    extras = {key: value for key, value in reply.additional_kwargs.items() if key != "tool_calls"}
    fields = {"content": reply.content, "additional_kwargs": extras, "response_metadata": provider}
    return {**as_json(fields), "tool_calls": sendable}


def _allowed(name: str | None) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name or "none")[:64]
