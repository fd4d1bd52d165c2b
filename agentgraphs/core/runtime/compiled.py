"""The compiled graph that every factory returns."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT, ensure_config
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import RunControl
from langgraph.types import StateSnapshot

from agentgraphs.core.runtime.admission import (
    admit,
    admit_updates,
    admits_undo,
    has_callers_files,
    is_remote,
)
from agentgraphs.core.runtime.cancel import cancellable
from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.core.runtime.invocation import Invocation
from agentgraphs.core.runtime.pause_message import with_pause_message
from agentgraphs.core.runtime.resume import address_decision, each_pause_once

MAX_SUPERSTEPS = 10_007  # LangGraph's own default. The budget ends a run long before.
_FILLED_IN = {"tags", "metadata", "callbacks", "configurable"}


class PatternGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """LangGraph's compiled graph, plus input checks, cancelling and safe resuming."""

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        invocation = kwargs["invocation"] = Invocation()
        input = self._without_callers_files(input, config, kwargs)
        return _with_changes(super().invoke(input, config, **kwargs), invocation)

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        invocation = kwargs["invocation"] = Invocation()
        input = self._without_callers_files(input, config, kwargs)
        return _with_changes(await super().ainvoke(input, config, **kwargs), invocation)

    def stream(self, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
        if undoing := self._undoing(input, config, kwargs):
            yield from undoing.stream(input, config, **kwargs)
            return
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
        if undoing := self._undoing(input, config, kwargs):
            async for chunk in undoing.astream(input, config, **kwargs):
                yield chunk
            return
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

    def get_state(self, config: Any, **kwargs: Any) -> StateSnapshot:
        state = super().get_state(config, **kwargs)
        return cast(StateSnapshot, Blocking().adapt(self._completed)(Blocking(), state, config))

    async def aget_state(self, config: Any, **kwargs: Any) -> StateSnapshot:
        return await self._completed(Awaiting(), await super().aget_state(config, **kwargs), config)

    def get_state_history(self, config: Any, **kwargs: Any) -> Iterator[StateSnapshot]:
        for state in super().get_state_history(config, **kwargs):
            yield self._for_caller(state, config)

    async def aget_state_history(self, config: Any, **kwargs: Any) -> AsyncIterator[StateSnapshot]:
        async for state in super().aget_state_history(config, **kwargs):
            yield self._for_caller(state, config)

    async def _completed(self, driver: Driver, state: StateSnapshot, config: Any) -> StateSnapshot:
        """A remote caller has no `read_changes`, so bring the latest `changes` up to date."""
        is_latest = not config.get("configurable", {}).get("checkpoint_id")
        has_ledger = self.checkpointer and "ledger_start" in (state.values.get("_turn") or {})
        if is_latest and has_ledger and is_remote(self, config):
            changes = await cast(Any, self.builder).changes_of_turn(
                driver, self, config, state.values
            )
            state = state._replace(values=state.values | {"changes": changes})
        return self._for_caller(_with_next(state), config)

    def _for_caller(self, state: StateSnapshot, config: Any) -> StateSnapshot:
        """A remote caller may be a chat client, which needs a message to put its buttons under."""
        # LangGraph's server does not mark the config of a read, but it marks what it has stored.
        is_served = is_remote(self, config) or "graph_id" in (state.metadata or {})
        return with_pause_message(state) if is_served else state

    def _undoing(self, input: Any, config: Any, kwargs: dict[str, Any]) -> Any:
        """The graph to run instead, if this is a request to undo. `kwargs` is then fitted to it."""
        if not admits_undo(self, input, config):
            return None
        for key in ("invocation", "output_keys", "durability"):
            kwargs.pop(key, None)
        return cast(Any, self.builder).undoing(self.checkpointer, input, config)

    def as_tool(
        self,
        args_schema: Any = None,
        *,
        name: str | None = None,
        description: str | None = None,
        arg_types: dict[str, type] | None = None,
    ) -> BaseTool:
        """This graph as a tool that takes a `task` and returns the answer.

        With `args_schema` or `arg_types`, it is LangChain's tool, which returns the whole output.
        """
        if args_schema or arg_types:
            about: dict[str, Any] = {"name": name, "description": description}
            return super().as_tool(args_schema, arg_types=arg_types, **about)
        return cast(BaseTool, cast(Any, self.builder).task_tool(self, name, description))

    def _without_callers_files(self, input: Any, config: Any, kwargs: dict[str, Any]) -> Any:
        """Keep an outer graph's own `files` out of the input, and out of the keys to output."""
        if not has_callers_files(self, input, config):
            return input
        kwargs.setdefault("output_keys", [key for key in self.output_channels if key != "files"])
        return {key: value for key, value in input.items() if key != "files"}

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
