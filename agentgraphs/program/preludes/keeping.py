"""Writing a program's variables as JSON for later turns, and reading them back.

What JSON cannot hold is written as `{"$": [type, content]}`, and so is a dict that has the key "$".
"""

import collections as _collections_
import datetime as _dates_
import json as _json_
from decimal import Decimal as _Decimal_
from typing import Any

_SCALARS_ = ("str", "int", "float", "bool", "NoneType")
_FROM_ITEMS_: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES_: dict[str, Any] = {"list": list, "int": int, "float": float, "set": set, "dict": dict}


def _type_name_(value: Any) -> str:
    return type(value).__name__.split(".")[-1]


def _tagged_(value: Any) -> Any:
    kind = _type_name_(value)
    if kind in _SCALARS_:
        return value
    if kind == "list":
        return [_tagged_(item) for item in value]
    if kind == "dict" and all(isinstance(key, str) and key != "$" for key in value):
        return {key: _tagged_(item) for key, item in value.items()}
    if kind in ("dict", "Counter", "defaultdict"):
        if kind == "defaultdict":
            [kind] = [name for name, made in _FACTORIES_.items() if made is value.default_factory]
            kind = f"defaultdict {kind}"
        return {"$": [kind, [[_tagged_(key), _tagged_(item)] for key, item in value.items()]]}
    if kind in _FROM_ITEMS_:
        return {"$": [kind, [_tagged_(item) for item in value]]}
    if kind in ("date", "datetime", "time"):
        return {"$": [kind, value.isoformat()]}
    if kind == "timedelta":
        return {"$": [kind, [value.days, value.seconds, value.microseconds]]}
    if kind in ("Decimal", "bytes"):
        return {"$": [kind, value.hex() if kind == "bytes" else str(value)]}
    raise TypeError(kind)


def _untagged_(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged_(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {key: _untagged_(item) for key, item in value.items()}
    kind, content = value["$"][0], _untagged_(value["$"][1])
    if kind in _FROM_ITEMS_:
        return _FROM_ITEMS_[kind](content)
    if kind in ("dict", "Counter"):
        return dict(content) if kind == "dict" else _collections_.Counter(dict(content))
    if kind.startswith("defaultdict"):
        return _collections_.defaultdict(_FACTORIES_[kind.split()[1]], dict(content))
    if kind in ("date", "datetime", "time"):
        kinds: Any = {"date": _dates_.date, "datetime": _dates_.datetime, "time": _dates_.time}
        return kinds[kind].fromisoformat(content)
    if kind == "timedelta":
        return _dates_.timedelta(days=content[0], seconds=content[1], microseconds=content[2])
    return _Decimal_(content) if kind == "Decimal" else bytes.fromhex(content)


def _sample_(value: Any, depth: int = 0) -> Any:
    """Enough of a value to show its type. Passing a large one to the host would be slow."""
    if isinstance(value, dict):
        return {
            key: _sample_(value[key], depth + 1) for key in list(value)[: 41 if depth < 6 else 0]
        }
    if isinstance(value, (list, tuple, set)):
        return [_sample_(item, depth + 1) for item in list(value)[: 20 // 2**depth]]
    return "" if isinstance(value, str) else value


def _written_(value: Any, limit: int) -> Any:
    """A value's JSON, type, sample and length.

    The JSON is "" if it is over the `limit`, and None if the value is not plain data.
    """
    try:
        # Try plain JSON first. It is far quicker than `_tagged_`, and right for most values.
        text = _json_.dumps(value)
        is_plain = _type_name_(value) in ("list", "dict", *_SCALARS_) and '"$"' not in text
        text = text if is_plain and _json_.loads(text) == value else ""
    except Exception:
        text = ""
    try:
        text = text or _json_.dumps(_tagged_(value))
    except Exception:
        return [None, "", None, None]
    length = len(value) if isinstance(value, (list, dict, str)) else None
    return [text if len(text) <= limit else "", _type_name_(value), _sample_(value), length]


def _read_(text: str) -> Any:
    return _untagged_(_json_.loads(text)) if '"$"' in text else _json_.loads(text)
