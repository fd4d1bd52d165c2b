"""Invoking a tool, runnable or function, sync or async, with a time-out."""

import asyncio
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ensure_config, merge_configs
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.pregel import Pregel
from pydantic import AliasChoices, AliasPath

from agentgraphs.core.functions import as_async
from agentgraphs.core.prompt.conversation import as_brief
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.tool.messages import Returned, as_passages, is_wrapped, unwrap
from agentgraphs.core.tool.values import plain_value
from agentgraphs.core.toolbox import as_base_tool
from agentgraphs.errors import ToolError

_CALL = "_call"
_TAKEN_NAMES = frozenset({"self", "config", "run_manager", "callbacks"})


class TimedOut(ToolError):
    """A call was abandoned after `step_seconds`, and may still be running."""

    def __init__(self, message: str, running: Future[Any] | None = None) -> None:
        super().__init__(message)
        self.running = running


async def invoke_tool(run: Run, tool: BaseTool, args: dict[str, Any], call_id: str) -> Returned:
    """Call a LangChain tool, and return its own value and not LangChain's text of it."""
    config: RunnableConfig = {"metadata": {"tool_call_id": call_id}}
    forms, tool = forms_of(tool), _passing_all(tool, args)
    args = _under_aliases(tool, args)
    # LangChain would mistake arguments with `"type": "tool_call"` for a whole tool call, so such
    # arguments go through ToolNode.
    looks_like_call = args.get("type") == "tool_call"
    if tool.response_format == "content" and not (looks_like_call or _has_injected_arguments(tool)):
        quiet = tool.handle_tool_error or tool.handle_validation_error
        loud = {"handle_tool_error": False, "handle_validation_error": False}
        value = args["tool_input"] if takes_bare_text(tool, args) else args
        runnable = tool.model_copy(update=loud) if quiet else tool
        reading = _Reading(run, runnable, functools.partial(unwrap, tool.name))
        return cast(Returned, await _within_time(run, reading, value, config, *forms))

    from langgraph.prebuilt import ToolNode

    returned: list[Any] = []

    def value_in(output: dict[str, Any]) -> Any:
        is_own = returned and (tool.response_format == "content" or is_wrapped(returned[0]))
        return unwrap(tool.name, returned[0] if is_own else output[_CALL])

    node = ToolNode([_keeping_value(tool, returned)], handle_tool_errors=False, messages_key=_CALL)
    # ToolNode lists its own tools in `runtime.tools`, where a tool expects all the graph's.
    others = (as_base_tool(one) for name, one in run.tools.items() if name != tool.name)
    node.tools_by_name.update({one.name: one for one in others})
    call = {"type": "tool_call", "id": call_id, "name": tool.name, "args": args}
    # Pass the state explicitly, since ToolNode cannot find it from inside a nested task.
    state = {**run.state, **run.custom.values, _CALL: [AIMessage("", tool_calls=[call])]}
    reading = _Reading(run, node, value_in)
    return cast(Returned, await _within_time(run, reading, state, config, *forms))


def takes_bare_text(tool: BaseTool, args: dict[str, Any]) -> bool:
    """Whether `tool_input` stands for the one unnamed input of a tool that has no schema."""
    is_lone_text = len(args) == 1 and isinstance(args.get("tool_input"), str)
    return is_lone_text and tool.args_schema is None


async def invoke_foreign(
    run: Run, agent: Runnable[Any, Any], task: str, messages: Sequence[BaseMessage] = ()
) -> Any:
    """Give a task to a runnable that is not one of our patterns, in the form that it takes."""
    pick = as_passages if isinstance(agent, BaseRetriever) else answer_in
    given = input_for(agent, as_brief(messages) or task)
    if messages and isinstance(given, dict) and "messages" in given:
        given = {"messages": messages}
    return await invoke_runnable(run, agent, given, pick)


class _Reading(Runnable[Any, Any]):
    """Calls a runnable and converts its result, so that the time-out covers reading a generator."""

    def __init__(self, run: Run, inner: Runnable[Any, Any], pick: Callable[[Any], Any]) -> None:
        self._inner, self._pick, self._seconds = inner, pick, run.meter.step_seconds

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        deadline = time.monotonic() + self._seconds
        return _plain(self._pick(self._inner.invoke(input, config)), deadline)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        deadline = time.monotonic() + self._seconds
        value = self._pick(await self._inner.ainvoke(input, config))
        if isinstance(value.value if isinstance(value, Returned) else value, Iterator):
            return await asyncio.to_thread(_plain, value, deadline)  # A generator may block.
        return _plain(value, deadline)


def _plain(value: Any, deadline: float) -> Any:
    if not isinstance(value, Returned):
        return plain_value(value, deadline)[0]
    plain, types = plain_value(value.value, deadline)
    return replace(value, value=plain, types=value.types or types)


def input_for(agent: Runnable[Any, Any], task: str) -> Any:
    """A task in the form that the agent takes: `task` or `messages` for a graph, else text."""
    if not isinstance(agent, Pregel):
        return task
    return {"task": task} if "task" in agent.channels else {"messages": [("user", task)]}


def answer_in(output: Any) -> Any:
    """The answer in an agent's output: its `answer`, its last AI message, or all of it."""
    match output:
        case {"answer": answer}:
            return answer
        case {"messages": [*_, AIMessage() as message]} | (AIMessage() as message):
            return str(message.text)
    return output


async def invoke_runnable(
    run: Run, runnable: Runnable[Any, Any], value: Any, pick: Callable[[Any], Any] | None = None
) -> Any:
    """Invoke a runnable with a time-out. With `pick`, return `pick(output)` as plain JSON."""
    can_block = hasattr(runnable, "func") or not hasattr(runnable, "afunc")
    can_await = hasattr(runnable, "afunc") or not hasattr(runnable, "func")
    runnable = _Reading(run, runnable, pick) if pick else runnable
    async with run.in_flight() as run:
        return await _within_time(run, runnable, value, {}, can_block, can_await)


async def invoke_function(run: Run, function: Callable[..., Any], *args: Any) -> Any:
    """Call a user's function, sync or async, with a time-out."""
    coroutine_function = as_async(function)

    async def awaiting(_: Any) -> Any:
        assert coroutine_function
        return await coroutine_function(*args)

    body: Any = awaiting if coroutine_function else lambda _: function(*args)
    name = getattr(function, "__name__", type(function).__name__)
    return await invoke_runnable(run, RunnableLambda(body, name=name), args)


async def _within_time(
    run: Run,
    runnable: Runnable[Any, Any],
    value: Any,
    config: RunnableConfig,
    can_block: bool,
    can_await: bool,
) -> Any:
    config = merge_configs(ensure_config(), config)
    future: Future[Any] = run.driver.detach(
        functools.partial(runnable.invoke, value, config) if can_block else None,
        functools.partial(runnable.ainvoke, value, config) if can_await else None,
    )
    seconds = run.meter.step_seconds
    deadline = time.monotonic() + seconds
    try:
        while not future.done():
            if (left := deadline - time.monotonic()) <= 0:
                raise TimedOut(f"Timed out: no result after {seconds:g} seconds.", future)
            await run.wait_a_while(future, left)
    finally:
        future.cancel()
    return future.result()


def forms_of(tool: BaseTool) -> tuple[bool, bool]:
    """Whether the tool has a sync implementation, and whether it has an async one."""
    if hasattr(tool, "func") and hasattr(tool, "coroutine"):
        return tool.func is not None, tool.coroutine is not None
    return True, type(tool)._arun is not BaseTool._arun


def _has_injected_arguments(tool: BaseTool) -> bool:
    if getattr(tool, "_injected_args_keys", None):  # Its `args_schema` may omit them.
        return True
    declared = getattr(tool.args_schema, "model_fields", {})
    return bool(declared.keys() - getattr(tool.tool_call_schema, "model_fields", {}).keys())


def _under_aliases(tool: BaseTool, args: dict[str, Any]) -> dict[str, Any]:
    """Rename arguments to their aliases: a model sees field names, but Pydantic reads aliases."""
    if not getattr(tool.args_schema, "model_config", {}).get("validate_by_alias", True):
        return args
    fields = getattr(tool.args_schema, "model_fields", {})
    renamed: dict[Any, Any] = {}
    for name, value in args.items():
        alias = getattr(fields.get(name), "validation_alias", None) or name
        alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
        *outer, last = alias.path if isinstance(alias, AliasPath) else [alias]
        holder = renamed
        for key in outer:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return renamed


def _passing_all(tool: BaseTool, args: dict[str, Any]) -> BaseTool:
    """Bypass `StructuredTool._run` if it would swallow an argument, such as `config`."""
    names = {*args, *getattr(tool.args_schema, "model_fields", ())}
    if type(tool)._run is not StructuredTool._run or names.isdisjoint(_TAKEN_NAMES):
        return tool
    forms = {"_run": getattr(tool, "func", None), "_arun": getattr(tool, "coroutine", None)}
    return tool.model_copy(update={name: form for name, form in forms.items() if form})


def _keeping_value(tool: BaseTool, returned: list[Any]) -> BaseTool:
    """A copy of the tool that appends its value to `returned`, as ToolNode gives only text."""

    def note(value: Any) -> Any:
        returned.append(value)
        if not is_wrapped(value):
            return value
        # Hide a Command from ToolNode, which would validate it against our stand-in state.
        return str(value) if tool.response_format == "content" else (str(value), None)

    @functools.wraps(tool._run)
    def blocking(*args: Any, **kwargs: Any) -> Any:
        return note(tool._run(*args, **kwargs))

    @functools.wraps(tool._arun)
    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return note(await tool._arun(*args, **kwargs))

    return tool.model_copy(update={"_run": blocking, "_arun": awaiting})
