"""A program's interpreter, kept in step with the log of its calls."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, Usage
from agentgraphs.program import stages
from agentgraphs.program.functions import Request
from agentgraphs.program.prefetch.lookahead import Lookahead
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.prefetch.reuse import Reused
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import ReplayLog, Round, first_kept
from agentgraphs.program.sandbox import World
from agentgraphs.program.session import Session
from agentgraphs.program.stages import Running
from agentgraphs.program.stored import StoredReplayLog
from agentgraphs.program.taint.guard import TaintGuard


class Playhead:
    """Feeds a program the results in the log, up to the first call that has none."""

    running: Running
    prefetcher: Prefetcher

    def __init__(
        self, run: Run, rounds: Sequence[Round], programs: Programs, world: World, reused: Reused
    ) -> None:
        self._run, self._rounds, self._world = run, rounds, world
        self.programs, self.reused, self.guard = programs, reused, TaintGuard(rounds, programs)
        log_type = StoredReplayLog if run.is_old_turn else ReplayLog
        self.log = log_type(run.state["steps"], run.state["results"], first_kept(rounds))
        self.out_of_budget = False
        self._stage_start = self._stretch_start = len(self.log.steps)
        self._replies: dict[str, Result] = {}
        """The `llm` replies since the last call that was not a read."""
        self.writes = Counter[str]()
        """How often this stage has passed each write, which tells equal ones apart in a review."""
        self._used: list[Usage] = []
        """What the reads since then have used."""
        if self.guard.is_on:
            programs.functions.must_wait = self.guard.may_need_approval
        self._open()

    @property
    def session(self) -> Session:
        """The session of the real run."""
        return self.running.session

    @property
    def has_read(self) -> bool:
        """Whether the program has read from a tool since its last call of any other kind."""
        return len(self.log.steps) - self._stretch_start > len(self._replies)

    def start(self) -> None:
        """Replay the earlier programs, and run this one up to its first new call. This blocks."""
        if self._is_restored:
            self.log.skip_to(self._stage_start)
            self.catch_up()
            return
        first = first_kept(self._rounds) - self.programs.first
        for index in range(len(self.programs.sources)):
            self.log.begin_round(self._rounds[: max(first + index, 0)], self.programs.functions)
            redacts = self.guard.is_on and index == len(self.programs.sources) - 1
            self.session.start(index, self.guard.redaction_code() if redacts else "")
            self.catch_up()

    def catch_up(self) -> None:
        """Feed the program the results that have been logged since it last ran. This blocks."""
        self.session.advance(self.saved_result)

    def saved_result(self, request: Request) -> Result | None:
        """The log's next result, or None if it has no more or the budget refused the call."""
        if not (result := self.log.result_for(request)):
            return None
        if result["status"] == "skipped" and "held" not in result:
            self.out_of_budget = True
            return None
        key = self.running.counter.key(request)
        self.running.lookahead.known[key] = result
        self.running.counter.advance(request)
        if self.reused.is_llm(request) and self.log.position > self._stretch_start:
            self._replies[name := self.reused.name_of(key, request)] = result
            self.reused.unused.pop(name, None)
        return result

    def note_reads(self, used: Usage) -> None:
        """Note what a batch of reads used, so that `rewind` can have them counted only once."""
        self._used.append(used)

    def end_stretch(self) -> None:
        """Note that the last call in the log must never be made again by `rewind`."""
        self._stretch_start, self._replies, self._used = len(self.log.steps), {}, []

    def reuse_replies(self) -> None:
        """Offer the `llm` replies since the last write again, since no write has come of them."""
        self.reused.add_replies({k: r for k, r in self._replies.items() if r["status"] == "ok"})

    def rewind(self) -> None:
        """Forget the reads since the last write, so that they are made again. Call `start` next."""
        self.reuse_replies()
        self.close()
        self.log.cut_back_to(self._stretch_start)
        for used in self._used:
            self._run.meter.refund(used)
        self.end_stretch()
        self._open()

    def keep(self) -> None:
        """Keep a copy of the program for its next stage. This blocks."""
        stages.keep(self._run.turn["id"], self._position(len(self.log.steps)), self.running)

    def close(self) -> None:
        """Cancel the reads in flight, and release the sandboxes."""
        self.prefetcher.close()
        self._run.driver.detach(self.running.close, None)

    def _open(self) -> None:
        programs, world = self.programs, self._world
        restored = stages.restore(self._run.turn["id"], self._position(self._stage_start))
        self._is_restored = restored is not None
        self.running = restored or Running(Session(programs, world), Lookahead(programs, world))
        toolbox = programs.functions.toolbox
        self.prefetcher = Prefetcher(self._run, toolbox, self.running.lookahead, self.reused)

    def _position(self, count: int) -> Any:
        """All that a program's state depends on after `count` calls, to tell if a copy is valid.

        The last call's start time is included, since a rewind makes the same calls again later.
        """
        last = self.log.results[self.log.steps[count - 1]["id"]]["started"] if count else None
        functions = self.programs.functions
        tools = [id(function.tool) for function in functions.given]
        return self.programs.sources, count, last, tools, functions.trust
