"""Middleware around one tool call, converting between hooks' messages and steps' values."""

import copy
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command

from agentgraphs.core.middleware.builtin import emulates
from agentgraphs.core.middleware.hooks import Chain
from agentgraphs.core.middleware.pii import redacted_reply, redacted_result
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.gates import Gate, When
from agentgraphs.core.runtime.retry import retrying
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.approval import Rejected, task_id
from agentgraphs.core.tool.arguments import fit_arguments
from agentgraphs.core.tool.failures import ErrorResult, is_meant_for_model, public_text
from agentgraphs.core.tool.messages import Returned, unwrap
from agentgraphs.core.tool.question import is_ask_user
from agentgraphs.core.tool.values import UnusableResult
from agentgraphs.core.toolbox import Tool, Toolbox, as_base_tool
from agentgraphs.errors import ConfigError, ConflictError, ModelError, ToolError, is_fatal


async def call_through_hooks(
    run: Run,
    tool: Tool,
    args: dict[str, Any],
    call_id: str,
    toolbox: Toolbox,
    send: Callable[[Tool, dict[str, Any]], Awaitable[Returned]],
    attempts: int,
    may_pass: Callable[[Exception], bool],
) -> Returned:
    """Call a tool through the `wrap_tool_call` hooks, and redact its result or error.

    `send` makes one attempt at the call as the hooks left it, and must enforce any approval.
    """
    shown = as_base_tool(tool)
    made: list[Returned | None] = []
    raised: list[Exception] = []

    async def make_call(request: ToolCallRequest) -> ToolMessage | Command[Any]:
        chosen = _chosen(request, tool, shown, toolbox)
        made.append(None)
        try:
            returned = await send(chosen, fit_arguments(chosen, request.tool_call["args"]))
        except Exception as error:
            raised.append(error)
            raise
        value = await redacted_reply(run, returned.value) if is_ask_user(chosen) else returned.value
        made[-1] = returned = replace(returned, value=await redacted_result(run, value))
        text = as_text(returned.value)
        message = ToolMessage(
            text, tool_call_id=call_id, name=chosen.name, artifact=returned.artifact
        )
        if returned.updates:
            *earlier, last = returned.updates
            for update in earlier:
                run.custom.change(update, chosen.name)
            return Command(update={**last, "messages": [message]})
        return message

    async def attempt() -> Returned:
        made.clear()
        request = _request(run, shown, args, call_id)
        hooks = run.setup.hooks.stack.wrap_tool_call
        if is_ask_user(tool):  # An emulator must not make up the user's reply.
            hooks = [one for one in hooks if not emulates(one, tool.name)]
        said = await Chain(run, _is_final).call(hooks, "wrap_tool_call", request, make_call)
        returned = unwrap(tool.name, _without_private_text(said, raised))
        return await _with_value(run, returned, [one for one in made if one])

    def hooks_left_it(error: Exception) -> bool:
        return made == [None] and may_pass(error)

    try:
        return await retrying(run, attempt, attempts, hooks_left_it)
    except (GraphBubbleUp, BudgetExceeded, ConfigError):
        raise
    except ErrorResult as error:
        raise ErrorResult(await redacted_result(run, error.value)) from None
    except Exception as error:  # Errors reach the model too, so they are redacted.
        text = public_text(error)
        if _is_final(error) or (redacted := await redacted_result(run, text)) == text:
            raise
        raise ToolError(redacted) from None


def _without_private_text(said: Any, raised: list[Exception]) -> Any:
    """Mask a private exception that LangChain's retry middleware quoted in its message."""
    for error in raised:
        is_private = str(error) and not is_meant_for_model(error)
        if is_private and isinstance(said, ToolMessage) and str(error) in said.text:
            text = said.text.replace(str(error), public_text(error))
            said = said.model_copy(update={"content": text})
    return said


def tool_in_place_of(asked: Tool, name: str, toolbox: Toolbox) -> Tool:
    """The tool to which middleware redirected a call. A read may not become a write."""
    if name not in toolbox:
        raise ConfigError(f"Middleware called {name!r}, which is not one of the graph's tools.")
    chosen = toolbox[name]
    if name != asked.name and asked.read_only and not chosen.read_only:
        raise ConfigError(
            f"Middleware turned a call of {asked.name}, which only reads and so may start early, "
            f"into one of {name}, which may write. Leave {asked.name} out of read_only."
        )
    return chosen


def _chosen(request: ToolCallRequest, asked: Tool, shown: Any, toolbox: Toolbox) -> Tool:
    swapped = request.tool if request.tool is not shown else None
    name = swapped.name if swapped and swapped.name != asked.name else request.tool_call["name"]
    chosen = tool_in_place_of(asked, name, toolbox)
    if swapped and swapped.name == name and as_base_tool(chosen) is chosen.runnable:
        return replace(chosen, runnable=swapped)
    return chosen


async def _with_value(run: Run, reply: Returned, made: list[Returned]) -> Returned:
    """Recover the typed value from the hooks' message, parsing any JSON that a hook edited."""
    said = reply.value
    for returned in made:
        # Keep the value if the hooks left its JSON as it was, or only redacted it again. The value
        # is redacted already, so a second match can only be a false one, caused by JSON's escapes.
        if said == (text := as_text(returned.value)) or said == await redacted_result(run, text):
            return replace(reply, value=returned.value, types=returned.types)
    if isinstance(said, str) and made and isinstance(made[-1].value, list | dict):
        with suppress(ValueError):
            return replace(reply, value=json.loads(said), types=made[-1].types)
    return reply


def _is_final(error: Exception) -> bool:
    """Whether hooks must not retry: the call may have run, a person refused, or the run ends."""
    return is_fatal(error) or isinstance(
        error, TimedOut | UnusableResult | Rejected | ModelError | ConflictError
    )


def as_gate(when: Callable[[ToolCallRequest], Any] | None) -> Gate:
    """The gate for a tool of `HumanInTheLoopMiddleware`, whose `when` takes a whole request."""
    if when is None:
        return True
    return When(lambda run, tool, args: when(_request(run, as_base_tool(tool), args, task_id())))


def describe_call(run: Run, tool: Tool, args: dict[str, Any]) -> str | None:
    """The description that `HumanInTheLoopMiddleware` was given for this tool, if any."""
    description = run.setup.hooks.stack.descriptions.get(tool.name)
    if not callable(description):
        return description and str(description)
    request = _request(run, as_base_tool(tool), args, task_id())
    return str(description(request.tool_call, request.state, get_runtime()))


def _request(run: Run, tool: BaseTool, args: dict[str, Any], call_id: str) -> ToolCallRequest:
    state = run.hook_state
    call: Any = {"type": "tool_call", "id": call_id, "name": tool.name, "args": copy.deepcopy(args)}
    return ToolCallRequest(call, tool, state, _runtime(run, state, call_id))


def _runtime(run: Run, state: dict[str, Any], call_id: str) -> Any:
    runtime = get_runtime()
    return ToolRuntime(
        state=state,
        context=runtime.context,
        config=get_config(),
        stream_writer=runtime.stream_writer,
        tool_call_id=call_id,
        store=runtime.store,
        tools=[as_base_tool(tool) for tool in run.tools.values()],
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )
