"""`undo`, which reverses a thread's writes. Like a write, each undo is recorded and made once."""

import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig

from agentgraphs.core.exact import decode
from agentgraphs.core.model import code_tool
from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver, call_function
from agentgraphs.core.runtime.ledger import (
    Entry,
    Ledger,
    has_ended,
    may_have_been_made,
    undo_status,
)
from agentgraphs.core.state import Change, Outcome
from agentgraphs.core.tool.adapters import forms_of
from agentgraphs.core.tool.arguments import received_arguments
from agentgraphs.core.tool.changes import UNDO_IN_DOUBT, as_change, current, stored_ledger
from agentgraphs.core.tool.failures import (
    leaves_doubt,
    log_if_unexpected,
    public_text,
    raise_if_error,
)
from agentgraphs.core.toolbox import Tool, make_toolbox
from agentgraphs.errors import InputError, is_fatal

logger = logging.getLogger("agentgraphs")

_AFTER_A_FAILURE = (
    "Not tried, because the undo of a later call of {} did not succeed, and that change may rely "
    "on this one. To undo this one all the same, give its id."
)


def undo(graph: Any, config: RunnableConfig, ids: Iterable[str] | None = None) -> list[Change]:
    """Undo the last turn's writes, newest first, with the `undo` that each tool declares.

    No change is undone twice. If an undo fails, older changes are left as they are.

    Args:
        graph: The graph that has the thread's checkpointer: a pattern, or a graph around one.
        config: The thread's config, with its `thread_id`.
        ids: The changes to undo instead, from any turn. `read_changes` gives their ids.

    Returns:
        The changes, newest first. Each has the status `undone`, or an `undo_error` that says why
        it does not.

    Raises:
        InputError: The thread has no change with one of the ids. Nothing was undone.
        ConflictError: Another caller is writing to the thread, or undoing its changes.
    """
    changes: list[Change] = Blocking().adapt(undo_with)(Blocking(), graph, config, ids)
    return changes


async def aundo(
    graph: Any, config: RunnableConfig, ids: Iterable[str] | None = None
) -> list[Change]:
    """`undo`, for async code or a graph with an async checkpointer."""
    return await undo_with(Awaiting(), graph, config, ids)


async def undo_with(
    driver: Driver, graph: Any, config: RunnableConfig, ids: Iterable[str] | None
) -> list[Change]:
    """The body of `undo` and `aundo`."""
    ledger = stored_ledger(graph, config)
    entries = await ledger.read(driver, 0)
    writes = sorted(current(e for e in entries if not e.get("is_undo")), key=_newest_first)
    chosen = await _of_last_turn(driver, graph, config, writes) if ids is None else _by(ids, writes)
    if chosen and not (has_ended(entries[-1]) or entries[-1].get("paused")):
        await ledger.require_dead(driver, entries[-1])
    latest, tools = {entry["id"]: entry for entry in entries}, _tools_in(graph)
    changes: list[Change] = []
    halted = ""
    for write in chosen:
        entry, named, reason = latest[write["id"]], tools[write["tool"]], ""
        if undo_status(entry) in (None, "failed"):
            reason = _obstacle(write, named) or halted
            entry = write if reason else await _undo_once(driver, ledger, write, named[0])
        if undo_status(entry) in ("failed", "unknown"):
            halted = halted or _AFTER_A_FAILURE.format(entry["tool"])
        changes.append(as_change(entry) | {"undo_error": reason} if reason else as_change(entry))
    return changes


def _newest_first(entry: Entry) -> int:
    return -entry["position"]


def _by(ids: Iterable[str], writes: list[Entry]) -> list[Entry]:
    listed = list(ids)
    if isinstance(ids, str) or not all(isinstance(one, str) for one in listed):
        raise InputError('ids must be a list of the ids of changes, such as [change["id"]].')
    if unknown := (wanted := set(listed)) - {write["id"] for write in writes}:
        raise InputError(f"The thread has no change with the id {min(unknown)!r}. None was undone.")
    return [write for write in writes if write["id"] in wanted]


async def _of_last_turn(
    driver: Driver, graph: Any, config: RunnableConfig, writes: list[Entry]
) -> list[Entry]:
    """The last turn's writes that may have been made. None if it only read, or only talked."""
    if not writes:
        return []
    saver, newest = graph.checkpointer, writes[0]
    thread_id = str(config["configurable"]["thread_id"])
    root = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    stored = await driver.call(saver, "get_tuple", root)
    if turn := stored and stored.checkpoint["channel_values"].get("_turn"):
        is_older = newest["position"] < turn.get("ledger_start", 0)
    else:  # A graph around a pattern stores no turn, so go by the time of its last input.
        inputs = await driver.collect(saver, "list", root, filter={"source": "input"}, limit=1)
        times = (datetime.fromisoformat(one.checkpoint["ts"]).timestamp() for one in inputs)
        is_older = newest["started"] < max(times, default=0)
    of_turn = (write for write in writes if write["turn"] == newest["turn"])
    return [] if is_older else list(filter(may_have_been_made, of_turn))


def _tools_in(graph: Any) -> dict[str, list[Tool]]:
    """By name, the tools of the graph and of every pattern that is nested in it."""
    tools = defaultdict(list)
    for one in [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]:
        builder: Any = getattr(one, "builder", None)
        for tool in builder.blueprint.reachable(builder.setup) if hasattr(builder, "setup") else ():
            tools[tool.name].append(tool)
        # In `create_agent`, the tool that `ProgramMiddleware` adds knows the others.
        node = getattr(one.nodes.get("tools"), "bound", None)
        runs_programs = getattr(node, "tools_by_name", {}).get(code_tool.NAME)
        for tool in getattr(runs_programs, "toolbox", {}).values():
            tools[tool.name].append(tool)
    return tools


def _obstacle(write: Entry, tools: list[Tool]) -> str:
    """Why no undo can be tried for a write, given the tools of its name, or "" if one can."""
    name, undos = write["tool"], [tool.declared.get("undo") for tool in tools]
    if not may_have_been_made(write):
        return "It was not made, so there is nothing to undo."
    if as_change(write)["status"] == "unknown":
        return "It is not known whether it was made, so check it by hand."
    if not undos:
        return f"The graph has no tool named {name}."
    if any(other != undos[0] for other in undos):
        return f"Several tools are named {name}, and they do not have the same undo."
    return "" if undos[0] else f"{name} declares no undo."


async def _undo_once(driver: Driver, ledger: Ledger, write: Entry, tool: Tool) -> Entry:
    """Record an undo, make it, and record how it ended. Returns its entry.

    If a kill or a cancellation cuts it off, the entry has no ending, which is read as `unknown`.
    """
    entry = write | {"is_undo": True, "last_seen": time.time()}
    await ledger.append(driver, entry)
    outcome = await _outcome(driver, write, tool, partial(ledger.beat, driver, entry))
    await ledger.finish(driver, entry, undo_outcome=outcome)
    if outcome["error"]:
        logger.warning("A call of %s was not undone: %s", tool.name, outcome["error"])
    return entry


async def _outcome(
    driver: Driver, write: Entry, tool: Tool, beat: Callable[[], Awaitable[None]]
) -> Outcome:
    """Call a tool's undo, whose errors are judged and hidden as a write's are."""
    declared = tool.declared["undo"]
    other, function = (None, declared) if callable(declared) else declared
    acting = Tool(f"{tool.name}'s undo", "", {})
    try:
        args = received_arguments(tool, write["args"], write.get("arg_types"))
        value = decode(write["outcome"]["value"], write["outcome"].get("types"))
        returned = await call_function(driver, partial(function, args, value), beat)
        if other:
            acting = make_toolbox([other])[other.name]
            # Turn off the tool's error handlers, which would make a refusal look like a result.
            loud = {"handle_tool_error": False, "handle_validation_error": False}
            other = other.model_copy(update=loud)
            send = other.invoke if forms_of(other)[0] else other.ainvoke
            returned = await call_function(driver, partial(send, returned), beat)
        raise_if_error(acting, returned)
    except Exception as error:
        if is_fatal(error):
            raise
        log_if_unexpected(acting, error)
        said = f"Its undo failed: {public_text(error).rstrip('.')}."
        if leaves_doubt(acting, error):
            return Outcome(status="unknown", value=None, error=f"{said} {UNDO_IN_DOUBT}")
        return Outcome(status="failed", value=None, error=said)
    return Outcome(status="ok", value=None, error=None)
