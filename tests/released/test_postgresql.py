"""A released conversation on PostgreSQL, which stores each channel apart from its checkpoint."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from tests.released.fixtures import kept
from tests.released.scenarios import CONVERSATION, TURNS
from tests.released.test_patterns import RELEASES
from tests.released.threads import THREAD, Agent, database, plain
from tests.servers import postgresql

# Enough for `DeltaChannel` to store the messages whole, which it does at every 100th change.
MORE_TURNS = [f"Is there spice {number}?" for number in range(55)]


def copy_thread(source, target):
    """Store each checkpoint and write again, as the release gave them to its checkpointer."""
    for past in reversed(list(source.list(THREAD))):
        first = {"configurable": {**past.config["configurable"], "checkpoint_id": None}}
        versions = past.checkpoint["channel_versions"]
        target.put(past.parent_config or first, past.checkpoint, past.metadata, versions)
        writes = {}
        for task, channel, value in past.pending_writes:
            writes.setdefault(task, []).append((channel, value))
        for task, its_writes in writes.items():
            target.put_writes(past.config, its_writes, task)


@pytest.mark.server
@pytest.mark.parametrize("release", RELEASES)
def test_a_finished_conversation_reads_back_whole_and_goes_on(release):
    stored = RELEASES[release]["finished"]
    with postgresql() as url, PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        with database(stored["dump"]) as released:
            copy_thread(released, saver)
        graph = Agent(CONVERSATION, saver).graph
        assert kept(plain(graph.get_state(THREAD).values), stored["state"]) == stored["state"]
        history = [plain(past.values)["messages"] for past in graph.get_state_history(THREAD)]
        assert history == stored["history"]

        for task in MORE_TURNS:
            graph.invoke({"task": task}, THREAD)
        messages = plain(graph.get_state(THREAD).values)["messages"]
    assert messages[: 2 * len(TURNS)] == stored["state"]["messages"]
    said = [text for task in TURNS + MORE_TURNS for text in (task, CONVERSATION.answer)]
    assert [text for _, text, _ in messages] == said
