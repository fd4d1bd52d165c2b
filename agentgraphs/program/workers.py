"""A few worker processes, shared by any number of running programs.

A program spends most of its time waiting for tools. If every worker is taken, the interpreter that
has waited longest is parked: its memory is dumped to bytes, and its worker goes to the newcomer.
So the number of processes is bounded, and programs that wait for one another cannot deadlock.
"""

import atexit
import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentgraphs.errors import ConfigError

if TYPE_CHECKING:
    from pydantic_monty import FunctionSnapshot, MontySession

MAX_WORKERS = 16
_starting = threading.Lock()


class Interpreter:
    """A Monty session that may be parked, except inside `awake`. Its methods block."""

    def __init__(self, options: dict[str, Any], on_print: Callable[[str, str], None]) -> None:
        self.waiting: FunctionSnapshot | None = None
        """The call at which the code is suspended, if it is."""
        self._options, self._on_print = options, on_print
        self._session: MontySession | None = None
        self._parked: tuple[bytes, bool] | Exception | None = None
        self._is_busy = self._has_run = False

    @property
    def access(self) -> dict[str, Any]:
        """The options for running code: the mount of the shims, and the callback for `print`."""
        return {"mount": _pool().library, "print_callback": self._on_print}

    def copy_into(self, other: "Interpreter") -> None:
        """Give a new interpreter this one's variables and suspended call. It starts parked."""
        other._parked = self._parked
        if other._parked is None and self._has_run:
            with self.awake():
                other._parked = self._dump()

    @contextmanager
    def awake(self) -> Iterator["MontySession"]:
        """Get a worker, with the interpreter's variables and suspended call loaded into it."""
        pool, other, self._has_run = _pool(), None, True
        with pool.changed:
            pool.changed.wait_for(lambda: not self._is_busy and (self._session or pool.has_room))
            self._is_busy = True
            if self._session:
                del pool.idle[self]
            elif pool.in_use < MAX_WORKERS:
                pool.in_use += 1
            else:
                del pool.idle[other := next(iter(pool.idle))]
                other._is_busy = True
        try:
            if other:
                other._park()
            yield self._session or self._wake()
        finally:
            with pool.changed:
                self._is_busy = False
                if self._session:
                    pool.idle[self] = None
                else:
                    pool.in_use -= 1
                pool.changed.notify_all()

    def close(self) -> None:
        """Give up the worker, once any code that another thread is running has stopped."""
        if not self._has_run:
            self._parked = RuntimeError("The sandbox is closed.")
            return
        pool = _pool()
        with pool.changed:
            pool.changed.wait_for(lambda: not self._is_busy)
            session, self._session, self.waiting, self._parked = (
                self._session,
                None,
                None,
                RuntimeError("The sandbox is closed."),
            )
            pool.idle.pop(self, None)
        if session:
            try:
                session.__exit__(None, None, None)
            finally:
                with pool.changed:
                    pool.in_use -= 1
                    pool.changed.notify_all()

    def _dump(self) -> tuple[bytes, bool] | Exception:
        assert self._session
        try:
            return self._session.dump(), self.waiting is not None
        except Exception as error:  # The worker has died. The program gets this error on waking.
            return error

    def _park(self) -> None:
        session, pool = self._session, _pool()
        assert session
        try:
            self._parked = self._dump()
        finally:
            session.__exit__(None, None, None)
            with pool.changed:
                self._session, self.waiting, self._is_busy = None, None, False
                pool.changed.notify_all()

    def _wake(self) -> "MontySession":
        if isinstance(parked := self._parked, Exception):
            raise parked
        session = self._session = _pool().monty.checkout(**self._options).__enter__()
        self._parked = None
        match parked:
            case (state, True):
                self.waiting = session.load_snapshot(state, **self.access)  # type: ignore[assignment]
            case (state, False):
                session.load_session(state)
        return session


class _Pool:
    def __init__(self) -> None:
        from pydantic_monty import Monty, MountDir

        self.process = os.getpid()
        self.monty: Monty = Monty(min_processes=3, max_processes=MAX_WORKERS).__enter__()
        shims = Path(__file__).with_name("stdlib")
        # Only imports reach this mount. `open` and `pathlib` go to the sandbox's own disk.
        self.library: MountDir = MountDir(host_path=shims, virtual_path="/", mode="read-only")
        self.changed = threading.Condition()
        self.in_use = 0
        self.idle: dict[Interpreter, None] = {}
        """The interpreters that hold a worker but are not running, longest idle first."""
        atexit.register(self._close)

    @property
    def has_room(self) -> bool:
        return self.in_use < MAX_WORKERS or bool(self.idle)

    def _close(self) -> None:
        if os.getpid() == self.process:
            self.monty.__exit__(None, None, None)


_first_pool = functools.cache(_Pool)


def _pool() -> _Pool:
    with _starting:
        pool = _first_pool()
    if pool.process != os.getpid():  # A fork lacks Monty's threads, so a call would hang.
        raise ConfigError(
            "Programs cannot run in a process that was forked from one that had run any. "
            'Fork first, or start the process by "spawn" or "forkserver".'
        )
    return pool
