"""Setting a context variable for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def scoped(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set the variable in the block, and restore its earlier value afterwards."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
