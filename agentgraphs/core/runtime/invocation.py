"""What all the nodes of one call of `invoke` or `stream` share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import ensure_config
from langgraph.config import get_config
from langgraph.runtime import Runtime

from agentgraphs.core.runtime.ledger import Ledger
from agentgraphs.core.state import Change

_KEY = "__agentgraphs_invocation"


@dataclass
class Invocation:
    """One call's shared data. It travels in the config's `configurable`, and is never stored."""

    ledger: Ledger | None = None
    changes: Callable[[], list[Change]] | None = None
    """Lists the turn's writes so far, which the state lacks while a node is paused."""
    caller_path: Any = None
    """Inside another graph: the path of the node that invoked this one."""
    is_retry: bool = False
    """Whether LangGraph is running that node again after an error."""
    last_message_id: str | None = None
    """The id of the input's last message, if it came with one."""

    def added_to(self, config: Any, input: Any) -> Any:
        """Note who is calling, and return the config with this object in it."""
        filled = ensure_config(config)
        settings = filled["configurable"]
        callers = (one.execution_info for one in settings.values() if isinstance(one, Runtime))
        self.is_retry = any(caller and caller.node_attempt > 1 for caller in callers)
        self.caller_path = filled["metadata"].get("langgraph_path")
        match input.get("messages") if isinstance(input, Mapping) else None:
            case [*_, BaseMessage(id=str(message_id))]:
                self.last_message_id = message_id
        return {**(config or {}), "configurable": settings | {_KEY: self}}


def current_invocation() -> Invocation:
    """The `Invocation` of the running node.

    If the graph was compiled anew from its builder, its config has none, so a new one is made.
    """
    invocation: Invocation = get_config()["configurable"].get(_KEY) or Invocation()
    return invocation
