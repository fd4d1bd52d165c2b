"""The view for a notebook: one output that is drawn again as the run goes on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from agentgraphs.display.changes import sections
from agentgraphs.display.diagrams import plan_diagram, tree_diagram
from agentgraphs.display.files import downloads
from agentgraphs.display.lines import as_lines
from agentgraphs.display.listing import listings
from agentgraphs.display.pages import render
from agentgraphs.display.search_tree import branches
from agentgraphs.display.timeline import timeline, tracks
from agentgraphs.display.trace import Trace

_SECONDS_A_FRAME = 0.2
_BYTES_OF_FILES = 20_000_000
"""A notebook stores all that it shows, and a very large one is slow to open and save."""


@contextmanager
def show_notebook(trace: Trace) -> Iterator[Callable[[], None]]:
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
    handle.display(_frame(trace), raw=True)
    changed, ended = threading.Event(), threading.Event()

    def redraw() -> None:
        # Only a change is drawn, as drawing folds up the results that the reader has opened.
        while not ended.wait(_SECONDS_A_FRAME):
            if changed.is_set():
                changed.clear()
                handle.update(_frame(trace), raw=True)

    painter = threading.Thread(target=copy_context().run, args=[redraw], daemon=True)
    painter.start()
    try:
        yield changed.set
    finally:
        ended.set()
        painter.join()
        handle.update(_frame(trace), raw=True)


def _frame(trace: Trace) -> dict[str, str]:
    with trace.lock:
        tree = branches(trace.listed("tree"), trace.answer)
        pictures = tree_diagram(tree) or plan_diagram(trace)
        rows = tracks(timeline(trace)) if trace.is_program else []
        html = render(
            "notebook.html",
            trace=trace,
            files=downloads(trace, _BYTES_OF_FILES),
            tree=tree,
            pictures=pictures,
            listings=listings(trace),
            tracks=rows,
            sections=sections(trace),
        )
        return {"text/html": str(html), "text/plain": as_lines(trace)}
