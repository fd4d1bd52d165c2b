"""Agents that carry out steps written in prose, and how we tell that one could not."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from agentgraphs.core.model.profiles import is_small
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.compiled import is_pattern
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.agents import (
    as_output,
    calls_that_stand,
    delegate,
    delegate_as_write,
    outcome_of_agent,
)
from agentgraphs.core.tool.approval import Rejected
from agentgraphs.core.toolbox import LLM, Tool, Toolbox, make_toolbox
from agentgraphs.errors import ConfigError, ToolError
from agentgraphs.patterns.shared.agenda.brief import GAVE_UP

Agent = Runnable[Any, Any]
Executors = Agent | Mapping[str, Agent | tuple[Agent, str]]
"""One agent, or several by name. A name may have a pair of an agent and its description."""

DEFAULT_NAME = "executor"

_END_OF_SUMMARY = re.compile(r"\n\s*\n|\n(?=\s*\w+:)|(?<=\w\w[.!?])\s+(?=[A-Z])|(?<=。)")
_SUMMARY_CHARACTERS = 160


class Team:
    """The executors of a graph: the caller's, or else the one that `default` gives for a run."""

    def __init__(
        self, executors: Executors | None, default: Callable[[Run], Awaitable[Agent]]
    ) -> None:
        self._default = default
        self._given = {} if executors is None else _as_tools(executors)
        self.agents = [tool.runnable for tool in self._given.values() if tool.runnable]
        self.names = list(self._given) or [DEFAULT_NAME]

    async def is_large_react(self, run: Run) -> bool:
        """Whether the steps go to the default executor, and its model is a large one."""
        return not self._given and not await is_small(run, DEFAULT_NAME)

    async def introduce(self, run: Run) -> str:
        """What a planner must know of those who will carry out its steps."""
        if len(self._given) > 1:
            lines = [f"[{tool.name}] {tool.description}" for tool in self._given.values()]
            return "\n".join(["Start each step with its executor's name in brackets:", *lines])
        tools = self._given or run.tools
        # The executor reads the whole descriptions. A large planner needs only what each is for.
        is_whole = self._given or await is_small(run, "planner")
        lines = [
            f"{tool.name}: {' '.join(tool.description.split()) if is_whole else _summary(tool)}"
            for tool in tools.values()
        ]
        return "\n".join(["An assistant will do each step, using:", *lines]) if lines else ""

    async def carry_out(self, run: Run, name: str, step: str, brief: str) -> Outcome:
        """The executor's result. If it could not do the step, the error has what it said."""
        executor = (self._given or _as_tools(await self._default(run)))[name]
        assert executor.runnable
        if is_pattern(executor.runnable):
            return self._judged(await delegate(run, executor.runnable, brief), run)
        done = await delegate_as_write(run, executor, step, brief)
        if done["status"] != "ok":
            return done | {"missed_write": True}
        return done | self._judged(as_output(done["value"]), run)

    def _judged(self, output: dict[str, Any], run: Run) -> Outcome:
        failure = _failure(output, run)
        outcome = outcome_of_agent(output, failure and failure[0](failure[1]))
        if outcome["status"] == "ok" and (question := run.meter.question):
            outcome["value"] = calls_that_stand(output) + question  # The next turn goes on from it.
        if outcome["status"] != "ok" and any("held" in one for one in output["results"].values()):
            outcome["missed_write"] = True  # The write that it repeats may never have been made.
        return outcome


def _summary(tool: Tool) -> str:
    """The first sentence of a tool's description, on one line."""
    sentence = _END_OF_SUMMARY.split(tool.description.strip(), maxsplit=1)[0]
    return " ".join(sentence.split())[:_SUMMARY_CHARACTERS]


def _failure(output: dict[str, Any], run: Run) -> tuple[type[Exception], str] | None:
    said = as_text(output["answer"])
    if output["stop_reason"] == "rejected":
        return Rejected, said
    if output["stop_reason"] == "budget" and run.meter.exhausted:
        return BudgetExceeded, f"The budget ran out during this step. {said}"
    if output["stop_reason"] in ("budget", "failed"):
        return ToolError, f"The executor did not finish. It said: {said}"
    if gave_up := GAVE_UP.match(said):
        said = said[gave_up.end() :]
    # Models seldom own up to a failure, so one that stops on a failed call is not believed.
    last = output["steps"] and output["results"].get(output["steps"][-1]["id"])
    if last and last["status"] != "ok":
        error = Rejected if last["status"] == "rejected" else ToolError
        return error, f"{last['error']} The executor said: {said}"
    return (ToolError, said or "The executor gave no reason.") if gave_up else None


def _as_tools(executors: Executors) -> Toolbox:
    named = executors if isinstance(executors, Mapping) else {DEFAULT_NAME: executors}
    if not named:
        raise ConfigError("executors is empty. Give at least one, or leave it out to use ReAct.")
    toolbox = {}
    for name, given in named.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w -]*", name) or name == LLM.name:
            raise ConfigError(f"An executor's name must be words other than 'llm', not {name!r}.")
        match given:
            case (Runnable() as agent, str(description)):
                pass
            case Runnable() as agent:
                description = ""
            case _:
                raise ConfigError(
                    f"The executor {name!r} must be a graph or another runnable, or a pair of one "
                    f"and its description, not {type(given).__name__}."
                )
        [tool] = make_toolbox([agent]).values()
        toolbox[name] = replace(tool, name=name, description=description or tool.description)
    return toolbox
