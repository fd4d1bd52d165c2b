"""Two ReWOO threads that version 0.1 stored. Never write `threads_0_1.sql` again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agentgraphs import create_rewoo
from agentgraphs.testing import ScriptedModel

FINISHED, PAUSED = ({"configurable": {"thread_id": name}} for name in ("finished", "paused"))
APPROVE = Command(resume={"type": "approve"})


def build(database, replies, calls):
    def look_up(item: str):
        calls.append(item)
        return {"kg": 4}

    def order(kg: int):
        calls.append(kg)
        return f"Ordered {kg} kg."

    model = ScriptedModel(replies)
    saver = SqliteSaver(database)
    return model, create_rewoo(model, [look_up, order], approve_tools=["order"], checkpointer=saver)


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(Path(__file__).with_name("threads_0_1.sql").read_text())
        yield connection


def test_a_finished_thread_opens_and_continues(database):
    model, graph = build(database, ["No steps.", "You are welcome."], [])
    state = graph.get_state(FINISHED)
    assert (state.next, state.values["answer"]) == ((), "4 kg")
    assert [step["tool"] for step in state.values["steps"]] == ["look_up"]
    assert state.values["results"]["E1"]["value"] == {"kg": 4}
    output = graph.invoke({"task": "Thanks."}, FINISHED)
    assert (len(output["messages"]), output["results"]) == (4, {})
    assert "How much flour?" in model.calls[0].text


def test_a_paused_thread_resumes_and_repeats_nothing(database):
    calls = []
    _, graph = build(database, ["Ordered."], calls)
    [pause] = graph.get_state(PAUSED).interrupts
    assert pause.value["args"] == {"kg": 4}
    output = graph.invoke(APPROVE, PAUSED)
    assert (output["answer"], calls) == ("Ordered.", [4])
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (2, 2)
