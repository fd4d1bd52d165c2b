"""Running a graph while a view shows what it does."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, aclosing, closing, contextmanager
from typing import Any, TextIO

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import Command
from rich.console import Console

from agentgraphs.core.text import describe
from agentgraphs.display.lines import show_lines
from agentgraphs.display.notebook import show_notebook
from agentgraphs.display.terminal import show_terminal
from agentgraphs.display.trace import STREAM_MODES, Trace, Watched

Graph = Pregel[Any, Any, Any, Any]
View = AbstractContextManager[Callable[[], None]]
"""Open for as long as a run goes on. It gives the function to call after each change."""


def watch(
    graph: Graph,
    input: Any,
    config: RunnableConfig | None = None,
    *,
    file: TextIO | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Like `graph.invoke`, showing the run as it goes. A text as `input` is the task.

    The view suits the place: a notebook, a terminal, or plain lines for a pipe or any other `file`.
    `options`, such as `context`, go to `graph.stream`.
    """
    trace = Trace(graph.get_name())
    follow(trace, view_for(trace, file), graph, input, config, **options)
    return Watched(trace)


async def awatch(
    graph: Graph,
    input: Any,
    config: RunnableConfig | None = None,
    *,
    file: TextIO | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Like `watch`, for `graph.ainvoke`."""
    trace = Trace(graph.get_name())
    chunks: Any = graph.astream(_as_input(input), config, **_streaming(options))
    with _showing(trace, view_for(trace, file), input) as take:
        async with aclosing(chunks):
            async for chunk in chunks:
                take(chunk)
    return Watched(trace)


def follow(
    trace: Trace,
    view: View,
    graph: Graph,
    input: Any,
    config: RunnableConfig | None,
    **options: Any,
) -> None:
    """Add a run to a trace, which may already hold the part before a pause."""
    chunks: Any = graph.stream(_as_input(input), config, **_streaming(options))
    with _showing(trace, view, input) as take, closing(chunks):
        for chunk in chunks:
            take(chunk)


def view_for(trace: Trace, file: TextIO | None) -> View:
    console = Console(file=file, force_jupyter=False if file else None)
    if console.is_jupyter:
        return show_notebook(trace)
    if console.is_terminal and not console.is_dumb_terminal:
        return show_terminal(trace, console)
    return show_lines(trace, file or sys.stdout)


@contextmanager
def _showing(trace: Trace, view: View, input: Any) -> Iterator[Callable[[Any], None]]:
    trace.begin(resumes=input is None or isinstance(input, Command))
    with view as changed:

        def take(chunk: Any) -> None:
            trace.take(*chunk)
            changed()

        try:
            yield take
        except BaseException as error:
            trace.end(describe(error) if isinstance(error, Exception) else "Stopped.")
            raise
        trace.end(None)


def _as_input(input: Any) -> Any:
    return {"task": input} if isinstance(input, str) else input


def _streaming(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"stream_mode": STREAM_MODES, "subgraphs": True, "version": "v1"}
