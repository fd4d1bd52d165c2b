"""Cancelling a sync run. LangGraph alone would wait for the node, and so for the whole plan."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from langgraph.runtime import RunControl

CANCELLED = "cancelled"


def cancellable(chunks: Any, control: RunControl) -> Iterator[Any]:
    """Wrap a graph's stream, so that no further step starts after Ctrl-C or `close()`."""
    with closing(chunks):
        try:
            while True:
                with _cancelling_on_ctrl_c(control):
                    chunk = next(chunks, chunks)
                if chunk is chunks:
                    return
                yield chunk
        except GeneratorExit:
            control.request_drain(CANCELLED)
            raise


@contextmanager
def _cancelling_on_ctrl_c(control: RunControl) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def cancel(*_: Any) -> None:
        # Only ask the run to stop, since raising here could leave one of LangGraph's locks held. A
        # second Ctrl-C raises as usual.
        control.request_drain(CANCELLED)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, signal.default_int_handler) is not cancel:
            raise KeyboardInterrupt from None
