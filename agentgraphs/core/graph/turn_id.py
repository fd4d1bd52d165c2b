"""The id under which a turn's writes are recorded.

The id is a hash of the turn's position in its thread and of its task. So it comes out the same when
the turn is started again, after a rewind, an `update_state` or a retry, and the writes that were
made the first time are found.
"""

import uuid
from collections.abc import Collection, Mapping
from typing import Any

from langgraph.config import get_config

from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.invocation import current_invocation
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.saving import checkpointer, stored_soon
from agentgraphs.core.state import Turn


async def replayable_id(
    driver: Driver, turn: Turn, state: Mapping[str, Any], recorded: Collection[str]
) -> str:
    """Derive the turn's id. `recorded` has the ids of the turns with writes in the ledger."""
    settings, invocation = get_config()["configurable"], current_invocation()
    previous = state.get("_turn") or {}
    if "scope" in previous and _is_sent_again(turn, previous, state):
        return str(previous["scope"])
    *callers, _ = settings["checkpoint_ns"].split("|")
    # LangGraph numbers the second and later graphs that one node invokes.
    number = callers.pop() if callers and callers[-1].isdigit() else None
    nodes = [caller.partition(":")[0] for caller in callers]
    place: Any
    if previous or not callers:
        place = nodes, previous.get("scope") or previous.get("id")
    elif invocation.last_message_id and not state.get("task"):
        place = nodes, invocation.last_message_id
    elif len(callers) == 1:
        place = nodes, invocation.caller_path, await _original_checkpoint(driver, settings)
    else:
        place = callers

    def id_of(*content: Any) -> str:
        asked = str(settings["thread_id"]), place, turn["task"], turn["given"]
        return str(uuid.UUID(digest(*asked, *content, length=32)))

    # One node may give the same task twice on purpose, and the second turn then needs its own id.
    # LangGraph also numbers the graph in a retry of the node, which must keep the first id.
    is_second = number and not invocation.is_retry and id_of() in recorded
    return id_of(number) if is_second else id_of()


def _is_sent_again(turn: Turn, previous: Mapping[str, Any], state: Mapping[str, Any]) -> bool:
    """Whether this is the task of a turn that has not ended, as when a client retries a request."""
    is_same = (turn["task"], turn["given"]) == (previous["task"], previous["given"])
    return is_same and not state.get("stop_reason")


async def _original_checkpoint(driver: Driver, settings: Mapping[str, Any]) -> str:
    """The outer graph's checkpoint, or the one that it was forked or updated from."""
    checkpoint_id: str = settings["checkpoint_map"][""]
    while True:
        at = {
            "thread_id": settings["thread_id"],
            "checkpoint_ns": "",
            "checkpoint_id": checkpoint_id,
        }
        stored = await stored_soon(driver, checkpointer(), {"configurable": at})
        if not (
            stored and stored.parent_config and stored.metadata["source"] in ("fork", "update")
        ):
            return checkpoint_id
        checkpoint_id = stored.parent_config["configurable"]["checkpoint_id"]
