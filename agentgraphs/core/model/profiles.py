"""Suiting a prompt to its model: the small or large wording, and the room for results."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agentgraphs.core.model.complete import model_for, room_in
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.scoped import scoped
from agentgraphs.core.toolbox import LLM

SMALL_CONTEXT_TOKENS = 8_192

FULL_ANSWER = (
    "Make the answer as full as the task asks, in the user's language, and say plainly what "
    "failed or was not done."
)
SHORT_ANSWER = "Give the answer alone, with no explanation: a number, a name or a few words."

_SMALL_LLM = "A language model. Picks a fact out of earlier results."

_wants_short: ContextVar[bool] = ContextVar("agentgraphs_short_answers", default=False)


async def is_small(run: Run, role: str) -> bool:
    """Whether a role gets the prompts for small models.

    The option `profile` decides. By default the embedded model does, as does one of short context.
    """
    if chosen := run.setup.options.get("profile"):
        return chosen == "small"
    if run.setup.is_free(role):
        return True
    tokens = ((await model_for(run, role)).profile or {}).get("max_input_tokens")
    return bool(tokens and tokens <= SMALL_CONTEXT_TOKENS)


async def worded(run: Run, prompt: Prompt[Any]) -> Prompt[Any]:
    """The prompt with the user's overrides, in the wording that suits its model."""
    prompt = run.setup.prompts[prompt.name]
    if await is_small(run, prompt.role):
        return prompt.for_small()
    if _wants_short.get():
        return replace(prompt, system=prompt.system.replace(FULL_ANSWER, SHORT_ANSWER))
    return prompt


async def worded_tools(run: Run, prompt: Prompt[Any], tools: str) -> str:
    """A prompt's list of tools, with a narrower description of `llm` for a small model."""
    return tools.replace(LLM.description, _SMALL_LLM) if await is_small(run, prompt.role) else tools


async def room_for_evidence(run: Run, role: str) -> int:
    """How many characters of results a prompt for this role may hold."""
    return run.setup.options.get("evidence_chars") or room_in(await model_for(run, role))


async def room_for_values(run: Run, role: str) -> int:
    """The room for all of a prompt's values. A low `evidence_chars` must limit only evidence."""
    return max(room_in(await model_for(run, role)), await room_for_evidence(run, role))


@contextmanager
def short_answers(wanted: bool) -> Iterator[None]:
    """Have graphs in this block give short answers, which an evaluation can match exactly."""
    with scoped(_wants_short, wanted):
        yield
