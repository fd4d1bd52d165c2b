"""What the operator allows. It is read from the environment, which no remote caller can change."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from agentgraphs.core.graph.blueprint import DEFAULT_MODEL_CALLS
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.budget import DEFAULT_STEP_SECONDS, Budget
from agentgraphs.core.text import describe
from agentgraphs.core.tool.change_review import always_asking
from agentgraphs.core.toolbox import ToolLike, make_toolbox
from agentgraphs.core.trust import ONLY_PROGRAM, Trust, arguments_by_tool, checked_trust
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec, model_name
from agentgraphs.tools.choice import choose_tools, load_function

_BUDGET = TypeAdapter[Budget | None](Budget | None, config=ConfigDict(extra="forbid"))
_loading = threading.Lock()


def allowed_model(asked: ModelSpec) -> ModelSpec:
    """The operator pays for every call, so a caller may name only the models that they list."""
    if not isinstance(asked, str):
        return asked
    if not (name := asked.strip()):
        return None
    allowed = _listed("AGENTGRAPHS_ALLOWED_MODELS")
    if any(fnmatchcase(name, pattern) for pattern in allowed):
        return name
    with suppress(ConfigError):
        if name == model_name(None):
            return name
    raise ConfigError(
        f"The model {name!r} is not allowed. Beside the operator's own model, "
        f"AGENTGRAPHS_ALLOWED_MODELS admits: {', '.join(allowed) or 'none'}."
    )


def offered_tools() -> dict[str, Any]:
    """The tools by name, chosen as by `--tools` and `--docs`. The first call may block."""
    with _loading:
        return _load_tools(_listed("AGENTGRAPHS_TOOLS"), _listed("AGENTGRAPHS_DOCS", os.pathsep))


def allowed_tools(asked: Sequence[str | ToolLike] | None) -> list[ToolLike]:
    if asked is None:
        return list(offered_tools().values())
    for name in asked:
        if isinstance(name, str):
            require_known("tool", name, offered_tools())
    return [offered_tools()[tool] if isinstance(tool, str) else tool for tool in asked]


def allowed_budget(asked: Budget | None, default_model_calls: int) -> Budget:
    """The operator's budget, with any limits that the caller has tightened."""
    try:
        budget = _BUDGET.validate_json(os.environ.get("AGENTGRAPHS_BUDGET") or "null") or Budget()
    except ValidationError as error:
        raise ConfigError(f"AGENTGRAPHS_BUDGET cannot be used. {describe(error)}") from None
    ceilings = {
        "model_calls": max(DEFAULT_MODEL_CALLS, default_model_calls),
        "step_seconds": DEFAULT_STEP_SECONDS,
        **_limits(budget),
    }
    limits = _limits(asked or Budget())
    for name, limit in limits.items():
        if limit > ceilings.get(name, limit):
            raise ConfigError(
                f"A budget of {name}={limit} is not allowed. The most is {ceilings[name]}, "
                "which AGENTGRAPHS_BUDGET sets."
            )
    # Left unset, `model_calls` would grow with the caller's `steps`.
    return replace(budget, **{"model_calls": budget.model_calls or default_model_calls} | limits)


def requires_review() -> bool:
    return _switch("AGENTGRAPHS_REVIEW_PLAN")


def review_of_changes(pattern: str, is_asked: bool) -> bool | Callable[[list[Any]], Any]:
    """The operator's setting or rule. A caller can ask for more reviews, and never for fewer."""
    variable = "AGENTGRAPHS_REVIEW_CHANGES"
    setting = os.environ.get(variable, "").strip()
    own = _load_rule(setting, variable) if ":" in setting else _switch(variable)
    if pattern != "program" and (own or is_asked):
        # The other graphs have the same tools, so a caller could use one to avoid the review.
        raise ConfigError(
            f"{pattern} cannot run with {variable if own else 'review_changes'} set. "
            "Only the pattern program can show its changes before it makes them."
        )
    return always_asking(own) if callable(own) and is_asked else own or is_asked


def is_chat(asked: bool | None) -> bool | None:
    """None if neither the caller nor the operator has said, which leaves the pattern's default."""
    if asked is None and _listed("AGENTGRAPHS_CHAT"):
        return _switch("AGENTGRAPHS_CHAT")
    return asked


def _switch(variable: str) -> bool:
    setting = os.environ.get(variable, "").strip() or "false"
    try:
        return TypeAdapter(bool).validate_python(setting)
    except ValidationError:
        raise ConfigError(f"{variable} is {setting!r}, not true or false.") from None


def recipes_folder() -> str | None:
    return os.environ.get("AGENTGRAPHS_RECIPES", "").strip() or None


def gated_tools() -> tuple[str, ...]:
    return _listed("AGENTGRAPHS_APPROVE_TOOLS")


def read_only_tools(tools: Sequence[ToolLike]) -> list[str] | None:
    """Which of a run's tools only read. The operator may name one that the run has left out."""
    if not (names := _listed("AGENTGRAPHS_READ_ONLY")):
        return None
    present = make_toolbox(tools)
    for name in names:
        require_known("tool in AGENTGRAPHS_READ_ONLY:", name, {*present, *offered_tools()})
    return [name for name in names if name in present]


def trust(pattern: str, tools: Sequence[ToolLike]) -> Trust | None:
    """It holds even for a run that leaves those tools out, since its thread may hold their text."""
    untrusted, allowing = _listed("AGENTGRAPHS_UNTRUSTED"), "AGENTGRAPHS_ALLOW_UNTRUSTED"
    allowed = arguments_by_tool(_listed(allowing), allowing)
    if not (untrusted or allowed):
        return None
    if untrusted and pattern != "program":
        raise ConfigError(f"{pattern} cannot run with AGENTGRAPHS_UNTRUSTED set. {ONLY_PROGRAM}")
    try:
        return checked_trust(
            untrusted, allowed, make_toolbox(offered_tools().values()) | make_toolbox(tools)
        )
    except ConfigError as error:
        raise ConfigError(f"AGENTGRAPHS_UNTRUSTED or {allowing} cannot be used. {error}") from None


_load_rule = cache(load_function)


@cache
def _load_tools(names: tuple[str, ...], docs: tuple[str, ...]) -> dict[str, Any]:
    toolbox = make_toolbox(choose_tools(names, docs))
    return {name: tool.runnable for name, tool in toolbox.items()}


def _listed(variable: str, separator: str = ",") -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, os.environ.get(variable, "").split(separator))))


def _limits(budget: Budget) -> dict[str, Any]:
    return {name: limit for name, limit in asdict(budget).items() if limit is not None}
