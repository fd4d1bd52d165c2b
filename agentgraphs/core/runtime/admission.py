"""Checks made as a run starts: that its thread is intact, and that a served input is allowed.

A remote caller who supplies the plan can make any tool call, bypassing the model and its system
prompt. So a served graph refuses each way to do that, unless `AGENTGRAPHS_ALLOWED_INPUTS` lists it.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables.config import ensure_config
from langgraph.constants import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, StateUpdate

from agentgraphs.core.nested import walk
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.run import enclosing_run
from agentgraphs.core.runtime.savers import require_history, stored_whole
from agentgraphs.errors import InputError

ALLOWED_INPUTS = "AGENTGRAPHS_ALLOWED_INPUTS"
_PLAN_KEYS = ("saved_plan", "recipe")
_KINDS = {
    "saved_plan": "a plan from its caller, as saved_plan or as an edit at a review",
    "recipe": "a recipe by name",
    "undo": "a request to undo changes",
    "state": "an edit of its state, or a jump to one of its nodes",
}
# LangGraph's servers and Aegra put one of these in every config, and no caller can remove it.
_SERVER_KEYS = frozenset({"graph_id", "langgraph_auth_user"})

AnyGraph = CompiledStateGraph[Any, Any, Any, Any]


async def admit(driver: Driver, graph: AnyGraph, input: Any, config: Any) -> None:
    """Check a run's input and its thread, before anything is stored or spent."""
    settings = _settings(graph, config)
    _prepare_channels(graph, settings)
    # LangGraph drops an unknown key of the input, and the run would then write for real.
    has_dry_runs = "dry_run" in graph.builder.input_schema.__annotations__
    if isinstance(input, Mapping) and input.get("dry_run") and not has_dry_runs:
        raise InputError("Only the pattern program has a dry run. Nothing was run.")
    # As a node, a pattern is given the whole state of the graph around it.
    may_have_files = "files" in graph.builder.input_schema.__annotations__ or _is_in_a_node(config)
    if isinstance(input, Mapping) and input.get("files") and not may_have_files:
        raise InputError("This pattern takes no files. Use program, or attach them to a message.")
    if is_remote(graph, config):
        await _check_input(driver, graph, input, config)
    if not enclosing_run():  # Inside a pattern, the outer one has already checked the thread.
        await require_history(driver, graph, settings)


def has_callers_files(graph: AnyGraph, input: Any, config: Any) -> bool:
    """Whether the input's `files` is the outer graph's own, as the dict of deepagents is."""
    is_dict = isinstance(input, Mapping) and isinstance(input.get("files"), Mapping)
    takes_files = getattr(graph.builder, "takes_files", False)
    return is_dict and takes_files and _is_in_a_node(config)


def is_served(builder: Any, settings: Mapping[str, Any]) -> bool:
    """Whether this graph, or one around it, takes its input from remote callers."""
    return getattr(builder, "is_served", False) or not _SERVER_KEYS.isdisjoint(settings)


def admits_undo(graph: AnyGraph, input: Any, config: Any) -> bool:
    """Whether this is a remote caller's request to undo. Raises if the operator allows none."""
    is_own_key = "undo" in graph.builder.input_schema.__annotations__
    if is_own_key or not isinstance(input, Mapping) or input.get("undo") is None:
        return False
    if is_asked := is_remote(graph, config):
        _require("undo")
    return is_asked


def is_remote(graph: AnyGraph, config: Any) -> bool:
    """Whether a remote caller is calling. A nested graph's caller is the graph around it."""
    settings = _settings(graph, config)
    return is_served(graph.builder, settings) and not _is_nested(settings)


def admit_updates(
    graph: AnyGraph, supersteps: Sequence[Sequence[StateUpdate]], config: Any
) -> None:
    """Check an `update_state` call. With `as_node`, a caller could start the following node."""
    settings = _settings(graph, config)
    _prepare_channels(graph, settings)
    if is_served(graph.builder, settings):
        for update in (update for updates in supersteps for update in updates):
            _check_values(graph, update.values)
            if update.as_node in graph.builder.nodes:
                _require("state")


def _settings(graph: AnyGraph, config: Any) -> dict[str, Any]:
    return {**(graph.config or {}).get("configurable", {}), **ensure_config(config)["configurable"]}


def _is_nested(settings: Mapping[str, Any]) -> bool:
    """Whether a node invoked this graph. A remote caller cannot forge the node's `Runtime`."""
    runtimes = (value for value in settings.values() if isinstance(value, Runtime))
    return any(runtime.execution_info for runtime in runtimes)


def _is_in_a_node(config: Any) -> bool:
    """Like `_is_nested`, and also if the node passes a config of its own, as deepagents does."""
    return any(_is_nested(ensure_config(one)["configurable"]) for one in (config, None))


def _prepare_channels(graph: AnyGraph, settings: Mapping[str, Any]) -> None:
    """On a server, which may prune old checkpoints, store whole values and not deltas."""
    if not _SERVER_KEYS.isdisjoint(settings):
        graph.channels = stored_whole(graph.channels)


async def _check_input(driver: Driver, graph: AnyGraph, input: Any, config: Any) -> None:
    if isinstance(input, Mapping):
        _check_plan_keys(input)
    if not isinstance(input, Command):
        return
    _check_values(graph, input.update)
    targets = input.goto if isinstance(input.goto, list | tuple) else [input.goto]
    if any(target not in (None, END) for target in targets):  # A chat client may jump to the end.
        _require("state")
    if "edit" in _types_in(input.resume):
        pauses = (await driver.call(graph, "get_state", config)).interrupts
        if "plan_review" in _types_in([pause.value for pause in pauses]):
            _require("saved_plan")


def _check_values(graph: AnyGraph, values: Any) -> None:
    """Check a state update. A remote caller may set only input keys, such as `messages`."""
    if not values:
        return
    input_keys = graph.builder.input_schema.__annotations__.keys()
    if isinstance(values, Mapping) and values.keys() <= input_keys:
        _check_plan_keys(values)
    else:
        _require("state")


def _check_plan_keys(values: Mapping[str, Any]) -> None:
    for key in _PLAN_KEYS:
        if values.get(key) is not None:
            _require(key)


def _types_in(value: Any) -> list[Any]:
    """Every `type` field at any depth, since decisions come alone, in a list or keyed by id."""
    return [part.get("type") for part in walk(value) if isinstance(part, Mapping)]


def _require(kind: str) -> None:
    """Raise `InputError` unless the server's operator has allowed this kind of input."""
    allowed = os.environ.get(ALLOWED_INPUTS, "").replace(",", " ").split()
    for name in allowed:
        require_known(f"entry in {ALLOWED_INPUTS}:", name, _KINDS)
    # Allowing "state" allows every kind, since whoever may edit the state can write a plan into it.
    if kind not in allowed and "state" not in allowed:
        raise InputError(
            f"A served graph does not take {_KINDS[kind]}. "
            f"Its operator can allow that by adding {kind} to {ALLOWED_INPUTS}."
        )
