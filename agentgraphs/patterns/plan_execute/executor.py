"""The default executor, which is ReAct with the graph's tools, and when it may answer the user."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.graph.builder import Builder
from agentgraphs.core.model.profiles import is_small
from agentgraphs.core.prompt.unfinished import unmarked
from agentgraphs.core.runtime.answer_stream import AnswerStream
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.scoped import scoped
from agentgraphs.core.state import State, Update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.react import create_react
from agentgraphs.patterns.shared.agenda.brief import GAVE_UP, UNFINISHED
from agentgraphs.patterns.shared.agenda.executors import DEFAULT_NAME, Agent, Team
from agentgraphs.patterns.small.agendas import SINGLE_STEPS

_OPENING = len("**Answer:** **UNFINISHED:**")
"""How many characters of a reply show whether it is meant for the user."""

_chat: ContextVar[AnswerStream | None] = ContextVar("agentgraphs_executors_chat", default=None)


async def default_executor(run: Run) -> Agent:
    """The ReAct graph that suits the executor's model."""
    create = _for_small if await is_small(run, DEFAULT_NAME) else _for_large
    return run.setup.agent(create, DEFAULT_NAME)


async def may_answer(team: Team, run: Run) -> bool:
    """Whether the executor's reply is as good an answer as the replanner or the solver would give.

    It is not if the caller chose who words the answer or how, or if it must cite its sources. In a
    turn that an earlier release stored, the executor may have been asked only for a report.
    """
    is_customised = any(map(run.setup.options.get, ("models", "prompts", "cite")))
    return not (is_customised or run.is_old_turn) and await team.is_large_react(run)


def heard_in_chat(run: Run, is_heard: bool) -> AbstractContextManager[Any]:
    """Let the executor in this block stream its reply to the chat, if it is to be the answer."""
    return scoped(_chat, run.answer_stream if is_heard else None)


def _for_small(model: ModelSpec, tools: list[ToolLike], **options: Any) -> Graph:
    """A small model thinks before each call, and is shown how to do a single step."""
    return create_react(model, tools, examples=SINGLE_STEPS, **options)


def _for_large(model: ModelSpec, tools: list[ToolLike], **options: Any) -> Graph:
    """A large model only acts, since thinking aloud costs output tokens, which are the dearest."""
    react: Any = create_react(model, tools, act_only=True, **options).builder
    agent, then = react.blueprint.nodes["agent"]

    async def agent_in_chat(state: State, run: Run) -> Update:
        if chat := _chat.get():
            run = replace(run, answer_stream=_LentStream(chat, state))
        return dict(await agent(state, run))

    react.blueprint.add("agent", agent_in_chat, then)
    return Builder(react.blueprint, react.setup).build()


class _LentStream(AnswerStream):
    """The chat's stream as an executor gets it. It withholds what the replanner is to see first."""

    def __init__(self, chat: AnswerStream, state: State) -> None:
        self._chat = chat
        went_well = (
            r["status"] == "ok" and "overruled" not in r for r in state["results"].values()
        )
        self.is_heard = chat.is_heard and all(went_well)

    def listen(self, role: str, so_far: Callable[[str], str]) -> Callable[[str], None]:
        pass_on, opening = self._chat.listen(DEFAULT_NAME, so_far), ""

        def take(text: str) -> None:
            nonlocal opening
            if len(opening) < _OPENING:
                opening = text = opening + text
            said = unmarked(opening)
            if len(opening) >= _OPENING and not (GAVE_UP.match(said) or UNFINISHED.match(said)):
                pass_on(text)

        return take

    def say(self, text: str, *, last: bool = False) -> None:
        self._chat.say(text, last=last)
