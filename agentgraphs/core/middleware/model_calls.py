"""Middleware around one model call: `before_model`, `wrap_model_call` and `after_model`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime

from agentgraphs.core.middleware.builtin import calls_hidden_tools
from agentgraphs.core.middleware.guards import refusals_in
from agentgraphs.core.middleware.hooks import Chain, run_hooks
from agentgraphs.core.middleware.offers import offer_of, record_offer
from agentgraphs.core.middleware.pii import redacted_reply
from agentgraphs.core.middleware.prompts import Parts
from agentgraphs.core.middleware.refusals import refuse_unsupported
from agentgraphs.core.middleware.stack import Stack
from agentgraphs.core.model.code_tool import with_code_as_text
from agentgraphs.core.model.native_calls import real_names
from agentgraphs.core.model.request import Request
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.retry import is_transient, retrying
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.core.toolbox import as_base_tool
from agentgraphs.errors import ConfigError
from agentgraphs.models.choice import unpack
from agentgraphs.models.wrapped import Model


async def call_model(
    run: Run,
    prompt: Prompt[Any],
    asked: Request,
    send: Callable[[Request], Awaitable[AIMessage]],
    attempts: int,
) -> AIMessage:
    """Call a model through the hooks. `send` makes one attempt.

    Our retries wrap the hooks, so that fallback middleware gets to switch models before we wait.
    """
    stack: Stack = run.setup.hooks.stack
    parts = Parts.of(run, prompt, asked.messages)
    talk = [await _redacted(run, m) for m in parts.messages] if asked.runs_code else parts.messages
    before = await run_hooks(run, stack.before_model, "before_model", {"messages": talk})
    offered = run.tools if asked.functions or parts.has_tools else {}
    tools: list[Any] = [as_base_tool(tool) for tool in offered.values()]
    request: ModelRequest[Any] = ModelRequest(
        model=cast(Any, asked.model),
        system_message=parts.system,
        messages=before["messages"],
        tools=[*tools, *asked.provider_tools],
        state=cast(Any, run.hook_state),
        runtime=get_runtime(),
    )
    # Do not redact a plan: that would change the arguments of its tool calls.
    is_plan = parts.has_tools and run.tools
    if is_plan and prompt.grows and not asked.runs_code:
        # Only now that the model is loaded is it known to act in text, and not by native calls.
        for one in stack.all:
            refuse_unsupported(one, "text")
    wrappers = stack.wrappers_for(has_tools=bool(offered), is_native=asked.is_native)
    wrappers = [m for m in wrappers if not (is_plan and m in stack.output_checks)]
    tried: list[Model] = []

    async def make_call(request: ModelRequest[Any]) -> ModelResponse[Any]:
        tried.append(request.model)
        return ModelResponse([await send(_as_ours(run, request, asked, parts))])

    def read(returned: Any, author: str) -> Any:
        if isinstance(returned, ExtendedModelResponse):
            if command := returned.command:
                if command.goto or command.graph or command.resume:
                    raise ConfigError(f"{author}'s Command can only update the state.")
                run.custom.change(command.update or {}, author)
            return returned.model_response
        return ModelResponse([returned]) if isinstance(returned, AIMessage) else returned

    async def attempt() -> Any:
        tried.clear()
        chain = Chain(run)
        response = await chain.call(wrappers, "wrap_model_call", request, make_call, read)
        guards = sum(not calls_hidden_tools(one) for one in wrappers)
        return response, chain.requests.get(guards, chain.request).tools

    def may_pass(error: Exception) -> bool:
        hooks_retried = len(set(map(id, tried))) < len(tried)
        return is_transient(error) and not hooks_retried

    response, kept = await retrying(run, attempt, attempts, may_pass)
    # Show the guards a call of `run_python` as text, or they would mistake it for a call of one of
    # the graph's tools.
    said = [with_code_as_text(m) if asked.runs_code else m for m in response.result]
    reply, refusals = await _after_model(run, before["messages"], said)
    if asked.runs_code and reply.text == said[-1].text:
        reply = response.result[-1]
    if offered and stack.may_stop_calls:
        offer = offer_of(run, kept)
        if asked.functions and refusals is not None:
            for call in reply.tool_calls:
                identity = call_identity(run.tools, call["name"], call["args"])
                refusal = refusals.get(call["id"] or "")
                offer["seen"][identity] = offer["seen"].get(identity) or refusal
        record_offer(run, offer)
    return reply


async def _redacted(run: Run, message: BaseMessage) -> BaseMessage:
    """Redact the report on a program as input, just as when it is sent in a user's message."""
    if message.type != "tool" or not run.setup.hooks.stack.pii:
        return message
    return message.model_copy(update={"content": await redacted_reply(run, message.text)})


async def _after_model(
    run: Run, prompt: list[BaseMessage], result: list[BaseMessage]
) -> tuple[AIMessage, dict[str, str] | None]:
    """Run the `after_model` hooks, and return the reply and their refusals by call id.

    The refusals are None if a hook paused. The guards then check each call as it is made.
    """
    hooks = run.setup.hooks.stack.after_model
    said = [*prompt, *(_with_real_names(run, message) for message in result)]
    own = replace(run, custom=run.custom.branch())
    try:
        messages = (await run_hooks(own, hooks, "after_model", {"messages": said}))["messages"]
    except GraphInterrupt:
        # On resume the model would be asked again, and the decision would apply to another reply.
        # So ignore the pause here. The hook runs again, and pauses, just before each call is made.
        if isinstance(said[-1], AIMessage) and said[-1].tool_calls:
            return said[-1], None
        raise ConfigError(
            "An after_model hook can pause only on a tool call. To review a plan, use review_plan."
        ) from None
    run.custom.changes |= own.custom.changes
    answers: list[BaseMessage] = []
    while messages and messages[-1].type == "tool":
        answers.append(messages.pop())
    is_new = messages and messages[-1].id not in {message.id for message in prompt}
    if not (is_new and isinstance(messages[-1], AIMessage)):
        raise ConfigError(
            "Middleware must leave the model's reply as the last message, apart from any "
            "ToolMessage that answers one of its calls."
        )
    return messages[-1], refusals_in(answers)


def _with_real_names(run: Run, message: BaseMessage) -> BaseMessage:
    """Restore tools' real names, which guards expect, in place of their provider aliases."""
    if not (isinstance(message, AIMessage) and message.tool_calls):
        return message
    names = real_names(run.tools)
    calls = [call | {"name": names.get(call["name"], call["name"])} for call in message.tool_calls]
    return message.model_copy(update={"tool_calls": calls})


def _as_ours(run: Run, request: ModelRequest[Any], asked: Request, parts: Parts) -> Request:
    """Convert LangChain's request, as the hooks left it, back to our `Request`."""
    if request.response_format is not None:
        raise ConfigError("Middleware cannot set a call's response_format. Give it to the factory.")
    kept = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
    if unknown := kept.keys() - run.tools.keys():
        raise ConfigError(
            f"Middleware offered the model {min(unknown)!r}, which is not one of the graph's "
            "tools. Give it in `tools`, and have the middleware leave it out where it is unwanted."
        )
    provider_tools = [tool for tool in request.tools if isinstance(tool, dict)]
    messages: Sequence[BaseMessage] = parts.joined(request.system_message, request.messages, kept)
    functions = {
        name: _with_extras(declared, kept[name])
        for name, declared in asked.functions.items()
        if name in kept
    }
    is_hidden = run.setup.hooks.stack.output_checks
    model = asked.model if request.model is asked.model else unpack(request.model)
    return Request(
        model.with_config(tags=[TAG_NOSTREAM]) if is_hidden else model,
        messages,
        functions,
        provider_tools if asked.is_native else [],
        asked.is_native,
        request.model_settings,
        None if asked.runs_code else request.tool_choice,
        asked.runs_code,
    )


def _with_extras(declared: Any, tool: BaseTool) -> Any:
    """Send a tool with `extras`, such as `cache_control`, as an object: a dict loses them."""
    if not tool.extras:
        return declared
    function = convert_to_openai_tool(declared)["function"]
    fields = {"name": function["name"], "description": function["description"]}
    return tool.model_copy(update=fields | {"args_schema": function["parameters"]})
