"""Hosting programs on a recording: each call gets the result that the run got for it.

A write may change what any later call returns. So each recorded call has a *position*, the number
of changes that the run had made before it, and a call gets the result from the nearest position.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

from typing_extensions import TypedDict

from agentgraphs.core.runtime.place import digest
from agentgraphs.core.state import Outcome, Result, Status, Step
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.failures import failure, not_made
from agentgraphs.program.ending import round_of
from agentgraphs.program.execution import MAX_CALLS
from agentgraphs.program.functions import Request
from agentgraphs.program.offline.recording import Recording
from agentgraphs.program.placeholders import ID_LENGTH, is_about_placeholder, needed_by
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import Round
from agentgraphs.program.session import Session
from agentgraphs.program.surprises import Missed, Surprises
from agentgraphs.program.taint.guard import TaintGuard


class Call(TypedDict):
    """A call as a program asked for it. Its `status` is `planned` if it has no recorded result."""

    tool: str
    args: dict[str, Any]
    line: int
    status: Status


class Playback:
    """One replay, and what came of it. Its methods block."""

    def __init__(self, recording: Recording, inputs: Mapping[str, Any] | None = None) -> None:
        self.recording, self._inputs = recording, dict(inputs or {})
        self.rounds: list[Round] = []
        self.answer: Any = None
        self.calls: list[str] = []
        """The identity of each call."""
        self.writes: list[Call] = []
        self.new_writes: list[Call] = []
        """The writes that the run did not make."""
        self.matched: list[int] = []
        """For each write that the run made too, its index in `recording.writes`."""
        self.assumed: list[Call] = []
        self.unrecorded: Call | None = None
        self.files: dict[str, bytes] = {}
        """The files that the replay wrote."""
        self.position = 0
        self._has_diverged = False
        self._given: list[tuple[str, Result]] = []

    def play(self, programs: Programs) -> "Playback":
        """Run one program in place of all of the run's."""
        with self._session(programs) as session:
            self._play_round(session, None)
        return self

    def play_own(self) -> "Playback":
        """Run the run's own programs. As then, a new sandbox follows one that was lost."""
        recording, rounds, functions = (
            self.recording,
            self.recording.rounds,
            self.recording.functions,
        )
        starts = [0, *(number for number, one in enumerate(rounds[:-1], 1) if one.get("lost"))]
        for first, end in pairwise([*starts, len(rounds)]):
            kept = {name: recording.variables[name] for name in rounds[end - 1].get("borrowed", ())}
            programs = Programs.after(kept, [one["source"] for one in rounds[first:end]], functions)
            with self._session(programs, first) as session:
                for count, number in enumerate(range(first + 1, end + 1), programs.first + 1):
                    session.programs = replace(programs, sources=programs.sources[:count])
                    self._play_round(session, number)
                    if self.unrecorded or "answered" in self.rounds[-1]:
                        return self
        return self

    @contextmanager
    def _session(self, programs: Programs, first_round: int = 0) -> Iterator[Session]:
        """A session in the run's world, in which the earlier turns' variables are defined."""
        self.recording.uses_files(programs.sources)
        world = self.recording.world(programs.functions, first_round)
        with Session(programs, replace(world, inputs=world.inputs | self._inputs)) as session:
            if programs.kept:
                session.start()
            yield session

    def _play_round(self, session: Session, number: int | None) -> None:
        """Run the session's last program. `number` is its round, if it is one of the run's own."""
        recording, programs = self.recording, session.programs
        own = recording.rounds[number - 1] if number else None
        self._number, self._results = number, _Results(recording, number)
        # A dry run, or a run that reached a limit, left its last program part-way.
        is_cut_short = recording.is_dry_run or recording.run["stop_reason"] == "budget"
        is_cut_short &= own is recording.rounds[-1]
        most = len(self.calls) + self._results.count + (0 if is_cut_short else MAX_CALLS)
        surprises = Surprises(programs)
        for tool, result in self._given:
            surprises.note(tool, result, is_new=False)

        def surprises_in(missed: Missed) -> list[str]:
            """The run's own program was not stopped by surprises that its planner knew of."""
            return [s for s in surprises.found(missed) if not own or s in own.get("surprises", ())]

        def host(request: Request) -> Outcome | None:
            if request.kind not in ("read", "sleep") and (found := surprises_in(session.missed)):
                return not_made(" ".join(found)) | {"held": []}
            if len(self.calls) >= most:
                return None
            self.calls.append(identity := recording.identity(vars(request)))
            find = self._write if request.kind == "write" else self._read
            if (outcome := find(request, identity)) and "placeholder" not in outcome:
                self._given.append((request.tool, cast(Result, outcome)))
                surprises.note(*self._given[-1])
            return outcome

        session.start(len(programs.sources) - 1)
        session.advance(host)
        waiting, end = session.waiting, session.end
        needs_result = bool(
            session.has_placeholders and end and is_about_placeholder(end.error or "")
        )
        one, self.answer = round_of(session, TaintGuard([], programs), surprises_in, None)
        is_rejected = own and own.get("refused") == "rejected" and session.was_held
        if is_rejected or (needs_result and (self.new_writes or recording.is_dry_run)):
            one["error"] = one["line"] = None
        self.rounds.append(one)
        if (disk := session.sandbox.disk) and not one.get("lost"):
            self.files = recording.changed_files(disk.contents())
        line = waiting.line if waiting else end.line if end else 0
        # A dry run stops reading once it has met every write, and so may its replay.
        has_met_all = recording.is_dry_run and not programs.may_write_from(line or 1)
        if has_met_all or (is_cut_short and len(self.calls) >= most and not self.new_writes):
            return
        if waiting:
            self.unrecorded = as_call(vars(waiting), "planned")
        elif needs_result:
            planned = (call for call in reversed(self.writes) if call["status"] == "planned")
            self.unrecorded = next(planned, None)

    def _read(self, request: Request, identity: str) -> Outcome | None:
        """The outcome of any call that changes nothing. None if the run did not make it."""
        if not (found := self._results.nearest(identity, self.position, is_write=False)):
            is_sleep = request.kind == "sleep"
            return (
                Outcome(status="ok", value=None, error=None) if is_sleep else self._misfit(request)
            )
        position, step = found
        result = self.recording.results[step["id"]]
        # A tool's result depends on the writes before it. A model's reply or a user's does not.
        if self.recording.is_tool(request.tool) and not self._is_at(position):
            self.assumed.append(as_call(vars(request), result["status"]))
        return result

    def _write(self, request: Request, identity: str) -> Outcome:
        """The outcome of a write, which is a placeholder if the run did not make it."""
        if outcome := self._recorded_write(request, identity) or self._misfit(request):
            return outcome
        self.new_writes.append(call := as_call(vars(request), "planned"))
        self.writes.append(call)
        # A write of the tool that the run used next is taken to stand in for that one.
        coming = self.recording.writes[self.position : self.position + 1]
        self.position += any(step["tool"] == request.tool for step in coming)
        self._has_diverged = True
        id_ = digest(identity, len(self.writes), length=ID_LENGTH)
        return Outcome(status="ok", value=None, error=None, placeholder=id_)

    def _recorded_write(self, request: Request, identity: str) -> Result | None:
        if not (found := self._results.nearest(identity, self.position, is_write=True)):
            return self._reused_write(identity)
        position, step = found
        result = self.recording.results[step["id"]]
        if step["id"] in self._results.changes:
            self._results.use_up(identity, position)
            self._has_diverged |= position != self.position
            self.matched.append(position)
            self.position = position + 1
        elif result["status"] == "failed" and not self._is_at(position):
            return None  # After other writes, it might not fail.
        if result["status"] != "skipped":
            status = "rejected" if "replied" in step else result["status"]
            self.writes.append(as_call(vars(request), status))
        return result

    def _reused_write(self, identity: str) -> Result | None:
        """In release 0.2, a later program got the result of an equal write, and left no step."""
        recording = self.recording
        earlier = recording.writes if self._number and recording.functions.old_values else []
        made = (step for step in earlier if step["round"] < (self._number or 0))
        return next(
            (recording.results[s["id"]] for s in made if recording.identity(s) == identity), None
        )

    def _misfit(self, request: Request) -> Outcome | None:
        """The failure of a call whose arguments do not fit its tool, which needs no recording."""
        if self.recording.is_tool(request.tool) and not needed_by(request.args):
            try:
                fit_arguments(self.recording.functions.toolbox[request.tool], request.args)
            except ArgumentError as error:
                return failure(error)
        return None

    def _is_at(self, position: int) -> bool:
        """Whether the replay has made just the changes that the run had made at this position."""
        return position == self.position and not self._has_diverged


class _Results:
    """The recorded calls of one round or of all, by their identity and position."""

    def __init__(self, recording: Recording, number: int | None) -> None:
        self._steps: dict[tuple[str, int], deque[Step]] = defaultdict(deque)
        self._positions: dict[str, list[int]] = defaultdict(list)
        self.count = 0
        self.changes, position = {step["id"] for step in recording.writes}, 0
        for step in recording.steps:
            result = recording.results[step["id"]]
            # Whatever held a call back was about the run's own program. A call that the budget
            # refused has no result.
            is_usable = bool(number) if "held" in result else result["status"] != "skipped"
            if is_usable and number in (None, step["round"]):
                self._add(step, recording.identity(step), position)
            position += step["id"] in self.changes

    def _add(self, step: Step, identity: str, position: int) -> None:
        if not (equal := self._steps[identity, position]):
            self._positions[identity].append(position)
        elif equal[-1]["round"] != step["round"]:
            equal.clear()  # A later round's result replaces one that may have been a failure.
        equal.append(step)
        self.count += 1

    def nearest(self, identity: str, position: int, *, is_write: bool) -> tuple[int, Step] | None:
        """An equal call and its position: for a write the next one, and for a read the last one.

        Equal calls at one position are given in order, and the last of them again after that.
        """
        if not (positions := self._positions.get(identity)):
            return None
        after, before = bisect_left(positions, position), bisect_right(positions, position) - 1
        position = positions[min(after, len(positions) - 1) if is_write else max(before, 0)]
        equal = self._steps[identity, position]
        return position, equal.popleft() if len(equal) > 1 else equal[0]

    def use_up(self, identity: str, position: int) -> None:
        """Forget a change, since to ask for it again would be to make a second one."""
        positions = self._positions[identity]
        del positions[bisect_left(positions, position)]


def as_call(call: Mapping[str, Any], status: Status) -> Call:
    """A step or a request as a `Call`."""
    asked = call.get("asked", call)
    return Call(tool=asked["tool"], args=asked["args"], line=call["line"], status=status)
