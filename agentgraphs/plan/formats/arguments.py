"""Gives what stands between a call's brackets to the tool's parameters."""

import re
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, listed
from agentgraphs.plan.formats.literals import KEYWORD, QUOTES, Argument, split_arguments
from agentgraphs.plan.formats.malformed import refuse_broken_list, refuse_code, values_in
from agentgraphs.plan.formats.strings import unquote
from agentgraphs.plan.scope import Schema, Scope, parameters, takes_any_argument

_FIRST_KEY = re.compile(r"""\{\s*+["']?([\w.-]++)["']?\s*+:""")
_ONE_TEXT = {"input": {"type": "string"}}  # For a tool of which only the name is known.


def arguments_for(
    tool: str, text: str, scope: Scope, in_parentheses: bool = False
) -> dict[str, Any]:
    """The arguments of a call. Those of an unknown tool are kept as one text."""
    text = text.strip()
    if not (known := scope.find_tool(tool)):
        return {"input": unquote(text)}
    schema = scope.tools[known]
    args = _read(text, schema, in_parentheses)
    if text and scope.writes(known):
        values = values_in(text)
        is_one_text = len(args) == 1 and text in args.values()
        params = parameters(schema) or _ONE_TEXT
        refuse_code(text, values)
        refuse_broken_list(text, values, params, is_one_text)
    return args


def _read(text: str, schema: Schema, in_parentheses: bool) -> dict[str, Any]:
    """Arguments from keywords, a JSON object, values in order, or one free text."""
    if not text:
        return {}
    is_open = takes_any_argument(schema)
    params = parameters(schema) or (_ONE_TEXT if is_open else {})
    first = next(iter(params), "")
    opening = KEYWORD.match(text) or _FIRST_KEY.match(text)
    names_parameter = opening and opening[1].casefold() in map(str.casefold, params)
    is_named = names_parameter or (opening and (in_parentheses or is_open))
    first_is_enough = bool(params) and set(schema.get("required", ())) <= {first}
    may_be_free_text = first_is_enough and not is_named
    try:
        arguments = split_arguments(text)
    except PlanError as error:
        is_broken_object = _FIRST_KEY.match(text) and (
            text.count("{") > text.count("}") or "object" in _types(params.get(first))
        )
        if may_be_free_text and not is_broken_object:
            return {first: unquote(text)}
        raise PlanError(f"The arguments cannot be read. {error}") from None

    head = arguments[0]
    if len(arguments) == 1 and head.name is None and isinstance(head.value, dict):
        if first_is_enough and _is_value_of(params[first], head.value, params, bool(is_named)):
            return {first: _as_one_value(text, arguments, params[first])}
        return head.value
    if may_be_free_text and not _is_argument_list(arguments, params):
        return {first: _as_one_value(text, arguments, params[first])}
    if may_be_free_text and _may_be_one_sentence(arguments):
        raise PlanError(
            f"'{brief(text)}' may be one text or several arguments. "
            f"Put each text in quotes, or name the arguments: {listed(params)}."
        )
    return _bind(arguments, params)


def _may_be_one_sentence(arguments: list[Argument]) -> bool:
    """`Hello, world` fits a text and an optional second text as well as it fits the first."""
    return (
        len(arguments) > 1
        and all(
            not name and isinstance(value, str) and value == source
            for name, value, source in arguments[:2]
        )
        and not all(_is_reference(argument.value) for argument in arguments[:2])
    )


def _is_value_of(param: Any, given: dict[str, Any], params: Schema, is_named: bool) -> bool:
    """Whether an object is the first parameter's value, rather than all the arguments."""
    if given.keys() <= params.keys():
        return False
    return "object" in _types(param) or (len(params) == 1 and not is_named)


def _is_argument_list(arguments: list[Argument], params: Schema) -> bool:
    """Tell `"tides", limit=3` and `tides, 3` from a sentence with commas in it."""
    head = arguments[0]
    if head.source.startswith(QUOTES) and not head.name and any(a.name for a in arguments):
        return True
    if not 1 < len(arguments) <= len(params):
        return False
    return all(
        argument.name in params if argument.name else _fits(argument.value, param)
        for argument, param in zip(arguments, params.values(), strict=False)
    )


def _fits(value: Any, param: Any) -> bool:
    types = _types(param)
    if not types or "string" in types:
        return True
    if isinstance(value, str):
        return _is_reference(value)  # Its type is not known yet.
    return isinstance(value, list) == ("array" in types)


def _as_one_value(text: str, arguments: list[Argument], param: Any) -> Any:
    types = _types(param)
    if types - {"null"} == {"string"} or any(argument.name for argument in arguments):
        return unquote(text)
    if len(arguments) > 1:
        return [argument.value for argument in arguments] if "array" in types else unquote(text)
    value = arguments[0].value
    is_one_item = types == {"array"} and not isinstance(value, list) and not _is_reference(value)
    return [value] if is_one_item else value


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("#", "$", "{"))


def _bind(arguments: list[Argument], params: Schema) -> dict[str, Any]:
    in_order = iter(params)
    args: dict[str, Any] = {}
    for argument in arguments:
        name = argument.name or next(in_order, None)
        if name is None:
            raise PlanError(f"Too many arguments. The tool takes: {listed(params)}.")
        if name in args:
            raise PlanError(f"'{brief(name)}' is given twice. Put text with commas in quotes.")
        wants_text = _types(params.get(name)) - {"null"} == {"string"}
        is_number = isinstance(argument.value, int | float)
        args[name] = argument.source if wants_text and is_number else argument.value
    return args


def _types(param: Any) -> set[str]:
    """The JSON types that a parameter admits; none if its schema does not say."""
    if not isinstance(param, dict):
        return set()
    if options := param.get("anyOf") or param.get("oneOf"):
        return set().union(*map(_types, options))
    declared = param.get("type", "object" if "$ref" in param else [])
    return {declared} if isinstance(declared, str) else set(declared)
