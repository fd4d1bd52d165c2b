"""A thread whose earlier checkpoints are deleted is kept whole, or else refused."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver, ShallowPostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agentgraphs import ConfigError, create_rewoo, read_changes
from agentgraphs.testing import ScriptedModel
from tests.released.threads import APPROVE, THREAD, database
from tests.servers import postgresql

pytestmark = pytest.mark.sample(1)

SERVED = {"configurable": THREAD["configurable"] | {"graph_id": "rewoo"}}
PLAN = "#E1 = note[one]\n#E2 = send[#E1]"


def build(saver, **options):
    calls = []

    def note(text: str):
        calls.append("note")
        return "noted"

    def send(text: str):
        calls.append(f"send {text}")

    model = ScriptedModel(lambda call: PLAN if call.prompt == "planner" else "Answer: Done.")
    return create_rewoo(model, [note, send], checkpointer=saver, **options), model, calls


def as_node(graph, saver):
    return (
        StateGraph(MessagesState).add_node("agent", graph).add_edge(START, "agent").compile(saver)
    )


def keep_latest(execute, writes_table, count=1):
    """Delete all but the newest checkpoints of each namespace, as Aegra does."""
    execute(f"""DELETE FROM checkpoints AS old WHERE {count} <= (
        SELECT count(*) FROM checkpoints AS new
        WHERE new.checkpoint_ns = old.checkpoint_ns AND new.checkpoint_id > old.checkpoint_id)""")
    kept = "SELECT checkpoint_id FROM checkpoints"
    execute(f"DELETE FROM {writes_table} WHERE checkpoint_id NOT IN ({kept})")


@pytest.mark.parametrize("kept", [1, 2, 5, 8])
@pytest.mark.parametrize("durability", ["sync", "async"])
def test_a_thread_that_has_lost_messages_is_refused(kept, durability):
    with database() as saver:
        graph, model, _ = build(saver)
        for task in ("I am Zebedee.", "Thanks."):
            graph.invoke({"task": task}, THREAD, durability=durability)
        keep_latest(saver.conn.execute, "writes", kept)
        with pytest.raises(ConfigError, match=r"'stored' cannot go on.*messages"):
            graph.invoke({"task": "Who am I?"}, THREAD)
    assert len(model.calls) == 4


@pytest.mark.parametrize("nested", [False, True])
def test_a_pruned_pause_is_not_resumed(nested):
    with database() as saver:
        graph, _, calls = build(None if nested else saver, approve_tools=["send"])
        graph = as_node(graph, saver) if nested else graph
        graph.invoke({"messages": ["Go."]}, THREAD)
        keep_latest(saver.conn.execute, "writes")
        with pytest.raises(ConfigError, match="cannot go on"):
            graph.invoke(Command(resume=APPROVE), THREAD)
    assert calls == ["note"]


def test_a_nested_graph_that_keeps_its_own_conversation_is_checked_too():
    with database() as saver:
        graph = as_node(build(True)[0], saver)
        for _ in range(2):
            graph.invoke({"messages": ["Go."]}, THREAD)
        keep_latest(saver.conn.execute, "writes")
        with pytest.raises(ConfigError, match="cannot go on"):
            graph.invoke({"messages": ["Again."]}, THREAD)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_whole_thread_is_never_taken_for_a_pruned_one(invoke, durability):
    graph, _, _ = build(InMemorySaver(), approve_tools=["send"])
    graph.update_state(THREAD, {"messages": [("user", "Hello."), ("ai", "Hello.")]}, "solver")
    for turn in range(3):
        invoke(graph, {"task": f"Job {turn}."}, THREAD, durability=durability)
        paused = graph.get_state(THREAD).config
        invoke(graph, Command(resume=APPROVE), THREAD, durability=durability)
        graph.update_state(THREAD, {"messages": [("ai", "A remark.")]})
    forked = invoke(graph, {"task": "Another way."}, paused, durability=durability)
    assert forked["messages"][-1].text == "Another way."
    assert (
        invoke(graph, Command(resume=APPROVE), THREAD, durability=durability)["answer"] == "Done."
    )


def test_a_count_of_changes_that_two_callers_have_upset_is_not_taken_for_pruning():
    graph, _, _ = build(saver := InMemorySaver())
    graph.invoke({"task": "One."}, THREAD)
    last = saver.get_tuple(THREAD)
    counters = last.metadata["counters_since_delta_snapshot"]
    for name in ("steps", "messages"):
        counters[name] = counters[name][0] + 1, counters[name][1]
    saver.put(last.parent_config, last.checkpoint, last.metadata, {})
    assert len(graph.invoke({"task": "Two."}, THREAD)["messages"]) == 4


@pytest.fixture(scope="module")
def url():
    with postgresql() as url:
        yield url


@pytest.mark.server
@pytest.mark.parametrize("served", [True, False])
def test_a_thread_outlasts_its_servers_pruning_or_postgresqls_own(url, served):
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        saver.delete_thread("stored")
        graph, model, calls = build(saver, approve_tools=["send"])
        for given in [{"task": "I am Zebedee."}, Command(resume=APPROVE), {"task": "Who am I?"}]:
            graph.invoke(given, SERVED if served else THREAD)
            if served:
                keep_latest(saver.conn.execute, "checkpoint_writes")
            else:
                saver.prune(["stored"])
        assert len(read_changes(graph, THREAD)) == 3
    assert calls == ["note", "send noted", "note"]
    assert "Zebedee" in model.calls[-1].text


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("nested", [False, True])
def test_a_shallow_checkpointer_is_refused_before_anything_runs(nested):
    class Offline(ShallowPostgresSaver):
        """It needs no database, since the outer graph's first steps are all that it must take."""

        get_tuple = put = put_writes = lambda *_, **__: None

    graph, model, _ = build(None if nested else Offline(None))
    with pytest.raises(ConfigError, match="keeps only a thread's latest checkpoint"):
        (as_node(graph, Offline(None)) if nested else graph).invoke({"messages": ["Go."]}, THREAD)
    assert model.calls == []
