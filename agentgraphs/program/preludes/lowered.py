"""Helpers that lowered programs call, and builtins that Monty lacks.

`hits_in` gives the list of values that a generator yields for one item.
"""

from typing import Any


def _first_(items: Any, hits_in: Any) -> Any:
    """The values of the first item that yields any. Later items are never looked at."""
    for item in items:
        hits = hits_in(item)
        if hits:
            return hits
    return []


def _by_key_(choose: Any, items: Any, key: Any, **options: Any) -> Any:
    """`sorted`, `min` or `max`, with the keys worked out first so that they may call tools."""
    items = list(items)
    keys = [key(item) for item in items]
    if not items:
        return choose(items, **options)
    chosen = choose(range(len(items)), key=lambda index: keys[index], **options)
    return [items[index] for index in chosen] if isinstance(chosen, list) else items[chosen]


def _generate_(items: Any, hits_in: Any) -> Any:
    """The values that all the items yield. Outside the lookahead, `lazy.py` replaces this."""
    return [hit for item in items for hit in hits_in(item)]


def callable(value: Any) -> bool:
    """The builtin `callable`."""
    kinds = ("function", "builtin_function_or_method", "type", "partial", "_lru_cache_wrapper")
    return type(value).__name__ in kinds or hasattr(value, "__call__")  # noqa: B004


def exit(code: Any = None) -> None:
    """End the program. With a non-zero code or a message, it ends in an error."""
    raise SystemExit(str(code)) if code else SystemExit()
