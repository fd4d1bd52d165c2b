"""Running a graph under `invoke` or `ainvoke`, with or without SQLite, and timing it."""

import argparse
import asyncio
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from workloads import awaited_lookup, load, lookup

MODES = ("invoke", "ainvoke")


class Timed(NamedTuple):
    output: Any
    seconds: float
    cpu_seconds: float


def timed(work) -> Timed:
    wall, cpu = time.perf_counter(), time.process_time()
    output = work()
    return Timed(output, time.perf_counter() - wall, time.process_time() - cpu)


async def atimed(work) -> Timed:
    wall, cpu = time.perf_counter(), time.process_time()
    return Timed(await work, time.perf_counter() - wall, time.process_time() - cpu)


class Bench:
    """One way of running graphs, with the tool and the checkpointer that suit it."""

    def __init__(self, mode: str, runner: asyncio.Runner, checkpointer=None) -> None:
        self.mode, self.checkpointer, self._runner = mode, checkpointer, runner
        from agentgraphs import declare  # The peers import this module, and do not have ours.

        self.tool = declare(lookup if mode == "invoke" else awaited_lookup(), read_only=True)

    def run(self, graph, task: str, thread: str | None = None, concurrency: int = 64) -> Timed:
        # Our own graphs ship with this concurrency. LangGraph's default would hold the others back.
        thread = thread or str(uuid.uuid4())
        config = {"max_concurrency": concurrency, "configurable": {"thread_id": thread}}
        request = {"messages": [("user", task)]}
        if self.mode == "invoke":
            return timed(lambda: graph.invoke(request, config))
        return self.run_coroutine(graph.ainvoke(request, config))

    def run_coroutine(self, work) -> Timed:
        return self._runner.run(atimed(work))


@contextmanager
def bench(mode: str, *, sqlite: bool = False) -> Iterator[Bench]:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        path, stack, saver = str(Path(folder, "checkpoints.db")), AsyncExitStack(), None
        if sqlite and mode == "invoke":
            saver = stack.enter_context(SqliteSaver.from_conn_string(path))
        elif sqlite:
            saver = runner.run(stack.enter_async_context(AsyncSqliteSaver.from_conn_string(path)))
        try:
            yield Bench(mode, runner, saver)
        finally:
            runner.run(stack.aclose())


def run_parts(description: str, *functions) -> None:
    """The command line of a benchmark in parts, each a function of the number of repeats."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for part in args.only or parts:
        parts[part](args.repeats)
    print(load())
