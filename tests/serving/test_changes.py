"""Reviews, dry runs and undo in the ready graphs, in this process."""

import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, InputError, graphs
from agentgraphs.serving import policy
from agentgraphs.testing import ScriptedModel
from tests.cli.test_program import notes
from tests.cli.test_review import ALL, BANK, LOOP

APPROVE = Command(resume={"type": "approve"})
ONE_BY_ONE = "if pay('a', 1)['id'] == 'receipt-a':\n    pay('b', 2)\nanswer('Paid.')"


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "creditors.py").write_text(BANK)
    monkeypatch.setenv("AGENTGRAPHS_TOOLS", "creditors:tools")
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "saved_plan")
    yield graphs.program.copy({"checkpointer": InMemorySaver()})
    sys.modules.pop("creditors", None)
    policy._load_tools.cache_clear()


def job(source):
    return {"task": "Pay them.", "saved_plan": source}


def shown(output):
    [pause] = output["__interrupt__"]
    return [change["args"]["who"] for change in pause.value["changes"]]


@pytest.mark.parametrize(
    ("setting", "asked"), [("true", False), ("", True), ("creditors:cap", True)]
)
def test_either_side_can_ask_for_a_review_and_it_lasts_the_turn(
    program, thread, monkeypatch, setting, asked
):
    monkeypatch.setenv("AGENTGRAPHS_REVIEW_CHANGES", setting)
    output = program.invoke(job(ONE_BY_ONE), thread, context={"review_changes": asked})
    assert (shown(output), notes()) == (["a"], [])
    output = program.invoke(APPROVE, thread, context={"review_changes": False})
    assert (shown(output), notes()) == (["b"], ["a=1"])


@pytest.mark.parametrize("asked", [False, True])
def test_the_operators_rule_refuses_whatever_the_caller_asks(program, thread, monkeypatch, asked):
    monkeypatch.setenv("AGENTGRAPHS_REVIEW_CHANGES", "creditors:cap")
    output = program.invoke(job(LOOP), thread, context={"review_changes": asked})
    assert ("6 is over the limit" in output["answer"], notes()) == (True, [])


@pytest.mark.parametrize(
    ("setting", "asked"), [("true", False), ("creditors:cap", False), ("", True)]
)
def test_another_graph_is_no_way_round_a_review(program, monkeypatch, setting, asked):
    monkeypatch.setenv("AGENTGRAPHS_REVIEW_CHANGES", setting)
    context = {"model": ScriptedModel(["#E1 = mail[Hi]", "Sent."]), "review_changes": asked}
    with pytest.raises(ConfigError, match="Only the pattern program"):
        graphs.rewoo.invoke({"task": "Send it."}, context=context)
    assert notes() == []


def test_an_edit_of_the_state_cannot_drop_the_review(program, thread, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_REVIEW_CHANGES", "true")
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "state")
    program.invoke(job(LOOP), thread)
    unreviewed = program.get_state(thread).values["_turn"] | {"review_changes": False}
    with pytest.raises(ConfigError, match="must be reviewed"):
        program.invoke(Command(update={"_turn": unreviewed}, goto="tool"), thread)
    assert notes() == []


def statuses(program, thread):
    return [change["status"] for change in program.get_state(thread).values["changes"]]


def test_the_state_has_the_writes_of_a_paused_node_and_reading_leaves_the_pause(program, thread):
    program.invoke(job("pay('a', 1)\nask_user('More?')\npay('b', 2)\nanswer('')"), thread)
    assert statuses(program, thread) == ["ok"]
    program.invoke(Command(resume="Yes."), thread)
    assert statuses(program, thread) == ["ok", "ok"]
    program.invoke(job(LOOP) | {"dry_run": True}, thread)
    assert statuses(program, thread) == ["planned"] * 3


def test_a_caller_may_undo_only_if_the_operator_allows_it(program, thread, monkeypatch):
    first = program.invoke(job(LOOP), thread)["changes"][0]["id"]
    with pytest.raises(InputError, match="adding undo to AGENTGRAPHS_ALLOWED_INPUTS"):
        program.invoke({"undo": True}, thread)
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "undo")
    for wrong in ({"undo": "all"}, {"undo": False}, {"undo": True, "dry_run": True}):
        with pytest.raises(InputError, match="and nothing else"):
            program.invoke(wrong, thread)
    assert program.invoke({"undo": []}, thread)["changes"] == []
    assert [c["id"] for c in program.invoke({"undo": [first]}, thread)["changes"]] == [first]
    assert statuses(program, thread) == ["undone", "ok", "ok"]
    program.invoke({"undo": True}, thread)
    assert notes() == [*ALL, "-receipt-a", "-receipt-c", "-receipt-b"]
    assert len(program.get_state(thread).values["messages"]) == 2
