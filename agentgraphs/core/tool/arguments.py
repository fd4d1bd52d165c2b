"""Checking a call's arguments against its tool's schema."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel

from agentgraphs.core.prompt.replies import validate
from agentgraphs.core.text import as_text, describe
from agentgraphs.core.tool.adapters import takes_bare_text
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.errors import ToolError

_THOUSANDS_OR_FRACTION = re.compile(r"\s*-?[1-9]\d{0,2}\.000\s*")
_TOO_SMALL_FOR_TIMESTAMP = re.compile(r"-?\d{1,9}(\.\d*)?")


class ArgumentError(ToolError):
    """The arguments do not fit the tool, so it was not called."""


def fit_arguments(tool: Tool, args: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the tool will get them. Plans are text, so "4" is let in for 4."""
    parameters, model = tool.parameters, _model_of(tool, args)
    unknown = [name for name in args if name not in parameters]
    # LangChain would drop what a tool's model does not list, even if the function has **kwargs.
    if unknown and not tool.schema.get("additionalProperties"):
        takes = ", ".join(parameters) or "no arguments"
        raise ArgumentError(f"{tool.name} has no argument {unknown[0]!r}. It takes: {takes}.")
    try:
        converted = {name: _convert(name, v, parameters.get(name, {})) for name, v in args.items()}
        fitted: dict[str, Any] = _checked("", converted, tool.schema)
        if model:
            model.model_validate(fitted)
        else:
            validate(fitted, tool.schema)
    except ValueError as error:
        problem = describe(error).removeprefix("ValueError: ")
        raise ArgumentError(f"Bad arguments for {tool.name}. {problem}") from None
    return fitted


def call_identity(toolbox: Toolbox, name: str, args: dict[str, Any]) -> str:
    """Equal for calls that give the tool the same: 5, 5.0 and "5", or a default left out."""
    if tool := toolbox.get(name):
        with suppress(ArgumentError):
            args = fit_arguments(tool, args)
        fields = {key: one for key, one in tool.parameters.items() if isinstance(one, dict)}
        args = {key: one["default"] for key, one in fields.items() if "default" in one} | args
    whole = json.loads(json.dumps(args, default=str), parse_float=_whole_if_possible)
    return json.dumps([name, whole], sort_keys=True)


def _whole_if_possible(digits: str) -> int | float:
    return int(number) if (number := float(digits)).is_integer() else number


def _model_of(tool: Tool, args: dict[str, Any]) -> type[BaseModel] | None:
    if not isinstance(tool.runnable, BaseTool) or takes_bare_text(tool.runnable, args):
        return None
    model = tool.runnable.tool_call_schema
    return model if isinstance(model, type) and issubclass(model, BaseModel) else None


def _convert(name: str, value: Any, schema: dict[str, Any]) -> Any:
    types = types_in(schema)
    if isinstance(value, str) and types and not types & {"string", None}:
        if types - {"null"} == {"integer"} and _THOUSANDS_OR_FRACTION.fullmatch(value):
            raise ValueError(f"{name}: {value!r} could mean thousands. Write only digits.")
        if "boolean" in types and value.lower() in ("true", "false"):
            return value.lower() == "true"
        with suppress(json.JSONDecodeError, RecursionError):
            return json.loads(value, object_pairs_hook=_each_key_once)
    if not isinstance(value, str | None) and types - {"null"} == {"string"}:
        return as_text(value)
    return value


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("An object gives one of its keys twice.")
    return fields


def _checked(name: str, value: Any, schema: Any) -> Any:
    """The value without nulls that mean "not given". Refuses what Pydantic would misread."""
    if not isinstance(schema, dict):
        return value
    kinds = [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]
    schema = kinds[0] if len(kinds) == 1 and isinstance(kinds[0], dict) else schema
    types = types_in(schema) - {"null"}
    match value:
        case dict():
            known, required = schema.get("properties", {}), schema.get("required", ())
            return {
                key: _checked(key, inner, known.get(key))
                for key, inner in value.items()
                if inner is not None or key in required or _admits_null(known.get(key))
            }
        case list():
            return [_checked(name, item, schema.get("items")) for item in value]
        case bool() if types and types <= {"integer", "number"}:
            raise ValueError(f"{name}: {as_text(value)} is not a number.")
        case float() if not math.isfinite(value):
            raise ValueError(f"{name}: {value} is not a finite number.")
    is_date = schema.get("format") in ("date", "date-time")
    if is_date and _TOO_SMALL_FOR_TIMESTAMP.fullmatch(as_text(value)):
        raise ValueError(f"{name}: {value} is not a date such as 2024-05-31.")
    return value


def _admits_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return True
    return None in schema.get("enum", [None]) and bool(types_in(schema) & {"null", None})


def types_in(schema: dict[str, Any] | bool) -> set[str | None]:
    """The JSON types that a schema allows. None stands for any."""
    if isinstance(schema, bool):
        return {None} if schema else set()
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {name for option in options for name in types_in(option)}
    declared = schema.get("type")
    return set(declared) if isinstance(declared, list) else {declared}
