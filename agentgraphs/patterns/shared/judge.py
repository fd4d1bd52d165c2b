"""Judging an attempt: by the user's evaluator if there is one, else by a model."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, NotRequired

from langchain_core.runnables import Runnable
from typing_extensions import TypedDict

from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.markers import find_markers, without_markers
from agentgraphs.core.prompt.replies import whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import describe, shorten
from agentgraphs.core.tool.adapters import invoke_function, invoke_runnable
from agentgraphs.errors import ConfigError, ReplyError, ToolError

PASS_MARK = 0.9
MAX_FEEDBACK_CHARACTERS = 4_000


@dataclass(frozen=True)
class Score:
    """What an evaluator makes of an attempt.

    `value` ranks attempts, from 0 to 1. `passed` ends the search. `feedback` says what to fix.
    """

    value: float
    passed: bool
    feedback: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.value, Real) or not math.isfinite(self.value):
            raise ConfigError(f"A Score's value must be a finite number, not {self.value!r}.")
        if self.passed not in (True, False):
            raise ConfigError(f"A Score's passed must be True or False, not {self.passed!r}.")
        if not isinstance(self.feedback, str):
            raise ConfigError(f"A Score's feedback must be text, not {self.feedback!r}.")


Evaluator = Callable[..., Any] | Runnable[Any, Any]
"""A function of `(task, answer)` or `(answer)`, or a runnable, that returns a `Score` or a bool."""


class Verdict(TypedDict):
    """A `Score` as plain JSON."""

    value: float
    passed: bool
    feedback: str


class Attempt(Verdict):
    """An answer and what was made of it."""

    answer: str
    lesson: NotRequired[str]


_NUMBER = r"[*_\s]*+(\d+(?:\.\d+)?)(?:\s*+[/\uff0f]\s*+([1-9]\d*))?"
_SCORE = re.compile(_NUMBER)
_SCORE_IN_PROSE = re.compile(rf"\bscore[*_]*+ (?:is|of):?{_NUMBER}", re.IGNORECASE)
_VERDICT = re.compile(r"[*_\s]*+(pass|fail)", re.IGNORECASE)


def read_score(text: str) -> Score:
    """A critique, then a score out of 10 or a verdict, or both. Earlier ones may be quotations."""
    scores = _marked(text, "score", _SCORE) or list(_SCORE_IN_PROSE.finditer(text))
    verdicts = _marked(text, "verdict", _VERDICT)
    if not scores and not verdicts:
        raise ValueError("End with 'Score:' and a number from 0 to 10.")
    approved = bool(verdicts) and verdicts[-1][1].lower() == "pass"
    value = float(scores[-1][1]) / float(scores[-1][2] or 10) if scores else float(approved)
    if not value <= 1:
        raise ValueError("The score must be from 0 to 10.")
    lines = [line for line in text.split("\n") if not find_markers(line, "score", "verdict")]
    critique = without_markers("\n".join(lines), "critique")
    return Score(value, approved if verdicts else value >= PASS_MARK, critique)


def _marked(text: str, word: str, value: re.Pattern[str]) -> list[re.Match[str]]:
    markers = find_markers(text, word, at="word")
    return [found for marker in markers if (found := value.match(text, marker.end))]


def whole_verdict(text: str) -> str:
    """A cut-off reply up to its score and verdict, if it went through all of its form first."""
    lines = whole_lines(text)
    markers = find_markers(lines, "critique", "score", "verdict")[:3]
    if [marker.word for marker in markers] != ["critique", "score", "verdict"] or markers[0].start:
        return ""
    return lines[: markers[2].end] + lines[markers[2].end :].partition("\n")[0]


JUDGE = Prompt(
    "judge",
    system="Judge whether the answer is right and does all that the task asks. Check its facts, "
    "its sums and any action that it claims against the results. Reply with 'Critique:' and "
    "what is wrong, missing or unsupported, then 'Score:' from 0 to 10, then 'Verdict: pass' or "
    "'Verdict: fail'. Fail it for a fault that matters to the user, not for its style.",
    user="Task: {task}\nResults:\n{results}\nAnswer: {answer}",
    output=read_score,
    salvage=whole_verdict,
)


async def judge(
    run: Run,
    evaluator: Evaluator | None,
    answer: str,
    steps: Sequence[Step] = (),
    results: Mapping[str, Result] | None = None,
    *,
    prompt: Prompt[Score] = JUDGE,
) -> Verdict:
    """Judge an answer, with the calls that led to it. One that cannot be judged has failed."""
    own = {step["id"]: results[step["id"]] for step in steps if results and step["id"] in results}
    try:
        if evaluator is None:
            score = await ask(
                run, prompt, answer=answer, results=Evidence.of(steps, own, run.tools)
            )
        elif isinstance(evaluator, Runnable):
            attempt = {"task": run.task, "answer": answer, "steps": list(steps), "results": own}
            score = await invoke_runnable(run, evaluator, attempt)
        else:
            args = (run.task, answer) if _takes_task(evaluator) else (answer,)
            score = await invoke_function(run, evaluator, *args)
    except (ReplyError, ToolError) as error:
        score = Score(0, False, f"The attempt could not be judged. {describe(error)}")
    return as_verdict(score)


def as_verdict(score: Any) -> Verdict:
    given: Any = asdict(score) if isinstance(score, Score) else score
    match given:
        case bool(passed):
            score = Score(float(passed), passed)
        case {"value": value, "passed": passed}:
            score = Score(value, passed, given.get("feedback", ""))
        case _:
            raise ConfigError(
                "An evaluator must return Score(value, passed, feedback) or a bool, "
                f"not {shorten(repr(score), 200)}."
            )
    feedback = shorten(score.feedback, MAX_FEEDBACK_CHARACTERS)
    return Verdict(value=float(score.value), passed=bool(score.passed), feedback=feedback)


def best_attempt(attempts: Sequence[Attempt]) -> Attempt | None:
    """One that passed, else the highest in value. A tie goes to the later, which knew more."""
    answered = [attempt for attempt in reversed(attempts) if attempt["answer"]]
    return max(answered, key=lambda attempt: (attempt["passed"], attempt["value"]), default=None)


def check_evaluator(evaluator: Any) -> None:
    if evaluator is None or isinstance(evaluator, Runnable):
        return
    if not (accepts(evaluator, 1) or accepts(evaluator, 2)):
        raise ConfigError(
            "evaluator must be a function of (task, answer) or of (answer), or a runnable, "
            f"not {evaluator!r}."
        )


def accepts(function: Any, count: int) -> bool:
    """Whether this is a function that can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True


def _takes_task(evaluator: Callable[..., Any]) -> bool:
    # In `check(answer, strict=True)`, the second parameter is not for us.
    return not accepts(evaluator, 1) or (accepts(evaluator, 0) and accepts(evaluator, 2))
