"""The state that every pattern shares.

All of it is plain JSON, apart from `messages`. A key that starts with an underscore is a
graph's own working memory and is left out of its output.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, cast

from langchain_core.messages import AnyMessage, MessageLikeRepresentation
from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Interrupt
from typing_extensions import TypedDict

Update = dict[str, Any]
"""What a node returns: the keys of the state that it changes."""

Status = Literal["ok", "failed", "skipped", "rejected", "unknown"]
"""`unknown` is for a write that may or may not have been made."""
StopReason = Literal["done", "budget", "rejected", "failed"]


class Step(TypedDict):
    """One call of a tool, or with `each` one call for every item of a list."""

    id: str
    purpose: str
    tool: str
    args: dict[str, Any]
    after: list[str]
    each: NotRequired[str]
    line: NotRequired[int]
    """For a program's call: its line, in the program numbered `round`, counting from 1."""
    round: NotRequired[int]
    edited: NotRequired[bool]
    asked: NotRequired[dict[str, Any]]
    """For a program's call that a person edited: the `tool` and `args` that it had asked for."""
    replied: NotRequired[bool]
    """For a program's call: a person replied in the tool's place."""
    sources: NotRequired[dict[str, list[str]]]
    """For a program's call that is gated or guarded: the tools that may flow into each argument."""
    untrusted: NotRequired[list[str]]
    """The arguments for which it needed approval, since they may hold untrusted data."""


class ItemResult(TypedDict):
    """What came of one item of a step with `each`. One that worked has the `args` of its call."""

    item: Any
    status: Status
    error: str | None
    args: NotRequired[dict[str, Any]]


class Raised(TypedDict):
    """A failed call's exception, by the name of the nearest built-in class."""

    type: str
    message: str
    returned: NotRequired[bool]
    """Set if the tool returned its error, which is then the outcome's `value`."""


class Outcome(TypedDict):
    """What came of a call."""

    status: Status
    value: Any
    error: str | None
    types: NotRequired[Any]
    """Where `value` stands for something that JSON cannot hold. See `core/exact.py`."""
    raised: NotRequired[Raised]
    args: NotRequired[dict[str, Any]]
    """In a chat: the arguments as they were sent, if the step's own hold references."""
    items: NotRequired[list[ItemResult]]
    """If only some items worked. `value` then lists their values, with None for the others."""
    artifact: NotRequired[Any]
    """What the tool returned for the application alone. No model sees it."""
    changes: NotRequired[list[str]]
    """The ids of its writes in the output's `changes`."""
    overruled: NotRequired[str]
    """What a person did, if they edited the call or replied in the tool's place."""
    missed_write: NotRequired[bool]
    """For a step that an agent did: set if one of its last writes did not succeed."""
    held: NotRequired[list[str]]
    """Set if a write was stopped for the model to reconsider. Each token permits one repeat."""


class Result(Outcome):
    """A step's outcome, with its timing. `started` is in seconds since the epoch."""

    started: float
    seconds: float
    truncated: NotRequired[bool]
    """If a model was shown only a part of it. `value` is whole."""


class Change(TypedDict):
    """One write. `decision` is what resumed its approval, with any keys that the caller added."""

    id: str
    turn: str
    tool: str
    args: dict[str, Any]
    status: Status
    value: Any
    error: str | None
    started: float
    decision: dict[str, Any] | None


class EarlierChange(TypedDict):
    """A write as a later prompt tells of it, or with no `call`, a `count` of such writes."""

    tool: str
    status: str
    call: str
    said: str
    count: int


class Passage(TypedDict):
    """One search result."""

    title: str
    source: str
    text: str


class ModelUsage(TypedDict):
    """What model calls used. `cost_usd` is None if a price is unknown."""

    model_calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None


class Usage(ModelUsage):
    """What one turn used, nested graphs included."""

    tool_calls: int
    steps: int
    by_role: dict[str, ModelUsage]


class Turn(TypedDict):
    """What the caller asked for this time. It outlasts a pause, so a gate cannot be dropped."""

    id: str
    task: str
    message_id: str
    given: dict[str, Any]
    input_types: NotRequired[Any]
    """Where the given `inputs` stand for something that JSON cannot hold."""
    review_plan: bool
    approve_tools: list[str]
    writes: NotRequired[list[str]]
    """The tools that write. They fix the launch order, which must be the same on resume."""
    chat: NotRequired[bool]
    now: NotRequired[str]
    """When the turn began, in ISO form, on the caller's `today` if there is one."""
    zone: NotRequired[str | None]
    """The IANA name of the time zone of `now`, if it has one."""
    has_own_date: NotRequired[bool]
    format: NotRequired[int]
    """The version of the rules that the turn runs by. Releases up to 0.2 stored none."""
    chosen: NotRequired[dict[str, Any]]
    """In a ready graph: the model, tools and budget that the caller chose."""
    scope: NotRequired[str]
    """The start of the path of each of its writes in the ledger."""
    ledger_start: NotRequired[int]
    """In the outermost graph: the position in the ledger from which its writes are found."""
    earlier_changes: NotRequired[list[EarlierChange]]


class Said(TypedDict):
    """The message of the answer, as far as a chat client has been sent it."""

    id: str
    text: str


def _merge_by_id(steps: list[Step], writes: Sequence[list[Step]]) -> list[Step]:
    return list({step["id"]: step for batch in (steps, *writes) for step in batch}.values())


def _merge(entries: dict[str, Any], writes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for batch in (entries, *writes) for key, value in batch.items()}


def _append(items: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [item for batch in (items, *writes) for item in batch]


# Keys that grow are checkpointed as changes, so a long run does not store them whole each time.
MERGED = DeltaChannel[Any](_merge)
APPENDED = DeltaChannel[Any](_append)
MERGED_BY_ID = DeltaChannel[Any](_merge_by_id)
# With any other reducer, a message given as text would get a new id each time it is read.
_MESSAGES = DeltaChannel[Any](cast(Any, _messages_delta_reducer))


# LangGraph makes channels and schemas from these types. A type checker is told more: the keys that
# only some outputs have, and the other forms that an input may take.
if TYPE_CHECKING:

    class _Occasional(TypedDict):
        __interrupt__: NotRequired[list[Interrupt]]
        structured_response: NotRequired[Any]

    _Messages = Sequence[MessageLikeRepresentation] | MessageLikeRepresentation
    _Steps = Sequence[Mapping[str, Any]]
else:
    _Occasional = TypedDict
    _Messages = list[AnyMessage]
    _Steps = list[dict[str, Any]]


class Output(_Occasional):
    """What every pattern returns."""

    messages: Annotated[list[AnyMessage], _MESSAGES]
    plan: str
    steps: Annotated[list[Step], MERGED_BY_ID]
    results: Annotated[dict[str, Result], MERGED]
    changes: Annotated[list[Change], MERGED_BY_ID]
    answer: str
    output: Any
    usage: Usage
    stop_reason: StopReason | None
    citations: NotRequired[list[Passage]]
    """With `cite=True`, the passages that the answer cites."""


class State(Output):
    """A node's `steps` and `results` are added by id; `Overwrite` replaces them."""

    _turn: Turn
    _retrieved: Annotated[list[Passage], APPENDED]
    """With `cite=True`, what the graphs nested in this one found."""
    _seconds: float
    _clocks: list[float]
    """The seconds used of every time limit, those of the graphs around this one included."""
    _said: Said | None
    _question: str
    """A question for the user, with which the turn ends."""
    _left_out: list[str]


class Input(TypedDict, total=False):
    """A task, or a conversation that ends in one."""

    # Ephemeral values vanish once the run has started, so no later turn can see them.
    task: Annotated[str, EphemeralValue]
    messages: Annotated[_Messages, _MESSAGES]


class PlanInput(Input, total=False):
    """A task, with steps to run in place of planning and values for `#input.NAME`."""

    saved_plan: Annotated[_Steps, EphemeralValue]
    inputs: Annotated[dict[str, Any], EphemeralValue]


def scope_of_turn(turn: Turn) -> str:
    return turn.get("scope", turn["id"])


def pending(state: State) -> list[Step]:
    """The steps that have no result yet."""
    return [step for step in state["steps"] if step["id"] not in state["results"]]


def next_number(steps: Sequence[Step]) -> int:
    """The number of the next step's id."""
    return max((int(step["id"][1:]) for step in steps), default=0) + 1


def next_ids(steps: Sequence[Step], count: int) -> list[str]:
    """Ids for so many new steps."""
    first = next_number(steps)
    return [f"E{number}" for number in range(first, first + count)]
