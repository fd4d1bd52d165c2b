"""Stopping a program before a write that may be a repeat, or that a person's edit made stale."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agentgraphs.core.runtime.place import Place
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome, Result, Step, scope_of_turn
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.writes import Write
from agentgraphs.errors import PlanError
from agentgraphs.program.functions import Request
from agentgraphs.program.replay import Round

_OVERRULED = (
    "Not made, because a person has changed an earlier call, and this one was written before that."
)


class Holds:
    """Gives each write of one program its `Place` in the ledger, and says which to hold."""

    def __init__(self, run: Run, rounds: Sequence[Round], source: str, plan: Place) -> None:
        self._run, self._plan, self._lines = run, plan, source.split("\n")
        self._changes_by_line = _changes_by_line(run, rounds, source)
        self._writes = 0
        self._overruled_lines: set[int] = set()
        _require_same_parameters(run)

    def place_of(self, request: Request, ahead: int = 0) -> Place:
        """A write's `Place`, numbered by the writes before it. See `repeated` for `ahead`.

        Reads are not counted, since their number may differ after a rewind.
        """
        line = self._lines[request.line - 1].strip() if 0 < request.line <= len(self._lines) else ""
        same_line = self._changes_by_line.get((request.tool, line))
        return replace(self._plan.at(self._writes + ahead), same_line=same_line)

    def overruled(self, request: Request) -> Outcome | None:
        """The outcome of a write that is held because a person edited an earlier call.

        Gated writes from the edited line go on, as in a loop, since each gets its own approval.
        """
        tool = self._run.tools.get(request.tool)
        if request.kind != "write" or not tool or tool.read_only:
            return None
        is_gated = tool.name in self._run.turn["approve_tools"]
        is_held = self._overruled_lines - ({request.line} if is_gated else set())
        return not_made(_OVERRULED) | {"held": []} if is_held else None

    def repeated(self, request: Request, ahead: int = 0) -> Outcome | None:
        """The outcome of a write that is held because it looks like a repeat.

        In a rehearsal, `ahead` counts the writes that are still to come before this one.
        """
        write = self._write(request, ahead)
        return write.hold_if_repeat() if write else None

    def made(self, request: Request, ahead: int) -> Outcome | None:
        """The outcome of a write that was made before this turn's task was sent again."""
        write = self._write(request, ahead)
        return write.earlier_success if write else None

    def _write(self, request: Request, ahead: int) -> Write | None:
        if request.kind == "write" and (tool := self._run.tools.get(request.tool)):
            with suppress(ArgumentError):  # Making the call will raise this again, and report it.
                run = replace(self._run, place=self.place_of(request, ahead))
                return Write(run, tool, fit_arguments(tool, request.args))
        return None

    def passed(self, step: Step, result: Result) -> None:
        """Count a finished call if it was a write, and note whether a person overruled it."""
        self._writes += step["tool"] in self._run.turn.get("writes", ())
        if "overruled" in result and not self._run.is_old_turn:
            self._overruled_lines.add(step["line"])


def _changes_by_line(run: Run, rounds: Sequence[Round], source: str) -> dict[tuple[str, str], str]:
    """The ids of the earlier writes that `source` may repeat, by tool and by the line's text.

    After an error, a planner may start from the top, and a line such as `set(get() - 30)` then
    makes a second change with other arguments. The planner may also quote a whole program in its
    answer. Once a program has been held, and the planner told which writes were made, the writes of
    its next program count as deliberate.
    """
    if not rounds or rounds[-1].get("held"):
        return {}
    numbered = list(enumerate(rounds, 1))
    told = max((number for number, one in numbered if one.get("held")), default=0)
    failed = max((number for number, one in numbered[told:] if one["error"]), default=0)
    sources = {
        n: one["source"].split("\n")
        for n, one in numbered
        if n <= failed or one["source"] == source
    }
    return {
        (step["tool"], sources[step["round"]][step["line"] - 1].strip()): result["changes"][-1]
        for step in run.state["steps"]
        if (result := run.state["results"][step["id"]])["status"] in ("ok", "unknown")
        and "changes" in result
        and "replied" not in step
        and 0 < step["line"] <= len(sources.get(step["round"], ()))
    }


def _require_same_parameters(run: Run) -> None:
    """Raise if a tool that this turn wrote with has changed, since replay would then go astray."""
    scope = scope_of_turn(run.turn)
    for entry in {(e["plan"], e["tool"], *e["args"]): e for e in run.ledger.entries}.values():
        tool = run.tools.get(entry["tool"])
        is_own = entry["plan"].rpartition("/")[0] == scope
        takes_any = tool and tool.schema.get("additionalProperties")
        if is_own and not (takes_any or (tool and entry["args"].keys() <= tool.parameters.keys())):
            raise PlanError(
                f"The program cannot be resumed: it has called {entry['tool']} with the arguments "
                f"{', '.join(entry['args']) or '(none)'}, and that tool has changed or is gone. "
                "Resume with the tool as it was, or start a new turn, which is told of the call."
            )
