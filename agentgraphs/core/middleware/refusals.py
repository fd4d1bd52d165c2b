"""Refusing middleware that a pattern cannot honour, with advice on what to use instead."""

from typing import Any

from langchain.agents import middleware as lc

from agentgraphs.core.runtime.hooks import CallStyle
from agentgraphs.errors import ConfigError

_JUMPS_FROM = ("before_agent", "before_model", "after_model", "after_agent")


def refuse_unsupported(one: Any, style: CallStyle | None) -> None:
    """Raise `ConfigError` if this middleware would be wrong or idle in a pattern.

    `style` is how the pattern's model calls tools. With None, only what no pattern can honour is
    refused.
    """
    shows_text = style in ("sampled", "text", "plan")
    match one:
        case _ if type(one).__module__.startswith("agentgraphs.middleware"):
            problem = "is for create_agent. Here, use create_program."
        case lc.HumanInTheLoopMiddleware() if type(one) is not lc.HumanInTheLoopMiddleware:
            problem = "is a subclass, which cannot become a gate. Use approve_tools=[...]."
        case lc.ModelCallLimitMiddleware() | lc.ToolCallLimitMiddleware() if _is_narrow(one):
            call = "model_call" if isinstance(one, lc.ModelCallLimitMiddleware) else "tool_call"
            problem = (
                "can set only a run_limit on all calls, at which the run gives its best answer. "
                f"Use budget=Budget({call}s=...) and check stop_reason, or count calls in a "
                f"wrap_{call} hook."
            )
        case _ if searches_at_provider(one) and style not in ("native", "sampled", None):
            problem = (
                "needs native tool calls, but this graph lists its tools in a prompt. Use "
                "LLMToolSelectorMiddleware to shorten that list, or use create_react."
            )
        case lc.ToolSearchMiddleware() if style == "plan":
            problem = (
                "hides tools until a search has run, but this pattern chooses its calls before it "
                "makes any. Use LLMToolSelectorMiddleware, create_react or create_program."
            )
        case lc.ContextEditingMiddleware() if _clears_results(one) and shows_text:
            problem = (
                "clears the results of native tool calls, but this graph shows results as text. "
                "Use evidence_chars=... to limit them, or SummarizationMiddleware for old turns."
            )
        case (
            lc.HumanInTheLoopMiddleware()
            | lc.ModelCallLimitMiddleware()
            | lc.ToolCallLimitMiddleware()
            | lc.PIIMiddleware()
        ):
            return  # These may declare a jump, but never make one in a pattern.
        case _ if jump := _impossible_jump(one):
            problem = (
                f"may {jump}, but a pattern has no single loop to jump in. To end a turn early, "
                "jump to 'end' from before_agent, or set a budget. To repeat or replace a call, "
                "use wrap_model_call or wrap_tool_call."
            )
        case _:
            return
    raise ConfigError(f"{one.name} {problem}")


def searches_at_provider(one: Any) -> bool:
    """Whether the middleware has the model's provider search the tools."""
    is_native = isinstance(one, lc.ToolSearchMiddleware) and one.loading == "native"
    return is_native or isinstance(one, lc.ProviderToolSearchMiddleware)


def _is_narrow(limit: Any) -> bool:
    has_scope = limit.thread_limit is not None or getattr(limit, "tool_name", None)
    return bool(has_scope or limit.exit_behavior == "error")


def _clears_results(one: Any) -> bool:
    return any(isinstance(edit, lc.ClearToolUsesEdit) for edit in one.edits)


def _impossible_jump(one: Any) -> str | None:
    for hook in _JUMPS_FROM:
        for method in (hook, f"a{hook}"):
            for target in getattr(getattr(type(one), method), "__can_jump_to__", ()):
                if target != "end" or hook.endswith("model"):
                    return f"jump_to {target!r} from {hook}"
    return None
