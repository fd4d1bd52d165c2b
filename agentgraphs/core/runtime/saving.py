"""Saving a task sooner than LangGraph would, or not at all. Both use its private config keys."""

import itertools
import time
from dataclasses import replace
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.run import Run

_CHECKPOINT_SECONDS = 5.0
# A config key for work that runs with no checkpointer, such as a prefetched read. It says that the
# work may pause, because it will then be redone as a saved task.
_RESUMABLE = "__agentgraphs_resumable"


async def save_now(run: Run, record: dict[str, Any]) -> None:
    """Store the running task's result now. LangGraph would let the next task start first."""
    if (saver := _eager_saver()) and (task := get_runtime().execution_info):
        await wait_for_checkpoints(run)
        place, writes = _places()[task.checkpoint_id], [(keys.RETURN, record)]
        await run.driver.call(saver, "put_writes", place, writes, task.task_id)


async def wait_for_checkpoints(run: Run) -> None:
    """Wait for LangGraph's background saves, so that a crash cannot lose the running plan."""
    if not (saver := _eager_saver()):
        return
    places = _places()
    for checkpoint in places.keys() - run.ledger.stored_checkpoints:
        await stored_soon(run.driver, saver, places[checkpoint])
        run.ledger.stored_checkpoints.add(checkpoint)


async def stored_soon(driver: Driver, saver: Any, config: Any) -> CheckpointTuple | None:
    """A checkpoint that LangGraph may still be storing. None if it is not there soon."""
    deadline = time.monotonic() + (_CHECKPOINT_SECONDS if _eager_saver() else 0)
    control = get_runtime().control
    while not (stored := await driver.call(saver, "get_tuple", config)):
        if time.monotonic() > deadline or (control and control.drain_requested):
            return None
        await driver.sleep(0.002)
    return cast(CheckpointTuple, stored)


def checkpointer() -> Any:
    """The checkpointer of the running node, which may be that of a graph around it, or None."""
    return get_config()["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER) or None


def _eager_saver() -> Any:
    saves_at_exit = get_config()["configurable"].get(keys.CONFIG_KEY_DURABILITY) == "exit"
    return None if saves_at_exit else checkpointer()


def _places() -> dict[str, RunnableConfig]:
    """By id, the configs of the current checkpoints of this graph and those around it."""
    settings = get_config()["configurable"]
    # A checkpoint is listed under its graph's namespace, and under the longer ones of its tasks.
    # Sort the shortest last, so that the dict keeps the graph's.
    listed = sorted(settings["checkpoint_map"].items(), key=lambda pair: -len(pair[0]))
    thread = {"thread_id": settings["thread_id"]}
    return {
        id_: {"configurable": thread | {"checkpoint_ns": namespace, "checkpoint_id": id_}}
        for namespace, id_ in listed
    }


def is_resumable() -> bool:
    """Whether the run could be resumed after a pause, which needs a checkpointer."""
    settings = get_config()["configurable"]
    return bool(settings.get(keys.CONFIG_KEY_CHECKPOINTER) or settings.get(_RESUMABLE))


def unsaved_config() -> RunnableConfig:
    """This node's config without its checkpointer, for prefetching, which has no fixed order."""
    config = get_config()
    settings = dict(config["configurable"])
    settings.pop(keys.CONFIG_KEY_CALL, None)
    settings.pop(keys.CONFIG_KEY_RESUME_MAP, None)
    scratchpad = replace(
        settings[keys.CONFIG_KEY_SCRATCHPAD],
        resume=[],
        get_null_resume=lambda consume=False: None,
        interrupt_counter=lambda: 0,
        subgraph_counter=itertools.count().__next__,
    )
    unsaved = {keys.CONFIG_KEY_CHECKPOINTER: None, keys.CONFIG_KEY_SCRATCHPAD: scratchpad}
    return {**config, "configurable": settings | unsaved | {_RESUMABLE: is_resumable()}}
