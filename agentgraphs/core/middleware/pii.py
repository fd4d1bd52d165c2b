"""Applying `PIIMiddleware` to each text and number inside a value.

Applied to the value's JSON, it would miss text that follows an escape, or break the JSON.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentgraphs.core.middleware.hooks import run_hooks
from agentgraphs.core.runtime.run import Run
from agentgraphs.errors import mark_fatal

_NO_CALL: Any = ToolCallRequest({"id": "", "name": "", "args": {}}, None, {}, None)  # type: ignore[arg-type]


async def redacted_result(run: Run, value: Any) -> Any:
    """A tool's result, redacted by each `PIIMiddleware` that has `apply_to_tool_results`."""
    checks = [one for one in run.setup.hooks.stack.pii if one.apply_to_tool_results]

    def redact(one: Any, text: str) -> str:
        return str(one.wrap_tool_call(_NO_CALL, lambda _: ToolMessage(text, tool_call_id="")).text)

    return await _redacted(run, value, checks, redact)


async def redacted_output(run: Run, value: Any) -> Any:
    """A structured answer, redacted by each `PIIMiddleware` that has `apply_to_output`."""

    def redact(one: Any, text: str) -> str:
        update = one.after_model({"messages": [AIMessage(text)]}, None)
        return str(update["messages"][0].text) if update else text

    return await _redacted(run, value, run.setup.hooks.stack.output_checks, redact)


async def redacted_reply(run: Run, reply: str) -> str:
    """The user's reply to `ask_user`, redacted as input though it arrives as a tool's result."""
    said = {"messages": [HumanMessage(reply)]}
    state = await run_hooks(run, run.setup.hooks.stack.pii, "before_model", said)
    return str(state["messages"][0].text)


async def _redacted(
    run: Run, value: Any, checks: Sequence[Any], redact: Callable[[Any, str], str]
) -> Any:
    if not checks:
        return value
    check = functools.cache(lambda text: functools.reduce(lambda t, c: redact(c, t), checks, text))
    try:
        return await run.driver.offload(lambda: _each_text(value, check))
    except Exception as error:
        mark_fatal(error)
        raise


def _each_text(value: Any, check: Callable[[str], str]) -> Any:
    """Apply `check` to each key, text and number in a value, keeping its structure."""
    if isinstance(value, list):
        return [_each_text(item, check) for item in value]
    if isinstance(value, dict):
        fields: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            name = check(key)  # Two keys may be redacted to the same text.
            fields[f"{name} ({number})" if name in fields else name] = _each_text(item, check)
        return fields
    text = value if isinstance(value, str) else json.dumps(value)
    return value if (checked := check(text)) == text else checked
