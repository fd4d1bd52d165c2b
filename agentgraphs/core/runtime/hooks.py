"""The points at which a run calls middleware. `core/middleware/` implements them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.drivers import Body
from agentgraphs.core.runtime.gates import Gates

CallStyle = Literal["native", "sampled", "code", "text", "plan"]
"""How a pattern's model calls tools.

It makes `native` calls, or `sampled` ones, which are native but whose results it is shown as text.
Or it writes `code`, or acts turn by turn in `text`, or writes a `plan` of all its calls.
"""


class Verdict(TypedDict):
    """A tool call after the guards have seen it. If `refusal` is set, it must not be made."""

    id: str
    tool: str
    args: dict[str, Any]
    refusal: NotRequired[str]


@dataclass(frozen=True)
class Hooks:
    """A graph's middleware, as functions that the core calls. Empty if the graph has none."""

    stack: Any = None
    model_call: Body[Any] | None = None
    tool_call: Body[Any] | None = None
    check_call: Body[Verdict] | None = None
    make_offer: Body[None] | None = None
    """Finds out which tools middleware hides, if no model call of this turn has shown that."""
    note_result: Callable[..., None] | None = None
    open_turn: Body[Any] | None = None
    close_turn: Body[Any] | None = None
    tools: Sequence[BaseTool] = ()
    state_schemas: Sequence[type] = ()
    gates: Gates = field(default_factory=list)
    decisions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For gated tools, the only decisions that a person may make."""
    describe_call: Callable[..., str | None] | None = None
    asks_together: bool = False
    """Whether a program's approvals are one pause with many actions, as `create_agent` has it."""
    is_emulated: Callable[[str], bool] = lambda tool: False
    """Whether middleware stands in for a tool, so that its answer counts as the call's result."""
    sees_calls: bool = False
    """Whether an `after_model` hook inspects each tool call, along with the earlier ones."""
    may_change_replies: bool = False
    may_change_answer: bool = False
