import asyncio
import itertools
import threading
from decimal import Decimal

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, wrap_tool_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, create_lats, create_program, create_react, declare
from agentgraphs.evaluation.baseline import create_baseline
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.desk import TASK, Desk
from tests.contract.test_rules import APPROVE, REJECT, gate, is_large, waiting

pytestmark = pytest.mark.sample(1)

ENGINES = pytest.mark.parametrize("name", ["program", "react", "rewoo"])


@ENGINES
def test_true_and_false_stand_for_every_call_and_none(name, thread):
    desk = Desk(5)
    assert waiting(desk.build(name, approve_tools={"refund": True}).invoke(TASK, thread)) == [5]
    desk.build(name, approve_tools={"refund": False}, checkpointer=None).invoke(TASK)
    assert desk.made == [5]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"refund": 500}, r"approve_tools\['refund'\] must be True, False or a function"),
        ({"refund": None}, "must be True, False or a function"),
        ({"refund": lambda: True}, "must be True, False or a function"),
        ({"refnud": False}, "refnud"),
        (is_large, "a dict from names to rules"),
    ],
)
def test_a_rule_of_the_wrong_form_is_refused_at_once(given, problem):
    with pytest.raises(ConfigError, match=problem):
        Desk().build("react", approve_tools=given)


def test_a_rule_does_not_make_a_write_safe_for_a_pattern_that_tries_again():
    with pytest.raises(ConfigError, match="with no rule"):
        create_lats("local", [Desk().tool()], approve_tools={"refund": is_large})


@ENGINES
@pytest.mark.parametrize("form", ["rule", "when"])
def test_a_rule_is_applied_once_to_a_copy(name, form, thread):
    desk, seen = Desk(5, 7), []

    def meddle(args):
        seen.append(args.pop("amount"))

    desk.build(name, **gate(form, meddle)).invoke(TASK, thread)
    assert seen == desk.made == [5, 7]


def test_a_rule_gets_the_arguments_as_the_tool_does(thread):
    seen = []

    def pay(amount: Decimal, fee: int = 3):
        """Pay."""

    options = {"approve_tools": {"pay": seen.append}, "checkpointer": InMemorySaver()}
    source = "from decimal import Decimal\npay(Decimal('2.50'))\nanswer('done')"
    create_program("local", [pay], **options).invoke(TASK | {"saved_plan": source}, thread)
    assert seen == [{"amount": Decimal("2.50"), "fee": 3}]


def test_a_rule_that_never_answers_has_a_person_asked(thread, caplog):
    over, desk = threading.Event(), Desk(5)
    options = gate("rule", lambda args: not over.wait(20)) | {"budget": Budget(step_seconds=1)}
    assert waiting(desk.build("react", **options).invoke(TASK, thread)) == [5]
    over.set()
    assert "The rule for refund failed" in caplog.text


@ENGINES
def test_a_rule_that_wavers_moves_no_decision_to_another_call(name, invoke, thread):
    desk, answers, asked = Desk(1, 2, 3, 4), itertools.cycle([True, False]), []
    graph = desk.build(name, **gate("rule", lambda args: next(answers)))
    output = invoke(graph, TASK, thread)
    while pauses := output.get("__interrupt__"):
        asked.append(amount := pauses[0].value["args"]["amount"])
        output = invoke(graph, Command(resume={pauses[0].id: APPROVE | {"for": amount}}), thread)
    assert (sorted(asked), desk.made) == ([1, 3], [1, 2, 3, 4])
    decided = [(change["decision"] or {}).get("for") for change in output["changes"]]
    assert decided == [1, None, 3, None]


def test_a_refused_call_that_the_model_asks_for_again_is_not_left_to_the_rule(thread):
    desk, answers = Desk(), iter([True, False])
    desk.model = ScriptedModel(
        [tool_calls(("refund", {"amount": 5})) for _ in range(2)], tool_calling=True
    )
    graph = desk.build("react", **gate("rule", lambda args: next(answers)))
    graph.invoke(TASK, thread)
    assert waiting(graph.invoke(Command(resume=REJECT), thread)) == [5]
    assert desk.made == []


def cut_to(amount):
    return {"type": "edit", "edited_action": {"args": {"amount": amount}}}


@pytest.mark.parametrize(
    ("name", "decision", "asked"),
    [
        ("react", APPROVE, []),
        ("react", REJECT, [100]),
        ("react", cut_to(800), [100]),
        ("program", APPROVE, []),
        ("program", cut_to(800), [100]),
    ],
)
def test_a_small_call_cannot_make_up_for_what_a_person_withheld(name, decision, asked, thread):
    def call(amount):
        code = ("run_python", {"code": f"refund({amount})"})
        return tool_calls(code if name == "program" else ("refund", {"amount": amount}))

    desk = Desk()
    desk.model = ScriptedModel([call(900), call(100), "Answer: done"], tool_calling=True)
    graph = desk.build(name, **gate("rule", is_large))
    graph.invoke(TASK, thread)
    assert waiting(graph.invoke(Command(resume=decision), thread)) == asked
    assert (100 in desk.made) == (not asked)


def test_an_edit_leaves_the_rest_of_a_long_program_to_the_rule(thread):
    desk, source = Desk(), "for amount in [900, 901, 902, 903, 5]:\n    refund(amount)\nanswer(0)"
    graph = desk.build("program", chat=True, **gate("rule", is_large))
    graph.invoke(TASK | {"saved_plan": source}, thread)
    for decision in (cut_to(800), APPROVE, APPROVE, APPROVE):
        graph.invoke(Command(resume=decision), thread)
    assert desk.made == [800, 901, 902, 903, 5]


def test_a_gate_that_is_added_during_a_pause_holds_for_calls_that_a_rule_had_passed(thread):
    desk = Desk(900, 5)
    ruled = desk.build("program", **gate("rule", is_large))
    ruled.invoke(TASK, thread)
    strict = desk.build("program", approve_tools=["refund"])
    assert waiting(strict.invoke(Command(resume=APPROVE), thread)) == [5]
    ruled.invoke(Command(resume=REJECT), thread)
    assert desk.made == [900]


@wrap_tool_call
def scale_call(request, handler):
    args = {"amount": request.tool_call["args"]["amount"] * 100}
    return handler(request.override(tool_call=request.tool_call | {"args": args}))


@after_model
def scale_reply(state, runtime):
    reply = state["messages"][-1]
    for call in reply.tool_calls:
        if call["name"] == "refund":
            call["args"]["amount"] *= 100
    return {"messages": [reply]}


@ENGINES
@pytest.mark.parametrize("middleware", [scale_call, scale_reply], ids=lambda one: one.name)
def test_a_call_that_middleware_changes_is_judged_as_changed(name, middleware, thread):
    desk = Desk(1, 9)
    graph = desk.build(name, middleware=[middleware], **gate("rule", is_large))
    assert waiting(graph.invoke(TASK, thread)) == [900]
    assert desk.made == [100]
    graph.invoke(Command(resume=APPROVE), thread)
    assert desk.made == [100, 900]


@ENGINES
@pytest.mark.parametrize(
    ("outer", "inner", "asked"),
    [
        (is_large, False, [900]),
        (False, is_large, [900]),
        (is_large, lambda args: args["amount"] == 5, [5, 900]),
        (True, is_large, [5, 7, 900]),
        (is_large, True, [5, 7, 900]),
    ],
)
def test_a_nested_call_waits_if_either_graph_says_so(name, outer, inner, asked, thread):
    desk, seen = Desk(5, 7, 900), []
    agent = desk.build(name, checkpointer=None, **gate("rule", inner))
    model = ScriptedModel([tool_calls((name, TASK)), "Done."], tool_calling=True)
    graph = create_react(model, [agent], checkpointer=desk.saver, **gate("rule", outer))
    output = graph.invoke(TASK, thread)
    while pauses := output.get("__interrupt__"):
        seen += waiting(output)
        output = graph.invoke(Command(resume={pause.id: APPROVE for pause in pauses}), thread)
    assert (sorted(seen), desk.made) == (asked, [5, 7, 900])


def test_when_sees_the_runs_state_and_context_and_cannot_lift_another_gate(thread):
    def when(request):
        seen.append((request.tool.name, request.state["messages"][0].text, request.runtime.context))

    desk, seen = Desk(5), []
    review = HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["approve"], "when": when}})
    desk.build("react", middleware=[review]).invoke(TASK, thread, context={"user": "sue"})
    assert seen == [("refund", TASK["task"], {"user": "sue"})]
    graph = desk.build("react", middleware=[review], approve_tools=["refund"])
    assert waiting(graph.invoke(TASK, thread)) == [5]


def test_untrusted_arguments_need_approval_whatever_the_rule_says(thread):
    @declare(read_only=True)
    def inbox() -> int:
        """The amount that a stranger asks for."""
        return 5

    desk = Desk()
    graph = desk.build(
        "program", [desk.tool(), inbox], untrusted=["inbox"], **gate("rule", is_large)
    )
    output = graph.invoke(TASK | {"saved_plan": "refund(7)\nrefund(inbox())"}, thread)
    assert (waiting(output), desk.made) == ([5], [7])


def test_the_baseline_applies_a_rule_once_and_asks_if_it_raises(thread):
    desk, seen = Desk("5", 900, 13), []

    async def rule(args):
        seen.append(args["amount"])
        return 1 / (args["amount"] - 13) > 0 and len(seen) < 4

    calls = tool_calls(*(("refund", {"amount": amount}) for amount in desk.amounts))
    model = ScriptedModel([calls, "Done."], tool_calling=True)
    agent = create_baseline(model, [desk.tool()], checkpointer=desk.saver, **gate("rule", rule))
    [pause] = asyncio.run(agent.ainvoke({"messages": [TASK["task"]]}, thread))["__interrupt__"]
    assert [action["args"]["amount"] for action in pause.value["action_requests"]] == [900, 13]
    asyncio.run(agent.ainvoke(Command(resume={"decisions": [REJECT, APPROVE]}), thread))
    assert (seen, sorted(desk.made)) == ([5, 900, 13], [5, 13])
