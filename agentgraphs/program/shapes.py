"""The types of arguments and results, written as Python would, from a schema or from a value."""

import functools
import json
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

import typing_extensions
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from agentgraphs.core.schemas import merged, without
from agentgraphs.core.toolbox import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_KINDS = _TYPES | {"integer": "number", "number": "number", "array": "list", "object": "dict"}
_LONG_RECORD = re.compile(r'\{"[^{}\n]{60,}\}')
_MAX_DEPTH = 5
_MAX_KEYS = 40
_SAMPLED = 20


def of_schema(schema: Any, root: dict[str, Any] | None = None, depth: int = 0) -> str:
    """The type that a JSON Schema describes. `root` is the schema that holds its `$defs`."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return "Any"
    root = root or schema

    def inner(part: Any) -> str:
        return of_schema(part, root, depth + 1)

    match schema:
        case {"python_type": str(name)}:
            return name
        case {"python_keys": str(keys)}:
            return f"dict[{keys}, {inner(schema.get('additionalProperties'))}]"
        case {"$ref": str()}:
            return inner(_resolved(schema, root))
        case {"allOf": list()}:
            return inner(merged(_resolved(schema, root)))
        case {"enum": list(values)}:
            return " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
        case {"const": value}:
            return json.dumps(value, ensure_ascii=False)
        case {"anyOf": list(options)} | {"oneOf": list(options)}:
            # What stands beside the options holds for each of them.
            if (common := without(schema, "anyOf", "oneOf")).keys() & {"properties", "type"}:
                return _either([inner(merged(_resolved(one, root), common)) for one in options])
            return _either([of_schema(option, root, depth) for option in options])
        case {"type": list(kinds)}:
            return _either([of_schema(schema | {"type": kind}, root, depth) for kind in kinds])
        case {"properties": dict(fields)} if fields:
            required = schema.get("required", ())
            marked = {f'"{key}"{"" if key in required else "?"}': v for key, v in fields.items()}
            return _record({key: inner(part) + _note(part) for key, part in marked.items()})
        case {"type": "object", "additionalProperties": dict(values)} if values:
            return f"dict[str, {inner(values)}]"
        case {"type": "object"}:
            return "dict"
        case {"type": "array"}:
            return f"list[{inner(schema['items'])}]" if schema.get("items") else "list"
        case {"type": "string", "format": str(form)}:
            return f"str ({form})"
    return _TYPES.get(str(schema.get("type")), "Any")


def _resolved(schema: Any, root: dict[str, Any], depth: int = 0) -> Any:
    """A schema with its `$ref` looked up, and likewise the parts of its `allOf`."""
    match schema:
        case _ if depth > _MAX_DEPTH:
            return None
        case {"$ref": str(reference)}:
            defined = root.get("definitions", {}) | root.get("$defs", {})
            return _resolved(defined.get(reference.rpartition("/")[2]), root, depth + 1)
        case {"allOf": list(parts)}:
            return schema | {"allOf": [_resolved(part, root, depth + 1) for part in parts]}
    return schema


def of_values(values: Sequence[Any], depth: int = 0) -> str:
    """The type that some values share. It shows their keys and types, and none of their data."""
    values = values[:: max(1, len(values) // _SAMPLED)]
    dicts = [value for value in values if isinstance(value, dict)]
    lists = [value for value in values if isinstance(value, list)]
    shapes = [
        type(v).__name__.removesuffix("Type") for v in values if not isinstance(v, dict | list)
    ]
    if lists:
        items = [item for one in lists for item in one[:_SAMPLED]] if depth < _MAX_DEPTH else []
        shapes.append(f"list[{of_values(items, depth + 1)}]" if items else "list")
    if dicts:
        keys = list(dict.fromkeys(key for one in dicts for key in one))
        columns = {key: [one[key] for one in dicts if key in one] for key in keys[:_MAX_KEYS]}
        if depth >= _MAX_DEPTH or not keys:
            shapes.append("dict")
        elif len(keys) > _MAX_KEYS or not all(isinstance(key, str) for key in keys):
            inner = of_values([column[0] for column in columns.values()], depth + 1)
            shapes.append(f"dict[{of_values(keys)}, {inner}]")
        else:
            shapes.append(_record({f'"{k}"': of_values(c, depth + 1) for k, c in columns.items()}))
    return _either(shapes)


def keys_in(values: Sequence[Any]) -> list[str]:
    """The dict keys that appear in these values' type."""
    return re.findall(r'"(\w+)": ', of_values(values))


def once_each(descriptions: Mapping[str, str]) -> str:
    """Join functions' descriptions. A long record type is shown once, and then referred to."""
    first: dict[str, str] = {}

    def shown(name: str, record: re.Match[str]) -> str:
        owner = first.setdefault(record[0], name)
        if owner == name:
            return record[0]
        if '{"' not in (others := descriptions[owner].replace(record[0], "")):
            return f"{{as in {owner}}}"
        # The owner shows several records, so name a key that only this one has.
        own = [key for key in re.findall(r'("[^"]+")\??: ', record[0]) if key not in others]
        return f"{{the record with {own[0]} in {owner}}}" if own else record[0]

    return "\n".join(_LONG_RECORD.sub(partial(shown, n), text) for n, text in descriptions.items())


def declared_result(tool: Tool, *, exact: bool = True) -> str | None:
    """A tool's result type, from an MCP server's `output_schema` or the return annotation.

    Unless `exact` is set, the type is that of the result's JSON, in which a Decimal is text.
    """
    schema, root = _result_schema(tool, exact)
    return None if (shape := of_schema(schema, root)) == "Any" else shape


def declared_kinds(tool: Tool) -> set[str] | None:
    """The values of `kind_of` that a tool's result may have, or None if it may have any."""
    schema, root = _result_schema(tool, True)
    pending, kinds = [schema], set[str]()
    for part in pending:
        match part:
            case {"$ref": str(name)} if len(pending) < _MAX_KEYS:
                pending.append(root.get("$defs", {}).get(name.rpartition("/")[2]))
            case {"anyOf": list(options)} | {"oneOf": list(options)}:
                pending += options
            case {"python_type": "Decimal"}:
                kinds.add("number")
            case {"type": str(named) | list(named)}:
                kinds.update(
                    map(
                        _KINDS.__getitem__,
                        _KINDS.keys() & ([named] if isinstance(named, str) else named),
                    )
                )
            case _:
                return None
    return kinds


def kind_of(value: Any) -> str:
    """A value's outermost type, with all numbers as one."""
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return "number" if is_number else type(value).__name__.removesuffix("Type")


def output_schema(tool: Tool) -> dict[str, Any] | None:
    """A tool's result type as an MCP server would declare it, so that it can be stored."""
    schema, root = _result_schema(tool, True)
    return {"properties": {"result": schema}, "$defs": root.get("$defs", {})} if schema else None


def _result_schema(tool: Tool, exact: bool) -> tuple[Any, Any]:
    """The JSON Schema of a tool's result, if it has one, and the schema that holds its `$defs`."""
    match getattr(tool.runnable, "metadata", None) or dict(tool.declared):
        case {"output_schema": {"properties": {"result": result, **others}} as root} if not others:
            return result, root  # MCP wraps any result that is not an object.
        case {"output_schema": dict(schema)}:
            return schema, schema
    function = getattr(tool.runnable, "func", None) or getattr(tool.runnable, "coroutine", None)
    is_plain = getattr(tool.runnable, "response_format", None) == "content"
    annotated = _annotated_result(function, exact) if is_plain else None
    return annotated, annotated


@functools.lru_cache(512)  # Pydantic takes about a millisecond, and every prompt lists every tool.
def _annotated_result(function: Any, exact: bool) -> dict[str, Any] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            returned = TypeAdapter(_for_pydantic(get_type_hints(function)["return"]))
            writer = _ExactSchema if exact else GenerateJsonSchema
            return returned.json_schema(mode="serialization", schema_generator=writer)
    except Exception:  # A tool may have any annotation, and Pydantic cannot read them all.
        return None


class _ExactSchema(GenerateJsonSchema):
    """Names the types that a JSON Schema would call text, but that a program gets as they are."""

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        return {"python_type": "Decimal"}

    def bytes_schema(self, schema: Any) -> dict[str, Any]:
        return {"python_type": "bytes"}

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        written = super().dict_schema(schema)
        keys = of_schema(self.generate_inner(schema.get("keys_schema", {"type": "any"})))
        is_exact = keys in ("int", "float", "bool", "Decimal", "bytes")
        return written | {"python_keys": keys} if is_exact else written


def _for_pydantic(hint: Any) -> Any:
    """Replace `typing.TypedDict` with the backport, which Pydantic needs before Python 3.12."""
    if (get_origin(hint) or hint) in (ToolMessage, Command):
        return str  # The caller gets the message's content.
    if is_typeddict(hint) and sys.version_info < (3, 12):
        fields = {k: _for_pydantic(v) for k, v in get_type_hints(hint, include_extras=True).items()}
        remake: Any = typing_extensions.TypedDict
        return remake(hint.__name__, fields, total=hint.__total__)
    parts = tuple(map(_for_pydantic, get_args(hint)))
    if parts == get_args(hint):
        return hint
    origin: Any = Union if isinstance(hint, UnionType) else get_origin(hint)
    return origin[parts if len(parts) > 1 else parts[0]]


def _record(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {shape}" for key, shape in fields.items()) + "}"


def _note(schema: Any) -> str:
    said = isinstance(schema, dict) and schema.get("description")
    return f" ({' '.join(said.split())})" if said else ""


def _either(shapes: list[str]) -> str:
    return " | ".join(dict.fromkeys(shapes))
