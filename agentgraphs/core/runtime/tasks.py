"""Parallel tasks, each saved as it ends.

After a pause or a crash, LangGraph reads a finished task back instead of running it. It knows a
task by its name and its position in the launch order. So tasks are launched in a fixed order, and
one that needs another's outcome waits for it after its launch.
"""

import gc
import re
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from langgraph import func
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from agentgraphs.core.runtime.budget import BudgetExceeded, Meter
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.resume import each_pause_once
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.slots import SPARE_WORKERS, max_concurrency, max_in_flight
from agentgraphs.core.runtime.tracing import title_entrypoint, titled
from agentgraphs.errors import ConfigError

T = TypeVar("T")
R = TypeVar("R")
Record = dict[str, Any]
"""What a task returns, as plain JSON. It is saved, and shown in `stream_mode="updates"`."""

_HASH = re.compile(r"-[0-9a-f]{12}$")
_launching = threading.Lock()


def task_name(label: str, *content: Any) -> str:
    """A name that changes with the work, so that new work never inherits a saved result."""
    return f"{label}-{digest(*content, length=12)}"


@dataclass(eq=False)
class _Task:
    name: str
    title: str
    work: Callable[[Run], Awaitable[Record]]
    meter: Meter
    outcome: Future[Record] = field(default_factory=Future)


class Tasks:
    """A group of parallel tasks, to which a running task may add more.

    Each task awaits `on_end` with its record just before it returns.
    """

    def __init__(
        self, run: Run, on_end: Callable[[Run, Record], Awaitable[None]] | None = None
    ) -> None:
        self._run, self._on_end = run, on_end
        self._meter = Meter(parent=run.meter)
        self._outcomes: list[Future[Record]] = []
        self._queued: deque[_Task] = deque()
        self._running: set[_Task] = set()
        self._changed: Future[None] = Future()

    def add(
        self, name: str, work: Callable[[Run], Awaitable[Record]], title: str = ""
    ) -> Future[Record]:
        """Queue a task, and return the future of its record. Tasks run during `finish`.

        A trace shows the task as `title`, or else as its name without the hash.
        """
        task = _Task(name, title or _HASH.sub("", name), work, Meter(parent=self._meter))
        self._outcomes.append(task.outcome)
        self._queued.append(task)
        signal(self._changed)
        return task.outcome

    async def run(
        self, name: str, work: Callable[[Run], Awaitable[Record]], title: str = ""
    ) -> Record:
        """Run one task in an empty group, and return its record."""
        self.add(name, work, title)
        [record] = await self.finish()
        return record

    async def finish(self) -> list[Record]:
        """Run every task. A pause or an error is raised once the others have ended."""
        if self._run.has_asked:
            raise ConfigError(
                "A node runs again after a pause, and a model would then answer differently. "
                "Ask in an earlier node, or inside saved(), before starting tasks."
            )
        if not self._queued:
            return []
        if not self._run.in_task and max_concurrency() > 1:
            return await self._launch_all(max_in_flight())
        return await self._launch_in_subgraph(max_in_flight())

    async def _launch_in_subgraph(self, window: int) -> list[Record]:
        """Run nested tasks in a subgraph with its own workers, as outer tasks may hold all ours."""

        async def launch(_: Any) -> Record:
            records = await self._launch_all(window)
            return {"records": records, "usage": self._meter.usage}

        workflow = func.entrypoint()(self._run.driver.adapt(launch))
        title_entrypoint(workflow, "tasks")
        config: Any = {"max_concurrency": window + SPARE_WORKERS, "run_name": "subgraph"}
        with each_pause_once():
            group: Record = await self._run.driver.invoke(workflow, {}, config)
        self._meter.restore(group["usage"])
        self._run.meter.exhausted |= any("stop_reason" in record for record in group["records"])
        for record in group["records"]:
            self._take_over(record)
        return cast(list[Record], group["records"])

    def _take_over(self, record: Record) -> None:
        """Keep a task's changes to the state, and the passages that it retrieved."""
        self._run.custom.changes |= record.get("changes", {})
        if (known := self._run.retrieved) is not None:
            known += [passage for passage in record.get("retrieved", ()) if passage not in known]

    async def _launch_all(self, window: int) -> list[Record]:
        while True:
            self._changed = Future()
            while self._queued and len(self._running) < window:
                self._launch(self._queued.popleft())
            if not self._running and not self._queued:
                return _gather(self._outcomes)
            await self._run.driver.wait(self._changed)

    def _launch(self, task: _Task) -> None:
        async def body() -> Record:
            custom = self._run.custom.branch()
            run = replace(self._run, meter=task.meter, in_task=True, custom=custom)
            run.retrieved = None if run.retrieved is None else []
            # A task takes its config from the graph, and not from the node that launched it.
            with run.enclosing(), run.hidden_from_chat():
                run.stop_if_drained()
                record = await task.work(run)
            stop = {"stop_reason": "budget"} if task.meter.exhausted else {}
            timed = {"clocks": clocks} if (clocks := task.meter.clocks) else {}
            found = {"retrieved": run.retrieved} if run.retrieved else {}
            changed = {"changes": custom.changes} if custom.changes else {}
            record = {**record, "usage": task.meter.usage, **stop, **timed, **found, **changed}
            record |= {"question": task.meter.question} if task.meter.question else {}
            if self._on_end:
                await self._on_end(run, record)
            return record

        self._running.add(task)
        launch: Callable[[], Future[Record]] = func.task(name=task.name)(
            self._run.driver.adapt(body)
        )
        with titled(task.title), _no_garbage_collection():
            launched = launch()
        launched.add_done_callback(lambda done: self._settle(task, done))

    def _settle(self, task: _Task, done: Future[Record]) -> None:
        """Take in a task's record, whether it has just run or was read from a checkpoint."""
        try:
            record = done.result()
            task.meter.restore(record["usage"])
            self._run.meter.exhausted |= "stop_reason" in record
            self._take_over(record)
            task.meter.end_with(record.get("question", ""))
            task.outcome.set_result(record)
        except BaseException as error:
            task.outcome.set_exception(error)
        self._running.discard(task)
        signal(self._changed)


class Blocked(GraphBubbleUp):
    """A task cannot start, because one that it needs has paused or raised."""


async def outcome_of(run: Run, outcome: Future[Record]) -> Record:
    """Wait inside a task for an earlier task's record. Raises `Blocked` if that one raised."""
    await run.driver.wait(outcome)
    if outcome.exception():
        raise Blocked
    return outcome.result()


async def parallel(
    run: Run, name: str, work: Callable[[Run, T], Awaitable[R]], items: Iterable[T]
) -> list[R]:
    """Run `work` on all items in parallel, omitting the results of any that the budget stops.

    Items and results must be plain JSON, and `work` must use the run that it is handed.
    """

    def task(item: T) -> Callable[[Run], Awaitable[Record]]:
        async def attempt(run: Run) -> Record:
            try:
                return {"value": await work(run, item)}
            except BudgetExceeded:
                return {}

        return attempt

    tasks = Tasks(run)
    for item in items:
        tasks.add(task_name(name, item), task(item))
    return [record["value"] for record in await tasks.finish() if "value" in record]


async def saved(run: Run, name: str, work: Callable[[Run], Awaitable[R]]) -> R:
    """Run `work` as a task, so that its result is reused if the node runs again on resume."""
    for value in await parallel(run, name, lambda run, _: work(run), [None]):
        return value
    raise BudgetExceeded("The budget ran out.")


def _gather(outcomes: list[Future[Record]]) -> list[Record]:
    errors = [error for outcome in outcomes if (error := outcome.exception())]
    for error in errors:
        if not isinstance(error, GraphBubbleUp):
            raise error
    if interrupts := [error for error in errors if isinstance(error, GraphInterrupt)]:
        raise GraphInterrupt(tuple(pause for error in interrupts for pause in error.args[0]))
    return [outcome.result() for outcome in outcomes]


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Work around a race in LangGraph on Python 3.11.

    To launch a task, LangGraph copies a dict that another thread pops from. The copy is atomic
    unless a garbage collection starts midway and switches threads.
    """
    if sys.version_info >= (3, 12):
        yield
        return
    with _launching:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


def signal(future: Future[None]) -> None:
    """Wake whoever waits on the future. It does no harm if that is already done."""
    with suppress(InvalidStateError):
        future.set_result(None)
