"""Adapting LangChain's own middleware classes, so that each does in a pattern what its docs say."""

import copy
from typing import Any

from langchain.agents import middleware as lc
from langchain_core.tools import BaseTool, ToolException
from langgraph.prebuilt.tool_node import ToolInvocationError
from pydantic import ValidationError

from agentgraphs.core.declaration import Declaration, declare
from agentgraphs.core.tool.arguments import ArgumentError
from agentgraphs.core.tool.messages import ReportedError
from agentgraphs.errors import mark_fatal

# These tools declare nothing, so they would otherwise be ordinary writes.
_DECLARED: dict[type, Declaration] = {
    lc.FilesystemFileSearchMiddleware: {"read_only": True},
    lc.ToolSearchMiddleware: {"read_only": True},
    lc.TodoListMiddleware: {"safe_to_repeat": True},
}


def adapted(one: Any) -> Any:
    """The middleware, or a copy whose errors end the run as they do under `create_agent`."""
    if isinstance(one, lc.ModelRetryMiddleware):
        one = copy.copy(one)
        # By default it returns the error as a reply, which would be read as a plan.
        one.on_failure = "error"
    elif isinstance(one, lc.ToolErrorMiddleware):
        one = _ending_the_run(one)
    return one


def tools_of(one: Any) -> list[BaseTool]:
    """The tools that the middleware brings. A subclass may bring others, so is not declared."""
    facts = _DECLARED.get(type(one))
    return [declare(tool, **facts) if facts else tool for tool in getattr(one, "tools", ())]


def calls_hidden_tools(one: Any) -> bool:
    """Whether this is a tool search whose tools are called without ever being offered."""
    return isinstance(one, lc.ToolSearchMiddleware) and one.loading in ("dispatch", None)


def emulates(one: Any, tool: str) -> bool:
    """Whether this is an emulator that answers in the tool's place."""
    return isinstance(one, lc.LLMToolEmulator) and (one.emulate_all or tool in one.tools_to_emulate)


def _ending_the_run(given: Any) -> Any:
    """A copy of a `ToolErrorMiddleware`, under which an exception that it declines ends the run."""

    def on_error(error: Exception, request: lc.ToolCallRequest) -> Any:
        if not _is_raised(error, request):
            return None
        return _handled(error, given.on_error(error, request))

    async def aon_error(error: Exception, request: lc.ToolCallRequest) -> Any:
        if not _is_raised(error, request):
            return None
        return _handled(error, await given.aon_error(error, request))

    one = copy.copy(given)
    one.on_error, one.aon_error = given.on_error and on_error, given.aon_error and aon_error
    return one


def _handled(error: Exception, content: Any) -> Any:
    if content is None:
        mark_fatal(error)
    return content


def _is_raised(error: Exception, request: lc.ToolCallRequest) -> bool:
    """Whether `create_agent` would see an exception too, and not a message with the error."""
    if isinstance(error, ReportedError | ArgumentError | ValidationError | ToolInvocationError):
        return False
    has_handler = request.tool and request.tool.handle_tool_error
    return not (has_handler and isinstance(error, ToolException))
