"""Keeping the text of a tool's unexpected exception out of the streams that a client reads."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers._streaming import _StreamingCallbackHandler
from langgraph._internal._constants import CONFIG_KEY_STREAM
from langgraph.config import get_config
from langgraph.pregel.protocol import StreamProtocol

from agentgraphs.core.scoped import scoped
from agentgraphs.core.tool.failures import ends_the_run, is_meant_for_model, public_text
from agentgraphs.errors import ToolError

_ERROR_EVENTS = ("on_tool_error", "on_chain_error", "on_retriever_error", "on_llm_error")


@contextmanager
def public_errors_in_streams() -> Iterator[None]:
    """Have streams report only the `public_text` of an error that is raised in here.

    LangChain tells every callback handler of an exception before we can catch it, and a graph that
    runs inside a tool writes its errors to our stream. So both are replaced for the call. Tracers
    and other handlers that feed no stream still get the real exception.
    """
    config: Any = dict(get_config())
    handlers = getattr(config.get("callbacks"), "handlers", ())
    for handler in [one for one in handlers if isinstance(one, _StreamingCallbackHandler)]:
        config["callbacks"] = callbacks = config["callbacks"].copy()
        callbacks.remove_handler(handler)
        callbacks.add_handler(_with_public_errors(handler))
    if stream := config["configurable"].get(CONFIG_KEY_STREAM):
        own = StreamProtocol(partial(_pass_on, stream), stream.modes)
        config["configurable"] = config["configurable"] | {CONFIG_KEY_STREAM: own}
    with scoped(var_child_runnable_config, config):
        yield


def _public(error: BaseException) -> BaseException:
    is_public = is_meant_for_model(error) or ends_the_run(error)
    return error if is_public else ToolError(public_text(error))


def _with_public_errors(handler: Any) -> Any:
    """A copy of a stream's handler that reports only the `public_text` of each error."""

    def report(method: Any, error: BaseException, **details: Any) -> Any:
        return method(_public(error), **details)

    async def areport(method: Any, error: BaseException, **details: Any) -> None:
        await report(method, error, **details)

    own = copy.copy(handler)
    for event in _ERROR_EVENTS:
        method = getattr(handler, event)
        is_async = inspect.iscoroutinefunction(method)
        setattr(own, event, partial(areport if is_async else report, method))
    return own


def _pass_on(stream: Any, chunk: Any) -> None:
    match chunk:
        case namespace, "tasks", {"error": BaseException() as error} as task:
            chunk = namespace, "tasks", task | {"error": _public(error)}
        case namespace, "debug", {"payload": {"error": BaseException() as error} as task} as event:
            chunk = namespace, "debug", event | {"payload": task | {"error": _public(error)}}
    stream(chunk)
