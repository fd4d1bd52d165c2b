"""In every pattern, a rule picks the calls that need approval, and cannot overrule a person."""

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.contract.cases import code_of, task_for
from tests.contract.desk import TASK, Desk

pytestmark = pytest.mark.sample(1)

APPROVE, REJECT = ({"type": kind} for kind in ("approve", "reject"))


async def is_large(args):
    return args["amount"] > 500


def gate(form, rule):
    if form == "rule":
        return {"approve_tools": {"refund": rule}}
    config = {
        "allowed_decisions": ["approve", "reject"],
        "when": lambda request: rule(request.tool_call["args"]),
    }
    return {"middleware": [HumanInTheLoopMiddleware({"refund": config})]}


def waiting(output):
    return [pause.value["args"]["amount"] for pause in output.get("__interrupt__", ())]


@pytest.mark.parametrize("form", ["rule", "when"])
def test_only_the_calls_that_a_rule_picks_wait(name, form, invoke, thread):
    desk = Desk(5, "900", 7)
    graph = desk.build(name, **gate(form, is_large))
    assert waiting(invoke(graph, TASK, thread)) == [900]
    assert desk.made == [5]
    output = invoke(graph, Command(resume=APPROVE), thread)
    assert desk.made == [5, 900, 7]
    assert [change["decision"] for change in output["changes"]] == [None, APPROVE, None]


@pytest.mark.parametrize("later", [lambda args: False, True, False], ids=["rule", "all", "none"])
def test_a_paused_call_waits_for_its_decision_whatever_the_rule_becomes(name, later, thread):
    desk = Desk(5, 900)
    desk.build(name, **gate("rule", is_large)).invoke(TASK, thread)
    graph = desk.build(name, **gate("rule", later))
    assert waiting(graph.invoke(None, thread)) == [900]
    output = graph.invoke(Command(resume=REJECT), thread)
    assert desk.made == [5]
    assert [change["status"] for change in output["changes"]][:2] == ["ok", "rejected"]


@pytest.mark.parametrize("answer", [True, False, "raise"])
def test_a_rule_judges_reads_too_and_asks_if_it_raises(searching, answer, thread):
    def rule(args):
        return args["no such key"] if answer == "raise" else answer

    graph = searching.build(approve_tools={"search": rule}, checkpointer=InMemorySaver())
    output = graph.invoke({"task": task_for("alpha")}, thread)
    assert ("__interrupt__" in output, not searching.searched) == (bool(answer), bool(answer))
    while pauses := output.get("__interrupt__"):
        output = graph.invoke(Command(resume={pause.id: APPROVE for pause in pauses}), thread)
    assert code_of("alpha") in output["answer"]
