"""Finding the agent that a `ProgramMiddleware` is part of, so that its guards hold in programs."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents import create_agent
from langchain.agents import middleware as lc

from agentgraphs.core.middleware.builtin import calls_hidden_tools
from agentgraphs.core.middleware.install import hooks_of
from agentgraphs.core.middleware.stack import Middleware, Stack, defines
from agentgraphs.core.runtime.hooks import Hooks
from agentgraphs.errors import ConfigError


def arguments_of_create_agent() -> Mapping[str, Any] | None:
    """The arguments of the call of `create_agent` that is in progress, if there is one.

    LangChain does not tell middleware what else the agent has, so they are read from the stack.
    """
    code, frame = inspect.unwrap(create_agent).__code__, inspect.currentframe()
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return dict(frame.f_locals) if frame else None


def guards_around(own: Middleware, everything: Sequence[Middleware]) -> Hooks:
    """The hooks by which the agent's other middleware sees each call of a program."""
    if sum(isinstance(one, type(own)) for one in everything) > 1:
        raise ConfigError("Give an agent only one ProgramMiddleware.")
    later = everything[everything.index(own) + 1 :]
    if any(isinstance(one, lc.LLMToolSelectorMiddleware) for one in later):
        raise ConfigError(
            "Put ProgramMiddleware after LLMToolSelectorMiddleware, so that a program can call "
            "only the tools that were selected."
        )
    if any(map(calls_hidden_tools, everything[: everything.index(own)])):
        raise ConfigError(
            "Put ProgramMiddleware before ToolSearchMiddleware, so that a program can call the "
            "tools that a search finds."
        )
    stack = _Guards([one for one in everything if one is not own])
    # Earlier hooks have hidden their tools by the time `own` sees a request. Later ones have not.
    names = {one.name for one in later}
    stack.custom_wrappers = [one for one in stack.custom_wrappers if one.name in names]
    stack.may_stop_calls = stack.may_jump = True
    # A model call is the agent's business. Counting each of a program's calls as one would mislead.
    stack.after_model = [
        one for one in stack.after_model if not isinstance(one, lc.ModelCallLimitMiddleware)
    ]
    asks_together = all(
        getattr(one, "interrupt_mode", "batched") == "batched" for one in everything
    )
    return replace(hooks_of(stack), model_call=None, asks_together=asks_together)


class _Guards(Stack):
    """An agent's middleware. Unlike a pattern, the agent can honour all of it."""

    def _add(self, one: Any) -> None:
        if type(one) is lc.HumanInTheLoopMiddleware:
            super()._add(one)
            return
        if defines(one, "wrap_tool_call") and hasattr(one, "_tool_token_limit_before_evict"):
            # deepagents would move a large result to a file, but a program needs the value.
            one = copy.copy(one)
            one._tool_token_limit_before_evict = None
        self.all.append(one)
