"""What `ProgramMiddleware` keeps in the agent's state. All of it is private."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from typing_extensions import TypedDict

from agentgraphs.core.state import Change, Result, Step, Turn
from agentgraphs.patterns.program.state import VARIABLES
from agentgraphs.program.replay import Round
from agentgraphs.program.variables import Variable


class Earlier(TypedDict):
    """The programs of the user's turn so far, from which the next one's repeats are recognised."""

    rounds: list[Round]
    steps: list[Step]
    """Only their writes."""
    results: dict[str, Result]
    reads: dict[str, Any]
    """Their latest reads, which `after_model` hooks are shown."""


class Memory(TypedDict, total=False):
    """What lasts from one program to the next, apart from the variables."""

    turn: Turn
    """The last program's. Each program is a turn, and those of one user's turn share its scope."""
    earlier: Earlier | None
    """None until the user's turn has run a program."""
    surprises: list[str]
    told: int
    """How many entries of the ledger the model has been told of."""
    notices: dict[str, str]
    """By the id of a user's message: the changes of a program that was cut off before it."""
    unlisted: list[Change]
    """The writes that are yet to be added to `messages`."""
    ending: str
    """The last message of the run, if a guard has ended it."""


class ProgramsState(AgentState[Any]):
    """The agent's state, with the keys of `ProgramMiddleware`."""

    program_memory: NotRequired[Annotated[Memory, PrivateStateAttr]]
    program_variables: NotRequired[Annotated[dict[str, Variable], PrivateStateAttr, VARIABLES]]
    program_tools: NotRequired[Annotated[list[str], PrivateStateAttr]]
    """The tools that the model was offered in its last call."""


def memory_in(state: Mapping[str, Any]) -> Memory:
    """The agent's `program_memory`, which is empty until its first turn has begun."""
    memory: Memory = state.get("program_memory") or Memory()
    return memory
