"""Running sync `wrap_` hooks in an async run, such as a served one or an evaluation."""

import asyncio
import copy
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from agentgraphs.core.middleware.stack import Middleware, defines
from agentgraphs.core.runtime.drivers import Awaiting

Handler = Callable[[Any], Awaitable[Any]]


def with_async_hooks(one: Middleware) -> Middleware:
    """The middleware, or a copy that also has the async form of each `wrap_` hook."""
    hooks = ("wrap_model_call", "wrap_tool_call")
    missing = [hook for hook in hooks if defines(one, hook) and not defines(one, f"a{hook}")]
    bridged = copy.copy(one) if missing else one
    for hook in missing:
        setattr(bridged, f"a{hook}", partial(_in_a_thread, getattr(one, hook)))
    return bridged


async def _in_a_thread(hook: Callable[..., Any], request: Any, handler: Handler) -> Any:
    """Run a sync hook in a thread, and the call that it wraps on the event loop."""
    loop, calls = asyncio.get_running_loop(), list[Future[Any]]()
    is_over = False

    async def call(request: Any) -> Any:
        if is_over:
            raise asyncio.CancelledError
        return await handler(request)

    def wait_for_call(request: Any) -> Any:
        calls.append(future := asyncio.run_coroutine_threadsafe(call(request), loop))
        return future.result()

    driver = Awaiting()
    try:
        await driver.wait(ended := driver.detach(partial(hook, request, wait_for_call), None))
        return ended.result()
    finally:
        is_over = True  # The thread cannot be stopped, so refuse any further call from it.
        for future in calls:
            future.cancel()
