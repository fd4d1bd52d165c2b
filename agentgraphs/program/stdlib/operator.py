"""The commonest functions of Python's `operator`."""

from typing import Any


def itemgetter(key: Any, *more: Any) -> Any:
    return lambda item: tuple([item[k] for k in [key, *more]]) if more else item[key]


def add(left: Any, right: Any) -> Any:
    return left + right


def sub(left: Any, right: Any) -> Any:
    return left - right


def mul(left: Any, right: Any) -> Any:
    return left * right
