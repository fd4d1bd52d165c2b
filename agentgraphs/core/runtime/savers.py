"""Guarding a thread against checkpointers and servers that keep only its latest checkpoint.

The keys of the state that grow are `DeltaChannel`s, which LangGraph rebuilds from the writes of
earlier checkpoints. If those are gone, it reads the keys as empty, and raises no error.
"""

from collections.abc import Mapping
from typing import Any

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel import Pregel

from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.errors import ConfigError


def stored_whole(channels: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of the channels that store their whole value on each change, and not a delta.

    A server may prune any thread at any time, as Aegra's `keep_latest` does.
    """
    whole = dict(channels)
    for name, channel in channels.items():
        if isinstance(channel, DeltaChannel):
            whole[name] = channel.copy()
            whole[name].snapshot_frequency = 1
    return whole


async def require_history(
    driver: Driver, graph: Pregel[Any, Any, Any, Any], settings: Mapping[str, Any]
) -> None:
    """Raise `ConfigError` if the checkpointer would lose part of the thread, or already has.

    `settings` is the run's `configurable`, through which a nested graph inherits its checkpointer.
    """
    candidates = [*settings.values(), graph.checkpointer]
    saver = next((one for one in candidates if isinstance(one, BaseCheckpointSaver)), None)
    if saver is None or graph.checkpointer is False or "thread_id" not in settings:
        return
    # Match shallow savers by class name, since their packages (Postgres, Redis) are optional.
    if any("Shallow" in kind.__name__ for kind in type(saver).__mro__):
        raise ConfigError(
            f"{type(saver).__name__} keeps only a thread's latest checkpoint, so it would lose the "
            "conversation. Use a checkpointer that keeps history, such as PostgresSaver."
        )
    thread, namespace = str(settings["thread_id"]), settings.get("checkpoint_ns", "")
    if graph.checkpointer is True:  # Such a subgraph's namespace has no task ids.
        namespace = "|".join(part.partition(":")[0] for part in namespace.split("|"))
    config = {"configurable": {**settings, "thread_id": thread, "checkpoint_ns": namespace}}
    if lost := await _lost_keys(driver, saver, graph.channels, config):
        raise ConfigError(
            f"The thread {thread!r} cannot go on: its earlier "
            f"checkpoints were deleted, and with them part of its {', '.join(lost)}. Start a new "
            "thread, and keep the checkpoints of threads that are in use."
        )


async def _lost_keys(
    driver: Driver, saver: BaseCheckpointSaver[Any], channels: Mapping[str, Any], config: Any
) -> list[str]:
    """The keys of which some changes cannot be read back, because their checkpoints are gone."""
    if not (stored := await driver.call(saver, "get_tuple", config)):
        return []
    rebuilt = [
        name
        for name in stored.checkpoint["channel_versions"]
        if isinstance(channels.get(name), DeltaChannel)
        and name not in stored.checkpoint["channel_values"]
    ]
    histories = await driver.call(
        saver, "get_delta_channel_history", config=stored.config, channels=rebuilt
    )
    counters = stored.metadata.get("counters_since_delta_snapshot") or {}
    lost = []
    for name in sorted(rebuilt):
        writes, (changes, supersteps) = histories[name]["writes"], counters.get(name, (0, 0))
        if not (writes or "seed" in histories[name]) or (
            # Fewer writes than changes is no proof of loss: if two callers resume at once, only one
            # caller's writes are kept. So also check that a checkpoint is missing.
            len(writes) < changes and not await _has_ancestors(driver, saver, stored, supersteps)
        ):
            lost.append(name)
    return lost


async def _has_ancestors(
    driver: Driver, saver: BaseCheckpointSaver[Any], stored: CheckpointTuple, count: int
) -> bool:
    """Whether the `count` checkpoints before this one exist, or all back to the thread's first."""
    for _ in range(count):
        if not stored.parent_config:
            return stored.metadata["step"] == -1
        if not (stored := await driver.call(saver, "get_tuple", stored.parent_config)):
            return False
    return True
