"""Monty's type checker, for the few of its findings that are never a false alarm."""

import re
import threading
from collections.abc import Collection, Iterator

from agentgraphs.program.sandbox import EMPTY_WORLD, Sandbox

# This undefined name starts each checked program. It always fails the check, so no program ever
# runs in the checker's sandbox.
_MARK = "_never_defined_"
_FINDING = re.compile(
    r"main\.py:(\d+):\d+: error\[unresolved-(?:attribute\] (Object of type `(?:list|dict|set|str|"
    r"Literal\[\")[^`|]*` has no attribute `\w+`)|reference\] Name `(\w+)`)"
)
_USES = 1_000  # The checker's memory grows with each check, so it is replaced after this many.


class _Checker:
    """One sandbox for all checks, since a new one takes 20 ms to load Python's type stubs."""

    def __init__(self) -> None:
        self._lock, self._uses = threading.Lock(), 0
        self._sandbox: Sandbox | None = None

    def report(self, source: str) -> str:
        with self._lock:
            # A report always names `_MARK` unless the worker died. If it did, retry with a new
            # sandbox.
            if _MARK not in (report := self._try(source)):
                self._uses = 0
                report = self._try(source)
            return report

    def _try(self, source: str) -> str:
        if not self._sandbox or self._uses % _USES == 0:
            if self._sandbox:
                self._sandbox.close()
            self._sandbox = Sandbox(EMPTY_WORLD, type_check=True, type_check_format="concise")
        self._uses += 1
        return str(self._sandbox.start(f"{_MARK}\n{source}"))


_checker = _Checker()


def type_errors(source: str, new_variables: Collection[str]) -> Iterator[tuple[int, str]]:
    """Each line that uses a missing method, or one of `new_variables` before it has a value."""
    for line, attribute, name in _FINDING.findall(_checker.report(source)):
        if attribute or name in new_variables:
            yield int(line) - 1, attribute or f"{name} is used before it has a value."
