"""Writing a program's variables as JSON for later turns, and reading them back.

What JSON cannot hold is written as `{"$": [type, content]}`, and so is a dict that has the key "$".
"""

import collections
import datetime
import json
from decimal import Decimal
from typing import Any

_SCALARS = ("str", "int", "float", "bool", "NoneType")
_FROM_ITEMS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES: dict[str, Any] = {
    "list": list,
    "set": set,
    "dict": dict,
    "Counter": collections.Counter,
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
}


def _type_name(value: Any) -> str:
    return type(value).__name__.split(".")[-1]


def _tagged(value: Any) -> Any:
    kind = _type_name(value)
    if kind in _SCALARS:
        return value
    if kind == "list":
        return [_tagged(item) for item in value]
    if kind == "dict" and all(isinstance(key, str) and key != "$" for key in value):
        return {key: _tagged(item) for key, item in value.items()}
    if kind in ("dict", "Counter", "defaultdict"):
        if kind == "defaultdict":
            [kind] = [name for name, made in _FACTORIES.items() if made is value.default_factory]
            kind = f"defaultdict {kind}"
        return {"$": [kind, [[_tagged(key), _tagged(item)] for key, item in value.items()]]}
    if kind in _FROM_ITEMS:
        return {"$": [kind, [_tagged(item) for item in value]]}
    if kind in ("date", "datetime", "time"):
        return {"$": [kind, value.isoformat()]}
    if kind == "timedelta":
        return {"$": [kind, [value.days, value.seconds, value.microseconds]]}
    if kind in ("Decimal", "bytes"):
        return {"$": [kind, value.hex() if kind == "bytes" else str(value)]}
    raise TypeError(kind)


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {key: _untagged(item) for key, item in value.items()}
    kind, content = value["$"][0], _untagged(value["$"][1])
    if kind in _FROM_ITEMS:
        return _FROM_ITEMS[kind](content)
    if kind in ("dict", "Counter"):
        return dict(content) if kind == "dict" else collections.Counter(dict(content))
    if kind.startswith("defaultdict"):
        return collections.defaultdict(_FACTORIES[kind.split()[1]], dict(content))
    if kind in ("date", "datetime", "time"):
        kinds: Any = {"date": datetime.date, "datetime": datetime.datetime, "time": datetime.time}
        return kinds[kind].fromisoformat(content)
    if kind == "timedelta":
        return datetime.timedelta(days=content[0], seconds=content[1], microseconds=content[2])
    return Decimal(content) if kind == "Decimal" else bytes.fromhex(content)


def _sample(value: Any, depth: int = 0) -> Any:
    """Enough of a value to show its type. Passing a large one to the host would be slow."""
    if isinstance(value, dict):
        return {
            key: _sample(value[key], depth + 1) for key in list(value)[: 41 if depth < 6 else 0]
        }
    if isinstance(value, (list, tuple, set)):
        return [_sample(item, depth + 1) for item in list(value)[: 20 // 2**depth]]
    return "" if isinstance(value, str) else value


def written(value: Any, limit: int) -> Any:
    """A value's JSON, type, sample and length.

    The JSON is "" if it is over the `limit`, and None if the value is not plain data.
    """
    try:
        # Try plain JSON first. It is far quicker than `_tagged`, and right for most values.
        text = json.dumps(value)
        is_plain = _type_name(value) in ("list", "dict", *_SCALARS) and '"$"' not in text
        is_plain = is_plain and json.loads(text) == value
        shown = repr(value) if is_plain else ""  # These two are equal to a dict, and are not one.
        text = text if is_plain and "Counter(" not in shown and "defaultdict(" not in shown else ""
    except Exception:
        text = ""
    try:
        text = text or json.dumps(_tagged(value))
    except Exception:
        return [None, "", None, None]
    length = len(value) if isinstance(value, (list, dict, str)) else None
    return [text if len(text) <= limit else "", _type_name(value), _sample(value), length]


def read(text: str) -> Any:
    """The value whose JSON `written` gave."""
    return _untagged(json.loads(text)) if '"$"' in text else json.loads(text)
