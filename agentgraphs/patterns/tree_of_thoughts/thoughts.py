"""The ways to propose and to rate thoughts: by a model, or by a function of the user's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal

from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.markers import after_marker
from agentgraphs.core.prompt.replies import read_answer, read_lines, read_whole, whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import describe, shorten
from agentgraphs.core.tool.adapters import invoke_function
from agentgraphs.errors import ConfigError, ReplyError
from agentgraphs.patterns.shared.judge import Score, Verdict, as_verdict

Proposer = Literal["list", "sample"] | Callable[[str, list[str]], Any]
"""A function takes the task and the thoughts so far, and returns the thoughts that may follow."""
Rater = Literal["value", "vote"] | Callable[[str, list[str]], Any]
"""A function takes the task and a path of thoughts, and returns a number or a `Score`."""

# The paper's proportions: one "sure" outweighs any few of "likely".
WORTH = {"sure": 1.0, "likely": 0.05, "impossible": 0.0}

_OUTLOOK = re.compile(r"\b(not sure|not likely|unlikely|not possible|impossible|likely|sure)\b")
_SAME_AS = {"not sure": "likely"}


def read_outlook(text: str) -> Score:
    if not (words := _OUTLOOK.findall(text.lower())):
        raise ValueError("End with one of these words: sure, likely, impossible.")
    return Score(WORTH.get(_SAME_AS.get(words[-1], words[-1]), 0.0), False, text)


def read_thoughts(text: str) -> list[str]:
    """One thought a line, or one answer of any length below a bare "Answer:"."""
    first, _, rest = text.partition("\n")
    if after_marker(first, "answer") == "" and rest.strip():
        return [f"Answer: {rest.strip()}"]
    return read_lines(text)


def read_vote(text: str, choices: int) -> int:
    named = re.findall(r"\bbest\b[^\d\n]{0,20}(\d{1,4})", text, re.IGNORECASE)
    numbers = named or re.findall(r"\A\W*(?:choice )?(\d{1,4})\W*\Z", text, re.IGNORECASE)
    if not numbers or not 1 <= int(numbers[-1]) <= choices:
        raise ValueError(f"End with 'Best:' and a number from 1 to {choices}.")
    return int(numbers[-1]) - 1


_NO_THOUGHTS = "(none)"
_SO_FAR = "Task: {task}\nSteps so far:\n{thoughts}"
PROPOSER = Prompt(
    "proposer",
    system="List up to {branches} different steps that could come next, one a line, each with "
    "what it gives. They are alternatives, not a sequence. If the steps so far settle the task, "
    f"write 'Answer:' on a line of its own instead, and your answer below it. {FULL_ANSWER}",
    user=_SO_FAR,
    output=read_thoughts,
    salvage=whole_lines,
)
SAMPLER = Prompt(
    "sampler",
    role="proposer",
    system="Write the next step towards solving the task, with what it gives, and no more. If "
    f"the steps so far settle it, write 'Answer:' and your answer instead. {FULL_ANSWER}",
    user=_SO_FAR,
    output=read_whole,
    varied=True,
)
FINISHER = Prompt(
    "finisher",
    role="solver",
    system="Finish the task from the steps so far, which the user does not see. Reply with "
    f"'Answer:' and your answer. {FULL_ANSWER}",
    user=_SO_FAR,
    output=read_answer,
)
RATER = Prompt(
    "rater",
    system="Can the task be solved by going on from these steps? Look ahead in a sentence or "
    "two, then end with one word: sure, likely or impossible.",
    user=_SO_FAR + "\nLook ahead, then say sure, likely or impossible.",
    output=read_outlook,
)
VOTER = Prompt(
    "voter",
    role="rater",
    system="Which choice is the most promising start on the task? Compare them in brief, then "
    "end with 'Best:' and its number.",
    user="Task: {task}\n\n{choices}",
)
PROMPTS: list[Prompt[Any]] = [PROPOSER, SAMPLER, FINISHER, RATER, VOTER]


def answer_in(thought: str) -> str | None:
    """The answer, if the thought is one."""
    return after_marker(thought, "answer") or None


def show(thoughts: Sequence[str]) -> str:
    return "\n".join(thoughts) or _NO_THOUGHTS


async def propose(
    run: Run, proposer: Proposer, thoughts: list[str], branches: int, *, is_last: bool
) -> list[str]:
    """What may follow these thoughts. A model's last thought is always an answer."""
    if callable(proposer):
        return _check_thoughts(await invoke_function(run, proposer, run.task, list(thoughts)))
    try:
        if is_last:
            finisher = replace(FINISHER, varied=proposer == "sample")
            return [f"Answer: {await ask(run, finisher, thoughts=show(thoughts))}"]
        if proposer == "sample":
            return [await ask(run, SAMPLER, thoughts=show(thoughts))]
        listed = await ask(run, PROPOSER, thoughts=show(thoughts), branches=branches)
    except ReplyError:
        return []
    # A small model may copy the prompt's placeholder for having no thoughts yet.
    return [thought for thought in listed if thought != _NO_THOUGHTS][:branches]


async def rate(run: Run, rater: Rater, thoughts: list[str], *, varied: bool) -> Verdict:
    """How promising a path is. One that the model cannot rate stays open, as if "likely"."""
    if callable(rater):
        rating = await invoke_function(run, rater, run.task, list(thoughts))
        if not isinstance(rating, Real | Score):
            shown = shorten(repr(rating), 200)
            raise ConfigError(f"A rater must return a number or a Score, not {shown}.")
        return as_verdict(rating if isinstance(rating, Score) else Score(float(rating), False))
    try:
        return as_verdict(await ask(run, replace(RATER, varied=varied), thoughts=show(thoughts)))
    except ReplyError as error:
        return as_verdict(Score(WORTH["likely"], False, describe(error)))


async def vote(run: Run, paths: Sequence[list[str]], *, varied: bool) -> int | None:
    """The index of the path that the model prefers, or None if it spoils its vote."""
    if len(paths) == 1:
        return 0
    voter = replace(VOTER, varied=varied).giving(partial(read_vote, choices=len(paths)))
    choices = "\n\n".join(f"Choice {n}:\n{show(path)}" for n, path in enumerate(paths, 1))
    try:
        return await ask(run, voter, choices=choices)
    except ReplyError:
        return None


def _check_thoughts(thoughts: Any) -> list[str]:
    if isinstance(thoughts, list | tuple) and all(isinstance(item, str) for item in thoughts):
        return [thought.strip() for thought in thoughts if thought.strip()]
    shown = shorten(repr(thoughts), 200)
    raise ConfigError(f"A proposer must return a list of texts, not {shown}.")
