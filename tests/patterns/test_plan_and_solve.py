import threading

import pytest
from pydantic import BaseModel

from agentgraphs import Budget, ConfigError, create_plan_and_solve
from agentgraphs.patterns.plan_and_solve import STYLES, stated_answer
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

pytestmark = pytest.mark.sample(1)

TASK = {"task": "How many apples are left?"}
LONG_PLAN = "\n".join(f"Step {n}: take one away." for n in range(1, 13)) + "\nSo 7 remain."


def test_a_plan_of_any_length_costs_two_calls_at_most():
    with ScriptedModel({"planner": [LONG_PLAN], "extractor": ["7"]}) as model:
        out = create_plan_and_solve(model).invoke(TASK)
    assert (out["answer"], out["plan"], out["usage"]["model_calls"]) == ("7", LONG_PLAN, 2)
    assert LONG_PLAN in model.calls[1].question


def test_a_stated_answer_needs_no_extraction():
    with ScriptedModel({"planner": ["10 - 3 = 7\nAnswer: 7"]}) as model:
        assert create_plan_and_solve(model).invoke(TASK)["answer"] == "7"


@pytest.mark.parametrize(
    ("working", "stated"),
    [
        ("So the answer is 3.5.", "3.5"),
        ("**Final Answer:** New York", "New York"),
        ("**Answer**: **-4**", "-4"),
        ("Answer:\n(B)", "(B)"),
        ("The answer is: $\\boxed{42}$.", "42"),
        ("Answer: 5\nNo, wait.\nAnswer: 6", "6"),
        ("Answer: She has 7 left.", None),
        ("The answer is not clear.", None),
        ("The answer is 5.\nBut that leaves out the pears.", None),
        ("Answer: ...", None),
        ("", None),
    ],
)
def test_only_a_bare_closing_answer_counts_as_stated(working, stated):
    assert stated_answer(working) == stated


def test_the_vote_is_over_extracted_answers():
    workings = ["One way.\nAnswer: 7", "Another.\nAnswer: 9", "That leaves seven of them."]
    with ScriptedModel({"planner": workings, "extractor": ["7"]}) as model:
        out = create_plan_and_solve(model, samples=3).invoke(TASK)
    assert (out["answer"], out["votes"]) == ("7", {"7": 2, "9": 1})
    assert "Another" not in out["plan"]


@pytest.mark.parametrize("forms", [("$1,200.00", "1200"), ("The Nile", "nile"), ("(B)", "b")])
def test_forms_of_one_answer_vote_together(forms):
    model = ScriptedModel([f"Answer: {text}" for text in ("120", *forms)])
    out = create_plan_and_solve(model, samples=3).invoke(TASK)
    assert out["answer"] in forms
    assert list(out["votes"].values()) == [2, 1]


def test_samples_are_drawn_together():
    barrier = threading.Barrier(3, timeout=10)
    model = ScriptedModel(lambda _: (barrier.wait(), "Answer: 7")[1])
    assert create_plan_and_solve(model, samples=3).invoke(TASK)["votes"] == {"7": 3}


@pytest.mark.parametrize("style", ["plan_and_solve_plus", "plan_and_solve", "chain_of_thought"])
def test_each_style_asks_in_its_own_words(style):
    model = ScriptedModel(["Answer: 7"])
    create_plan_and_solve(model, style=style).invoke(TASK)
    assert model.calls[0].question.endswith(STYLES[style])


@pytest.mark.parametrize("reply", ["7", "Answer: 7", "The answer is 7."])
def test_direct_is_one_call_and_ignores_tools(reply):
    model = ScriptedModel([reply])
    graph = create_plan_and_solve(model, [calculator], style="direct", budget=Budget(model_calls=1))
    out = graph.invoke(TASK)
    assert (out["answer"], out["stop_reason"], out["steps"]) == ("7", "done", [])
    assert "calculator" not in model.calls[0].text


def test_two_calls_are_budget_enough_even_for_a_structured_answer():
    class Count(BaseModel):
        apples: int

    model = ScriptedModel({"planner": [LONG_PLAN], "extractor": ['{"apples": 7}']})
    graph = create_plan_and_solve(model, response_format=Count, budget=Budget(model_calls=2))
    out = graph.invoke(TASK)
    assert (out["output"], out["stop_reason"]) == ({"apples": 7}, "done")


def test_the_samples_that_the_budget_allows_still_vote():
    model = ScriptedModel(lambda _: "Answer: 7")
    out = create_plan_and_solve(model, samples=9, budget=Budget(model_calls=4)).invoke(TASK)
    assert (out["votes"], out["stop_reason"]) == ({"7": 3}, "budget")


@pytest.mark.parametrize("setting", [{"style": "ps"}, {"samples": 0}, {"review_plan": True}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ConfigError, match=r"style|samples|review"):
        create_plan_and_solve(ScriptedModel([]), **setting)


@pytest.mark.parametrize(("calls", "answer"), [(2, "7"), (1, "There are 7 apples left.")])
def test_a_direct_sentence_is_shortened_if_the_budget_allows(calls, answer):
    model = ScriptedModel({"solver": ["There are 7 apples left."], "extractor": ["7"]})
    graph = create_plan_and_solve(model, style="direct", budget=Budget(model_calls=calls))
    out = graph.invoke(TASK)
    assert (out["answer"], out["stop_reason"]) == (answer, "done")
