"""Wrapping the Python functions that LangChain cannot call as they are."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def as_async(function: Function) -> Function | None:
    """The function as a coroutine function, if it is async, perhaps under plain decorators."""
    if inspect.iscoroutinefunction(function):
        return function
    inner = inspect.unwrap(function, stop=inspect.iscoroutinefunction)
    if not any(map(inspect.iscoroutinefunction, (inner, type(inner).__call__))):
        return None

    @functools.wraps(function)
    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        # Use a thread, since a decorator may block, or run the coroutine on a loop of its own.
        value = await asyncio.to_thread(function, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value

    return awaiting


def taking_keywords(function: Function) -> Function:
    """The function with no positional-only parameters, since LangChain passes only keywords."""
    written = inspect.signature(function)
    parameters = [
        one.replace(kind=max(one.kind, one.POSITIONAL_OR_KEYWORD))
        for one in written.parameters.values()
    ]
    if (signature := written.replace(parameters=parameters)) == written:
        return function

    def blocking(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return function(*bound.args, **bound.kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await blocking(*args, **kwargs)

    is_async = inspect.iscoroutinefunction(function)
    wrapper: Any = functools.wraps(function)(awaiting if is_async else blocking)
    wrapper.__signature__ = signature
    return wrapper  # type: ignore[no-any-return]
