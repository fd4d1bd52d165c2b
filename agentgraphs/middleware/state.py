"""What `ProgramMiddleware` keeps in the agent's state. All of it is private."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict

from agentgraphs.core.model.code_tool import NAME as RUN_PYTHON
from agentgraphs.core.state import Change, Result, Step, Turn
from agentgraphs.core.text import shorten
from agentgraphs.patterns.program.state import VARIABLES
from agentgraphs.program.replay import Round
from agentgraphs.program.variables import Variable

RUN_RECIPE = "run_recipe"
NAMES = (RUN_PYTHON, RUN_RECIPE)
"""The tools that run programs."""


class Earlier(TypedDict):
    """The programs of the user's turn so far, from which the next one's repeats are recognised."""

    rounds: list[Round]
    steps: list[Step]
    """Only their writes."""
    results: dict[str, Result]
    changes: list[dict[str, str]]
    """The id and status of each write that is listed in `messages` already."""
    reads: dict[str, Any]
    """Their latest reads, which `after_model` hooks are shown."""


class Memory(TypedDict, total=False):
    """What lasts from one program to the next, apart from the variables."""

    turn: Turn
    """The user's turn. Its programs record their writes under its scope."""
    programs: int
    """How many programs that turn has run."""
    earlier: Earlier | None
    surprises: list[str]
    told: int
    """How many entries of the ledger the model has been told of."""
    notices: dict[str, str]
    """By a message's id: the text to send with it, on writes that no program's report lists."""
    unlisted: list[Change]
    """The writes that are yet to be added to `messages`."""
    ending: str
    """The last message of the run, if a guard has ended it."""


def _latest(_: Memory, new: Memory) -> Memory:
    return new  # A hook may run the tool twice, and a key with no reducer takes only one update.


class ProgramsState(AgentState[Any]):
    """The agent's state, with the keys of `ProgramMiddleware`."""

    program_memory: NotRequired[Annotated[Memory, PrivateStateAttr, _latest]]
    program_variables: NotRequired[Annotated[dict[str, Variable], PrivateStateAttr, VARIABLES]]
    program_tools: NotRequired[Annotated[list[str], PrivateStateAttr]]
    """The tools that the model was offered in its last call."""
    program_ledger: NotRequired[Annotated[Any, PrivateStateAttr, UntrackedValue(object)]]
    """The run's `Ledger`, if there is no checkpointer to hold it."""
    program_error: NotRequired[Annotated[Any, PrivateStateAttr, UntrackedValue(object, False)]]
    """What the last program raised. It is read only if a hook around the tool has caught that."""


def memory_in(state: Mapping[str, Any]) -> Memory:
    """The agent's `program_memory`, which is empty until a turn has begun."""
    memory: Memory = state.get("program_memory") or Memory()
    return memory


def task_of(state: Mapping[str, Any]) -> str:
    """The start of the user's latest message."""
    asked = [message.text.strip() for message in state["messages"] if message.type == "human"]
    return shorten("".join(asked[-1:]), 10_000) or "(no text)"
