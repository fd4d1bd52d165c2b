"""Drivers, which let the same node code run under both `invoke` and `ainvoke`.

Nodes are coroutines whose only I/O goes through a driver. Under `ainvoke` the driver awaits. Under
`invoke` it blocks, so the coroutine never suspends and needs no event loop. That is why `invoke`
also works in a notebook, where a loop is already running.
"""

import asyncio
import concurrent.futures
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig

from agentgraphs.core.runtime.threads import background_loop, in_thread
from agentgraphs.errors import ConfigError

T = TypeVar("T")
Body = Callable[..., Coroutine[Any, Any, T]]


class Blocking:
    """The driver under `invoke`, `stream` and `batch`."""

    def adapt(self, body: Body[Any]) -> Callable[..., Any]:
        """Turn a coroutine function into the kind of function that LangGraph expects."""

        def run_to_end(*args: Any) -> Any:
            coroutine = body(*args)
            try:
                coroutine.send(None)
            except StopIteration as end:
                return end.value
            coroutine.close()
            raise ConfigError(
                "Under invoke, a node can await only the functions of agentgraphs.authoring."
            )

        return run_to_end

    async def invoke(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig | None = None
    ) -> T:
        """Invoke a runnable and return its output."""
        return runnable.invoke(value, config)

    async def stream(
        self, runnable: Runnable[Any, T], value: Any, take: Callable[[T], None]
    ) -> None:
        """Stream a runnable, passing each chunk to `take`."""
        for chunk in runnable.stream(value):
            take(chunk)

    async def call(self, owner: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        """Call a method that has an async twin, such as `get_state` and `aget_state`."""
        return getattr(owner, method)(*args, **kwargs)

    async def collect(self, owner: Any, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        """Like `call`, for a method that yields."""
        return list(getattr(owner, method)(*args, **kwargs))

    async def offload(self, work: Callable[[], T]) -> T:
        """Call a function that may block. The async driver does so in a thread."""
        return work()

    async def sleep(self, seconds: float) -> None:
        """Wait for this many seconds."""
        time.sleep(seconds)

    async def wait(self, future: Future[Any], seconds: float | None = None) -> None:
        """Wait until the future is done or `seconds` pass. Its error is not raised."""
        concurrent.futures.wait([future], seconds)

    def spawn(self, body: Body[T]) -> Future[T]:
        """Run a coroutine function concurrently, and return its future."""
        return in_thread(self.adapt(body))

    def detach(self, blocking: Callable[[], T] | None, awaiting: Body[T] | None) -> Future[T]:
        """Start work in the background, so that a time-out or Ctrl-C need not wait for it."""
        if blocking:
            return in_thread(blocking)
        assert awaiting
        return asyncio.run_coroutine_threadsafe(awaiting(), background_loop())


class Awaiting:
    """The driver under `ainvoke`, `astream` and `abatch`. See `Blocking` for its methods."""

    def adapt(self, body: Body[Any]) -> Callable[..., Any]:
        async def run_to_end(*args: Any) -> Any:
            return await body(*args)

        return run_to_end

    async def invoke(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig | None = None
    ) -> T:
        return await runnable.ainvoke(value, config)

    async def stream(
        self, runnable: Runnable[Any, T], value: Any, take: Callable[[T], None]
    ) -> None:
        async for chunk in runnable.astream(value):
            take(chunk)

    async def call(self, owner: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return await getattr(owner, f"a{method}")(*args, **kwargs)

    async def collect(self, owner: Any, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        return [item async for item in getattr(owner, f"a{method}")(*args, **kwargs)]

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: Future[Any], seconds: float | None = None) -> None:
        if future.done():
            return
        loop, thread, done = asyncio.get_running_loop(), threading.get_ident(), asyncio.Event()

        def wake(_: Future[Any]) -> None:
            if not loop.is_closed():  # Only another thread needs a system call to wake the loop.
                is_own = threading.get_ident() == thread
                (loop.call_soon if is_own else loop.call_soon_threadsafe)(done.set)

        future.add_done_callback(wake)
        timer = None if seconds is None else loop.call_later(seconds, done.set)
        await done.wait()
        if timer:
            timer.cancel()

    def spawn(self, body: Body[T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(body(), asyncio.get_running_loop())

    def detach(self, blocking: Callable[[], T] | None, awaiting: Body[T] | None) -> Future[T]:
        if awaiting:
            return self.spawn(awaiting)
        assert blocking
        return in_thread(blocking)


Driver = Blocking | Awaiting


async def call_function(
    driver: Driver, function: Callable[[], Any], meanwhile: Callable[[], Awaitable[None]]
) -> Any:
    """Call a user's function, which may block, be async, or be a lambda that returns a coroutine.

    `meanwhile` is awaited several times a second, and may raise to abandon the call.
    """

    async def result_of(future: Future[Any]) -> Any:
        try:
            while not future.done():
                await meanwhile()
                await driver.wait(future, 0.25)
        finally:
            future.cancel()
        return future.result()

    async def awaited() -> Any:
        return await value

    value = await result_of(driver.detach(function, None))
    return await result_of(driver.detach(None, awaited)) if inspect.isawaitable(value) else value


class DualRunnable(Runnable[Any, Any]):
    """A coroutine as a node for both drivers. A `RunnableLambda` would trace it twice."""

    def __init__(self, name: str, body: Callable[[Driver, Any], Coroutine[Any, Any, Any]]) -> None:
        self.name, self._body = name, body

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return Blocking().adapt(self._body)(Blocking(), input)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await self._body(Awaiting(), input)
