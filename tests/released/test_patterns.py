"""Every pattern's stored threads open and resume. `record.py` says how they were made."""

import asyncio
from collections import Counter

import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from agentgraphs import read_changes
from tests.released.fixtures import kept, recorded
from tests.released.scenarios import CONVERSATION, SCENARIOS, TURNS
from tests.released.threads import THREAD, Agent, database, outcome, plain, request

RELEASES = recorded("patterns")


def marks_of(name):
    """The quick tests take three threads of each release, one for each way of running tools."""
    return () if name in ("rewoo", "react", "program") else pytest.mark.slow


stopped_threads = pytest.mark.parametrize(
    ("scenario", "stored"),
    [
        pytest.param(SCENARIOS[name], stored, id=f"{release}-{name}", marks=marks_of(name))
        for release, threads in RELEASES.items()
        for name, stored in threads["stopped"].items()
    ],
)


def check_resumes(agent, stored, state, invoke):
    # `_change` was working memory of a way of planning that is gone. It was None in these threads.
    whole = {
        key: value for key, value in stored["state"].items() if (key, value) != ("_change", None)
    }
    assert kept(plain(state.values), whole) == whole
    assert list(state.next) == stored["next"]
    pauses = [pause for pause in state.interrupts if pause.id in stored["pauses"]]
    assert {pause.id: request(pause) for pause in pauses} == stored["pauses"]

    output, asked = agent.finish(pauses, invoke)
    made, needed = Counter(stored["calls_made"] + agent.calls), Counter(stored["calls_in_all"])
    assert needed <= made <= needed + Counter(stored.get("rechecked", {}))
    assert asked == stored["asked"]
    assert agent.scenario.answer in output["answer"]
    assert outcome(output) == stored["outcome"]


@pytest.mark.parametrize(
    ("release", "count"), [("patterns_0_1", 14), ("patterns_0_2", 15), ("patterns_0_3", 15)]
)
def test_each_released_pattern_has_a_thread(release, count):
    assert len({SCENARIOS[name].pattern for name in RELEASES[release]["stopped"]}) == count


@stopped_threads
def test_a_stopped_thread_resumes_and_repeats_nothing(scenario, stored):
    with database(stored["dump"]) as saver:
        agent = Agent(scenario, saver)
        if "changes" in stored:
            assert kept(read_changes(agent.graph, THREAD), stored["changes"]) == stored["changes"]
        check_resumes(agent, stored, agent.graph.get_state(THREAD), agent.graph.invoke)


@stopped_threads
def test_it_also_resumes_asynchronously(scenario, stored, tmp_path):
    async def resume(path):
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            await saver.conn.execute("PRAGMA synchronous = OFF")
            agent, loop = Agent(scenario, saver), asyncio.get_running_loop()

            def invoke(*args):
                return asyncio.run_coroutine_threadsafe(agent.graph.ainvoke(*args), loop).result()

            state = await agent.graph.aget_state(THREAD)
            await asyncio.to_thread(check_resumes, agent, stored, state, invoke)

    with database(stored["dump"], path := str(tmp_path / "threads.db")):
        asyncio.run(resume(path))


@pytest.mark.parametrize("release", RELEASES)
def test_a_finished_conversation_reads_back_whole_and_goes_on(release):
    stored = RELEASES[release]["finished"]
    with database(stored["dump"]) as saver:
        agent = Agent(CONVERSATION, saver)
        state, history = agent.graph.get_state(THREAD), agent.graph.get_state_history(THREAD)
        assert (kept(plain(state.values), stored["state"]), state.next) == (stored["state"], ())
        assert [plain(past.values)["messages"] for past in history] == stored["history"]

        agent.graph.invoke({"task": "And sumac?"}, THREAD)
        messages = plain(agent.graph.get_state(THREAD).values)["messages"]
    assert messages[:-2] == stored["state"]["messages"]
    said = [text for task in [*TURNS, "And sumac?"] for text in (task, CONVERSATION.answer)]
    assert [text for _, text, _ in messages] == said
    assert all(text in agent.model.calls[0].text for text in said)
