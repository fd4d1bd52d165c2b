"""Running a program's reads: those that it waits for, and those that are prefetched."""

import threading
import time
import uuid
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.budget import Meter
from agentgraphs.core.runtime.retry import is_transient
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import unsaved_config
from agentgraphs.core.runtime.slots import Slots, max_in_flight
from agentgraphs.core.runtime.tasks import Record, signal
from agentgraphs.core.state import Outcome, Step
from agentgraphs.core.tool.call import call_tool
from agentgraphs.core.tool.steps import timed
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import is_fatal
from agentgraphs.program.functions import Request
from agentgraphs.program.prefetch.lookahead import CallKey, Lookahead
from agentgraphs.program.prefetch.reuse import Reused

MAX_AHEAD = 1_000
_CHUNK = 16
# At most this share of the time goes to runs of the lookahead that find no new read.
_FRUITLESS_SHARE = 0.2
# A tool raises these to refuse its arguments, so a retry would fail in the same way.
_REFUSALS = ("KeyError", "IndexError", "LookupError", "PermissionError", "ValueError")


@dataclass(frozen=True)
class _Read:
    run: Run
    record: Future[Record]
    concurrency: int
    """How many reads were running when this one started, itself included."""
    number: int
    """This read's position in the order of starting."""


class Prefetcher:
    """Runs reads outside LangGraph's tasks, whose launch order must not depend on timing."""

    def __init__(self, run: Run, toolbox: Toolbox, lookahead: Lookahead, reused: Reused) -> None:
        self._reused = reused
        self._run, self._toolbox, self._lookahead = run, toolbox, lookahead
        self._config, self._width = unsaved_config(), max_in_flight()
        self._lock = threading.Lock()
        self._unclaimed: dict[CallKey, _Read] = {}
        self._queued: dict[CallKey, Request] = {}
        self._started: set[CallKey] = set()
        self._running = self._count = 0
        self._lasting_errors: set[tuple[str, str]] = set()
        """The tools and error types that failed again when retried alone, so are not retried."""
        self._writes: int | None = None
        """How many writes the program has made. It is None except during a stretch of reads."""
        self._changed: Future[None] = Future()
        self._watching: Future[None] | None = None
        self._has_found_all = False
        """Whether all reads before the next write are started or queued, so looking can stop."""
        self._closed = False

    def has_succeeded(self, key: CallKey) -> bool:
        """Whether this read was prefetched and went well, so that `wait_for` would not wait."""
        read = self._unclaimed.get(key)
        if not (read and read.record.done()) or read.record.cancelled() or read.record.exception():
            return False
        return bool(read.record.result()["result"]["status"] == "ok")

    async def wait_for(self, run: Run, key: CallKey, request: Request) -> Record:
        """Wait for a read that the program has reached, and prefetch later reads meanwhile."""
        with self._lock:
            self._writes = key[0]
            self._has_found_all &= key in self._started or key in self._queued
            read = self._unclaimed.get(key) or self._start(key, request)
        if not (read.record.done() or self._has_found_all):
            self._watching = self._watching or run.driver.spawn(self._watch)
            signal(self._changed)
        try:
            record = await self._claim(run, key, read)
        except Exception as fault:
            # Middleware may end the run on a tool's error, such as a rate limit that we caused.
            if not (is_fatal(fault) and is_transient(fault) and self._overlapped(read)):
                raise
            run.meter.absorb(read.run.meter)
            return await self._read_alone(run, key, request, read.concurrency)
        overlapped = self._overlapped(read)
        error = request.tool, record["result"].get("raised", {}).get("type")
        if overlapped and error[1] not in (None, *_REFUSALS) and error not in self._lasting_errors:
            record = await self._read_alone(run, key, request, read.concurrency)
            self._lasting_errors |= {error} if record["result"]["status"] != "ok" else set()
        return record

    def _overlapped(self, read: _Read) -> bool:
        return read.concurrency > 1 or self._count > read.number

    async def _read_alone(
        self, run: Run, key: CallKey, request: Request, concurrency: int
    ) -> Record:
        """Retry a failed read with no other read running, as sequential Python would make it.

        It may have failed only because of prefetching, as with a service's rate limit. If it now
        works, fewer reads are started at once from here on.
        """
        width, self._width = self._width, 0
        try:
            while running := [r.record for r in [*self._unclaimed.values()] if not r.record.done()]:
                await run.wait_a_while(running[0])
            with self._lock:
                read = self._start(key, request)
            record = await self._claim(run, key, read)
            if record["result"]["status"] == "ok":
                width = min(width, max(concurrency // 2, 1))
            return record
        finally:
            with self._lock:
                self._width = width
                self._start_queued()

    async def _claim(self, run: Run, key: CallKey, read: _Read) -> Record:
        while not read.record.done():
            await run.wait_a_while(read.record)
        record = read.record.result()  # A read that raises stays, so that it is not made again.
        with self._lock:
            run.meter.absorb(self._unclaimed.pop(key).run.meter)
        run.custom.changes |= read.run.custom.changes
        return record

    def discard(self, meter: Meter | None = None) -> None:
        """Abandon the prefetched reads that the program never reached, and count their usage."""
        with self._lock:
            wasted, self._unclaimed, self._writes = self._unclaimed, {}, None
            self._started.clear()
            self._queued.clear()
        for key, read in wasted.items():
            read.run.slots.abandoned = True
            self._lookahead.known.pop(key, None)
            if meter:
                meter.absorb(read.run.meter)

    def close(self) -> None:
        """Cancel the reads in flight, and start no more."""
        self._closed = True
        unclaimed = list(self._unclaimed.values())
        self.discard()
        for read in unclaimed:
            read.record.cancel()
        signal(self._changed)

    def _start(self, key: CallKey, request: Request) -> _Read:
        run = self._run
        own = replace(run, meter=Meter(parent=run.meter), slots=Slots(0, run.slots))
        own.custom = run.custom.branch()  # A wasted read must not change the custom keys.
        step = Step(id="", purpose="", tool=request.tool, args=request.args, after=[])
        call = partial(call_tool, own, request.tool, request.exact_args, self._toolbox)

        async def work() -> Outcome:
            return self._reused.get(key, request) or await call(call_id=str(uuid.uuid4()))

        async def read() -> Record:
            var_child_runnable_config.set(self._config)
            try:
                with own.enclosing():
                    record = await timed(step, work)
            finally:
                with self._lock:
                    self._running -= 1
                    self._start_queued()
            if not own.slots.abandoned:
                self._lookahead.known[key] = record["result"]
            if not self._has_found_all:
                signal(self._changed)
            return record

        self._started.add(key)
        self._queued.pop(key, None)
        self._running += 1
        self._count += 1
        self._unclaimed[key] = _Read(own, run.driver.spawn(read), self._running, self._count)
        return self._unclaimed[key]

    async def _watch(self) -> None:
        """Run the lookahead whenever there is a new result, unless reads are already queued."""
        driver, rested_at, looked_at = self._run.driver, time.monotonic(), None
        while True:
            changed = self._changed = Future()
            if self._closed:
                return
            known = self._writes, len(self._lookahead.known)
            if self._writes is None or self._has_found_all or self._queued or known == looked_at:
                await driver.wait(changed)
                continue
            looked_at = known
            if not await self._look():
                rested_at += (time.monotonic() - self._lookahead.followed_at) / _FRUITLESS_SHARE
                await driver.sleep(max(0.0, rested_at - time.monotonic()))

    async def _look(self) -> bool:
        """Start reads as the lookahead finds them. Returns whether any was new."""
        look, writes, is_fruitful = self._lookahead.look(), self._writes, False
        while self._writes == writes and len(self._queued) < MAX_AHEAD:
            found = await self._run.driver.offload(lambda: list(islice(look, _CHUNK)))
            is_fruitful |= self._queue(found)
            if len(found) < _CHUNK:
                self._has_found_all = self._lookahead.saw_every_read and self._writes == writes
                return is_fruitful
        await self._run.driver.offload(look.close)
        return is_fruitful

    def _queue(self, found: list[tuple[CallKey, Request]]) -> bool:
        """Queue the reads that have not been started. Returns whether any was new."""
        with self._lock:
            new = {k: r for k, r in found if k[0] == self._writes and k not in self._started}
            grew = not new.keys() <= self._queued.keys()
            self._queued |= new
            self._start_queued()
        return grew

    def _start_queued(self) -> None:
        while self._queued and self._running < self._width and len(self._unclaimed) < MAX_AHEAD:
            key, request = next(iter(self._queued.items()))
            if not self._can_spare(request):
                return
            self._start(key, request)

    def _can_spare(self, request: Request) -> bool:
        units = ["steps", "tool_calls"]
        if not isinstance(self._toolbox[request.tool].runnable, BaseTool):
            units += ["model_calls", "tokens", "cost_usd"]
        return self._run.meter.can_spare(units, len(self._unclaimed))
