"""The log of a turn's programs and calls. Replaying it restores the programs' variables."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypeVar

from typing_extensions import TypedDict

from agentgraphs.core.runtime.tasks import Record
from agentgraphs.core.state import Result, Step
from agentgraphs.core.stored import was_stored_in_doubt
from agentgraphs.core.trust import Marks
from agentgraphs.errors import PlanError
from agentgraphs.program.functions import Functions, Request

_Stored = TypeVar("_Stored", bound=Mapping[str, Any])


class Setting(TypedDict):
    """The clock, inputs and tools of a turn, so that it can be replayed from its output alone."""

    now: str
    zone: NotRequired[str | None]
    seed: NotRequired[str]
    seconds: NotRequired[float]
    inputs: dict[str, Any]
    input_types: NotRequired[Any]
    tools: list[dict[str, Any]]
    """Each tool's `name`, `description`, `schema`, `read_only` and any `declared` result."""
    lookups: NotRequired[list[dict[str, Any]]]
    """The same for the functions that search and describe the tools, if those were many."""
    can_ask: NotRequired[bool]
    untrusted: NotRequired[list[str]]
    files: NotRequired[int]
    """How many files the turn began with. If this is absent, its programs had no file system."""
    old_values: NotRequired[bool]
    """Whether the programs got every value as plain JSON. If this is absent, they did."""


class Round(TypedDict):
    """One program of a turn, and how it ended."""

    source: str
    printed: str
    error: str | None
    line: int | None
    """The line at which the error was raised."""
    answered: NotRequired[bool]
    """Whether the program called `answer`."""
    held: NotRequired[bool]
    """Whether the program was stopped before a held write. `error` says why."""
    refused: NotRequired[str]
    """Why its writes were not made: "dry run", "rejected", or "error" if `error` says why."""
    complete: NotRequired[bool]
    """In a dry run, whether `changes` lists all of the program's writes."""
    rehearsed: NotRequired[list[dict[str, Any]]]
    """In a dry run, the calls from the first write on, each with its `result`."""
    surprises: NotRequired[list[str]]
    """The results that the program was not written for. `error` is set if they stopped it."""
    variables: NotRequired[dict[str, str]]
    """The type of each variable that the program stored for later turns."""
    dropped: NotRequired[dict[str, str]]
    """The variables that later turns will not have, each with the reason."""
    borrowed: NotRequired[dict[str, list[str]]]
    """The earlier turns' variables that the program may use, each with its source tools."""
    lost: NotRequired[bool]
    """Whether the program broke the sandbox's limits, which loses all variables."""
    shown: NotRequired[str]
    """If some tools are untrusted, the redacted `printed` that the planner sees."""
    files: NotRequired[dict[str, str]]
    """The files that the program wrote, each with its size and any columns."""
    marks: NotRequired[Marks]
    """Which files were untrusted when the program ended."""
    opened_untrusted: NotRequired[bool]
    """Whether the program may have opened an untrusted file."""
    signatures: NotRequired[str]
    """If the tools are many, the signatures of those that the program may have called wrongly."""
    recipe: NotRequired[str]
    """The name of the recipe that the program was made from."""
    setting: NotRequired[Setting]
    """Only a turn's first round has this."""


def first_kept(rounds: Sequence[Round]) -> int:
    """The index of the first round whose variables still exist."""
    return max((number for number, one in enumerate(rounds, 1) if one.get("lost")), default=0)


def files_after(stored: Mapping[str, _Stored], turn: str, round_: int | None) -> dict[str, _Stored]:
    """A thread's files by name, as they were after this round of its turn, or else as they are."""
    found: dict[str, _Stored] = {}
    for key, file in stored.items():
        own_turn, number, name = key.split("/", 2)
        if round_ is None or own_turn != turn or int(number) <= round_:
            found.pop(name, None)
            found |= {name: file} if "base64" in file else {}
    return found


def may_have_written(step: Step, result: Result, functions: Functions) -> bool:
    """Whether a step was a write that was made, or whose outcome is unknown."""
    writers = (f.tool.name for f in functions.given if not f.tool.read_only)
    was_sent = result["status"] in ("ok", "unknown") or was_stored_in_doubt(result)
    return was_sent and "replied" not in step and step["tool"] in writers


class ReplayLog:
    """A turn's saved calls and their results, and how many of them have been replayed."""

    def __init__(self, steps: list[Step], results: dict[str, Result], first_round: int) -> None:
        self.steps, self.results = list(steps), dict(results)
        self.position = self._first = sum(step["round"] <= first_round for step in steps)

    def add(self, step: Step, record: Record) -> None:
        """Log a finished call, once. A batch of reads is added as it runs and again at its end."""
        if step["id"] in self.results:
            return
        if "edited" in record:
            asked = {"tool": step["tool"], "args": step["args"]}
            step = step | {"edited": True, "asked": asked} | record["edited"]
        self.steps.append(step)
        self.results[step["id"]] = record["result"]

    def skip_to(self, position: int) -> None:
        """Count this many calls as replayed, for a program that was restored from a copy."""
        self.position = position

    def cut_back_to(self, count: int) -> None:
        """Forget all but the first `count` calls, and start the replay again."""
        for step in self.steps[count:]:
            del self.results[step["id"]]
        del self.steps[count:]
        self.position = self._first

    @property
    def is_replayed(self) -> bool:
        """Whether the program has been given every result."""
        return self.position == len(self.steps)

    def begin_round(self, earlier: Sequence[Round], functions: Functions) -> None:
        """Called before each program is run or replayed. Only `StoredReplayLog` needs it."""

    def result_for(self, request: Request) -> Result | None:
        """The next saved result, or None at the log's end. Raises if it is another call's."""
        if self.is_replayed:
            return None
        step = self.steps[self.position]
        asked: Any = step.get("asked", step)  # The call as it was before any person edited it.
        if Request("write", asked["tool"], asked["args"]).identity != request.identity:
            raise PlanError(
                f"The program cannot be resumed: it calls {request.tool} at line "
                f"{request.line}, which is not the call that was saved as {step['id']}."
            )
        self.position += 1
        return self.results[step["id"]]
