import pytest

from agentgraphs import Budget, ConfigError, Score, create_reflection
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

TASK = {"task": "Write a motto."}


def fail(critique, score=3):
    return f"Critique: {critique}\nScore: {score}\nVerdict: fail"


def test_an_approved_first_draft_costs_two_calls_and_is_unchanged(invoke):
    with ScriptedModel(["Answer: less is more", "Verdict: pass"]) as model:
        output = invoke(create_reflection(model, [calculator]), TASK)
    assert output["answer"] == "Answer: less is more"
    assert output["usage"]["by_role"].keys() == {"writer", "critic"}


def test_the_reviser_sees_every_draft_and_critique_and_the_critic_only_the_last():
    replies = ["first", fail("Too dull."), "second", fail("Too long."), "third", "Score: 10"]
    with ScriptedModel(replies) as model:
        output = create_reflection(model, max_drafts=9).invoke(TASK)
    assert (
        "first\nCritique: Too dull.\n\nDraft:\nsecond\nCritique: Too long." in model.calls[4].text
    )
    assert "second" not in model.calls[5].question
    assert output["answer"] == "third"
    assert [attempt["passed"] for attempt in output["attempts"]] == [False, False, True]


@pytest.mark.parametrize(("scores", "best"), [((6, 2), "first"), ((4, 4), "second")])
def test_at_the_cap_the_answer_is_the_best_draft_and_never_a_critique(scores, best):
    with ScriptedModel(
        ["first", fail("No.", scores[0]), "second", fail("No.", scores[1])]
    ) as model:
        output = create_reflection(model, max_drafts=2).invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == (best, "done")


def test_an_evaluator_takes_the_critics_place():
    def short(answer):
        return Score(1 / len(answer), len(answer) < 5, "Use under five letters.")

    with ScriptedModel({"writer": ["Onwards"], "reviser": ["Go"]}) as model:
        assert create_reflection(model, evaluator=short).invoke(TASK)["answer"] == "Go"
    assert "under five letters" in model.calls[1].question


@pytest.mark.parametrize(("calls", "answer"), [(2, "first"), (3, "first"), (4, "second")])
def test_the_budget_leaves_the_latest_draft(calls, answer):
    model = ScriptedModel(["first", fail("No."), "second"])
    output = create_reflection(model, budget=Budget(model_calls=calls)).invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == (answer, "budget")


def test_a_critic_that_gives_no_verdict_neither_approves_nor_ends_the_run():
    model = ScriptedModel({"writer": ["", "first"], "critic": lambda call: "Hmm."})
    output = create_reflection(model, max_drafts=1).invoke(TASK)
    assert output["answer"] == "first"
    assert not output["attempts"][0]["passed"]


def test_the_cap_is_checked():
    with pytest.raises(ConfigError, match="max_drafts"):
        create_reflection(max_drafts=0)
