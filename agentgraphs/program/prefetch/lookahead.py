"""The lookahead: a second run of the program, which finds the calls that the real run will make.

It replays the known results up to the first that is missing. There a copy is made, which runs on
without that result. The lookahead decides nothing, so its mistakes can only waste a read.
"""

import ast
import builtins
import functools
import threading
import time
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any

from agentgraphs.core.state import Outcome
from agentgraphs.program.analysis import Facts, assigned, loaded
from agentgraphs.program.functions import TABLES, Request
from agentgraphs.program.prefetch.preconditions import asserted_reads, checks_in
from agentgraphs.program.prefetch.statements import Statements, unset
from agentgraphs.program.programs import Programs
from agentgraphs.program.sandbox import World, prelude
from agentgraphs.program.session import Session
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import source_of

MAX_SECONDS = 0.25
"""`Lookahead.look` ends after this long with no call whose arguments are known.

Otherwise every look would follow a chain of dependent reads to its end.
"""

CallKey = tuple[int, str, int]
"""The number of writes before a call, its identity, and its count since the last write."""


@dataclass
class CallCounter:
    """Gives each call the key under which its result is kept.

    Keys differ after a write, and for each repeat of a read, so no stale result is reused.
    """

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

    def copy(self) -> "CallCounter":
        """An independent copy of the counter."""
        return CallCounter(self.writes, self.reads.copy())


class Lookahead:
    """Finds a program's coming calls, from the results that are `known`. Its methods block."""

    def __init__(self, programs: Programs, world: World) -> None:
        self.known: dict[CallKey, Outcome] = {}
        """The results so far, to which the host adds."""
        self.followed_at = 0.0
        """When the lookahead last finished replaying the known results."""
        self.saw_every_read = False
        """Whether the last look met every read before the next write, so none is left to find."""
        rewritten = _Rewritten(programs.sources, programs.functions, programs.kept)
        self._session = Session(rewritten, replace(world, is_guess=True))
        self._started, self._counter = 0, CallCounter()
        self._lock, self._closed = threading.Lock(), False

    def look(self) -> Generator[tuple[CallKey, Request], None, None]:
        """The reads that can start now."""
        is_waiting = self.follow()
        self.followed_at, self.saw_every_read = time.monotonic(), False
        if not is_waiting:
            return
        with self._lock:
            session, counter = self._session.copy(MAX_SECONDS), self._counter.copy()
        deadline, missed_a_read = time.monotonic() + MAX_SECONDS, False
        with session:
            while (request := session.waiting) and time.monotonic() < deadline:
                key = counter.key(request)
                if not (result := self.known.get(key)) and request.kind != "read":
                    break
                if request.is_known and not result:
                    yield key, request
                missed_a_read |= not request.is_known
                deadline = time.monotonic() + MAX_SECONDS if request.is_known else deadline
                counter.advance(request)
                session.give(result)
        failed = session.end and session.end.error
        is_cut_short = failed or (request and request.kind == "read")
        self.saw_every_read = not (missed_a_read or is_cut_short)

    def follow(self) -> bool:
        """Replay the known results up to the first that is missing. False if the program ends."""
        with self._lock:
            return self._follow()

    def copy(self) -> "Lookahead":
        """An independent copy of the lookahead, at the same point in the program."""
        with self._lock:
            other = Lookahead(self._session.programs, self._session.sandbox.world)
            other.known, other._session = self.known.copy(), self._session.copy()
            other._started, other._counter = self._started, self._counter.copy()
        return other

    def close(self) -> None:
        """Stop any replay, and release the sandbox."""
        self._closed = True
        with self._lock:
            self._session.close()

    def _follow(self) -> bool:
        session = self._session
        while not self._closed:
            if request := session.waiting:
                if not (result := self.known.get(self._counter.key(request))):
                    return True
                self._counter.advance(request)
                session.give(result)
            elif self._started == len(session.programs.sources) or (
                session.end and session.end.fatal
            ):
                break
            else:
                session.start(self._started)
                self._started += 1
        return False


class _Rewritten(Programs):
    """The programs in the form that runs on past missing results."""

    def prelude(self) -> str:
        definitions = self.functions.definitions()
        return "\n".join(
            [*map(prelude, ["tools", "tables", "lookahead"]), definitions, self._codes[0]]
        )

    def placeholder(self, change: str) -> Any:
        return ...

    def code(self, index: int) -> tuple[str, dict[int, int]]:
        return self._codes[index + 1], {}

    @functools.cached_property
    def _codes(self) -> list[str]:
        """The helpers that the programs call, and then each program."""
        functions = self.functions
        trees = [self.lowered(index) for index in range(len(self.sources))]
        used = {name for tree in trees for name in loaded(tree)}
        helpers = parse("\n".join(source for name, source in _helpers().items() if name in used))
        facts = Facts([helpers, *trees], functions)
        reads, checks = functions.of_kind("read"), checks_in(trees, facts, functions)
        rewriter = Statements(facts, reads, checks, asserted_reads(trees, facts, reads))
        codes, defined = [], {"inputs", *TABLES, *functions, *vars(builtins), *facts.functions}
        for tree in [helpers, *trees]:
            body = [*unset(assigned(tree) - defined), *rewriter.block(tree.body)]
            defined |= assigned(tree)
            codes.append(source_of(body))
        return codes


@functools.cache
def _helpers() -> dict[str, str]:
    """The source of each function that lowered programs may call, by name."""
    body = parse(prelude("lowered")).body
    return {node.name: ast.unparse(node) for node in body if hasattr(node, "name")}
