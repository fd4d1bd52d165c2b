"""Each item of a `for each` has an outcome of its own."""

import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, create_adaptive, create_llm_compiler, create_rewoo
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Pay each.", "inputs": {"people": ["ann", "bad", "bob"]}}
PAY_EACH = "#E1 = pay[#item] for each #input.people\n"


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    def pay(who: str, slowly: bool = False):
        if who == "bad" and not slowly:
            raise ValueError("No such account.")
        threading.Event().wait(0.02 if who == "ann" else 0)
        paid.append(who)
        return f"receipt for {who}"

    def file(receipts: list[str]):
        return receipts

    return [pay, file]


def test_the_items_that_worked_are_kept_and_shown(tools):
    model = ScriptedModel([PAY_EACH, "Answer: Two are paid."])
    result = create_rewoo(model, tools, max_replans=0).invoke(TASK)["results"]["E1"]
    assert result["status"] == "failed"
    assert result["value"] == ["receipt for ann", None, "receipt for bob"]
    assert [item["status"] for item in result["items"]] == ["ok", "failed", "ok"]
    assert "1 of 3 items did not work. bad: ValueError: No such account." in result["error"]
    assert "bob: receipt for bob" in model.calls[-1].question


@pytest.mark.parametrize(
    "again", ["#E2 = pay[#item] for each #input.people\n", "#E2 = pay[ann]\n#E3 = pay[bob]\n"]
)
def test_a_later_round_does_not_repeat_them(tools, paid, again):
    joiner = ["Replan: one is unpaid.", "Answer: done"]
    model = ScriptedModel({"planner": PAY_EACH, "replan": again, "joiner": joiner})
    create_llm_compiler(model, tools).invoke(TASK)
    assert sorted(paid) == ["ann", "bob"]


def test_a_repair_runs_only_the_broken_item_and_passes_on_the_whole_list(invoke, tools, paid):
    patch = "#E3 = pay[who=#item, slowly=true] for each #input.people"
    script = {"planner": PAY_EACH + "#E2 = file[#E1]", "replan": patch, "checker": "Answer: done"}
    output = invoke(create_adaptive(ScriptedModel(script), tools), TASK)
    assert sorted(paid) == ["ann", "bad", "bob"]
    assert output["results"]["E4"]["value"] == [f"receipt for {n}" for n in ("ann", "bad", "bob")]


def test_a_repair_of_one_item_is_not_passed_on_as_the_list(tools):
    patch = "#E3 = pay[who=bad, slowly=true]"
    model = ScriptedModel(
        {"planner": PAY_EACH + "#E2 = file[#E1]", "replan": patch, "checker": "Answer: done"}
    )
    output = create_adaptive(model, tools).invoke(TASK)
    assert [result["status"] for result in output["results"].values()] == [
        "failed",
        "skipped",
        "ok",
    ]
    assert "receipt for ann" in model.calls[-1].question


def test_react_is_handed_only_the_item_that_failed(tools, paid):
    script = {"planner": PAY_EACH, "replan": PAY_EACH, "checker": "Answer: done"}
    model = ScriptedModel(script | {"text_agent": "Action: finish[It is closed.]"})
    create_adaptive(model, tools).invoke(TASK)
    [handed] = [call.question for call in model.calls if call.prompt == "text_agent"]
    assert ("bad" in handed, sorted(paid)) == (True, ["ann", "bob"])


def test_writes_are_asked_for_together_and_made_in_order(invoke, tools, paid, thread):
    gate = {"approve_tools": ["pay"], "checkpointer": InMemorySaver()}
    graph = create_rewoo(ScriptedModel([PAY_EACH, "Answer: done"]), tools, max_replans=0, **gate)
    pauses = invoke(graph, TASK, thread)["__interrupt__"]
    assert len(pauses) == 3
    invoke(graph, Command(resume={pause.id: {"type": "approve"} for pause in pauses}), thread)
    assert paid == ["ann", "bob"]


def test_a_write_that_timed_out_is_not_tried_again():
    release, started = threading.Event(), []

    def pay(who: str):
        started.append(who)
        release.wait(10)

    model = ScriptedModel({"planner": "#E1 = pay[ann]", "checker": "Answer: It is in doubt."})
    create_adaptive(model, [pay], budget=Budget(step_seconds=0.2)).invoke(TASK)
    release.set()
    assert started == ["ann"]
    assert "may have been made" in model.calls[-1].question


@pytest.mark.parametrize("create", [create_adaptive, create_llm_compiler])
def test_no_write_starts_from_a_streamed_plan_that_turns_out_invalid(create, tools, paid):
    plan = "#E1 = pay[ann]\n#E2 = pay[bob]\n#E3 = teleport[cy]\n"
    replies = {"planner": plan, "replan": "#E7 = pay[cy]\n"}
    model = ScriptedModel(lambda call: replies.get(call.prompt, "Answer: done"))
    create(model, tools).invoke(TASK)
    assert paid == ["cy"]


def pay_each(tools, people, **options):
    graph = create_rewoo(
        ScriptedModel([PAY_EACH, "Answer: Done."]), tools, max_replans=0, **options
    )
    return graph.invoke(TASK | {"inputs": {"people": people}})["results"]["E1"]


@pytest.mark.parametrize(
    "text", ["Smith, John", "Flat 2, 9 Mill Lane, Leeds", "王，小明", "A1, Lee"]
)
def test_commas_that_may_lie_within_one_item_make_no_write(tools, paid, text):
    assert "Ask for a JSON list" in pay_each(tools, text)["error"]
    assert paid == []
    assert len(pay_each(tools, text, read_only=True)["value"]) > 1


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("Smith, John; Lee, Kim", ["Smith, John", "Lee, Kim"]),
        ('"Smith, John", "Lee"', ["Smith, John", "Lee"]),
        ("A-17, B-2", ["A-17", "B-2"]),
        ("a@example.org, b@example.org", ["a@example.org", "b@example.org"]),
        ("Kim Lee", ["Kim Lee"]),
    ],
)
def test_a_clear_list_in_text_is_written_item_by_item(tools, paid, text, items):
    pay_each(tools, text)
    assert paid == items
