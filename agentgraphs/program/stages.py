"""Keeping a program cheap, however many pauses and calls it has had.

A node that resumes reads back all of its tasks, and LangGraph scans them all for each new one. So a
program that has paused a few times, or made many calls, ends its node and goes on in another: its
next *stage*. This process keeps a copy of the program as each stage begins. Any other process
replays the earlier stages from the state, with the same result.
"""

import threading
from dataclasses import dataclass, field
from typing import Any

from agentgraphs.program.prefetch.lookahead import CallCounter, Lookahead
from agentgraphs.program.session import Session

PAUSES_PER_STAGE = 3
CALLS_PER_STAGE = 1_000
_MAX_KEPT = 32


@dataclass(frozen=True)
class Running:
    """A program's interpreter and its lookahead, with the count of its calls."""

    session: Session
    lookahead: Lookahead
    counter: CallCounter = field(default_factory=CallCounter)

    def copy(self) -> "Running":
        """A copy, which holds no worker process until it is run. This blocks."""
        return Running(self.session.copy(), self.lookahead.copy(), self.counter.copy())

    def close(self) -> None:
        """Release the worker processes. This blocks."""
        self.session.close()
        self.lookahead.close()


_lock = threading.Lock()
_kept: dict[str, tuple[Any, Running]] = {}


def keep(turn: str, position: Any, running: Running) -> None:
    """Keep a copy of a turn's program, in place of any earlier one. This blocks."""
    running.lookahead.follow()  # Otherwise each stage would replay all the earlier ones.
    kept = position, running.copy()
    with _lock:
        _kept.pop(turn, None)
        _kept[turn] = kept
        if len(_kept) > _MAX_KEPT:  # Drop the oldest copy, since some pauses are never answered.
            del _kept[next(iter(_kept))]


def restore(turn: str, position: Any) -> Running | None:
    """A copy of the turn's program, if it was kept at just this position."""
    kept = _kept.get(turn)
    return kept[1].copy() if kept and kept[0] == position else None


def forget(turn: str) -> None:
    """Free the copy of a program that has ended."""
    with _lock:
        _kept.pop(turn, None)
