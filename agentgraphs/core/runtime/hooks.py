"""The places where middleware joins a run. `core/middleware` fills them in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.drivers import Body


class Verdict(TypedDict):
    """A call as middleware left it. With a `refusal`, it must not be made."""

    id: str
    tool: str
    args: dict[str, Any]
    refusal: NotRequired[str]


@dataclass(frozen=True)
class Hooks:
    """Empty for a graph with no middleware, which then pays nothing for it."""

    stack: Any = None
    model_call: Body[Any] | None = None
    tool_call: Body[Any] | None = None
    check_call: Body[Verdict] | None = None
    note_result: Callable[..., None] | None = None
    open_turn: Body[Any] | None = None
    close_turn: Body[Any] | None = None
    tools: Sequence[BaseTool] = ()
    state_schemas: Sequence[type] = ()
    decisions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For gated tools, the only decisions that a person may make."""
    sees_calls: bool = False
    """Whether a hook looks at each call, and so may judge it by the calls before it."""
    may_change_replies: bool = False
    may_change_answer: bool = False
