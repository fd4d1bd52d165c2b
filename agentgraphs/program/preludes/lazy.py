"""Iterators that make one item at a time, as CPython's do. Monty's own make a list at once.

The lookahead does not load these, since it must see at once which items are unknown.
"""

import itertools as _itertools_
from typing import Any

_zip_, _reversed_ = zip, reversed


def zip(*lists: Any, strict: bool = False) -> Any:
    """A lazy `zip`."""
    if strict or not lists:
        return iter(_zip_(*lists, strict=strict))
    return map(lambda *items: items, *lists)


def enumerate(iterable: Any, start: int = 0) -> Any:
    """A lazy `enumerate`."""
    return map(lambda *pair: pair, _itertools_.count(start), iterable)


def reversed(items: Any) -> Any:
    """A lazy `reversed`, which stops early if its list shrinks, as CPython's does."""
    if not isinstance(items, list):
        return iter(_reversed_(items))
    places = _itertools_.takewhile(lambda place: place < len(items), range(len(items) - 1, -1, -1))
    return map(lambda place: items[place], places)  # noqa: C417


def _generate_(items: Any, hits_in: Any) -> Any:
    return _itertools_.chain.from_iterable(map(hits_in, items))
