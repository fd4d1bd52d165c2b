"""Planning patterns for LLM agents, as compiled LangGraph graphs."""

import importlib
from typing import TYPE_CHECKING, Any

from agentgraphs.errors import (
    AgentGraphsError,
    ConfigError,
    ConflictError,
    InputError,
    ModelError,
    PlanError,
    ToolError,
)
from agentgraphs.patterns import PATTERNS as _PATTERNS

if TYPE_CHECKING:
    from agentgraphs.compat import REWOOAgent
    from agentgraphs.core.declaration import declare
    from agentgraphs.core.runtime.budget import Budget
    from agentgraphs.core.tool.changes import aread_changes, read_changes
    from agentgraphs.core.tool.undo import aundo, undo
    from agentgraphs.middleware import ProgramMiddleware
    from agentgraphs.patterns.adaptive import create_adaptive
    from agentgraphs.patterns.babyagi import create_babyagi
    from agentgraphs.patterns.hugginggpt import create_hugginggpt
    from agentgraphs.patterns.hugginggpt.experts import Expert
    from agentgraphs.patterns.lats import create_lats
    from agentgraphs.patterns.llm_compiler import create_llm_compiler
    from agentgraphs.patterns.plan_and_solve import create_plan_and_solve
    from agentgraphs.patterns.plan_execute import create_plan_execute
    from agentgraphs.patterns.program import create_program
    from agentgraphs.patterns.program.learning import learn
    from agentgraphs.patterns.react import create_react
    from agentgraphs.patterns.reflection import create_reflection
    from agentgraphs.patterns.reflexion import create_reflexion
    from agentgraphs.patterns.rewoo import create_rewoo
    from agentgraphs.patterns.self_discover import create_self_discover
    from agentgraphs.patterns.shared.judge import Score
    from agentgraphs.patterns.storm import create_storm
    from agentgraphs.patterns.tree_of_thoughts import create_tree_of_thoughts
    from agentgraphs.plan.files import load_plan, save_plan
    from agentgraphs.plan.parse import parse_plan
    from agentgraphs.program.offline.comparison import Replay
    from agentgraphs.program.offline.replaying import replay
    from agentgraphs.tools.mcp import mcp_tools

__all__ = [
    "AgentGraphsError",
    "Budget",
    "ConfigError",
    "ConflictError",
    "Expert",
    "InputError",
    "ModelError",
    "PlanError",
    "ProgramMiddleware",
    "REWOOAgent",
    "Replay",
    "Score",
    "ToolError",
    "aread_changes",
    "aundo",
    "create_adaptive",
    "create_babyagi",
    "create_hugginggpt",
    "create_lats",
    "create_llm_compiler",
    "create_plan_and_solve",
    "create_plan_execute",
    "create_program",
    "create_react",
    "create_reflection",
    "create_reflexion",
    "create_rewoo",
    "create_self_discover",
    "create_storm",
    "create_tree_of_thoughts",
    "declare",
    "learn",
    "load_plan",
    "mcp_tools",
    "parse_plan",
    "read_changes",
    "replay",
    "save_plan",
    "undo",
]

# LangGraph takes a second to import, so each name is loaded when it is first used.
_MODULES = {
    "Budget": "core.runtime.budget",
    "Expert": "patterns.hugginggpt.experts",
    "ProgramMiddleware": "middleware",
    "REWOOAgent": "compat",
    "Replay": "program.offline.comparison",
    "Score": "patterns.shared.judge",
    "aread_changes": "core.tool.changes",
    "aundo": "core.tool.undo",
    "declare": "core.declaration",
    "learn": "patterns.program.learning",
    "load_plan": "plan.files",
    "mcp_tools": "tools.mcp",
    "parse_plan": "plan.parse",
    "read_changes": "core.tool.changes",
    "replay": "program.offline.replaying",
    "save_plan": "plan.files",
    "undo": "core.tool.undo",
    **{f"create_{name}": f"patterns.{name}" for name in _PATTERNS},
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
