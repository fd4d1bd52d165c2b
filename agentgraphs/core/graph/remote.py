"""`read_changes` and `undo` for a remote caller, who can only read a thread's state and run it.

Both go through the thread's own endpoints, so the server's authorization applies to them.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langgraph.constants import START
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from typing_extensions import TypedDict

from agentgraphs.core.runtime.drivers import Driver, DualRunnable
from agentgraphs.core.state import Change
from agentgraphs.core.tool.changes import as_change, current, stored_ledger
from agentgraphs.core.tool.undo import undo_with
from agentgraphs.errors import InputError


class _Undoing(TypedDict, total=False):
    undo: Any
    changes: list[Change]


async def changes_of_turn(
    driver: Driver, graph: Any, config: Any, values: Mapping[str, Any]
) -> list[Change]:
    """The turn's writes as they now stand. The state knows only of nodes that have ended."""
    turn = values["_turn"]
    entries = await stored_ledger(graph, config).read(driver, turn["ledger_start"])
    recorded = (as_change(entry) for entry in current(entries) if entry["turn"] == turn["scope"])
    return [*{change["id"]: change for change in [*values.get("changes", ()), *recorded]}.values()]


def undoing_graph(
    with_tools: Callable[[Driver], Awaitable[Any]], input: Mapping[str, Any], config: Any
) -> Pregel[Any, Any, Any, Any]:
    """A graph to run in place of a pattern, for the input `{"undo": True or ids}`.

    It stores no checkpoint, so an undo is no turn, and leaves the conversation as it was.
    """
    asked = input["undo"]
    is_alone = all(value is None for key, value in input.items() if key != "undo")
    if not (is_alone and (asked is True or isinstance(asked, list))):
        raise InputError('To undo, send {"undo": true} or {"undo": [ids]}, and nothing else.')

    async def undo(driver: Driver, _: Any) -> _Undoing:
        ids = None if asked is True else asked
        return {"changes": await undo_with(driver, await with_tools(driver), config, ids)}

    graph = StateGraph(_Undoing).add_node("undo", DualRunnable("undo", undo))
    return graph.add_edge(START, "undo").compile(checkpointer=False)
