"""Searching and changing JSON values at any depth."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def walk(value: Any) -> Iterator[Any]:
    """The value, and then every value inside it, in the order written. Keys are left out."""
    yield value
    if isinstance(value, list | Mapping):
        for inner in value if isinstance(value, list) else value.values():
            yield from walk(inner)


def texts_in(value: Any) -> list[str]:
    """Every text in a value, apart from its keys."""
    return [part for part in walk(value) if isinstance(part, str)]


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy of a value with each text in it changed. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: map_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
