"""Gates, which say that a tool's calls need approval: all of them, or those that a rule picks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from agentgraphs.core.declaration import require_signature
from agentgraphs.errors import ConfigError

Rule = Callable[[dict[str, Any]], Any]
"""A function of a call's arguments, plain or async, that returns whether it needs approval."""


@dataclass(frozen=True)
class When:
    """Middleware's form of a rule, which also sees the run: `judge(run, tool, args)`."""

    judge: Callable[..., Any]


Gate = Literal[True] | Rule | When
Gates = list[tuple[str, Gate]]
"""Pairs of a tool's name and a gate. A call needs approval if any gate of its tool says so."""


def gates_in(approve_tools: Iterable[str] | Mapping[str, bool | Rule] | None) -> Gates:
    """Check the option `approve_tools`, and return its gates."""
    if not isinstance(approve_tools, Iterable | None) or isinstance(approve_tools, str):
        raise ConfigError(
            "approve_tools must be a list of tool names, or a dict from names to rules."
        )
    if not isinstance(approve_tools, Mapping):
        return [(name, True) for name in approve_tools or ()]
    for name, rule in approve_tools.items():
        if not isinstance(rule, bool):
            problem = f"approve_tools[{name!r}] must be True, False or a function (args)."
            require_signature(rule, 1, problem)
    return [(name, rule) for name, rule in approve_tools.items() if rule is not False]
