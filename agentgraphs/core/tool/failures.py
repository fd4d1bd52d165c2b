"""What a failed call's exception means, and how much of it a model may be told."""

import json
import logging
import re
import traceback
from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp, is_invalid_resume

from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.retry import causes_of, is_network_error, is_time_out, status_of
from agentgraphs.core.state import Outcome, Raised, Status
from agentgraphs.core.text import as_text, describe, parse_json
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.approval import Rejected
from agentgraphs.core.tool.messages import ReportedError
from agentgraphs.core.tool.values import UnusableResult
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import (
    AgentGraphsError,
    ConfigError,
    ConflictError,
    ModelError,
    ReplyError,
    ToolError,
    is_fatal,
)

logger = logging.getLogger("agentgraphs")

# JSON-RPC's codes for a request that the server refused to start.
_MCP_REFUSALS = (-32700, -32600, -32601, -32602)
# Names of errors that mean a reply never came. Clients of mail, databases and processes share no
# base class for them.
_CUT_OFF = re.compile(
    "Time(d)?[Oo]ut|DeadlineExceeded|Disconnect|Connection|IncompleteRead|BadStatusLine|EOFError"
    "|InterfaceError"
)


class ErrorResult(ReportedError):
    """The tool returned its error, as text that starts with `Error:` or as `{"error": ...}`."""

    def __init__(self, value: Any) -> None:
        super().__init__(as_text(value))
        self.value = value


class Vetoed(PermissionError, ToolError):
    """Middleware refused the call, or had hidden its tool."""


def raise_if_error(tool: Tool, value: Any) -> None:
    """Raise `ErrorResult` if a tool's return value reports a failure."""
    match parse_json(value) if isinstance(value, str) and '"error"' in value else value:
        case str(text):
            is_error = text.lstrip()[:6].lower() == "error:"
        case found:
            is_error = isinstance(found, dict) and bool(found.get("error"))
    if is_error and not tool.declared.get("errors_are_data"):
        raise ErrorResult(value)


def ends_the_run(error: BaseException) -> bool:
    """Whether an error must propagate out of its step: a pause, or a fault that all steps share."""
    if not isinstance(error, Exception) or is_fatal(error):
        return True
    if isinstance(error, ReplyError):
        return False
    passing = GraphBubbleUp | ConfigError | ConflictError | ModelError
    return isinstance(error, passing) or is_invalid_resume(error)


def leaves_doubt(tool: Tool, error: BaseException) -> bool:
    """Whether a write that raised this may have been made all the same."""
    if isinstance(error, TimedOut | UnusableResult | json.JSONDecodeError) or ends_the_run(error):
        return True
    if status := status_of(error):
        return status >= 500 or status == 408
    if tool.is_mcp and not isinstance(error, ToolError):
        # Only a refusal by the server is sure to have changed nothing: a bare ToolException, or one
        # of its codes. The client raises other errors, often after a call that did run.
        is_refusal = isinstance(error, ToolException) and not error.__cause__
        codes = [getattr(cause, "code", None) for cause in causes_of(error)]
        return not (is_refusal or any(code in _MCP_REFUSALS for code in codes))
    kinds = (kind.__name__ for cause in causes_of(error) for kind in type(cause).__mro__)
    return is_network_error(error) or any(map(_CUT_OFF.search, kinds))


def is_meant_for_model(error: BaseException) -> bool:
    """Whether an exception is of a kind that tools raise on purpose, to explain a refusal."""
    ours = AgentGraphsError | BudgetExceeded
    return isinstance(error, ours | ToolException | ValueError | LookupError | PermissionError)


def public_text(error: BaseException) -> str:
    """The error as a model may read it. An unexpected one is only named: it may hold secrets."""
    if is_meant_for_model(error) and not is_fatal(error):
        return describe(error)
    status = status_of(error)
    return type(error).__name__ + (f" (HTTP {status})" if status else "")


def log_if_unexpected(tool: Tool, error: BaseException) -> None:
    """Log the details of an unexpected error, which `public_text` hides from the model."""
    if not (is_meant_for_model(error) or ends_the_run(error)):
        *_, frame = traceback.extract_tb(error.__traceback__)
        where = f"{frame.filename}, line {frame.lineno}"
        logger.warning("The tool %s raised %s (%s)", tool.name, describe(error), where)


def failure(error: BaseException) -> Outcome:
    """The outcome of a call that raised."""
    text = public_text(error)
    if isinstance(error, BudgetExceeded):
        return not_made(str(error))
    status: Status = "rejected" if isinstance(error, Rejected) else "failed"
    value = error.value if isinstance(error, ErrorResult) else None
    return Outcome(status=status, value=value, error=text, raised=_raised(error, text))


def not_made(reason: str, status: Status = "skipped") -> Outcome:
    """The outcome of a call that never reached its tool."""
    return Outcome(status=status, value=None, error=reason)


def _raised(error: BaseException, text: str) -> Raised:
    if isinstance(error, Rejected):
        return Raised(type="PermissionError", message=text)
    if isinstance(error, TimedOut) or is_time_out(error):
        return Raised(type="TimeoutError", message=text)
    if isinstance(error, ErrorResult):
        return Raised(type="RuntimeError", message=text, returned=True)
    built_in = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    message = text.removeprefix(f"{type(error).__name__}: ")
    if isinstance(error, KeyError):  # Its text is the key in quotes.
        message = message.removeprefix("'").removesuffix("'")
    return Raised(type=built_in.__name__, message=message)
