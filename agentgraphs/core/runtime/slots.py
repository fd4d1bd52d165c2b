"""Limiting concurrent calls, across a run and all the graphs nested in it."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future

from langgraph.config import get_config

MAX_CONCURRENCY = 64
SPARE_WORKERS = 2  # One worker runs the node, and one writes checkpoints.


def max_concurrency() -> int:
    """The `max_concurrency` of the running config, or our default."""
    return get_config().get("max_concurrency") or MAX_CONCURRENCY


def max_in_flight() -> int:
    """How many tasks or calls may run at once, leaving workers spare for LangGraph."""
    return max(1, max_concurrency() - SPARE_WORKERS)


class Slots:
    """A semaphore that threads and coroutines can both wait on.

    A call lends its own slot to the calls nested in it, as a pool of one whose parent is the run's
    pool. Otherwise tools that run patterns could take every slot, and deadlock waiting for more.
    """

    def __init__(self, count: int, parent: "Slots | None" = None) -> None:
        self.abandoned = False
        self._free, self._parent = count, parent
        self._lock: threading.Lock = parent._lock if parent else threading.Lock()
        self._waiting: dict[Future[Slots], Slots] = parent._waiting if parent else {}

    @property
    def is_abandoned(self) -> bool:
        """Whether an outer call timed out or failed, so that nobody awaits this work."""
        return any(pool.abandoned for pool in self._lineage())

    def request(self) -> "Future[Slots]":
        """Ask for a slot. The future is done once it is granted. Always `release` it."""
        request: Future[Slots] = Future()
        with self._lock:
            if pool := next((pool for pool in self._lineage() if pool._free), None):
                pool._free -= 1
                request.set_result(pool)
            else:
                self._waiting[request] = self
        return request

    def release(self, request: "Future[Slots]") -> None:
        """Pass the slot to a waiting request or free it, or withdraw an ungranted request."""
        with self._lock:
            if self._waiting.pop(request, None):
                return
            pool = request.result()
            for waiting, asker in self._waiting.items():
                if pool in asker._lineage():
                    del self._waiting[waiting]
                    waiting.set_result(pool)
                    return
            pool._free += 1

    def _lineage(self) -> Iterator["Slots"]:
        pool: Slots | None = self
        while pool:
            yield pool
            pool = pool._parent
