"""Classifying how a reply ended, from each provider's finish reason, before it is parsed."""

import re
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from agentgraphs.core.model.native_calls import calls_in
from agentgraphs.core.prompt.thinking import is_still_thinking, without_thinking
from agentgraphs.core.text import shorten

CUT_OFF = "The reply was cut off."

_REASON_KEYS = (
    "finish_reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "status",
)
_TOO_LONG = re.compile("length|max_?(?:output_)?tokens|token_limit|context|incomplete|pause_turn")
_FILTERED = re.compile(
    "filter|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive|toxic|language"
)
_BAD_CALL = re.compile("malformed|unexpected_tool_call|too_many_tool_calls")
_BROKEN = re.compile("error|abort|cancel|failed|insufficient_system|in_progress|timeout|^other")
# These packages always report a finish reason. A fake or custom model need not.
_CLIENTS = re.compile(
    r"langchain_(?:openai|anthropic|google_genai|groq|mistralai|ollama|openrouter"
    r"|aws\.chat_models\.bedrock_converse)\b"
)


class BrokenReply(ConnectionError):
    """The server stopped before the model did. Another attempt may well work."""


@dataclass(frozen=True)
class Reply:
    """A model's reply, with its text and calls extracted and its ending checked."""

    message: AIMessage
    text: str
    """The text without any reasoning in tags such as `<think>`."""
    calls: list[dict[str, Any]]
    """Native tool calls. One that must not run has an `error`."""
    fault: str = ""
    """Why the reply is incomplete or unusable, or "" if it ended normally."""
    is_refused: bool = False


def check(message: AIMessage) -> Reply:
    """Turn a message into a `Reply`, noting a refusal, a malformed call or a cut-off."""
    text, calls, reason = without_thinking(message.text), calls_in(message), _reason(message)
    if refusal := _refusal(message, reason):
        return Reply(message, "", [], refusal, is_refused=True)
    if _BAD_CALL.search(reason):
        return Reply(message, "", [], f"The reply held a call that is not valid ({reason}).")
    if _TOO_LONG.search(reason) or (is_still_thinking(message.text) and not calls):
        if calls:
            calls[-1]["error"] = "The call was cut off. Keep it shorter."
        return Reply(message, text, calls, CUT_OFF)
    return Reply(message, text, calls)


def require_ending(message: AIMessage, model: BaseChatModel, *, streamed: bool) -> None:
    """Raise `BrokenReply` if the server failed midway, or a stream had no finish reason."""
    metadata, reason = message.response_metadata, _reason(message)
    if _refusal(message, reason):
        return
    if _BROKEN.search(reason):
        raise BrokenReply(f"The server broke off its reply ({reason}).")
    # `invoke` may stream internally. A reply that was not streamed always has a finish-reason key,
    # even if its value is None, so a missing key means a broken stream.
    is_silent = not reason if streamed else not any(key in metadata for key in _REASON_KEYS)
    is_client = any(_CLIENTS.match(kind.__module__) for kind in type(model).__mro__)
    if is_silent and is_client and (streamed or "model_provider" in metadata):
        raise BrokenReply("The stream closed with no finish reason.")


def _reason(message: AIMessage) -> str:
    metadata = message.response_metadata
    details = metadata.get("incomplete_details")
    given = [details.get("reason") if isinstance(details, dict) else None]
    given += map(metadata.get, _REASON_KEYS)
    return next((reason.lower() for reason in given if reason and isinstance(reason, str)), "")


def _refusal(message: AIMessage, reason: str) -> str:
    blocks = [block for block in message.content if isinstance(block, dict)]
    blocks += [block["value"] for block in blocks if isinstance(block.get("value"), dict)]
    said = next(filter(None, (b.get("refusal") for b in [message.additional_kwargs, *blocks])), "")
    if said or "refusal" in reason:
        return f"The model refused. {shorten(str(said), 500)}".strip()
    feedback = message.response_metadata.get("prompt_feedback")
    blocked = feedback.get("block_reason") if isinstance(feedback, dict) else None
    if blocked and "unspecified" not in str(blocked).lower():
        return f"The provider's content filter blocked the prompt ({blocked})."
    if _FILTERED.search(reason):
        return f"The provider's content filter stopped the reply ({reason})."
    return ""
