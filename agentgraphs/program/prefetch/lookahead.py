"""The lookahead: a second copy of the program, which finds the calls that the first will come to.

It follows the results so far up to the first that is missing. There it is copied, and the copy
runs on without that result. The lookahead decides nothing: a mistake of its can only waste a read.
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

MAX_SECONDS = 0.25
"""With no new call found. A chain's lookahead would otherwise run to its end for every link."""
_GATE_SECONDS = 2.0  # How long a person may be kept waiting, so as to be asked more at once.

CallKey = tuple[int, str, int]
"""A call: the number of writes before it, its identity, and how often it was made since then."""


@dataclass
class CallCounter:
    """Gives calls their keys. So a read is never reused across a write, nor for a second poll."""

    writes: int = 0
    reads: Counter[str] = field(default_factory=Counter)

    def key(self, request: Request) -> CallKey:
        identity = request.identity
        return self.writes, identity, self.reads[identity]

    def advance(self, request: Request) -> None:
        if request.kind == "read":
            self.reads[request.identity] += 1
        else:
            self.writes, self.reads = self.writes + 1, Counter()


class Lookahead:
    """`known` holds the results so far, and grows while the lookahead looks. Its methods block."""

    def __init__(self, programs: Programs, world: World, known: Mapping[CallKey, Result]) -> None:
        self.followed_at = 0.0
        """When it last caught up with the results so far, and began to look past them."""
        self._programs, self._world, self._known = programs, world, known
        self._lock = threading.Lock()
        self._sandbox: Sandbox | None = None
        self._codes = _lookahead_codes(programs)
        self._event: Event = End()
        self._counter = CallCounter()
        self._closed = False

    def look(self, *, past_writes: bool = False) -> Generator[tuple[CallKey, Request], None, None]:
        """The reads that can start now or, `past_writes`, the writes that are sure to come."""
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
        self._closed = True
        with self._lock:
            if self._sandbox:
                self._sandbox.close()

    def _follow(self, seconds: float) -> Sandbox | None:
        """The sandbox, once it waits at the first missing result."""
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
        """Resume the call if its result is known. Else give its request, if that is known."""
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
        yield ast.unparse(ast.fix_missing_locations(ast.Module(body, [])))
