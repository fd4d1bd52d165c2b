"""The `dataclasses` module, with the functions that Monty's lacks."""

# mypy: disable-error-code="no-redef"

import copy
from dataclasses import *  # noqa: F403
from typing import Any


def fields(value: Any) -> Any:
    if not hasattr(value, "__dataclass_fields__"):
        raise TypeError("must be called with a dataclass type or instance")
    return tuple(value.__dataclass_fields__.values())


def asdict(value: Any, *, dict_factory: Any = dict) -> Any:
    return _unpacked(_instance(value), dict_factory)


def astuple(value: Any) -> Any:
    return _unpacked(_instance(value), lambda pairs: tuple([inner for _, inner in pairs]))


def replace(value: Any, /, **changes: Any) -> Any:
    kept = {one.name: getattr(value, one.name) for one in fields(_instance(value)) if one.init}
    return type(value)(**(kept | changes))


def _instance(value: Any) -> Any:
    if isinstance(value, type) or not hasattr(value, "__dataclass_fields__"):
        raise TypeError("This function takes an instance of a dataclass.")
    return value


def _unpacked(value: Any, build: Any) -> Any:
    """A deep copy, in which `build` has made each dataclass from its names and values."""
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        names = [one.name for one in fields(value)]
        return build([(name, _unpacked(getattr(value, name), build)) for name in names])
    if isinstance(value, dict):
        return {_unpacked(key, build): _unpacked(inner, build) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        items = [_unpacked(inner, build) for inner in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return copy.deepcopy(value)
