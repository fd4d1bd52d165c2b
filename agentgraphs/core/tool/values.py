"""What a tool returned, as plain JSON values that say the same, or an error that names its type."""

import dataclasses
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from enum import Enum
from types import SimpleNamespace
from typing import Any

import pydantic
import pydantic_core

from agentgraphs.core.text import MAX_VALUE_BYTES, as_json, as_text, encodable
from agentgraphs.errors import ToolError


class UnusableResult(ToolError):
    """The tool ran, so whatever it does has been done, but its result cannot be passed on."""

    def __init__(self, reason: object) -> None:
        super().__init__(f"The call was made, but its result cannot be kept: {reason}.")


def plain_value(value: Any, deadline: float) -> Any:
    """Generators are read to their end, but not past the size limit or the monotonic `deadline`."""
    try:
        plain = _Reader(deadline).read(value)
    except RecursionError:
        raise UnusableResult(f"the {_type_of(value)} holds itself, or is too deep") from None
    try:
        return as_json(plain)
    except ValueError as error:
        raise UnusableResult(error) from None


class _Reader:
    def __init__(self, deadline: float) -> None:
        self._deadline, self._room = deadline, MAX_VALUE_BYTES

    def read(self, value: Any) -> Any:
        self._spend(2 + (len(value) if isinstance(value, str) else 0))
        match value:
            case Enum():
                return self.read(value.value)
            case str():
                return encodable(value)
            case None | int() | float():
                return value
            case bytes() | bytearray():
                return self.read(_decoded(value))
            case Mapping():
                return self._fields(value.items())
            case sqlite3.Row():
                return self._fields(zip(value.keys(), value, strict=True))
            case pydantic.BaseModel():
                return self.read(value.model_dump(mode="json", by_alias=True, fallback=self.read))
            case SimpleNamespace():
                return self.read(vars(value))
            case Sequence() | Set() | ValuesView() | Iterator():
                return [self.read(item) for item in value]
        if dataclasses.is_dataclass(value):
            return self._fields((f.name, getattr(value, f.name)) for f in dataclasses.fields(value))
        if type(value).__module__.partition(".")[0] == "pandas":
            return self._table(value)
        return self._array(value) if hasattr(value, "tolist") else self._single(value)

    def _fields(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if (name := as_text(self.read(key))) in fields:
                raise UnusableResult(f"two of its keys are both {name!r} as text")
            fields[name] = self.read(value)
        return fields

    def _table(self, value: Any) -> Any:
        """A DataFrame is a list of rows. An index is kept unless it only numbers them."""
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
            self._spend(size)  # Before `tolist` takes the memory.
        if names := getattr(dtype, "names", None):
            return self._fields((name, value[name]) for name in names)
        match getattr(dtype, "kind", None):
            case "M" | "m":  # `tolist` would give a count of nanoseconds.
                value = value.astype(str)
            case "f" if value.itemsize != 8:  # A 32-bit 0.1 would become 0.10000000149.
                value = value.astype(str).astype(float)
        return self.read(value.tolist())

    def _single(self, value: Any) -> Any:
        """Dates, decimals, paths and the like, in their standard text."""
        return self.read(pydantic_core.to_jsonable_python(value, fallback=_own_text))

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise UnusableResult(f"it is over the limit of {MAX_VALUE_BYTES:,} bytes")
        if time.monotonic() > self._deadline:
            raise UnusableResult("reading it timed out")


def _own_text(value: Any) -> str:
    """A `repr` only describes its object, and a container's text may leave items out."""
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    if not has_text or isinstance(value, Sized | Iterable):
        raise UnusableResult(f"a {_type_of(value)} is not text, a number, a list or a dict")
    return str(value)


def _decoded(data: bytes | bytearray) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise UnusableResult("it holds bytes that are not UTF-8 text") from None


def _type_of(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
