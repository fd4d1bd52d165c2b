"""Values that JSON cannot hold, stored as plain JSON with a note of their types beside it.

A checkpoint holds only JSON faithfully, so `Decimal("2.50")` is stored as the text "2.50". A
program that was given that text would double it to "2.502.50". So `encode` also returns the value's
`types`, from which `decode` restores it. They are plain JSON too, and have the value's shape:

    value  [{"total": "2.50", "by_year": {"2030": 7}}]
    types  [{"values": {"total": "decimal", "by_year": {"keys": {"2030": "json"}}}}]

A list's types have an entry for each item, or one entry that holds for all the items. The types of
a value that JSON holds as it is are None.
"""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from itertools import cycle
from math import isfinite
from typing import Any

Types = str | list[Any] | dict[str, Any] | None

# Prompts show a label in place of a long data URL, so no model has to read the base64.
_BINARY = "data:application/octet-stream;base64,"
_INTEGER_LIMIT = 2**63  # A checkpoint's integers are limited to 64 bits.


class Missing(Enum):
    """An empty cell of a table or an array. It is stored as None, and decoded as None."""

    NUMBER = "NaN"
    TIME = "NaT"


def encode(value: Any) -> tuple[Any, Types]:
    """The value as JSON, and the `types` that restore it. Unknown objects pass through."""
    match value:
        case str() | None:
            return value, None
        case dict():
            return _encode_dict(value)
        case list() | tuple():
            return _encode_list(value)
        case int() if abs(value) >= _INTEGER_LIMIT:
            return str(Decimal(value)), "int"  # `str` refuses an integer of over 4,300 digits.
        case float() if not isfinite(value):
            return json.dumps(value), "float"
        case Decimal():
            return str(value), "decimal"
        case bytes():
            try:
                return value.decode(), "bytes"
            except UnicodeDecodeError:
                return _BINARY + base64.b64encode(value).decode(), "binary"
        case Missing():
            return None, value.value
    return value, None


def decode(value: Any, types: Types) -> Any:
    """The value that `encode` was given.

    Middleware or a person may have edited the JSON since. A part that no longer fits its type
    stays as they left it.
    """
    return _map_typed(value, types, _decode_one)


def decode_storable(value: Any, types: Types) -> Any:
    """Like `decode`, but an integer that is too large for a checkpoint stays text."""
    return _map_typed(
        value, types, lambda part, kind: part if kind == "int" else _decode_one(part, kind)
    )


def as_old_value(value: Any, types: Types) -> Any:
    """The value as an old program expects it (see `core/old_programs.py`).

    Such a program expects the JSON itself, with the text "NaN" in an empty cell.
    """

    def old_form(part: Any, kind: str) -> Any:
        if part is None and kind in {missing.value for missing in Missing}:
            return kind
        # Old programs never got binary data, and could mistake a data URL for the content.
        return _decode_one(part, kind) if kind == "binary" else part

    return _map_typed(value, types, old_form)


def _encode_list(value: list[Any] | tuple[Any, ...]) -> tuple[list[Any], Types]:
    encoded = [encode(item) for item in value]
    items, types = [item for item, _ in encoded], [kind for _, kind in encoded]
    if not any(types):
        return items, None
    return items, types[:1] if types.count(types[0]) == len(types) else types


def _encode_dict(value: dict[Any, Any]) -> tuple[dict[str, Any], Types]:
    fields: dict[str, Any] = {}
    types: dict[str, Any] = {}
    for key, inner in value.items():
        name, key_type = encode(key)
        if not isinstance(name, str):
            name, key_type = json.dumps(name, ensure_ascii=False, default=str), "json"
        if name in fields:
            raise ValueError(f"two of its keys are both {name!r} as text")
        fields[name], value_type = encode(inner)
        if key_type:
            types.setdefault("keys", {})[name] = key_type
        if value_type:
            types.setdefault("values", {})[name] = value_type
    return fields, types or None


def _map_typed(value: Any, types: Types, change: Callable[[Any, str], Any]) -> Any:
    """The value, with `change` applied to each key and single value that has a type."""
    match types, value:
        case str(kind), _:
            return change(value, kind)
        case list(kinds), list():
            if len(kinds) != len(value):
                # One type covers all the items. If an edit changed the list's length, use its first
                # type.
                kinds = [next(filter(None, kinds), None)]
            return [_map_typed(item, kind, change) for item, kind in zip(value, cycle(kinds))]
        case dict(parts), dict():
            keys, values = parts.get("keys", {}), parts.get("values", {})
            return {
                _map_typed(key, keys.get(key), change): _map_typed(inner, values.get(key), change)
                for key, inner in value.items()
            }
    return value


def _decode_one(text: Any, kind: str) -> Any:
    with suppress(ValueError, ArithmeticError):
        match kind if isinstance(text, str) else None:
            case "decimal":
                return Decimal(text)
            case "int" if text.removeprefix("-").isdecimal():
                return int(Decimal(text))
            case "float":
                return float(text)
            case "bytes":
                return text.encode()
            case "binary" if text.startswith(_BINARY):
                return base64.b64decode(text.removeprefix(_BINARY), validate=True)
            case "json":
                return _hashable(json.loads(text))
    return text


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
