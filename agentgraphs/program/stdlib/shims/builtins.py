"""Corrections to Monty's built-in functions, operators and methods."""

import re
from decimal import Decimal
from typing import Any

_NOT_ONLY_TEXT = r"None|True|False|-?[0-9][-0-9.:+e ]*|(b'|\(|frozenset\().*"
_arguments: dict[str, tuple[Any, ...]] = {}
"""The `args` of the exceptions that the program has made, by their messages."""


def to_int(value: Any = 0, base: int | None = None) -> int:
    """`int`, also for digits outside ASCII."""
    try:
        return int(value) if base is None else int(value, base)
    except ValueError:
        return int(_in_ascii(value)) if base is None else int(_in_ascii(value), base)


def to_float(value: Any = 0) -> float:
    """`float`, also for digits outside ASCII."""
    try:
        return float(value)
    except ValueError:
        return float(_in_ascii(value))


def _in_ascii(value: Any) -> Any:
    """Replace other scripts' digits with ASCII ones, which are all that Monty reads."""
    if not isinstance(value, str) or value.isascii():
        return value
    return "".join([str(Decimal(one)) if one.isdecimal() else one for one in value])


def message(*args: Any) -> str:
    """The text of an exception with these arguments. Monty's exceptions take one string."""
    text = str(args[0] if len(args) == 1 else args or "")
    if args == (text,):
        _arguments.pop(text, None)
    else:
        _arguments[text] = args
    return text


def arguments(error: Any, is_only_shown: bool) -> Any:
    """The `args` of an exception.

    Monty keeps a `KeyError`'s key as text, so 1 and "1" look alike. This raises for such a key,
    unless the program only shows it.
    """
    if not (isinstance(error, Exception) and error.args):
        return error.args
    text = error.args[0]
    if text in _arguments:
        return _arguments[text]
    if isinstance(error, KeyError) and not is_only_shown and re.fullmatch(_NOT_ONLY_TEXT, text):
        raise NotImplementedError("A KeyError does not keep its key's type here. Test with `in`.")
    return error.args


def fold(apply: Any, holder: Any, *others: Any) -> Any:
    """Apply `union`, `intersection` or `difference` set by set. Monty's take exactly one."""
    result = holder.copy()
    for other in others:
        result = apply(result, other)
    return result


def plain_tuples(value: Any) -> Any:
    """Turn tuples into lists, since Monty's `json` cannot write a named tuple."""
    if isinstance(value, dict):
        return {key: plain_tuples(inner) for key, inner in value.items()}
    return [plain_tuples(inner) for inner in value] if isinstance(value, list | tuple) else value


def look_up(function: Any, methods: list[str], holder: Any, name: str, *default: Any) -> Any:
    """`hasattr` or `getattr`. It raises for a built-in type's method, which Monty would miss."""
    if name in methods and not hasattr(holder, name) and not hasattr(holder, "__class__"):
        raise NotImplementedError(f"{name} cannot be looked up by name here. Use isinstance.")
    return function(holder, name, *default)


# Monty never calls `__bool__` or `__len__`. A program that defines either one uses what follows.


def length(value: Any) -> Any:
    """`len`, which honours `__len__`."""
    return value.__len__() if hasattr(value, "__len__") else len(value)


def truth(value: Any = False) -> Any:
    """`bool`, which honours `__bool__` and `__len__`."""
    if hasattr(value, "__bool__"):
        return value.__bool__()
    return bool(value.__len__() if hasattr(value, "__len__") else value)


def any_true(items: Any) -> bool:
    """`any`, which tests each item with `truth`."""
    return any(map(truth, items))


def all_true(items: Any) -> bool:
    """`all`, which tests each item with `truth`."""
    return all(map(truth, items))


def kept_if(wanted: bool, value: Any) -> list[Any]:
    """`[value]` if this operand decides an `or` (`wanted` is True) or an `and`. Otherwise `[]`."""
    return [value] if truth(value) == wanted else []
