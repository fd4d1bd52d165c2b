"""A rehearsal: a copy of the program runs on with real reads, and its writes are only listed.

It decides nothing. The real run is still sequential Python, and a write that the rehearsal did not
foresee is asked about when it comes.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NotRequired

from langgraph.errors import GraphInterrupt
from typing_extensions import TypedDict

from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome, Result
from agentgraphs.core.text import as_text, shorten
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.failures import failure
from agentgraphs.core.tool.notice import brief_call
from agentgraphs.core.usage import Tally
from agentgraphs.program.effects import Effects
from agentgraphs.program.functions import Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.placeholders import COMPUTED, ID_LENGTH, is_about_placeholder, needed_by
from agentgraphs.program.playhead import Playhead
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.stages import Running
from agentgraphs.program.surprises import Surprises

MAX_CALLS = 30_000
_POLLS = 3  # A read that is made this often with no new write is waiting for one to take effect.
_QUOTED_CHARACTERS = 1_500


class Planned(TypedDict):
    """A write that a rehearsal has met. An argument may hold another change's placeholder."""

    id: str
    tool: str
    args: dict[str, Any]
    line: int
    sources: dict[str, list[str]]
    """By argument, the tools whose results may flow into it."""
    untrusted: NotRequired[list[str]]
    in_doubt: NotRequired[bool]
    """Whether an earlier turn tried this very call, and may have made it."""
    changed: NotRequired[bool]
    """Whether it is new or different, in a list that replaces an approved one."""


class Foreseen(TypedDict):
    """What a rehearsal found."""

    changes: list[Planned]
    asked: list[dict[str, Any]]
    """Each change's arguments as the program wrote them, before they were fitted to the tool."""
    made: list[str]
    """The ids of the changes that were made before the turn's task was sent again."""
    complete: bool
    """Whether the program makes no write after these."""
    error: str | None
    """An error that the real run would meet too."""
    refusal: NotRequired[str]
    """In a dry run, why the application's rule would refuse these changes."""
    has_read: bool
    """Whether it read from any tool, so that its list may go out of date."""
    replies: dict[str, Result]
    reads: dict[str, Result]
    """The results of `llm` and of the other reads, by `Reused.name_of` their calls."""
    calls: list[dict[str, Any]]
    """In a dry run, each call with its `result`, so that the run can be replayed."""


async def rehearse(
    run: Run, playhead: Playhead, holds: Holds, surprises: Surprises, *, holds_reads: bool
) -> Foreseen:
    """Rehearse the rest of a program from the write that it is waiting at, in a task of its own.

    A read that needs approval ends the rehearsal, unless `holds_reads` has it listed as writes are.
    """
    run = replace(run, custom=run.custom.branch())  # Its reads must leave no mark on the state.
    running = await run.driver.offload(playhead.running.copy)
    toolbox = playhead.programs.functions.toolbox
    prefetcher = Prefetcher(run, toolbox, running.lookahead, playhead.reused)
    rehearsal = _Rehearsal(run, playhead, holds, surprises.copy(), holds_reads)
    try:
        return await rehearsal.run(running, prefetcher)
    finally:
        prefetcher.discard(run.meter)
        run.meter.refund(run.meter.usage)
        prefetcher.close()
        run.driver.detach(running.close, None)


class _Rehearsal:
    def __init__(
        self, run: Run, playhead: Playhead, holds: Holds, surprises: Surprises, holds_reads: bool
    ) -> None:
        self._run, self._holds, self._surprises = run, holds, surprises
        self._programs, self._guard = playhead.programs, playhead.guard
        self._reused, self._holds_reads = playhead.reused, holds_reads
        lists: Any = {"changes": [], "asked": [], "made": [], "calls": []}
        lists |= {"replies": {}, "reads": {}}
        self._found: Foreseen = lists | {"complete": False, "error": None, "has_read": False}
        self._passed = playhead.writes
        self._writes, self._polls = Counter[str](), Counter[str]()
        self._effects = Effects()
        earlier = run.turn.get("earlier_changes", ())
        self._in_doubt = {change["call"] for change in earlier if change["status"] == "unknown"}
        self._last_read = ""

    async def run(self, running: Running, prefetcher: Prefetcher) -> Foreseen:
        session, found = running.session, self._found
        for _ in range(MAX_CALLS):
            request = session.waiting or session.answer
            is_watched = request and request.kind != "read"
            if request and is_watched and (odd := self._surprises.found(session.missed)):
                return self._failed(request.line, " ".join(odd))
            if not (request := session.waiting):
                break
            if request.kind != "write" and not self._programs.may_write_from(request.line):
                return self._ended(is_last=True)
            if not self._fits_budget(request) and found["changes"]:
                return found
            key = running.counter.key(request)
            outcome: Outcome | None = None
            if request.kind == "read":
                outcome = await self._read(running, prefetcher, request)
            elif request.kind == "write":
                prefetcher.discard(self._run.meter)
                outcome = self._hold(request)
            elif request.kind == "sleep":
                outcome = Outcome(status="ok", value=None, error=None)
            if not outcome:
                return found
            if self._run.given.get("dry_run"):
                call = {"tool": request.tool, "args": request.args, "line": request.line}
                found["calls"].append(call | {"result": outcome})
            running.lookahead.known[key] = outcome
            running.counter.advance(request)
            await self._run.driver.offload(partial(session.give, outcome))
        if session.end and session.end.error:
            return self._failed(session.end.line, session.end.error)
        return self._ended(is_last=not session.waiting)

    def _fits_budget(self, request: Request) -> bool:
        """Count a call as the real run will, so that the list ends where the budget does."""
        meter, is_write = self._run.meter, request.kind == "write"
        fits = meter.has_room_for(steps=1, tool_calls=not self._reused.is_llm(request))
        meter.add(Tally({("", "steps"): 1, ("", "tool_calls"): is_write}))  # A read counts itself.
        return fits

    async def _read(
        self, running: Running, prefetcher: Prefetcher, request: Request
    ) -> Result | None:
        """Make a read. None if the rehearsal cannot go on."""
        key, is_llm = running.counter.key(request), self._reused.is_llm(request)
        self._polls[request.identity] += not is_llm
        if self._polls[request.identity] > _POLLS:
            return None
        try:
            result: Result = (await prefetcher.wait_for(self._run, key, request))["result"]
        except GraphInterrupt:  # The tool wants to ask a person.
            return None
        if result["status"] == "ok":
            kept = self._found["replies" if is_llm else "reads"]
            kept[self._reused.name_of(key, request)] = result
        if not is_llm:
            self._found["has_read"] = True
            self._effects.note_read(request)
        self._surprises.note(request.tool, result)
        said = as_text(result["value"] if result["status"] == "ok" else result["error"])
        self._last_read = f"{request.tool} with {as_text(request.args)}, gave: {said}"
        return None if result["status"] == "skipped" else result

    def _hold(self, request: Request) -> Outcome | None:
        """List a write, and give its placeholder. None if the rehearsal cannot go on."""
        tool, needs = self._run.tools[request.tool], needed_by(request.args)
        changes, count = self._found["changes"], self._writes[request.identity]
        # A loop that reads until its writes take effect would list them without end.
        is_looping = count and self._effects.may_be_missed
        is_unknown = changes and (COMPUTED in needs or (tool.read_only and not self._holds_reads))
        if (
            is_looping
            or is_unknown
            or self._holds.overruled(request)
            or self._holds.repeated(request, len(changes))
        ):
            return None
        try:
            args = request.args if needs and changes else fit_arguments(tool, request.args)
        except ArgumentError as error:
            return failure(error)
        stage = self._run.turn["id"], len(self._run.state["steps"])
        id_ = digest(
            stage, request.identity, self._passed[request.identity] + count, length=ID_LENGTH
        )
        if made := self._holds.made(request, len(changes)):
            self._found["made"].append(id_)
        sources = self._guard.flows.into(request)
        changes.append(
            Planned(id=id_, tool=tool.name, args=args, line=request.line, sources=sources)
        )
        if tainted := self._guard.tainted_arguments(request):
            changes[-1]["untrusted"] = tainted
        if self._in_doubt and brief_call(tool.name, args) in self._in_doubt:
            changes[-1]["in_doubt"] = True
        self._found["asked"].append(request.args)
        self._writes[request.identity] += 1
        self._effects.note_write(request)
        self._polls.clear()
        return made or Outcome(status="ok", value=None, error=None, placeholder=id_)

    def _ended(self, *, is_last: bool) -> Foreseen:
        return self._found | {"complete": is_last and not self._effects.is_missed}

    def _failed(self, line: int, error: str) -> Foreseen:
        """An error may come only of the writes not being made. Then the list is merely partial."""
        if self._effects.may_be_missed or is_about_placeholder(error):
            return self._ended(is_last=bool(line) and not self._programs.may_write_from(line))
        said = f"A rehearsal of the rest stopped at line {line}"
        if self._guard.is_on:  # The error and the read may hold untrusted data.
            return self._found | {"error": f"{said}."}
        last = f" Its last read, {self._last_read}" if self._last_read else ""
        quoted = "".join(shorten(text, _QUOTED_CHARACTERS) for text in (error, last))
        return self._found | {"error": f"{said}: {quoted}"}
