"""Converting a tool's result or a run's inputs to plain JSON and its types (`core/exact.py`)."""

import dataclasses
import math
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from decimal import Decimal
from enum import Enum
from numbers import Number
from types import SimpleNamespace
from typing import Any

import pydantic
import pydantic_core

from agentgraphs.core.exact import Missing, Types, encode
from agentgraphs.core.text import MAX_VALUE_BYTES, as_json, as_text, encodable
from agentgraphs.errors import ToolError


class UnusableResult(ToolError):
    """The tool ran, so its effects stand, but its result cannot be stored or passed on."""

    def __init__(self, reason: object) -> None:
        super().__init__(f"The call was made, but its result cannot be kept: {reason}.")


class _Unreadable(Exception):
    """A value cannot be converted. Not a ValueError, which a tool's generator may raise."""


def plain_value(value: Any, deadline: float) -> tuple[Any, Types]:
    """A tool's result as JSON, and its types.

    Generators are read to their end, but not past the size limit or the monotonic `deadline`.
    """
    try:
        return _as_plain(value, deadline)
    except _Unreadable as error:
        raise UnusableResult(error) from None


def plain_inputs(inputs: Any) -> tuple[Any, Types]:
    """A run's `inputs` as JSON, and their types. Raises ValueError if they cannot be stored."""
    try:
        return _as_plain(inputs, math.inf)
    except _Unreadable as error:
        raise ValueError(error) from None


def _as_plain(value: Any, deadline: float) -> tuple[Any, Types]:
    try:
        exact = _Reader(deadline).read(value)
    except RecursionError:
        raise _Unreadable(f"the {_type_of(value)} holds itself, or is too deep") from None
    try:
        plain, types = encode(exact)
        return as_json(plain), types
    except (ValueError, RecursionError) as error:
        raise _Unreadable(error) from None


class _Reader:
    """Turns objects of any class into the lists, dicts and single values that `encode` takes."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self._room = deadline, MAX_VALUE_BYTES

    def read(self, value: Any) -> Any:
        self._spend(2 + (len(value) if isinstance(value, str | bytes | bytearray) else 0))
        match value:
            case Missing():
                return value
            case Enum():
                return self.read(value.value)
            case str():
                return encodable(value)
            case float() if math.isnan(value):
                return Missing.NUMBER
            case None | int() | float() | Decimal():
                return value
            case bytes() | bytearray() | memoryview():
                return bytes(value)
            case Mapping():
                return self._fields(value.items())
            case sqlite3.Row():
                return self._fields(zip(value.keys(), value, strict=True))
            case pydantic.BaseModel():
                return self.read(self._dump(value))
            case SimpleNamespace():
                return self.read(vars(value))
            case Sequence() | Set() | ValuesView() | Iterator():
                return [self.read(item) for item in value]
        if dataclasses.is_dataclass(value):
            return self._fields((f.name, getattr(value, f.name)) for f in dataclasses.fields(value))
        if type(value).__module__.partition(".")[0] == "pandas":
            return self._table(value)
        return self._array(value) if hasattr(value, "tolist") else self._single(value)

    def _fields(self, pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        fields: dict[Any, Any] = {}
        for key, value in pairs:
            if (name := self._key(key)) in fields:
                raise _Unreadable(f"two of its keys are both {name!r}")
            fields[name] = self.read(value)
        return fields

    def _key(self, key: Any) -> Any:
        match name := self.read(key):
            case Missing():
                return name.value
            case list() if all(isinstance(part, str | int) for part in name):
                return tuple(name)
        return as_text(name) if isinstance(name, list | dict) else name

    def _dump(self, model: pydantic.BaseModel) -> Any:
        """Dump a Pydantic model in JSON mode, since its serialisers may mask or format fields."""
        options: dict[str, Any] = {"by_alias": True, "fallback": self.read}
        try:
            written = model.model_dump(mode="json", **options)
        except UnicodeDecodeError:  # Pydantic cannot write binary data as JSON.
            # Fall back on Python mode, unless that would skip a JSON serialiser, which may mask a
            # secret.
            if "'when_used': 'json" in str(model.__pydantic_core_schema__):
                raise _Unreadable("a model with JSON serialisers holds binary data") from None
            return model.model_dump(**options)
        try:
            return _with_exact_parts(written, model.model_dump(**options))
        except TypeError:  # A set of models can be dumped only as JSON.
            return written

    def _table(self, value: Any) -> Any:
        """Convert a pandas value. A DataFrame becomes rows, with any meaningful index."""
        pandas = sys.modules["pandas"]
        if value is pandas.NA or value is pandas.NaT:
            return None
        if not isinstance(value, pandas.DataFrame | pandas.Series):
            return self.read(list(value)) if hasattr(value, "tolist") else self._single(value)
        is_numbered = value.index.names == [None] and value.index.dtype.kind == "i"
        if isinstance(value, pandas.Series):
            is_list = is_numbered and value.index.equals(pandas.RangeIndex(len(value)))
            return self.read(list(value)) if is_list else self._fields(value.items())
        table = value if is_numbered else value.reset_index(allow_duplicates=True)
        rows = table.itertuples(index=False, name=None)
        return [self._fields(zip(table.columns, row, strict=True)) for row in rows]

    def _array(self, value: Any) -> Any:
        dtype = getattr(value, "dtype", None)
        if isinstance(size := getattr(value, "size", None), int) and size > self._room:
            self._spend(size)  # Raise now, before `tolist` allocates the memory.
        if names := getattr(dtype, "names", None):
            return self._fields((name, value[name]) for name in names)
        match getattr(dtype, "kind", None):
            case "M" | "m":  # Dates become text, as `tolist` would give nanoseconds.
                texts = value.astype(str)
                value = sys.modules["numpy"].where(texts == "NaT", Missing.TIME, texts)
            case "f" if value.itemsize != 8:
                # Convert by way of text, or a 32-bit 0.1 would become 0.10000000149.
                value = value.astype(str).astype(float)
        return self.read(value.tolist())

    def _single(self, value: Any) -> Any:
        """Convert a date, a path or the like to its standard text."""
        return self.read(pydantic_core.to_jsonable_python(value, fallback=_own_text))

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _Unreadable(f"it is over the limit of {MAX_VALUE_BYTES:,} bytes")
        if time.monotonic() > self._deadline:
            raise _Unreadable("reading it timed out")


def _own_text(value: Any) -> str:
    """An object's own `__str__`. A bare `repr` or a container's text would lose data."""
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    if not has_text or isinstance(value, Sized | Iterable):
        raise _Unreadable(f"a {_type_of(value)} is not text, a number, a list or a dict")
    return str(value)


def _with_exact_parts(written: Any, exact: Any) -> Any:
    """A model's JSON dump, with Decimals, bytes and numeric keys restored from its Python dump."""
    match written, exact:
        case dict(), dict() if len(written) == len(exact):
            keys = [
                key if isinstance(key, Number | bytes) and as_text(key) == name else name
                for name, key in zip(written, exact, strict=True)
            ]
            values = map(_with_exact_parts, written.values(), exact.values())
            return dict(zip(keys, values, strict=True))
        case list(), list() | tuple() if len(written) == len(exact):
            return list(map(_with_exact_parts, written, exact))
        case list(), set() | frozenset():
            # Pair a set's items by text, since its JSON and Python dumps may differ in order.
            by_text = {as_text(item): item for item in exact}
            return [_with_exact_parts(item, by_text.get(as_text(item))) for item in written]
        case str(), Decimal() | bytes() if written == as_text(exact):
            return exact
        case _, Missing():
            return exact
    return written


def _type_of(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
