"""A recipe's parameters as a JSON Schema. Annotations are read, and never evaluated."""

import ast
import json
from typing import Any

from agentgraphs.core.prompt.replies import validate

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_ALLOWED = "str, int, float, bool, a Literal, a list of one of these, or one of these | None"


def schema_of(function: ast.FunctionDef) -> dict[str, Any]:
    """The schema of a function's parameters. Raises ValueError for a type that JSON lacks."""
    args = function.args
    if args.vararg or args.kwarg or args.posonlyargs:
        raise ValueError("Each parameter must have a name to be given by: no *args, ** or /.")
    defaults = [*[None] * (len(args.args) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    properties = {}
    for arg, default in zip([*args.args, *args.kwonlyargs], defaults, strict=True):
        try:
            properties[arg.arg] = schema = _type_of(arg.annotation)
            if default:
                validate(value := constant(default), schema)
                schema["default"] = value
        except ValueError as error:
            raise ValueError(f"The parameter {arg.arg} cannot be used. {error}") from None
    required = [name for name, schema in properties.items() if "default" not in schema]
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def constant(node: ast.expr) -> Any:
    """The JSON value of a literal. Raises ValueError for any other expression."""
    try:
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False))
    except (ValueError, TypeError):
        raise ValueError(f"{ast.unparse(node)} is not a plain value.") from None


def _type_of(node: ast.expr | None) -> dict[str, Any]:
    match node:
        case ast.Name(name) if name in _TYPES:
            return {"type": _TYPES[name]}
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return {"anyOf": [_type_of(inner), {"type": "null"}]}
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name), inner):
            if name == "Optional":
                return {"anyOf": [_type_of(inner), {"type": "null"}]}
            if name in ("list", "List"):
                return {"type": "array", "items": _type_of(inner)}
            if name == "Literal":
                return _one_of(inner.elts if isinstance(inner, ast.Tuple) else [inner])
    raise ValueError(f"Its type must be {_ALLOWED}.")


def _one_of(options: list[ast.expr]) -> dict[str, Any]:
    values = list(map(constant, options))
    match list({type(value).__name__ for value in values}):
        case [kind] if kind in _TYPES:
            return {"type": _TYPES[kind], "enum": values}
    raise ValueError("A Literal's values must be all text, or all numbers of one type.")
