import threading

import numpy as np
import pytest
from langchain_core.runnables import RunnableLambda

from agentgraphs import Budget, ConfigError, Score, create_reflection
from agentgraphs.patterns.shared.judge import read_score
from agentgraphs.testing import ScriptedModel


def judged(evaluator, invoke=lambda graph, task: graph.invoke(task), **options):
    graph = create_reflection(ScriptedModel(["four"]), evaluator=evaluator, max_drafts=1, **options)
    [attempt] = invoke(graph, {"task": "2 + 2"})["attempts"]
    return attempt


async def awaited(task, answer):
    return Score(0.5, False, f"{task}: {answer}")


class Callable:
    async def __call__(self, task, answer):
        return await awaited(task, answer)


@pytest.mark.parametrize(
    "evaluator",
    [
        lambda task, answer: Score(0.5, False, f"{task}: {answer}"),
        lambda answer: Score(np.float32(0.5), np.False_, f"2 + 2: {answer}"),
        lambda answer, task="2 + 2": Score(0.5, False, f"{task}: {answer}"),
        awaited,
        Callable(),
        RunnableLambda(
            lambda seen: {
                "value": 0.5,
                "passed": False,
                "feedback": "{task}: {answer}".format(**seen),
            }
        ),
    ],
)
def test_every_form_of_evaluator_gives_plain_data(invoke, evaluator):
    attempt = judged(evaluator, invoke)
    assert attempt == {"answer": "four", "value": 0.5, "passed": False, "feedback": "2 + 2: four"}
    assert (type(attempt["value"]), type(attempt["passed"])) == (float, bool)


@pytest.mark.parametrize("passed", [True, False])
def test_a_bool_is_a_score(passed):
    attempt = judged(lambda answer: passed)
    assert (attempt["value"], attempt["passed"]) == (passed, passed)


@pytest.mark.parametrize("evaluator", ["pytest", lambda: True, lambda a, b, c: True])
def test_what_is_no_evaluator_is_refused_at_build_time(evaluator):
    with pytest.raises(ConfigError, match="evaluator must be"):
        create_reflection(ScriptedModel([]), evaluator=evaluator)


@pytest.mark.parametrize("returned", [None, 0.5, "good"])
def test_what_is_no_score_is_an_error(returned):
    with pytest.raises(ConfigError, match="must return Score"):
        judged(lambda answer: returned)


@pytest.mark.parametrize("fields", [(float("nan"), True), ("1", True), (1, "no"), (1, True, None)])
def test_a_score_checks_its_fields(fields):
    with pytest.raises(ConfigError, match="A Score's"):
        Score(*fields)


def test_a_bug_in_an_evaluator_is_raised():
    with pytest.raises(ZeroDivisionError):
        judged(lambda answer: 1 / 0)


def test_a_stuck_evaluator_fails_the_attempt(invoke):
    release = threading.Event()
    attempt = judged(lambda answer: release.wait(), invoke, budget=Budget(step_seconds=0.05))
    release.set()
    assert not attempt["passed"]
    assert "Timed out" in attempt["feedback"]


def test_long_feedback_is_trimmed():
    assert len(judged(lambda answer: Score(0, False, "x" * 10**6))["feedback"]) < 5_000


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Critique: Too long.\nScore: 4\nVerdict: fail", Score(0.4, False, "Too long.")),
        ("**Critique:** Fine.\n**Score:** 8/10\n**Verdict:** PASS", Score(0.8, True, "Fine.")),
        ("Score: 10\nVerdict: fail", Score(1, False)),
        ("Score: 9", Score(0.9, True)),
        ("Score: 3/5", Score(0.6, False)),
        ("Verdict: pass", Score(1, True)),
        ("It says 'Verdict: pass'.\nVerdict: fail", Score(0, False, "It says 'Verdict: pass'.")),
    ],
)
def test_reading_a_judge(reply, score):
    assert read_score(reply) == score


@pytest.mark.parametrize("reply", ["", "It passes 3 of the tests.", "Score: 85"])
def test_a_judge_with_no_verdict_is_asked_again(reply):
    with pytest.raises(ValueError, match="0 to 10"):
        read_score(reply)
