"""LangChain's `create_agent`, with the same date, budget, approvals and caching as a pattern."""

import asyncio
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NotRequired, cast

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    HumanInTheLoopMiddleware,
    InterruptOnConfig,
    ModelRequest,
    ModelResponse,
    ModelRetryMiddleware,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from agentgraphs.core.graph.blueprint import DEFAULT_MODEL_CALLS
from agentgraphs.core.middleware.bridge import with_async_hooks
from agentgraphs.core.model.complete import ATTEMPTS
from agentgraphs.core.prompt.conversation import date_line
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.budget import Budget, BudgetExceeded, Meter, bounded
from agentgraphs.core.runtime.drivers import Awaiting
from agentgraphs.core.runtime.gates import Gate, gates_in
from agentgraphs.core.runtime.options import Options, Setup, on_date
from agentgraphs.core.runtime.retry import is_transient
from agentgraphs.core.state import Turn
from agentgraphs.core.text import describe
from agentgraphs.core.tool.rules import gate_asks
from agentgraphs.core.toolbox import Toolbox, ToolLike
from agentgraphs.core.trust import refuse_trust
from agentgraphs.core.usage import tally_reply
from agentgraphs.errors import ConfigError
from agentgraphs.evaluation.watching import IS_FREE, OUT_OF_BUDGET
from agentgraphs.models import ModelSpec
from agentgraphs.models.binding import for_tools
from agentgraphs.models.caching import caching_for
from agentgraphs.models.quirks import name_of
from agentgraphs.models.wrapped import chat_models

_PASSED_ON = ("response_format", "context_schema", "state_schema", "checkpointer", "store", "name")
_MATCHED = ("instructions", "system_prompt", "today", "budget", "approve_tools", "middleware")
_WITHOUT_EFFECT = ("read_only", "description", "chat")


def create_baseline(
    model: ModelSpec, tools: Iterable[ToolLike], **options: Any
) -> Runnable[Any, Any]:
    setup = Setup([], model, tools, cast(Options, _usable(options)))
    for tool in setup.tools.values():
        if not isinstance(tool.runnable, BaseTool):
            raise ConfigError(f"create_agent cannot call {tool.name}. Wrap it in a function.")
    for name in options.get("approve_tools") or ():
        require_known("tool in approve_tools:", name, setup.tools)
    is_free = setup.is_free("")
    chat_model: Any = model if isinstance(model, Runnable) else setup.load("")
    if chat_model is not model and (setup.tools or setup.provider_tools):
        chat_model = for_tools(chat_model)
    # A model that we load has its client's own retries off.
    retries = ModelRetryMiddleware(
        max_retries=ATTEMPTS - 1, retry_on=cast(Any, is_transient), on_failure="error"
    )
    budget = bounded(options.get("budget"), DEFAULT_MODEL_CALLS)
    middleware: list[Any] = [
        _Limits(budget, is_free),
        *([] if chat_model is model else [retries]),
        *_approvals(dict(gates_in(options.get("approve_tools"))), setup.tools, budget),
        *map(with_async_hooks, options.get("middleware") or ()),
        _PromptCaching(),  # It is last, so that it sees what other middleware has asked for.
    ]
    agent = create_agent(
        chat_model,
        [*(cast(BaseTool, tool.runnable) for tool in setup.tools.values()), *setup.provider_tools],
        system_prompt=_system_prompt(setup, chat_model),
        middleware=middleware,
        **{name: options[name] for name in _PASSED_ON if name in options},
    )
    return agent.with_config(metadata={IS_FREE: is_free})


def _usable(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("review_plan"):
        raise ConfigError("create_agent makes no plan, so there is none to review.")
    refuse_trust(options)
    usable = {}
    for name, value in options.items():
        require_known("keyword", name, Options.__annotations__)
        if name in (*_PASSED_ON, *_MATCHED, *_WITHOUT_EFFECT):
            usable[name] = value
        elif value:
            warnings.warn(f"create_agent has nothing like {name}, and runs without.", stacklevel=1)
    return usable


def _system_prompt(setup: Setup, model: Runnable[Any, Any]) -> str | None:
    now, today = datetime.now().astimezone(), setup.options.get("today")
    is_undated = any((one.metadata or {}).get("agentgraphs_undated") for one in chat_models(model))
    turn = cast(Turn, {"now": (on_date(today, now) if today else now).isoformat()})
    lines = [setup.options.get("instructions"), (today or not is_undated) and date_line(turn)]
    return "\n".join(str(line).strip() for line in lines if line) or None


def _approvals(gates: dict[str, Gate], tools: Toolbox, budget: Budget) -> list[Any]:
    """The middleware for `approve_tools`. The last of them is the first to see a model's reply."""
    ruled = InterruptOnConfig(
        allowed_decisions=["approve", "edit", "reject", "respond"],
        when=lambda request: request.tool_call not in request.state["passed_by_rules"],
    )
    review = HumanInTheLoopMiddleware({name: gate is True or ruled for name, gate in gates.items()})
    if rules := {name: gate for name, gate in gates.items() if gate is not True}:
        return [review, _Rules(rules, tools, Meter(budget).step_seconds)]
    return [review] if gates else []


class _RulesState(AgentState[Any]):
    passed_by_rules: NotRequired[list[ToolCall]]


class _Rules(AgentMiddleware[Any, Any]):
    """Applies rules ahead of the pause, since LangChain's `when` is sync and reruns on resume."""

    state_schema = _RulesState

    def __init__(self, rules: Mapping[str, Gate], tools: Toolbox, seconds: float) -> None:
        self._rules, self._tools, self._seconds = rules, tools, seconds

    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any]:
        reply = next(message for message in reversed(state["messages"]) if message.type == "ai")
        ruled = [call for call in reply.tool_calls if call["name"] in self._rules]
        return {"passed_by_rules": [call for call in ruled if not await self._asks(call)]}

    async def _asks(self, call: ToolCall) -> bool:
        rule, tool = self._rules[call["name"]], self._tools[call["name"]]
        return await gate_asks(Awaiting(), rule, tool, call["args"], self._seconds)


class _PromptCaching(AgentMiddleware[Any, Any]):
    """Asks a provider to cache the agent's prompt, as it is asked for a pattern's."""

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        models, settings = chat_models(request.model), request.model_settings
        if len(set(map(type, models))) != 1:  # Another provider's fallback would get the marks too.
            return await handler(request)
        messages: list[Any] = [*filter(None, [request.system_message]), *request.messages]
        caching = caching_for(models[0], settings, messages, request.tools, grows=True)
        messages = caching.mark(messages) if caching.mark else messages
        system = messages.pop(0) if request.system_message else None
        settings = {**caching.settings, **settings}
        return await handler(
            request.override(system_message=system, messages=messages, model_settings=settings)
        )


class _Limits(AgentMiddleware[Any, Any]):
    """A budget for each turn. As in a pattern, a tool's error goes to the model."""

    def __init__(self, budget: Budget, is_free: bool) -> None:
        self._budget, self._is_free = budget, is_free
        self._meters: dict[str, Meter] = {}

    def _meter(self, state: Any) -> Meter:
        task = next(message for message in reversed(state["messages"]) if message.type == "human")
        return self._meters.setdefault(task.id, Meter(self._budget))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | AIMessage:
        meter = self._meter(request.state)
        is_last = meter.exhausted or not meter.has_room_for(model_calls=1)
        meter.take("model_calls", "model", final=True)
        response = await handler(request)
        reply = cast(AIMessage, response.result[0])
        name = reply.response_metadata.get("model_name") or name_of(chat_models(request.model)[0])
        meter.add(await asyncio.to_thread(tally_reply, "model", reply, name, free=self._is_free))
        wants_more = reply.tool_calls and response.structured_response is None
        if meter.exhausted or (is_last and wants_more):
            answer = reply.text or "The budget ran out before there was an answer."
            return AIMessage(answer, response_metadata={OUT_OF_BUDGET: True})
        return response

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        meter, call = self._meter(request.state), request.tool_call
        try:
            meter.take("steps")
            meter.take("tool_calls")
            async with asyncio.timeout(meter.step_seconds):
                return await handler(request)
        except GraphBubbleUp:  # The call is made again after the pause.
            meter.release("steps")
            meter.release("tool_calls")
            raise
        except ConfigError:
            raise
        except Exception as error:
            text = str(error) if isinstance(error, BudgetExceeded) else describe(error)
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
