"""Approvals in a program: asked for together, each for one call, at any depth."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

from agentgraphs import Budget, create_program, create_rewoo
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, REJECT, code, used, waiting
from tests.program.shop import shop as shop

pytestmark = pytest.mark.sample(1)

GATED = {"approve_tools": ["pay"]}
LOOP = "answer([pay(who) for who in look('abc')])"


def edit(who):
    return {"type": "edit", "edited_action": {"name": "pay", "args": {"who": who}}}


def test_a_loops_calls_are_asked_for_together_and_get_the_ids_that_were_shown(shop):
    output = shop.run(LOOP, **GATED)
    asked = waiting(output)
    assert (list(asked), shop.paid) == (["A", "B", "C"], [])
    assert used(shop.decide_all(output)) == (1, 4, 4)
    assert (shop.looked, shop.paid) == (
        ["abc", "abc"],
        ["A", "B", "C"],
    )  # Read again, counted once.
    assert shop.call_ids == [pause.value["tool_call_id"] for pause in asked.values()]
    assert len(set(shop.call_ids)) == 3


@pytest.mark.parametrize(("order", "paid"), [("ABC", [1, 2, 3]), ("CAB", [0, 1, 3])])
def test_decided_one_at_a_time_the_calls_keep_their_order(shop, order, paid):
    asked = waiting(shop.run(LOOP, **GATED))
    for who, count in zip(order, paid, strict=True):
        assert waiting(shop.invoke(None)).keys() == asked.keys()
        output = shop.resume({asked.pop(who).id: APPROVE})
        assert (waiting(output).keys(), shop.paid) == (asked.keys(), ["A", "B", "C"][:count])
    assert used(output) == (1, 4, 4)


def test_a_decision_with_no_id_serves_one_call(shop):
    shop.run("answer(pay(pay('a')))", **GATED)
    assert list(waiting(shop.resume(APPROVE))) == list(waiting(shop.invoke(None))) == ["paid a"]
    assert shop.paid == ["a"]
    assert shop.resume(APPROVE)["answer"] == "paid paid a"


def test_a_decision_with_no_id_is_refused_for_several_and_serves_the_last(shop):
    asked = waiting(shop.run(LOOP, **GATED))
    with pytest.raises(RuntimeError, match="interrupt id"):
        shop.resume(APPROVE)
    shop.resume({asked["A"].id: APPROVE, asked["C"].id: APPROVE})
    assert shop.paid == ["A"]
    shop.resume(APPROVE)
    assert shop.paid == ["A", "B", "C"]


def test_identical_calls_each_need_a_decision(shop):
    source = (
        "for n in range(3):\n    try:\n        pay('a')\n    except PermissionError:\n        pass"
    )
    pauses = shop.run(source, **GATED)["__interrupt__"]
    decisions = zip(pauses, [APPROVE, REJECT, REJECT], strict=True)
    output = shop.resume({pause.id: decision for pause, decision in decisions})
    statuses = [result["status"] for result in output["results"].values()]
    assert (sorted(statuses), shop.paid) == (["ok", "rejected", "rejected"], ["a"])


def test_an_uncaught_rejection_stops_later_calls_that_were_approved(shop):
    asked = waiting(shop.run(LOOP, **GATED))
    output = shop.resume({p.id: REJECT if who == "B" else APPROVE for who, p in asked.items()})
    assert (output["answer"], shop.paid, used(output)) == ("Explained.", ["A"], (2, 2, 3))


def test_a_decision_never_serves_other_arguments(shop):
    source = "who = 'b'\ntry:\n    pay('a')\nexcept PermissionError:\n    who = 'c'\npay(who)"
    asked = waiting(shop.run(source, **GATED))
    output = shop.resume({p.id: REJECT if who == "a" else APPROVE for who, p in asked.items()})
    assert (list(waiting(output)), shop.paid) == (["c"], [])


def test_an_edit_and_a_reply_reach_the_program_and_its_replay(shop):
    asked = waiting(shop.run("got = [pay('a'), pay('b')]", "answer(' '.join(got))", **GATED))
    reply = {"type": "respond", "message": "by hand"}
    output = shop.resume({asked["a"].id: edit("z"), asked["b"].id: reply})
    assert (output["answer"], shop.paid) == ("paid z by hand", ["z"])
    assert (output["steps"][0]["args"], output["steps"][0]["edited"]) == ({"who": "z"}, True)


@pytest.mark.parametrize("again", ["a", "z"])
def test_a_rewritten_program_does_not_ask_again_for_a_call_that_was_edited(shop, again):
    shop.run("pay('a')\nlook('bad')", f"pay('b')\npay({again!r})", "answer('Done.')", **GATED)
    output = shop.resume(edit("z"))
    assert list(waiting(output)) == ["b"]
    assert (shop.decide_all(output)["answer"], shop.paid) == ("Done.", ["z", "b"])


@pytest.mark.parametrize("budget", [Budget(tool_calls=3), Budget(steps=3)])
def test_nobody_is_asked_about_a_call_that_the_budget_rules_out(shop, budget):
    asked = waiting(shop.run(LOOP, budget=budget, **GATED))
    assert list(asked) == ["A", "B"]
    shop.resume({asked["A"].id: APPROVE})
    output = shop.resume({asked["B"].id: APPROVE})
    assert (output["stop_reason"], shop.paid, used(output)[1]) == ("budget", ["A", "B"], 3)


def test_a_gated_read_never_starts_ahead(shop):
    output = shop.run("answer([look(key) for key in 'ab'])", approve_tools=["look"])
    assert shop.looked == []
    assert (shop.decide_all(output)["answer"], shop.looked) == ('["A", "B"]', ["a", "b"])


def nested(kind, shop, tool):
    """A pattern that calls the tool with its task."""

    def plan(call):
        task = call.question.split()[-1]
        return (
            f"#E1 = {tool}[{task}]" if kind is create_rewoo else code(f"answer({tool}({task!r}))")
        )

    model = ScriptedModel({"planner": plan, "solver": lambda _: "Answer: done"})
    reads = ["look"] if tool == "look" else []
    return kind(model, [getattr(shop, tool)], name="inner", read_only=reads)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [create_rewoo, create_program])
@pytest.mark.parametrize("tool", ["look", "pay"])
@pytest.mark.parametrize("gated", [False, True])
def test_a_nested_pattern_keeps_the_outer_gates_and_is_counted_once(shop, kind, tool, gated):
    options = {"tools": [nested(kind, shop, tool)], "approve_tools": [tool] * gated}
    output = shop.run("inner('a')\ninner('b')\nanswer('ok')", **options)
    for count in range(2 * gated):
        assert len(shop.looked + shop.paid) == count
        output = shop.resume(APPROVE)
    assert (output["answer"], sorted(shop.looked + shop.paid)) == ("ok", ["a", "b"])
    assert used(output) == (5 if kind is create_rewoo else 3, 4, 4)


def test_a_read_only_function_cannot_take_a_pattern_round_a_gate(shop):
    inner = nested(create_program, shop, "look")

    def helper(task: str):
        return inner.invoke({"task": task})["answer"]

    options = {"tools": [helper], "read_only": ["look", "helper"], "approve_tools": ["look"]}
    shop.run("answer(helper('a') + helper('b'))", **options)
    assert shop.looked == []
    shop.resume(APPROVE)
    assert shop.looked == ["a"]
    assert (shop.resume(APPROVE)["answer"], shop.looked) == ("AB", ["a", "b"])


def test_a_read_that_pauses_gets_its_own_reply(shop):
    def confirm(what: str):
        return interrupt(what)

    source = "answer(look('x') + confirm('a') + confirm('b'))"
    output = shop.run(source, tools=[confirm], read_only=["look", "confirm"])
    for what in "ab":
        assert [pause.value for pause in output["__interrupt__"]] == [what]
        output = shop.resume(what * 2)
    assert (output["answer"], shop.looked) == ("Xaabb", ["x"])


def test_a_read_only_program_can_ask_the_user(shop):
    model = ScriptedModel(lambda _: code("answer(look(ask_user('Which?')))"))
    inner = create_program(model, [shop.look], read_only=["look"], name="inner")
    [pause] = shop.run("answer(inner('Go.'))", tools=[inner])["__interrupt__"]
    assert (pause.value["question"], shop.resume("a")["answer"]) == ("Which?", "A")


class Outer(TypedDict, total=False):
    task: str
    answer: str


@pytest.mark.parametrize("outer", ["graph", "rewoo", "program"])
def test_a_program_nested_in_another_graph_asks_for_each_call(shop, outer):
    source = "for who in look('ab'):\n    pay(who)\nanswer(pay(pay('c')))"
    inner = shop.build(source, checkpointer=None, name="inner", **GATED).graph
    saver = InMemorySaver()
    if outer == "graph":
        shop.graph = StateGraph(Outer).add_node(inner).add_edge(START, "inner").compile(saver)
    elif outer == "rewoo":
        model = ScriptedModel(["#E1 = inner[Go.]", "paid paid c"])
        shop.graph = create_rewoo(model, [inner], checkpointer=saver)
    else:
        model = ScriptedModel([code("answer(inner('Go.'))")])
        shop.graph = create_program(model, [inner], checkpointer=saver)
    asked = waiting(shop.start())
    shop.resume({asked["B"].id: APPROVE})
    shop.resume({asked["A"].id: APPROVE})
    assert (list(waiting(shop.resume(APPROVE))), shop.paid) == (["paid c"], ["A", "B", "c"])
    assert list(waiting(shop.invoke(None))) == ["paid c"]
    assert (shop.resume(APPROVE)["answer"], shop.looked) == ("paid paid c", ["ab", "ab"])


@pytest.mark.parametrize(
    ("decision", "told"),
    [(edit("b"), "as a person edited it"), ({"type": "respond", "message": "No."}, "instead: No.")],
)
def test_an_answer_worded_before_a_person_changed_a_call_is_not_passed_on(shop, decision, told):
    shop.run("pay('a')\nanswer('Paid a.')", **GATED)
    output = shop.resume(decision)
    assert (output["answer"], output["stop_reason"]) == ("Explained.", "done")
    assert told in shop.model.calls[-1].question
    assert "Paid a." in shop.model.calls[-1].question.partition("may be wrong")[2]


def test_a_rejection_holds_though_an_error_came_before_its_call(shop):
    def fail():
        """Send the receipt."""
        raise ConnectionError("Reset.")

    source = "for who in 'ab':\n    pay(who)\n    fail()"
    asked = waiting(shop.run(source, "pay('b')", tools=[fail], **GATED))
    shop.resume({asked["a"].id: APPROVE, asked["b"].id: REJECT | {"message": "Never b."}})
    assert (shop.paid, shop.prompts) == (["a"], ["planner", "solver"])
    assert "Never b." in shop.model.calls[-1].question
