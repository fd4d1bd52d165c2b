"""`declare`, which stores facts about a tool, such as that it only reads, in its metadata."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypedDict, TypeVar, Unpack, cast, overload

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from agentgraphs.errors import ConfigError

T = TypeVar("T")
Undo = Callable[[dict[str, Any], Any], Any]
"""A function of a write's arguments and result, plain or async."""


class Declaration(TypedDict, total=False):
    """The keywords of `declare`."""

    read_only: bool
    safe_to_repeat: bool
    errors_are_data: bool
    open_world: bool
    concurrency: int
    role: Literal["search", "calculator"]
    undo: Undo | tuple[BaseTool, Undo]


_FLAGS = ("read_only", "safe_to_repeat", "errors_are_data", "open_world")


@overload
def declare(tool: T, /, **facts: Unpack[Declaration]) -> T: ...
@overload
def declare(**facts: Unpack[Declaration]) -> Callable[[T], T]: ...
def declare(tool: Any = None, /, **facts: Unpack[Declaration]) -> Any:
    """Say what is true of a tool. A tool that declares nothing is taken to change things.

    It returns a copy of the function, LangChain tool or MCP tool, and also works as a decorator.

    Example:
        ```python
        from agentgraphs import declare


        @declare(read_only=True, concurrency=5)
        def list_orders(customer: str) -> list[dict]:
            return []
        ```

    Args:
        tool: The tool. Leave it out to get a decorator.
        read_only: It changes nothing, and may be called several times at once.
        safe_to_repeat: Making a call twice does no more than making it once. Such a call is
            retried after a network fault, and made again after a crash.
        errors_are_data: Results such as `"Error: ..."` and `{"error": ...}` are what the tool is
            for, as with a log reader. By default they fail the call.
        open_world: Its arguments reach strangers, as a web search's do.
        concurrency: The most calls of it that one graph may have running at once.
        role: `"search"` or `"calculator"`, for patterns that need one. It implies `read_only`.
        undo: A function `(args, value)` that reverses a call, for `agentgraphs.undo`. To reverse
            it with a LangChain or MCP tool, give that tool and a function that returns its
            arguments: `(cancel, lambda args, value: {"id": value["id"]})`.
    """
    if unknown := facts.keys() - Declaration.__annotations__.keys():
        valid = ", ".join(Declaration.__annotations__)
        raise ConfigError(f"declare has no keyword {min(unknown)!r}. The valid ones are: {valid}.")
    if facts.get("role", "search") not in ("search", "calculator"):
        raise ConfigError('A role is "search" or "calculator".')
    if tool is None:
        return lambda decorated: declare(decorated, **facts)
    if isinstance(tool, BaseTool):
        return tool.model_copy(
            update={"metadata": checked(tool.name, {**metadata_of(tool), **facts})}
        )
    if isinstance(tool, Runnable) or not callable(tool):
        raise ConfigError(
            "declare takes a function or a tool. To say that a graph only reads, put its name in "
            "read_only=[...]."
        )
    copy: Any = _copy_of(tool)
    copy.metadata = checked(copy.__name__, {**metadata_of(tool), **facts})
    return copy


def metadata_of(tool: Any) -> dict[str, Any]:
    """A tool's metadata, merged with any that `declare` put on the function that it wraps."""
    holders = [getattr(tool, "func", None), getattr(tool, "coroutine", None), tool]
    found = (getattr(holder, "metadata", None) for holder in holders)
    return {key: value for one in found if isinstance(one, dict) for key, value in one.items()}


def checked(name: str, metadata: Mapping[str, Any]) -> Declaration:
    """Validate a tool's declaration. Otherwise `read_only="false"` would count as true."""
    for flag in _FLAGS:
        if not isinstance(said := metadata.get(flag), bool | None):
            raise ConfigError(f"{name}'s {flag} must be True or False, not {said!r}.")
    if type(limit := metadata.get("concurrency", 1)) is not int or limit < 1:
        raise ConfigError(f"{name}'s concurrency must be a whole number from 1, not {limit!r}.")
    if (undo := metadata.get("undo")) is not None:
        _check_undo(name, undo)
        if metadata.get("read_only", metadata.get("role") is not None):
            raise ConfigError(f"{name} has an undo, so it changes things and cannot be read-only.")
    return cast(Declaration, dict(metadata))


def require_signature(function: Any, count: int, problem: str) -> None:
    """Raise `ConfigError` unless this is a function that can be called with `count` arguments."""
    try:
        with suppress(ValueError):  # A built-in may have no signature.
            inspect.signature(function).bind(*[None] * count)
    except TypeError:
        raise ConfigError(problem) from None


def _check_undo(name: str, undo: Any) -> None:
    """Check an undo now. Otherwise a mistake in it would show only once it is needed."""
    match undo:
        case (BaseTool(), function) | function:
            require_signature(
                function,
                2,
                f"{name}'s undo must be a function (args, value), or a pair of a LangChain tool "
                "and a function (args, value) that returns the arguments for that tool.",
            )


def _copy_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """A wrapper to hold the metadata, since the function may be shared or be a bound method."""

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    if not hasattr(function, "__name__"):
        raise ConfigError(f"{function!r} has no name. Define it with def, or wrap it with @tool.")
    is_async = inspect.iscoroutinefunction(function)
    return functools.wraps(function)(awaiting if is_async else blocking)
