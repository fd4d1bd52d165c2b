"""Dropping Claude's thinking blocks from a prompt once they are no longer valid.

Claude signs its thinking for the prompt that led to it, and refuses it after any other. Our prompts
do change, when results are trimmed or a repair exchange is dropped. So each reply stores a hash of
its prompt, and its thinking is sent back only while the messages before it still match.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from agentgraphs.models.quirks import PROVIDERS, USUAL

SIGNED_FOR = "agentgraphs_prompt"
"""The key in a reply's `response_metadata` that holds the hash of its prompt."""

_THINKING = ("thinking", "redacted_thinking", "reasoning_content", "reasoning")


def note_prompt(reply: AIMessage, messages: Sequence[BaseMessage], tools: Sequence[Any]) -> None:
    """If the reply has signed thinking, store the hash of its prompt in its metadata."""
    if _without_thinking(reply) is not reply:
        prompt = hashlib.sha256(_encoded(_names(tools)))
        for part in map(_as_sent, messages):
            prompt.update(part)
        reply.response_metadata[SIGNED_FOR] = prompt.hexdigest()


def without_stale_thinking(
    messages: Sequence[BaseMessage], tools: Sequence[Any]
) -> Iterator[BaseMessage]:
    """The messages, without any thinking that was signed for a different prompt."""
    if not any(SIGNED_FOR in message.response_metadata for message in messages):
        yield from messages
        return
    prompt = hashlib.sha256(_encoded(_names(tools)))
    for message in messages:
        if message.response_metadata.get(SIGNED_FOR) not in (None, prompt.hexdigest()):
            message = _without_thinking(message)
        prompt.update(_as_sent(message))
        yield message


def _without_thinking(message: BaseMessage) -> BaseMessage:
    changes: dict[str, Any] = {}
    quirks = PROVIDERS.get(message.response_metadata.get("model_provider", ""), USUAL)
    if quirks.signs_thinking and any(map(_is_thinking, message.content)):
        changes["content"] = [block for block in message.content if not _is_thinking(block)]
    details = message.additional_kwargs.get("reasoning_details") or ()  # OpenRouter's format.
    if any(str(detail.get("format")).startswith("anthropic") for detail in details):
        extras = message.additional_kwargs.items()
        changes["additional_kwargs"] = {k: v for k, v in extras if not k.startswith("reasoning")}
    return message.model_copy(update=changes) if changes else message


def _is_thinking(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in _THINKING


def _names(tools: Sequence[Any]) -> list[Any]:
    return [getattr(tool, "name", tool) for tool in tools]


def _as_sent(message: BaseMessage) -> bytes:
    calls = getattr(message, "tool_calls", None)
    return _encoded([message.type, message.content, message.additional_kwargs, calls])


def _encoded(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()
