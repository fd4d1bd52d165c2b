"""How programs use each tool's result: as a collection, or as text.

Python lets text be counted, sliced and looped over. So a program that expects a list would take
"No orders found" for 15 orders, and raise no error.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentgraphs.program.templates import parse
from agentgraphs.program.trees import walk

_TAKE_COLLECTIONS = {
    *("len", "bool", "list", "set", "tuple", "sorted", "reversed", "enumerate", "zip", "iter"),
    *("map", "filter", "min", "max", "any", "all", "Counter"),
}


class Uses(NamedTuple):
    """The names of the functions whose results are used in each way."""

    as_collection: set[str]
    as_text: set[str]


def uses_in(sources: Sequence[str]) -> Uses:
    """Find each use of a result, directly or through the variables and functions that hold it."""
    held = defaultdict[str, list[ast.AST]](list)
    as_collection: list[ast.AST] = []
    as_text: list[ast.AST] = []
    for node in (node for source in sources for node in walk(parse(source))):
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    held[getattr(target, "id", "")].append(value)
            case ast.NamedExpr(ast.Name(name), value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                held[name].append(value)
            case ast.FunctionDef(name):
                held[name] += [n.value for n in walk(node) if isinstance(n, ast.Return) and n.value]
            case ast.For(iter=used) | ast.comprehension(iter=used) | ast.UnaryOp(ast.Not(), used):
                as_collection.append(used)
            case ast.If(used) | ast.IfExp(used) | ast.While(used) | ast.Assert(used):
                as_collection.append(used)
            case ast.Starred(used) | ast.Subscript(used) | ast.AugAssign(_, ast.Add(), used):
                as_collection.append(used)
            case ast.Call(ast.Name(name), args) if name in _TAKE_COLLECTIONS:
                as_collection += args
            case ast.Call(ast.Attribute(attr="extend" | "join"), args):
                as_collection += args
            case ast.Call(ast.Name("isinstance" | "type"), [used, *_]):
                as_text.append(used)
            case ast.Compare(left, _, [right]) if _is_text(left) or _is_text(right):
                as_text += [left, right]
            case ast.Attribute(used, method) if hasattr(str, method) and not hasattr(list, method):
                as_text.append(used)

    def functions_behind(values: list[ast.AST]) -> Iterator[str]:
        for value in values:
            match value:
                case ast.Call(ast.Name(name)):
                    yield name
                    values += [one for one in held[name] if one not in values]
                case ast.Name(name) | ast.NamedExpr(ast.Name(name)):
                    values += [one for one in held[name] if one not in values]
                case ast.BoolOp(_, parts):
                    values += [one for one in parts if one not in values]

    return Uses({*functions_behind(as_collection)}, {*functions_behind(as_text)})


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
