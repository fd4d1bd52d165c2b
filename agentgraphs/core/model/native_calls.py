"""Native tool calls: declaring tools under names that providers allow, and reading calls."""

import re
from itertools import chain, count
from typing import Any

from anyascii import anyascii
from langchain_core.messages import AIMessage

from agentgraphs.core.model.signed_thinking import SIGNED_FOR
from agentgraphs.core.model.tool_schemas import for_any_provider
from agentgraphs.core.text import as_json
from agentgraphs.core.toolbox import Toolbox

# `ToolSearchMiddleware` notes under this key which calls the model made through its `call_tool`.
_DISPATCHED = "langchain_tool_search_dispatched"


def declare(toolbox: Toolbox) -> list[dict[str, Any]]:
    """The toolbox as the function declarations that `bind_tools` takes."""
    return [
        {
            "type": "function",
            "function": {
                "name": alias,
                "description": ("" if alias == name else f"{name}: ") + toolbox[name].description,
                "parameters": for_any_provider(toolbox[name].schema),
            },
        }
        for alias, name in real_names(toolbox).items()
    ]


def real_names(toolbox: Toolbox) -> dict[str, str]:
    """Map the name under which each tool is sent to a provider to its real name."""
    names = {name: name for name in toolbox if allowed_name(name) == name}
    for name in toolbox:
        if name not in names:
            plain = allowed_name(name)
            aliases = chain([plain], (f"{plain[:56]}_{number}" for number in count(2)))
            names[next(alias for alias in aliases if alias not in names)] = name
    return names


def calls_in(reply: AIMessage) -> list[dict[str, Any]]:
    """A reply's tool calls. One with invalid JSON gets empty `args` and an `error`."""
    unreadable = [
        {**call, "args": {}, "error": f"The arguments are not valid JSON: {call['args']}"}
        for call in reply.invalid_tool_calls
    ]
    return list(as_json([*reply.tool_calls, *unreadable]))


def as_record(reply: AIMessage, spare_ids: list[str]) -> dict[str, Any]:
    """A reply's fields as plain JSON, with the reasoning that providers ask to have back.

    Its calls get the `spare_ids` if the provider did not give each an id of its own.
    """
    calls = calls_in(reply)
    has_ids = len({call.get("id") for call in calls} - {None, ""}) == len(calls)
    sendable = [
        {
            "id": call["id"] if has_ids else spare,
            "name": allowed_name(call["name"]),
            "args": call["args"],
        }
        for call, spare in zip(calls, spare_ids, strict=True)
    ]
    provider = {
        key: value
        for key, value in reply.response_metadata.items()
        if key in ("model_provider", "output_version", SIGNED_FOR, _DISPATCHED)
    }
    extras = {key: value for key, value in reply.additional_kwargs.items() if key != "tool_calls"}
    fields = {"content": reply.content, "additional_kwargs": extras, "response_metadata": provider}
    return {**as_json(fields), "tool_calls": sendable}


def allowed_name(name: str | None) -> str:
    """A name in the characters that every provider accepts. Other scripts are transliterated."""
    if name and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", anyascii(name or "none")).strip("_")
    return (plain if plain[:1].isalpha() else f"tool_{plain}")[:64]
