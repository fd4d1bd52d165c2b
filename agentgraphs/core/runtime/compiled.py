"""The compiled graph that every factory returns."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT, ensure_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import RunControl
from langgraph.types import StateSnapshot

from agentgraphs.core.runtime.admission import admit, admit_updates
from agentgraphs.core.runtime.cancel import cancellable
from agentgraphs.core.runtime.drivers import Awaiting, Blocking
from agentgraphs.core.runtime.invocation import Invocation
from agentgraphs.core.runtime.resume import address_decision, each_pause_once

MAX_SUPERSTEPS = 10_007  # LangGraph's own default. The budget ends a run long before.
_FILLED_IN = {"tags", "metadata", "callbacks", "configurable"}


class PatternGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """LangGraph's compiled graph, plus input checks, cancelling and safe resuming."""

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        invocation = kwargs["invocation"] = Invocation()
        return _with_changes(super().invoke(input, config, **kwargs), invocation)

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        invocation = kwargs["invocation"] = Invocation()
        return _with_changes(await super().ainvoke(input, config, **kwargs), invocation)

    def stream(self, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
        input = self._storable(input)
        Blocking().adapt(admit)(Blocking(), self, input, config)
        address = Blocking().adapt(address_decision)
        input, config = address(Blocking(), self, input, self._with_limit(config))
        config = (kwargs.pop("invocation", None) or Invocation()).added_to(config, input)
        if "langgraph_node" in ensure_config(config).get("metadata", {}):
            with each_pause_once():  # A nested graph is cancelled with the outer one.
                yield from super().stream(input, config, **kwargs)
            return
        control = kwargs["control"] = kwargs.get("control") or RunControl()
        yield from cancellable(super().stream(input, config, **kwargs), control)

    async def astream(self, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
        input = self._storable(input)
        await admit(Awaiting(), self, input, config)
        input, config = await address_decision(Awaiting(), self, input, self._with_limit(config))
        config = (kwargs.pop("invocation", None) or Invocation()).added_to(config, input)
        chunks: Any = super().astream(input, config, **kwargs)
        with each_pause_once():
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    def bulk_update_state(self, config: Any, supersteps: Any) -> Any:
        admit_updates(self, supersteps, config)
        return super().bulk_update_state(config, supersteps)

    async def abulk_update_state(self, config: Any, supersteps: Any) -> Any:
        admit_updates(self, supersteps, config)
        return await super().abulk_update_state(config, supersteps)

    def get_state(self, *args: Any, **kwargs: Any) -> StateSnapshot:
        return _with_next(super().get_state(*args, **kwargs))

    async def aget_state(self, *args: Any, **kwargs: Any) -> StateSnapshot:
        return _with_next(await super().aget_state(*args, **kwargs))

    def _storable(self, input: Any) -> Any:
        """Convert any DataFrame in the input to rows, since a checkpointer cannot store one."""
        return cast(Any, self.builder).storable_input(input)

    def _with_limit(self, config: Any) -> Any:
        """Lift the `recursion_limit` of 25 that `batch`, chains and tools set by default."""
        given = config or {}
        is_chosen = "recursion_limit" in given and not given.keys() >= _FILLED_IN
        if is_chosen or ensure_config(config)["recursion_limit"] != DEFAULT_RECURSION_LIMIT:
            return config
        limit = (self.config or {}).get("recursion_limit", MAX_SUPERSTEPS)
        return {**given, "recursion_limit": limit}


def is_pattern(runnable: Any) -> bool:
    """Whether this is one of our graphs, as opposed to any other runnable."""
    return isinstance(runnable, PatternGraph)


def _with_changes(output: Any, invocation: Invocation) -> Any:
    """At a pause, add the writes of the paused node, which has not updated the state yet."""
    is_paused = isinstance(output, dict) and output.get("__interrupt__") and "changes" in output
    return (
        output | {"changes": invocation.changes()} if is_paused and invocation.changes else output
    )


def _with_next(state: StateSnapshot) -> StateSnapshot:
    """Fill in `next`, or a run killed just before a node's checkpoint would look finished."""
    return state._replace(next=state.next or tuple(task.name for task in state.tasks))
