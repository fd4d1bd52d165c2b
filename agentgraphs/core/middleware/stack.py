"""A graph's middleware, grouped by hook."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain.agents import middleware as lc

from agentgraphs.core.middleware.builtin import adapted, calls_hidden_tools, tools_of
from agentgraphs.core.middleware.refusals import refuse_unsupported, searches_at_provider
from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.runtime.hooks import CallStyle
from agentgraphs.errors import ConfigError

Middleware = lc.AgentMiddleware[Any, Any, Any]


class Stack:
    """The list of middleware for each hook, in the order in which it runs.

    LangChain's call limits and human review do not run as hooks. They become a budget and gates,
    which also work across parallel calls.
    """

    def __init__(self, given: Sequence[Any], style: CallStyle | None = None) -> None:
        if not isinstance(given, list | tuple):
            raise ConfigError("middleware must be a list, such as [ModelRetryMiddleware()].")
        self.all: list[Middleware] = []
        self.decisions: dict[str, Sequence[str]] = {}
        """The tools to gate, each with the decisions that a person may make."""
        self.gated: list[tuple[str, Callable[[Any], Any] | None]] = []
        """The same tools, each with the `when` that picks its calls, if it has one."""
        self.descriptions: dict[str, Any] = {}
        """What a person is told of a gated tool's call: text, a function that gives it, or None."""
        self.may_jump = False
        """Whether an `after_model` hook may stop a call by a jump, as in `create_agent`."""
        self._style = style
        self._limits: list[tuple[str, int]] = []
        for one in given:
            self._add(one)
        self.tools = [tool for one in self.all for tool in tools_of(one)]
        self.state_schemas = [one.state_schema for one in self.all]
        self.pii = [one for one in self.all if isinstance(one, lc.PIIMiddleware)]
        self.summarisers = [one for one in self.all if isinstance(one, lc.SummarizationMiddleware)]

        self.before_agent = self._having("before_agent")
        self.before_model = [m for m in self._having("before_model") if m not in self.summarisers]
        # A search that leaves its hidden tools callable goes last, so that guards still see them.
        self.wrap_model_call = sorted(self._having("wrap_model_call"), key=calls_hidden_tools)
        self.wrap_tool_call = self._having("wrap_tool_call")
        self.after_model = [m for m in self._having("after_model")[::-1] if m not in self.pii]
        self.after_agent = self._having("after_agent")[::-1]

        self.output_checks = [one for one in self.pii if one.apply_to_output]
        known = _known_wrappers()
        self.custom_wrappers = [m for m in self.wrap_model_call if not _wrapper_code(m) <= known]
        """Unknown `wrap_model_call` hooks, which may hide a tool or change a reply."""
        selectors = lc.LLMToolSelectorMiddleware, lc.ToolSearchMiddleware
        selects = any(isinstance(one, selectors) for one in self.all)
        self.may_stop_calls = bool(self.after_model or self.custom_wrappers or selects)
        self.may_change_replies = bool(
            self.after_model or self.custom_wrappers or self.output_checks
        )

    def limit(self, budget: Budget | None) -> Budget | None:
        """The budget, tightened by any call-limit middleware."""
        for unit, most in self._limits:
            budget = budget or Budget()
            own = getattr(budget, unit)
            budget = replace(budget, **{unit: most if own is None else min(own, most)})
        return budget

    def wrappers_for(self, *, has_tools: bool, is_native: bool) -> list[Middleware]:
        """The `wrap_model_call` hooks for one call. Those about tools skip a call that has none."""

        def applies(one: Middleware) -> bool:
            if searches_at_provider(one):
                return has_tools and is_native
            return has_tools or not isinstance(one, lc.TodoListMiddleware | lc.ToolSearchMiddleware)

        return [one for one in self.wrap_model_call if one in self.custom_wrappers or applies(one)]

    def _having(self, hook: str) -> list[Middleware]:
        return [one for one in self.all if defines(one, hook) or defines(one, f"a{hook}")]

    def _add(self, one: Any) -> None:
        if not isinstance(one, lc.AgentMiddleware):
            raise ConfigError(
                f"{one!r} is not middleware. Give an instance of AgentMiddleware, or a function "
                "with a decorator such as @wrap_model_call."
            )
        refuse_unsupported(one, self._style)
        if type(one) is lc.HumanInTheLoopMiddleware:
            for name, config in one.interrupt_on.items():
                self.decisions[name] = config["allowed_decisions"]
                self.descriptions[name] = config.get("description")
                self.gated.append((name, config.get("when")))
        elif isinstance(one, lc.ModelCallLimitMiddleware):
            self._limits.append(("model_calls", cast(int, one.run_limit)))
        elif isinstance(one, lc.ToolCallLimitMiddleware):
            self._limits.append(("tool_calls", cast(int, one.run_limit)))
        else:
            self.all.append(adapted(one))


def defines(one: Middleware, method: str) -> bool:
    """Whether the middleware overrides this method of `AgentMiddleware`."""
    return getattr(type(one), method) is not getattr(lc.AgentMiddleware, method)


def _known_wrappers() -> set[Any]:
    """The code of LangChain's own `wrap_model_call` hooks, whose effects we know.

    Code is compared, not classes: a subclass may override the hook, and `dynamic_prompt` makes a
    new class each time.
    """

    async def prompt(_: Any) -> str:
        return ""

    known: list[Any] = [
        lc.ModelFallbackMiddleware,
        lc.ModelRetryMiddleware,
        lc.ModelRouterMiddleware,
        lc.LLMToolSelectorMiddleware,
        lc.PIIMiddleware,
        lc.ProviderToolSearchMiddleware,
        lc.TodoListMiddleware,
        lc.ToolSearchMiddleware,
        lc.dynamic_prompt(prompt),
        lc.dynamic_prompt(lambda _: ""),
    ]
    # `langchain_anthropic` is optional, so list its middleware only if the user has imported it.
    if anthropic := sys.modules.get("langchain_anthropic.middleware"):
        known.append(anthropic.AnthropicPromptCachingMiddleware)
    return {code for one in known for code in _wrapper_code(one)}


def _wrapper_code(one: Any) -> set[Any]:
    hooks = (one.wrap_model_call, one.awrap_model_call)
    return {getattr(hook, "__code__", hook) for hook in hooks}
