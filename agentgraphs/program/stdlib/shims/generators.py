"""What `generators.py` needs so that a generator's errors come when they would in CPython."""

from collections import deque
from itertools import chain
from typing import Any


def gathered(items: list[Any], variables: list[Any], error: Exception | None = None) -> Any:
    """An iterator over what a generator function yielded before its end, or before its `error`.

    `variables` has a getter for each outer variable that the function read. If one changes, a lazy
    generator would have given other items, so the iterator raises.
    """
    return chain(_Gathered(items, variables, error))


class _Gathered:
    def __init__(self, items: list[Any], variables: list[Any], error: Exception | None) -> None:
        self._items, self._error = deque(items), error
        self._states = [(read, _state_of(read)) for read in variables]

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        for read, state in self._states:
            if (now := _state_of(read)) is not state and now != state:
                raise NotImplementedError(
                    "A generator's data changed while it was in use, and it cannot be lazy here. "
                    "Make it a list, or write a plain for loop."
                )
        if self._items:
            return self._items.popleft()
        if isinstance(self._error, StopIteration):
            raise RuntimeError("generator raised StopIteration")
        raise self._error or StopIteration


def _state_of(read: Any) -> Any:
    try:
        value = read()
    except NameError:
        return None
    return (id(value), len(value)) if isinstance(value, (list, dict, set, deque)) else value


def without_stop(function: Any) -> Any:
    """Make a failed `next` inside a generator an error. In Monty it would end the generator."""

    def call(item: Any) -> Any:
        try:
            return function(item)
        except StopIteration:
            raise RuntimeError("generator raised StopIteration") from None

    return call
