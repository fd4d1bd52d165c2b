"""Asking a provider to cache a prompt, if it caches nothing unasked.

Claude stores a prompt only up to a breakpoint, and a later call reads it only if it repeats all
of that. So a breakpoint at the end serves the next call of the same turn, but no other thread.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from agentgraphs.models.quirks import is_among, quirks_of

MAX_BREAKPOINTS = 4

Messages = Sequence[BaseMessage]


class Caching(NamedTuple):
    """Settings to add to a call, and a function that puts breakpoints in its messages."""

    settings: Mapping[str, Any] = {}
    mark: Callable[[Messages], list[Any]] | None = None


def caching_for(
    model: BaseChatModel,
    settings: Mapping[str, Any],
    messages: Messages,
    tools: Sequence[Any],
    *,
    grows: bool,
) -> Caching:
    """How to cache the tools and system text, and also the rest of a prompt that `grows`."""
    is_asked = "cache_control" in {*settings, *(getattr(model, "model_kwargs", None) or {})}
    if is_asked or not _needs_asking(model):
        return Caching()
    at_end = {"cache_control": {"type": "ephemeral"}} if grows else {}
    declared = [getattr(tool, "extras", tool) for tool in tools]
    if taken := _breakpoints_in([declared, [message.content for message in messages]]):
        # The caller's breakpoints may last for an hour, and no shorter one may come before those.
        return Caching(at_end if taken < MAX_BREAKPOINTS else {})
    if not quirks_of(model).has_cache_points:
        return Caching(at_end, partial(_mark, grows=grows))
    # Given the setting, that client places all the breakpoints itself.
    return Caching(at_end, None if grows else _add_cache_point)


def _needs_asking(model: BaseChatModel) -> bool:
    quirks, policy = quirks_of(model), (model.profile or {}).get("cache")
    if not quirks.takes_cache_control:
        return False
    if policy is None:
        return is_among(model, quirks.caches_if_asked)
    return bool(policy and policy.get("explicit") and not policy.get("implicit"))


def _breakpoints_in(value: Any) -> int:
    if isinstance(value, dict):
        is_marked = "cache_control" in value or "cachePoint" in value
        return is_marked + sum(map(_breakpoints_in, value.values()))
    return sum(map(_breakpoints_in, value)) if isinstance(value, list) else 0


def _mark(messages: Messages, *, grows: bool) -> list[BaseMessage]:
    """Put a breakpoint after the system text, and one after the last answer of a conversation.

    The next turn repeats the conversation up to that answer. It does not repeat the newest
    question, which is sent with the date and the prompt's own wording only while it is the task.
    """
    kinds = [message.type for message in messages]
    answers = [at for at in range(len(kinds)) if kinds[at : at + 2] == ["ai", "human"]]
    places = [0] * (kinds[:1] == ["system"]) + (answers[-1:] if grows else [])
    marked = list(messages)
    for at in places:
        blocks = _blocks(marked[at])
        if blocks and blocks[-1].get("type") == "text" and blocks[-1]["text"].strip():
            blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
            marked[at] = marked[at].model_copy(update={"content": blocks})
    return marked


def _add_cache_point(messages: Messages) -> list[BaseMessage]:
    first, *rest = messages
    if first.type == "system" and first.text.strip():
        blocks = [*_blocks(first), {"cachePoint": {"type": "default"}}]
        first = first.model_copy(update={"content": blocks})
    return [first, *rest]


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
