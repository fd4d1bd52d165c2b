"""In every pattern, writes can be undone, once, and the thread then carries on from the truth."""

import asyncio

import pytest
from langgraph.types import Command

from agentgraphs import ConflictError, aundo, read_changes, undo
from tests.contract.desk import TASK, Desk

pytestmark = pytest.mark.sample(1)

APPROVE = Command(resume={"type": "approve"})


def statuses(changes):
    return [(change["args"]["amount"], change["status"]) for change in changes]


@pytest.mark.parametrize("undoing", [undo, lambda *given: asyncio.run(aundo(*given))])
def test_writes_are_undone_newest_first_and_only_once(name, thread, undoing):
    desk = Desk(1, 2, 3)
    graph = desk.build(name)
    graph.invoke(TASK, thread)
    changes = undoing(graph, thread)
    assert statuses(changes) == [(3, "undone"), (2, "undone"), (1, "undone")]
    assert read_changes(graph, thread) == changes[::-1]
    assert undoing(graph, thread) == changes
    assert desk.undone == ["R3", "R2", "R1"]


@pytest.mark.parametrize("given", [TASK, {"messages": [("user", TASK["task"])]}], ids=str)
def test_the_next_turn_is_told_and_may_make_the_write_again(name, thread, invoke, given):
    desk = Desk(1, 2)
    graph = desk.build(name)
    first, _ = invoke(graph, given, thread)["changes"]
    undo(graph, thread, [first["id"]])
    desk.amounts, asked = [1], len(desk.model.calls)
    output = invoke(graph, given, thread)
    told = desk.model.calls[asked].text
    assert 'refund[{"amount": 1}] has since been undone' in told
    assert 'refund[{"amount": 1}] was made' not in told
    assert 'refund[{"amount": 2}] has since' not in told
    assert desk.made == [1, 2, 1]
    assert statuses(output["changes"]) == [(1, "ok")]
    assert statuses(read_changes(graph, thread)) == [(1, "undone"), (2, "ok"), (1, "ok")]


def test_a_paused_turn_is_not_resumed_after_an_undo_but_can_be_sent_again(name, thread, invoke):
    desk = Desk(1, 2, 3)
    graph = desk.build(name, approve_tools=["refund"], chat=True)
    invoke(graph, TASK, thread)
    invoke(graph, APPROVE, thread)
    invoke(graph, APPROVE, thread)
    undo(graph, thread, [read_changes(graph, thread)[0]["id"]])
    with pytest.raises(ConflictError, match="refund was undone"):
        invoke(graph, APPROVE, thread)
    assert desk.made == [1, 2]

    asked, output = len(desk.model.calls), invoke(graph, TASK, thread)
    assert 'refund[{"amount": 1}] has since been undone' in desk.model.calls[asked].text
    while "__interrupt__" in output:
        output = invoke(graph, APPROVE, thread)
    # Reflexion's tool is safe to repeat, so its refund of 2 is not held.
    assert desk.made == ([1, 2, 1, 2, 3] if name == "reflexion" else [1, 2, 1, 3])
