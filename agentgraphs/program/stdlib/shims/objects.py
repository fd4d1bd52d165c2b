"""Converting the objects of the other shims to values that Monty and tools understand.

An object says how in its attributes. `_builtin` is the `int` or `str` that it would be in CPython,
`_rank()` gives a value that sorts as it does, and `_sent()` gives what a tool gets.
"""

from typing import Any

_VIEWS = ("dict_keys", "dict_values", "dict_items", "map", "filter", "deque", "chain", "islice")


def rank(value: Any) -> Any:
    """A value that Monty can order as CPython orders this one."""
    if isinstance(value, list | tuple):
        ranks = [rank(inner) for inner in value]
        return ranks if isinstance(value, list) else tuple(ranks)
    return value._rank() if hasattr(value, "_rank") else value


def builtin(value: Any) -> Any:
    """The value with an `int` or `str` in place of each enum member that is one."""
    return value._builtin if hasattr(value, "_builtin") else _inside(value, builtin)


def texts(items: Any) -> Any:
    """Apply `builtin` to the items of a `join` or of a CSV row.

    A text, dict or path is not split into items, since `os.path.join` takes one whole.
    """
    is_whole = is_instance(items, (str, dict)) or type(items).__name__.endswith("Path")
    return builtin(items if is_whole else list(items))


def formatted(value: Any) -> Any:
    """The value to apply a format to. A member of an `IntEnum` is formatted as a number."""
    return value._builtin if getattr(value, "_prints_value", False) else value


def sent(value: Any) -> Any:
    """The value as plain data for a tool."""
    if isinstance(value, type):
        return value
    if hasattr(value, "_sent"):
        return sent(value._sent())
    if hasattr(value, "__dataclass_fields__"):
        return {name: sent(getattr(value, name)) for name in value.__dataclass_fields__}
    kind = type(value).__name__
    if isinstance(value, set | frozenset) or kind in _VIEWS or kind.endswith("iterator"):
        value = list(value)
    return _inside(value, sent)


def _inside(value: Any, convert: Any) -> Any:
    if isinstance(value, dict):
        return {convert(key): convert(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        items = [convert(inner) for inner in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def is_instance(value: Any, kinds: Any) -> bool:
    """`isinstance`, also for an enum class, and for the built-in base that an object lacks."""
    kinds = _classes(kinds)
    if isinstance(value, type) or not hasattr(value, "_builtin_base"):
        return isinstance(value, kinds)
    return is_subclass(type(value), kinds)


def is_subclass(kind: Any, kinds: Any) -> bool:
    """`issubclass`, also for an enum class, and for the built-in base that a class lacks."""
    kind, kinds = _classes(kind), _classes(kinds)
    return issubclass(kind, kinds) or issubclass(getattr(kind, "_builtin_base", kind), kinds)


def _classes(kinds: Any) -> Any:
    if isinstance(kinds, tuple):
        return tuple([_classes(kind) for kind in kinds])
    return getattr(kinds, "_member_class", kinds)
