"""Checking a call's arguments against its tool's schema, and converting them to its types."""

import json
import math
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from agentgraphs.core.exact import Types, decode, encode
from agentgraphs.core.prompt.replies import validate
from agentgraphs.core.text import as_text, describe
from agentgraphs.core.tool.adapters import takes_bare_text
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.errors import ToolError

Schema = dict[str, Any]

_THOUSANDS_OR_FRACTION = re.compile(r"\s*-?[1-9]\d{0,2}\.000\s*")
_TOO_SMALL_FOR_TIMESTAMP = re.compile(r"-?\d{1,9}(\.\d*)?")
_MORE_KEYS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if")


class ArgumentError(ToolError):
    """The arguments do not fit the tool, so it was not called."""


def fit_arguments(tool: Tool, args: dict[str, Any]) -> dict[str, Any]:
    """Check and convert a call's arguments, and return them as JSON to show and store.

    Plans are text, so "4" is accepted for 4. Raises `ArgumentError` if they do not fit.
    """
    parameters, model = tool.parameters, _model_of(tool, args)
    unknown = [name for name in args if name not in parameters]
    # Refuse unknown arguments. LangChain would silently drop them, even with **kwargs.
    if unknown and not tool.schema.get("additionalProperties"):
        takes = ", ".join(parameters) or "no arguments"
        raise ArgumentError(f"{tool.name} has no argument {unknown[0]!r}. It takes: {takes}.")
    try:
        fitted = _Fitter(tool, model).arguments(args)
        if model:
            model.model_validate(fitted)
        else:
            validate(fitted, tool.schema)
        stored: dict[str, Any] = encode(fitted)[0]
    except ValueError as error:
        raise _bad_arguments(tool, error) from None
    return stored


def exact_arguments(tool: Tool, args: dict[str, Any], types: Types = None) -> dict[str, Any]:
    """What to send to the tool, given the arguments from `fit_arguments` and their `types`.

    A Decimal, bytes or an integer key is sent as it is wherever the tool can take it. A tool with
    only a JSON Schema, such as an MCP server's, is sent JSON.
    """
    model, exact = _model_of(tool, args), decode(args, types)
    try:
        sent = _Fitter(tool, model, keeps_keys=bool(model)).arguments(exact)
        if model and types:
            # Only Pydantic knows whether a dict's keys must be text. So convert again, with text
            # keys, each argument that it refuses.
            refused = {name: exact[name] for name in _refused_by(model, sent) if name in exact}
            sent |= _Fitter(tool, model).arguments(refused)
    except ValueError as error:
        raise _bad_arguments(tool, error) from None
    return sent


def received_arguments(tool: Tool, args: dict[str, Any], types: Types = None) -> dict[str, Any]:
    """A copy of fitted arguments as the tool's function gets them, with defaults and types.

    They are for a user's rule or undo, which expects a Decimal or a date where its tool does.
    """
    exact = deepcopy(_defaults_of(tool) | exact_arguments(tool, args, types))
    if model := _model_of(tool, args):
        try:
            exact |= {name: value for name, value in model.model_validate(exact) if name in exact}
        except ValidationError:
            # One argument may be a placeholder, or a validator may refuse today what it once took.
            for name in exact.keys() & model.model_fields.keys():
                kind: Any = model.model_fields[name].annotation
                with suppress(ValidationError, PydanticUserError):
                    exact[name] = TypeAdapter(kind).validate_python(exact[name])
    return exact


def _defaults_of(tool: Tool) -> dict[str, Any]:
    fields = {key: one for key, one in tool.parameters.items() if isinstance(one, dict)}
    return {key: one["default"] for key, one in fields.items() if "default" in one}


def call_identity(toolbox: Toolbox, name: str, args: dict[str, Any]) -> str:
    """A key that is equal for equivalent calls, as with 5, 5.0 and "5", or an omitted default."""
    args, _ = encode(args)
    if tool := toolbox.get(name):
        with suppress(ArgumentError):
            args = fit_arguments(tool, args)
        args, fields = _defaults_of(tool) | args, tool.parameters
        # Compare digits as numbers, since a Decimal parameter takes both and "10.50" equals 10.5.
        args |= {
            key: _numbers_in(args[key]) for key in args if '"number"' in json.dumps(fields.get(key))
        }
    whole = json.loads(json.dumps(args, default=str), parse_float=_whole_if_possible)
    return json.dumps([name, whole], sort_keys=True)


def _numbers_in(value: Any) -> Any:
    match value:
        case str() if re.fullmatch(r"-?\d{1,15}(\.\d+)?", value):
            return float(value)
        case list():
            return list(map(_numbers_in, value))
        case dict():
            return {key: _numbers_in(inner) for key, inner in value.items()}
    return value


def _whole_if_possible(digits: str) -> int | float:
    return int(number) if (number := float(digits)).is_integer() else number


def _model_of(tool: Tool, args: dict[str, Any]) -> type[BaseModel] | None:
    if not isinstance(tool.runnable, BaseTool) or takes_bare_text(tool.runnable, args):
        return None
    model = tool.runnable.tool_call_schema
    return model if isinstance(model, type) and issubclass(model, BaseModel) else None


def _refused_by(model: type[BaseModel], args: dict[str, Any]) -> set[Any]:
    try:
        model.model_validate(args)
    except ValidationError as error:
        return {name for problem in error.errors() for name in problem["loc"][:1]}
    return set()


def _bad_arguments(tool: Tool, error: ValueError) -> ArgumentError:
    problem = describe(error).removeprefix("ValueError: ")
    return ArgumentError(f"Bad arguments for {tool.name}. {problem}")


@dataclass(frozen=True)
class _Fitter:
    """Converts values to the types of a tool's schema, and refuses what Pydantic would misread.

    In its methods, `options` are the schemas of which a value must fit one.
    """

    tool: Tool
    model: type[BaseModel] | None
    keeps_keys: bool = False

    def arguments(self, args: dict[str, Any]) -> dict[str, Any]:
        # Prefer the Pydantic model's schema, since the tool's truncates recursive models.
        schema = self.model.model_json_schema() if self.model else self.tool.schema
        return self._fields("", args, [schema], schema)

    def _fields(
        self, path: str, value: dict[Any, Any], options: list[Schema], root: Schema
    ) -> dict[Any, Any]:
        fields = {}
        for key, inner in value.items():
            name = as_text(key)
            kinds = [one for option in options for one in _options(_field(option, name), root)]
            # A top-level parameter that takes only text is given any other value as JSON.
            if not path and _types_of(kinds) == {"string"} and not isinstance(inner, bytes | None):
                inner = as_text(inner)
            inner = self._value(f"{path}.{name}" if path else name, inner, kinds, root)
            if inner is None and _is_optional(name, options) and not any(map(_admits_null, kinds)):
                continue  # Drop the argument, since models write null for "not given".
            fields[key if self.keeps_keys else name] = inner
        return fields

    def _value(self, path: str, value: Any, options: list[Schema], root: Schema) -> Any:
        if options == [{}] and isinstance(value, str | int | None):
            return value  # Fast path, as a large table has many values with no schema.
        types = _types_of(options)
        if isinstance(value, str) and types and not types & {"string", None}:
            value = _parsed(path, value, types)
        match value:
            case dict():
                return self._fields(path, value, _knowing_keys(path, value, options), root)
            case list():
                kinds = [one for option in options for one in _item_options(option, root)]
                return [self._value(path, item, kinds, root) for item in value]
            case bool() if types and types <= {"integer", "number"}:
                raise ValueError(f"{path}: {as_text(value)} is not a number.")
            case float() if not math.isfinite(value):
                raise ValueError(f"{path}: {value} is not a finite number.")
            case Decimal():
                return value if self.model and types & {"number", None} else _number(value, types)
            case bytes():
                is_binary = any(option.get("format") == "binary" for option in options)
                return value if self.model and (is_binary or None in types) else _text(path, value)
            case int() if types == {"string"} and encode(value)[1]:
                return as_text(value)  # `fit_arguments` validated this huge integer as text.
        formats = {option.get("format") for option in options if option.get("type") != "null"}
        is_date = formats and formats <= {"date", "date-time"}
        if is_date and _TOO_SMALL_FOR_TIMESTAMP.fullmatch(as_text(value)):
            raise ValueError(f"{path}: {value} is not a date such as 2024-05-31.")
        return value


def _options(schema: Any, root: Schema) -> list[Schema]:
    """The alternatives that a schema allows. An empty schema allows anything."""
    if not isinstance(schema, dict):
        return [{}]
    match schema:
        case {"$ref": str(reference)}:
            return _options(root.get("$defs", {}).get(reference.removeprefix("#/$defs/")), root)
        case {"anyOf": list(parts)} | {"oneOf": list(parts)} if "type" not in schema:
            return [option for part in parts for option in _options(part, root)]
    return [schema]


def _field(schema: Schema, name: str) -> Any:
    others = None if "patternProperties" in schema else schema.get("additionalProperties")
    return schema.get("properties", {}).get(name, others)


def _item_options(schema: Schema, root: Schema) -> list[Schema]:
    if not types_in(schema) & {"array", None}:
        return []
    parts = [*schema.get("prefixItems", ()), *([schema["items"]] if "items" in schema else [])]
    return [option for part in parts or [True] for option in _options(part, root)]


def _knowing_keys(path: str, value: dict[Any, Any], options: list[Schema]) -> list[Schema]:
    """The options that accept every key of `value`. Tools silently drop unknown keys."""

    def unknown_to(schema: Schema) -> list[str]:
        is_open = any(map(schema.get, _MORE_KEYS)) or not schema.get("properties")
        return [] if is_open else [k for k in map(as_text, value) if k not in schema["properties"]]

    objects = [option for option in options if types_in(option) & {"object", None}]
    if objects and all(map(unknown_to, objects)):
        closest = min(objects, key=lambda option: len(unknown_to(option)))
        takes = ", ".join(closest["properties"])
        raise ValueError(f"{path} has no key {unknown_to(closest)[0]!r}. It takes: {takes}.")
    return [option for option in objects if not unknown_to(option)]


def _parsed(path: str, text: str, types: set[str | None]) -> Any:
    if types == {"integer"} and _THOUSANDS_OR_FRACTION.fullmatch(text):
        raise ValueError(f"{path}: {text!r} could mean thousands. Write only digits.")
    if "boolean" in types and text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(json.JSONDecodeError, RecursionError):
        return json.loads(text, object_pairs_hook=_each_key_once)
    return text


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("An object gives one of its keys twice.")
    return fields


def _number(value: Decimal, types: set[str | None]) -> int | float | str:
    """A Decimal as a JSON number, or as text where a number is not allowed or would lose digits."""
    if math.isfinite(value) and value == int(value) and types & {"integer", "number", None}:
        return int(value)
    is_exact = math.isfinite(value) and Decimal(str(float(value))) == value
    return float(value) if is_exact and types & {"number", None} else str(value)


def _text(path: str, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError(f"{path} takes text, and these bytes are not UTF-8 text.") from None


def _types_of(options: list[Schema]) -> set[str | None]:
    """The types that the options allow, apart from null."""
    return {name for option in options for name in types_in(option)} - {"null"}


def _is_optional(name: str, options: list[Schema]) -> bool:
    return all(
        name in option.get("properties", ()) and name not in option.get("required", ())
        for option in options
    )


def _admits_null(schema: Schema) -> bool:
    return None in schema.get("enum", [None]) and bool(types_in(schema) & {"null", None})


def types_in(schema: dict[str, Any] | bool) -> set[str | None]:
    """The JSON types that a schema allows. None stands for any."""
    if isinstance(schema, bool):
        return {None} if schema else set()
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {name for option in options for name in types_in(option)}
    declared = schema.get("type")
    return set(declared) if isinstance(declared, list) else {declared}
