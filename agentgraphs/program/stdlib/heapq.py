"""`nlargest` and `nsmallest`, as in Python's `heapq`."""

from typing import Any


def nlargest(n: int, items: Any, key: Any = None) -> Any:
    return sorted(items, key=key, reverse=True)[: max(n, 0)]


def nsmallest(n: int, items: Any, key: Any = None) -> Any:
    return sorted(items, key=key)[: max(n, 0)]
