"""The lookahead: a second run of the program, which finds the calls that the real run will make.

It replays the known results up to the first that is missing. There a snapshot is taken, which runs
on without that result. The lookahead decides nothing, so its mistakes can only waste a read.
"""

import ast
import builtins
import functools
import math
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace

from agentgraphs.core.state import Result
from agentgraphs.program.analysis import Facts, assigned, loaded
from agentgraphs.program.functions import Request
from agentgraphs.program.prefetch.expressions import STOP
from agentgraphs.program.prefetch.preconditions import checks_in
from agentgraphs.program.prefetch.statements import Statements, unset
from agentgraphs.program.programs import Programs
from agentgraphs.program.sandbox import SLEEP, End, Event, PendingCall, Sandbox, World, prelude
from agentgraphs.program.session import reply_to
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import with_line_numbers

MAX_SECONDS = 0.25
"""A look ends after this long with no call, or a chain of reads would run to its end every time."""
_GATE_SECONDS = 2.0  # How long an approval may be delayed to find more calls to ask about.

CallKey = tuple[int, str, int]
"""The number of writes before a call, its identity, and its count since the last write."""


@dataclass
class CallCounter:
    """Gives each call a key, so that no result is reused across a write or for a second poll."""

    writes: int = 0
    reads: Counter[str] = field(default_factory=Counter)

    def key(self, request: Request) -> CallKey:
        """The key that this call has if it is the next one."""
        identity = request.identity
        return self.writes, identity, self.reads[identity]

    def advance(self, request: Request) -> None:
        """Count a call. Anything other than a read counts as a write."""
        if request.kind == "read":
            self.reads[request.identity] += 1
        else:
            self.writes, self.reads = self.writes + 1, Counter()


class Lookahead:
    """Finds a program's coming calls, given the growing map of `known` results. Methods block."""

    def __init__(self, programs: Programs, world: World, known: Mapping[CallKey, Result]) -> None:
        self.followed_at = 0.0
        """When the lookahead last finished replaying the known results."""
        self._programs, self._world, self._known = programs, world, known
        self._lock = threading.Lock()
        self._sandbox: Sandbox | None = None
        self._codes = _lookahead_codes(programs)
        self._event: Event = End()
        self._counter = CallCounter()
        self._closed = False

    def look(self, *, past_writes: bool = False) -> Generator[tuple[CallKey, Request], None, None]:
        """The reads that can start now or, with `past_writes`, the writes that are sure to come."""
        with Sandbox(replace(self._world, seconds=MAX_SECONDS)) as copy:
            with self._lock:
                sandbox = self._follow(_GATE_SECONDS if past_writes else math.inf)
                self.followed_at = time.monotonic()
                if not sandbox:
                    return
                counter = CallCounter(self._counter.writes, self._counter.reads.copy())
                event = sandbox.copy_into(copy)
            deadline = time.monotonic() + MAX_SECONDS
            while (
                isinstance(event, PendingCall)
                and event.name != STOP
                and time.monotonic() < deadline
            ):
                outcome = self._answer(copy, event, counter)
                if isinstance(outcome, Event):
                    event, deadline = outcome, time.monotonic() + MAX_SECONDS
                    continue
                kind = self._programs.functions.kind_of(event)
                if kind != "read" and not (past_writes and kind == "write"):
                    return
                if outcome and past_writes == (kind == "write"):
                    yield counter.key(outcome), outcome
                    deadline = time.monotonic() + MAX_SECONDS
                counter.advance(outcome or Request(kind, event.name, {}))
                event = copy.resume([])

    def close(self) -> None:
        """Stop any replay, and release the sandbox."""
        self._closed = True
        with self._lock:
            if self._sandbox:
                self._sandbox.close()

    def _follow(self, seconds: float) -> Sandbox | None:
        """Replay up to the first missing result. None if the program ends or time runs out."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._closed:
            if isinstance(self._event, End):
                if self._event.fatal or (code := next(self._codes, None)) is None:
                    return None
                self._sandbox = self._sandbox or Sandbox(self._world)
                self._event = self._sandbox.start(code)
                continue
            assert self._sandbox
            outcome = self._answer(self._sandbox, self._event, self._counter)
            if isinstance(outcome, Request | None):
                return self._sandbox
            self._event = outcome
        return None

    def _answer(
        self, sandbox: Sandbox, call: PendingCall, counter: CallCounter
    ) -> Event | Request | None:
        """Resume the call if its result is known, or else return its request, if that is known."""
        if call.args is None:
            return None
        try:
            request = self._programs.functions.request(call)
        except TypeError as error:
            return sandbox.refuse(error)
        if not (result := self._known.get(counter.key(request))):
            return request
        counter.advance(request)
        value, raised = reply_to(request.tool, result, self._programs.functions)
        return sandbox.resume(None if call.name == SLEEP else [value], raised)


@functools.cache
def _helpers() -> dict[str, str]:
    """The source of each function that rewritten programs may call, by name."""
    body = parse(prelude("lowered")).body
    return {node.name: ast.unparse(node) for node in body if hasattr(node, "name")}


def _lookahead_codes(programs: Programs) -> Iterator[str]:
    functions = programs.functions
    trees = [programs.lowered(index) for index in range(len(programs.sources))]
    used = {name for tree in trees for name in loaded(tree)}
    helpers = parse("\n".join(source for name, source in _helpers().items() if name in used))
    facts = Facts([helpers, *trees], functions)
    rewriter = Statements(facts, functions.of_kind("read"), checks_in(trees, facts, functions))
    yield "\n".join([*map(prelude, ["tools", "lookahead"]), functions.definitions()])
    defined = {"inputs", *functions, *vars(builtins), *facts.functions}
    for tree in [helpers, *trees]:
        body = [*unset(assigned(tree) - defined), *rewriter.block(tree.body)]
        defined |= assigned(tree)
        yield ast.unparse(with_line_numbers(ast.Module(body, [])))
