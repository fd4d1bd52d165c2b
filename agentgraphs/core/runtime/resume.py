"""Resuming safely: sending a decision to the right pause, and finding what was already spent.

LangGraph has no public API for either, so this module reads its private keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain_core.runnables.config import ensure_config
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.constants import END
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph.types import Command, _interrupt_id

from agentgraphs.core.nested import walk
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.errors import ConflictError

# A decision is the value of `Command(resume=...)`. If it names no interrupt id, LangGraph keeps it
# for the whole superstep and hands it to any task that pauses, even in a later resume. One approval
# could then approve a second call. The next three functions make it answer only one pause.


async def address_decision(
    driver: Driver, graph: Pregel[Any, Any, Any, Any], input: Any, config: Any
) -> tuple[Any, Any]:
    """Address a decision with no interrupt id to the waiting pause. Returns input and config."""
    settings = ensure_config(config)["configurable"]
    if keys.CONFIG_KEY_SCRATCHPAD in settings:
        return input, await _address_outer_decision(driver, settings, config)
    saver = settings.get(keys.CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
    resumes = input is None or isinstance(input, Command)
    if not (resumes and isinstance(saver, BaseCheckpointSaver) and "thread_id" in settings):
        return input, config
    await _erase_decision(driver, saver, {"configurable": settings})
    if input is None or not (_lacks_id(input.resume) or _objects(input.resume)):
        return input, config
    state = await driver.call(graph, "get_state", config)
    if _objects(input.resume) and state.values and not state.next:
        # An approval that comes late is only a repeat. A refusal must not seem to have worked.
        raise ConflictError("The turn has ended, so this decision has no effect. Read its changes.")
    if not _lacks_id(input.resume):
        return input, config
    pauses = state.interrupts
    if len(pauses) > 1 or (not pauses and settings.get("checkpoint_id")):
        # Leave the input as it is. LangGraph itself refuses one decision for several pauses, and a
        # `checkpoint_id` with no pause means that the caller is replaying a past pause.
        return input, config
    return replace(input, resume={pause.id: input.resume for pause in pauses}), config


async def _address_outer_decision(driver: Driver, settings: dict[str, Any], config: Any) -> Any:
    """In a nested graph, let the outer graph's decision answer only a pause that was waiting."""
    outer = settings[keys.CONFIG_KEY_SCRATCHPAD]
    if outer.get_null_resume(False) is None:
        return config
    root = await driver.call(settings[keys.CONFIG_KEY_CHECKPOINTER], "get_tuple", _root(settings))
    node = _task_ids(settings["checkpoint_ns"])[0]
    waiting = {
        pause.id
        for task_id, channel, pauses in root.pending_writes
        if (task_id, channel) == (node, keys.INTERRUPT)
        for pause in pauses
    }
    is_fresh = keys.CONFIG_KEY_RESUME_MAP not in settings

    def decision(consume: bool = False) -> Any:
        asker = get_config()["configurable"]
        answered = len(asker[keys.CONFIG_KEY_SCRATCHPAD].resume)
        is_asked = _interrupt_id(asker["checkpoint_ns"], answered) in waiting
        return outer.get_null_resume(consume) if is_fresh and is_asked else None

    guarded = {keys.CONFIG_KEY_SCRATCHPAD: replace(outer, get_null_resume=decision)}
    return {**(config or {}), "configurable": settings | guarded}


async def erase_outer_decision(driver: Driver) -> None:
    """Before a node pauses inside another graph, drop the decision that an earlier pause used."""
    settings = get_config()["configurable"]
    saver = settings.get(keys.CONFIG_KEY_CHECKPOINTER)
    if saver and len(_task_ids(settings["checkpoint_ns"])) > 1:
        await _erase_decision(driver, saver, _root(settings))


async def _erase_decision(driver: Driver, saver: BaseCheckpointSaver[Any], config: Any) -> None:
    stored = await driver.call(saver, "get_tuple", config)
    for task_id, channel, value in stored.pending_writes if stored else ():
        if (task_id, channel) == (keys.NULL_TASK_ID, keys.RESUME) and value is not None:
            await driver.call(saver, "put_writes", stored.config, [(channel, None)], task_id)


def _lacks_id(resume: Any) -> bool:
    by_id = isinstance(resume, dict) and all(map(is_xxh3_128_hexdigest, resume))
    return resume is not None and not by_id


def _objects(resume: Any) -> bool:
    """Whether any of these decisions refuses a call, changes it or leaves it out."""
    parts = (part for part in walk(resume) if isinstance(part, dict))
    return any(p.get("type") in ("reject", "edit", "respond") or p.get("skip") for p in parts)


def _root(settings: dict[str, Any]) -> dict[str, Any]:
    place = {"checkpoint_ns": "", "checkpoint_id": settings["checkpoint_map"][""]}
    return {"configurable": {"thread_id": settings["thread_id"], **place}}


def _task_ids(namespace: str) -> list[str]:
    return [part.rpartition(":")[2] for part in namespace.split("|") if ":" in part]


@contextmanager
def each_pause_once() -> Iterator[None]:
    """Drop duplicate interrupts. A nested graph raises each for its task and for its node."""
    try:
        yield
    except GraphInterrupt as raised:
        raise GraphInterrupt(
            tuple({pause.id: pause for pause in raised.args[0]}.values())
        ) from None


async def saved_work(driver: Driver) -> list[dict[str, Any]]:
    """The records that this node's tasks and nested graphs saved before a pause or a crash.

    Each has a `usage`, which the meter reserves up front. LangGraph reads saved tasks back only one
    by one, and by then a new call could have spent the same budget again.
    """
    settings = get_config()["configurable"]
    saver = settings.get(keys.CONFIG_KEY_CHECKPOINTER)
    if not (saver and settings.get(keys.CONFIG_KEY_RESUMING)):
        return []
    node = settings["checkpoint_ns"]
    start = settings["checkpoint_map"][node.rpartition("|")[0]]
    latest: dict[str, CheckpointTuple] = {}
    for stored in sorted(await _since(driver, saver, settings, start), key=_id):
        namespace = stored.config["configurable"]["checkpoint_ns"]
        if _id(stored) == start or f"{namespace}|".startswith(f"{node}|"):
            latest[namespace] = stored
    # Skip the checkpoints beneath an earlier node or a finished task, whose usage includes theirs.
    finished = {
        task_id
        for stored in latest.values()
        for task_id, channel, _ in stored.pending_writes or ()
        if channel in (keys.RETURN, END, "usage")
    }

    def is_unfinished(namespace: str) -> bool:
        parents = latest[namespace].metadata.get("parents", {}).items()
        is_current = all(_id(latest[outer]) == id_ for outer, id_ in parents if outer in latest)
        return is_current and finished.isdisjoint(_task_ids(namespace))

    return [
        work
        for namespace, stored in latest.items()
        if is_unfinished(namespace)
        for work in _work_in(stored, is_own=_id(stored) == start)
        if _has_usage(work)
    ]


async def _since(
    driver: Driver, saver: BaseCheckpointSaver[Any], settings: dict[str, Any], start: str
) -> Sequence[CheckpointTuple]:
    """The checkpoint `start`, and at least those that the running node has stored since."""
    thread = {"configurable": {"thread_id": settings["thread_id"]}}
    if isinstance(saver, InMemorySaver):
        # `InMemorySaver` lists by namespace and not by age, so fetch each namespace's latest.
        node = settings["checkpoint_ns"]
        inner = [ns for ns in [*saver.storage[settings["thread_id"]]] if ns.startswith(node)]
        own = {"checkpoint_ns": node.rpartition("|")[0], "checkpoint_id": start}
        places = [own, *({"checkpoint_ns": namespace} for namespace in inner)]
        configs = ({"configurable": thread["configurable"] | place} for place in places)
        return [*filter(None, [await driver.call(saver, "get_tuple", one) for one in configs])]
    # A database lists the newest first, so raise the limit until the page reaches `start`.
    limit = 16
    while True:
        page = await driver.collect(saver, "list", thread, limit=limit)
        if len(page) < limit or _id(page[-1]) <= start:
            return page
        limit *= 8


def _work_in(stored: CheckpointTuple, *, is_own: bool) -> list[Any]:
    """The records with usage in one checkpoint. `is_own` is true for the running node's own."""
    writes = stored.pending_writes or ()
    tasks = [*{task: value for task, channel, value in writes if channel == keys.RETURN}.values()]
    if is_own:
        return tasks
    ended = {channel: value for _, channel, value in writes}
    state = stored.checkpoint["channel_values"] | ended
    if END in state:  # A finished subgraph from `Tasks`, whose output has the group's usage.
        return [state[END]]
    if "_turn" not in state:
        return tasks
    pattern = {"usage": state.get("usage"), "clocks": state.get("_clocks")}
    return [pattern] if "usage" in ended else [pattern, *tasks]


def _has_usage(work: Any) -> bool:
    """Whether a record has our `usage`. Those of other libraries' nested graphs do not."""
    match work:
        case {"usage": {"by_role": dict(), "steps": int()}}:
            return True
    return False


def _id(stored: CheckpointTuple) -> str:
    return stored.checkpoint["id"]
