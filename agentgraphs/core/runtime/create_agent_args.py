"""Accepting `create_agent`'s arguments and giving its output, so that callers can switch."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import SystemMessage
from pydantic import ValidationError

from agentgraphs.core.prompt.replies import Schema, is_schema
from agentgraphs.errors import ConfigError

logger = logging.getLogger("agentgraphs")

_PAUSE = "Use approve_tools=[...] or review_plan=True."
_REFUSED = {
    "interrupt_before": _PAUSE,
    "interrupt_after": _PAUSE,
    "debug": 'Use agentgraphs.display.watch, or give invoke print_mode="updates".',
    "cache": "Give the model a cache, or cache tools in a wrap_tool_call hook.",
    "transformers": "Give them to stream_events.",
}


def in_our_words(options: Mapping[str, Any]) -> dict[str, Any]:
    """Translate `system_prompt` to `instructions`, and a response strategy to its schema."""
    ours = {key: value for key, value in options.items() if key not in _REFUSED}
    for keyword, advice in _REFUSED.items():
        if options.get(keyword):
            raise ConfigError(f"A pattern does not take create_agent's {keyword}. {advice}")
    if (prompt := options.get("system_prompt")) is not None:
        if options.get("instructions"):
            raise ConfigError("system_prompt is another name for instructions. Give only one.")
        ours["instructions"] = prompt.content if isinstance(prompt, SystemMessage) else prompt
        if not isinstance(ours["instructions"], str):
            raise ConfigError(
                "system_prompt must be text, or a SystemMessage of plain text. For cache marks, "
                "use AnthropicPromptCachingMiddleware."
            )
    if _is_strategy(options.get("response_format")):
        ours["response_format"] = options["response_format"].schema
    return ours


def structured_response(schema: Schema, output: Any) -> Any:
    """`output` as its Pydantic model, or None if it no longer fits, as after redaction."""
    if output is None or isinstance(schema, dict):
        return output
    try:
        return schema.model_validate_json(json.dumps(output), by_name=True)
    except ValidationError as error:
        problem = error.errors()[0]
        logger.warning("structured_response is None: %s: %s", problem["loc"], problem["msg"])
        return None


def _is_strategy(response_format: Any) -> bool:
    if response_format is None or is_schema(response_format):
        return False
    from langchain.agents import structured_output as lc  # Imported late: it is slow.

    return isinstance(response_format, lc.ToolStrategy | lc.ProviderStrategy | lc.AutoStrategy)
