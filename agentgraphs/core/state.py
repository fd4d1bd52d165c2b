"""The state that every pattern shares.

All of it is plain JSON, apart from `messages`. A key that starts with an underscore is a
graph's own working memory and is left out of its output. Each turn starts with every key blank,
except `messages` and those that start with `_thread_`.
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

Status = Literal["ok", "failed", "skipped", "rejected", "unknown", "planned", "undone"]
"""`unknown` is for a write that may or may not have been made.

Only a `Change` can be `planned`, in a dry run, or `undone`.
"""
StopReason = Literal["done", "budget", "rejected", "failed"]


class Step(TypedDict):
    """One call of a tool, or with `each` one call for every item of a list."""

    id: str
    purpose: str
    tool: str
    args: dict[str, Any]
    after: list[str]
    """The ids of steps that must end before this one starts."""
    each: NotRequired[str]
    superseded: NotRequired[Literal["yes", "maybe"]]
    """Whether a later plan did this step's job, so that a saved plan must not run both."""
    line: NotRequired[int]
    """For a program's call: its line, in the program numbered `round`, counting from 1."""
    round: NotRequired[int]
    edited: NotRequired[bool]
    why_edited: NotRequired[str]
    """The `message` that a person sent with their edit."""
    asked: NotRequired[dict[str, Any]]
    """For a program's call that a person edited: the `tool` and `args` that it had asked for."""
    replied: NotRequired[bool]
    """For a program's call: whether a person replied instead of letting the tool run."""
    sources: NotRequired[dict[str, list[str]]]
    """By argument, the tools whose results may flow into it. Set for a program's call.

    It is stored only if the call is gated, or if the graph has untrusted tools.
    """
    untrusted: NotRequired[list[str]]
    """The arguments that made the call need approval, as they may hold untrusted data."""


class ItemResult(TypedDict):
    """The outcome for one item of a step with `each`. `args` is set if its call succeeded."""

    item: Any
    status: Status
    error: str | None
    args: NotRequired[dict[str, Any]]


class Raised(TypedDict):
    """A failed call's exception. `type` names its nearest built-in base class."""

    type: str
    message: str
    returned: NotRequired[bool]
    """Set if the tool returned its error, which is then the outcome's `value`."""


class Outcome(TypedDict):
    """How a call ended: its status, and its value or error."""

    status: Status
    value: Any
    error: str | None
    types: NotRequired[Any]
    """How to restore values that JSON cannot hold, such as a Decimal. See `core/exact.py`."""
    raised: NotRequired[Raised]
    args: NotRequired[dict[str, Any]]
    """The arguments as sent, if they differ from the step's. Set in a chat or by a guard."""
    items: NotRequired[list[ItemResult]]
    """Set if only some items of an `each` step worked. `value` has None for the others."""
    artifact: NotRequired[Any]
    """What the tool returned for the application alone. No model sees it."""
    artifact_types: NotRequired[Any]
    """How to restore the artifact. See `core/tool/artifacts.py`."""
    changes: NotRequired[list[str]]
    """The ids of its writes in the output's `changes`."""
    overruled: NotRequired[str]
    """A note for the model, if a person edited the call or replied instead of letting it run."""
    missed_write: NotRequired[bool]
    """For a step that a nested agent did: set if one of its last writes did not succeed."""
    placeholder: NotRequired[str]
    """For a program's write that was not made: the id by which its missing result is known."""
    held: NotRequired[list[str]]
    """Set if a write was held as a likely repeat. Each token lets the model repeat it once."""


class Result(Outcome):
    """A step's outcome, with its timing. `started` is in seconds since the epoch."""

    started: float
    seconds: float
    truncated: NotRequired[bool]
    """Set if a prompt showed only part of the result. `value` is still complete."""


class Change(TypedDict):
    """The public record of one write. `decision` is the caller's reply to its approval."""

    id: str
    turn: str
    tool: str
    args: dict[str, Any]
    status: Status
    value: Any
    error: str | None
    started: float
    decision: dict[str, Any] | None
    undo_error: NotRequired[str]
    """Why `undo` did not undo it, or is not known to have."""


class EarlierChange(TypedDict):
    """A write, shortened for a later prompt. With no `call`, it stands for `count` writes."""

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
    """A turn's task and settings. They are stored, so that they still apply after a pause."""

    id: str
    task: str
    message_id: str
    given: dict[str, Any]
    """The input apart from the task and the messages, such as `saved_plan` and `inputs`."""
    input_types: NotRequired[Any]
    """How to restore `inputs` that JSON cannot hold. See `core/exact.py`."""
    review_plan: bool
    review_changes: NotRequired[bool]
    approve_tools: list[str]
    approval_rules: NotRequired[list[str]]
    """Those of `approve_tools` whose calls need approval only if a rule says so."""
    writes: NotRequired[list[str]]
    """The names of the tools that write, stored because the launch order depends on them."""
    chat: NotRequired[bool]
    has_context: NotRequired[bool]
    """Whether the turn began with a `context`. That is not stored, so a resume must give it too."""
    keeps_variables: NotRequired[bool]
    """Whether the caller stores a program's variables, so that no checkpointer is needed."""
    now: NotRequired[str]
    """When the turn began, in ISO format. The option `today` overrides the date."""
    zone: NotRequired[str | None]
    """The IANA name of the time zone of `now`, if it has one."""
    has_own_date: NotRequired[bool]
    """Whether `now` came from the option `today`."""
    format: NotRequired[int]
    """The version of the rules that the turn runs by. Releases up to 0.2 stored none."""
    chosen: NotRequired[dict[str, Any]]
    """In a ready graph (`serving/`): the model, tools and budget that the caller chose."""
    scope: NotRequired[str]
    """The prefix of the ledger paths of this turn's writes. See `Place`."""
    ledger_start: NotRequired[int]
    """In the outermost graph: the ledger position at which this turn's writes begin."""
    ledger_told: NotRequired[int]
    """The ledger's length as the turn began. Its model knows of no undo from there on."""
    earlier_changes: NotRequired[list[EarlierChange]]
    shown_changes: NotRequired[list[EarlierChange]]
    """The earlier writes that a chat's messages show, for a prompt that leaves old messages out."""


class Said(TypedDict):
    """The id of the answer's message, and the text streamed to a chat client so far."""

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
# This reducer keeps message ids stable. With any other, a message given as text would get a new id
# each time the state is read.
_MESSAGES = DeltaChannel[Any](cast(Any, _messages_delta_reducer))


# LangGraph builds its channels and schemas from the plain types below. Type checkers get wider
# ones, with the keys that only some outputs have and the other forms that an input may take.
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
    """What a node reads. Its `steps` and `results` are merged by id, unless in `Overwrite`."""

    _turn: Turn
    _retrieved: Annotated[list[Passage], APPENDED]
    """With `cite=True`, the passages that nested graphs retrieved."""
    _thread_passages: dict[str, list[Passage]]
    """With `cite=True`, the latest passages that the thread's turns `cited` and `retrieved`."""
    _seconds: float
    _clocks: list[float]
    """Seconds used so far of each time limit, outer graphs' included. See `Meter.clocks`."""
    _said: Said | None
    _question: str
    """A question for the user, with which the turn ends."""
    _left_out: list[str]
    """Notes for the user about attachments that a model could not be given."""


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
    """The prefix of the turn's ledger paths. Turns stored by older releases use their id."""
    return turn.get("scope", turn["id"])


def pending(state: State) -> list[Step]:
    """The steps that have no result yet."""
    return [step for step in state["steps"] if step["id"] not in state["results"]]


def next_number(steps: Sequence[Step]) -> int:
    """The number of the next step's id."""
    return max((int(step["id"][1:]) for step in steps), default=0) + 1


def next_ids(steps: Sequence[Step], count: int) -> list[str]:
    """The ids for `count` new steps, such as `["E4", "E5"]`."""
    first = next_number(steps)
    return [f"E{number}" for number in range(first, first + count)]
