"""The state of `program`, and what its nodes read from it."""

from collections.abc import Sequence
from typing import Annotated, Any, Required

from langgraph.channels import DeltaChannel, EphemeralValue
from typing_extensions import TypedDict

from agentgraphs.core.files import File, GivenFile
from agentgraphs.core.old_programs import is_old_program
from agentgraphs.core.runtime.compiled import is_pattern
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import APPENDED, MERGED, Input, Output, Result, State
from agentgraphs.core.tool.question import can_wait_for_reply, is_ask_user
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.core.trust import Marks, Trust
from agentgraphs.errors import InputError
from agentgraphs.patterns.program.catalog import lookups
from agentgraphs.program.functions import Functions
from agentgraphs.program.replay import Round
from agentgraphs.program.variables import Variable

MODEL_CALLS = 2_500
"""The default limit for a turn. A bulk job may call `llm` for each of its records."""

# A plain key would be stored again with each checkpoint, and files are large.
_LATEST = DeltaChannel[Any](lambda value, writes: [value, *writes][-1])


class ProgramInput(Input, total=False):
    """A task, with source or a recipe to run in place of planning, and values for its `inputs`."""

    saved_plan: Annotated[str, EphemeralValue]
    recipe: Annotated[str, EphemeralValue]
    inputs: Annotated[dict[str, Any], EphemeralValue]
    dry_run: Annotated[bool, EphemeralValue]
    files: Annotated[list[GivenFile], _LATEST]


class ProgramOutput(Output):
    """The output of `program`: that of every pattern, and its rounds."""

    rounds: Annotated[list[Round], APPENDED]
    """Each program that ran, with what it printed and any error."""
    files: Annotated[list[File], _LATEST]
    """The files that this turn wrote."""


class StoredFile(TypedDict, total=False):
    """A `File` in a thread. One that has been deleted has no keys."""

    name: str
    mime_type: str
    base64: str
    untrusted: bool
    table: str
    """Its columns and its number of rows, if it is a table."""


class Exchange(TypedDict, total=False):
    """A turn's opening, which has a `preface`, or one of its programs with the report on that."""

    message: Required[str]
    """The id of the user's message that began the turn."""
    guarded: Required[list[str]]
    """The tools that were untrusted in that turn, whose results the planner therefore never saw."""
    preface: str
    """What the prompt said before the user's words, such as the date."""
    source: str
    fields: dict[str, Any]
    """The fields of the planner's message, if it made a native call."""
    is_edited: bool
    report: str
    surprises: list[str]
    at_risk: list[str]
    """Until the program ends: the stored variables that it may have changed."""


def _merge_or_delete(entries: dict[str, Any], writes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    merged = {key: value for batch in (entries, *writes) for key, value in batch.items()}
    return {key: value for key, value in merged.items() if value is not None}


# Reading such a key means reading every change since its last snapshot, and those may be large.
VARIABLES = DeltaChannel[Any](_merge_or_delete, snapshot_frequency=20)


class ProgramState(State, ProgramOutput):
    """The state of `program`. Its first four private keys are fixed when a turn starts."""

    _now: str
    _reads: list[str]
    """The tools that may be prefetched. They set the launch order, so a resume must keep them."""
    _lookups: list[str]
    """The names of the functions that look up tools, if those are many. See `catalog.py`."""
    _trust: Trust | None
    """The untrusted tools as the turn began, so that resuming with fewer cannot drop the guard."""
    _unfinished: str
    """Between two stages of a program: the name of its plan in the ledger. Otherwise empty."""
    _replies: dict[str, Result]
    """`llm` replies that a rehearsal paid for, and that no program has used yet."""
    _reply: dict[str, Any]
    """The `source` that the planner last wrote, and the `fields` of its message."""
    _thread_exchanges: Annotated[dict[str, Exchange], MERGED]
    """By turn and round. See `conversation.py`."""
    _thread_variables: Annotated[dict[str, Variable], VARIABLES]
    """By turn and name. See `memory.py`."""
    _thread_files: Annotated[dict[str, StoredFile], DeltaChannel[Any](_merge_or_delete)]
    """By turn, round and name. See `files.py`."""
    _thread_marks: Marks
    """Which files are untrusted. Once it has an entry, every later turn is guarded."""
    _thread_guarded_from: str
    """The id of the message at which a marked file turned on the guard, if it was off till then."""


def is_saved(state: ProgramState) -> bool:
    """Whether the caller gave a saved program or named a recipe, so that nothing is planned."""
    return not state["_turn"]["given"].keys().isdisjoint({"saved_plan", "recipe"})


def early_reads(run: Run) -> list[str]:
    """The tools that may be prefetched: those that only read, and cannot pause for approval."""
    gated = run.turn["approve_tools"]
    return [
        name
        for name, tool in run.tools.items()
        if tool.read_only and name not in gated and not (gated and is_pattern(tool.runnable))
    ]


def has_files(run: Run) -> bool:
    """False inside `create_agent`, and if the application's state has its own key `files`."""
    return "files" not in run.setup.custom_hints and "keeps_variables" not in run.turn


def own_tools(tools: Toolbox) -> Toolbox:
    """The tools without `ask_user`, since every program has its own."""
    return {name: tool for name, tool in tools.items() if not is_ask_user(tool)}


def trust_to_start_with(state: ProgramState, run: Run) -> Trust | None:
    """The graph's rules for untrusted tools, with the marks of the thread's files."""
    if not (marks := state.get("_thread_marks")):
        return run.setup.trust
    return (run.setup.trust or Trust(untrusted=[], allowed={})) | {"files": marks}


def trust_of(state: ProgramState, run: Run) -> Trust | None:
    """The turn's stored rules for untrusted tools, with any that the graph has added since."""
    stored, given = state.get("_trust"), run.setup.trust
    if not (stored and given):
        return stored or given
    return stored | {"untrusted": sorted({*stored["untrusted"], *given["untrusted"]})}


def functions_of(state: ProgramState, run: Run) -> Functions:
    """The functions that this turn's programs can call."""
    tools, can_ask = own_tools(run.tools), can_wait_for_reply(run)
    first = state["rounds"][0]["source"] if state["rounds"] else state["plan"]
    old_values = run.is_old_turn or is_old_program(first)
    trust = trust_of(state, run)
    own = lookups(state.get("_lookups") or (), tools)
    functions = Functions(
        tools, state["_reads"], can_ask=can_ask, trust=trust, old_values=old_values, lookups=own
    )
    is_reviewed = run.turn.get("review_changes") or run.given.get("dry_run")
    functions.rehearses = (
        bool(is_reviewed or run.turn["approve_tools"] or trust) and not run.is_old_turn
    )
    functions.has_files = has_files(run)
    return functions


def untrusted_of(state: ProgramState, run: Run) -> list[str]:
    """The names of this turn's untrusted tools."""
    return trust["untrusted"] if (trust := trust_of(state, run)) else []


def inputs_of(run: Run) -> dict[str, Any]:
    """The `inputs` that the caller gave. Raises InputError unless they are a dict."""
    inputs = run.given.get("inputs", {})
    if not isinstance(inputs, dict):
        raise InputError(f"inputs must be a dict of names and values, not {type(inputs).__name__}.")
    return inputs
