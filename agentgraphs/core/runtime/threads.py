"""Background threads and a background event loop. Neither keeps the process alive."""

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 10.0
_loop_lock = threading.Lock()


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a daemon thread, and return its future.

    A `ThreadPoolExecutor` is joined at exit, so one stuck tool would hang it.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    _pool(os.getpid()).start(functools.partial(contextvars.copy_context().run, settle))
    return future


def background_loop(purpose: str = "tools") -> asyncio.AbstractEventLoop:
    """The one loop for a purpose, such as async tools under `invoke`: clients are tied to one."""
    with _loop_lock:
        return _loop(os.getpid(), purpose)


class _Pool:
    """Daemon threads that are reused, since starting one takes longer than a quick tool does."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def start(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
                self._idle.release()
            except Empty:
                # End this idle thread, unless `start` has just claimed it for a new job.
                if self._idle.acquire(blocking=False):
                    return


# These are cached by process id, because a forked process inherits objects but not threads.
@functools.cache
def _pool(process: int) -> _Pool:
    return _Pool()


@functools.cache
def _loop(process: int, purpose: str) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # Keep the loop running for other tools. The caller of the tool that raised one of these
            # gets it through its future.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, daemon=True).start()
    return loop
