"""Giving tasks titles that a person can read in a trace.

LangGraph shows a task to tracers under its stored name, which ends in a hash.
Stored threads resume by those names, so a title replaces one only on its way to the callbacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.pregel import Pregel

from agentgraphs.core.scoped import scoped
from agentgraphs.core.state import Step


def step_title(step: Step) -> str:
    """The title of a step's task, such as `E1 search`."""
    return f"{step['id']} {step['tool']}"


@contextmanager
def titled(title: str) -> Iterator[None]:
    """Show this title for the task that is launched in the block.

    A task starts its span on the callback manager of its launcher, so it gets a copy that renames.
    """
    config: Any = get_config()
    callbacks = config["callbacks"].copy()
    start = callbacks.on_chain_start
    callbacks.on_chain_start = lambda *args, **details: start(*args, **details | {"name": title})
    with scoped(var_child_runnable_config, config | {"callbacks": callbacks}):
        yield


def title_entrypoint(workflow: Pregel[Any, Any, Any, Any], title: str) -> None:
    """Show this title for an entrypoint's one node, in place of its function's name."""
    [node] = workflow.nodes.values()
    assert node.node
    node.node = _Titled(node.node, title)


class _Titled(Runnable[Any, Any]):
    """Overrides the `run_name` that LangGraph passes in, which `with_config` cannot do."""

    def __init__(self, inner: Runnable[Any, Any], title: str) -> None:
        self._inner, self._title = inner, title

    def invoke(self, input: Any, config: Any = None, **_: Any) -> Any:
        return self._inner.invoke(input, config | {"run_name": self._title})

    async def ainvoke(self, input: Any, config: Any = None, **_: Any) -> Any:
        return await self._inner.ainvoke(input, config | {"run_name": self._title})
