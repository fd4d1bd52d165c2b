"""Finding precondition checks: reads that are made for their errors, such as a permission check.

No later read takes an argument from such a check, so only its place in the source shows that the
later read must wait for it.
"""

import ast
from collections.abc import Iterator, Sequence

from agentgraphs.program.analysis import Facts, loaded
from agentgraphs.program.functions import Functions
from agentgraphs.program.shapes import declared_result
from agentgraphs.program.trees import walk

Checks = dict[ast.AST, bool]
"""The nodes that name a check's tool, each with whether the program discards the result."""


def checks_in(trees: Sequence[ast.Module], facts: Facts, functions: Functions) -> Checks:
    """The reads whose errors the program catches, and those whose results it does not use."""
    used = {name for tree in trees for name in loaded(tree)}
    reads = functions.of_kind("read") & used
    resultless = {name for name in reads if declared_result(functions[name].tool) == "None"}
    caught: list[ast.AST] = []
    discarded: list[ast.AST] = []
    for node in (node for tree in trees for node in walk(tree)):
        match node:
            case ast.Try(body, [_, *_]):
                reached = facts.reached(ast.Module(body, []))
                caught += [inner for code in reached for inner in walk(code)]
            case ast.Expr(value):
                discarded += _producers(value, facts)
            case ast.Assign([ast.Name(name)], value) if name not in used:
                discarded += _producers(value, facts)
            case ast.Name(name) if name in resultless:
                discarded.append(node)
    found = dict.fromkeys(caught, False) | dict.fromkeys(discarded, True)
    return {n: found[n] for n in found if isinstance(n, ast.Name) and n.id in reads}


def _producers(value: ast.AST | None, facts: Facts) -> Iterator[ast.AST]:
    """The name nodes of the functions whose results may become this value, unexamined."""
    pending = [value]
    for node in pending:
        parts: Sequence[ast.AST | None] = []
        match node:
            case ast.Call(ast.Name("list" | "map"), [first, *_]):
                parts = [first]
            case ast.Call(ast.Name() | ast.Attribute() as function):
                parts = [function]
            case ast.Name(name) | ast.Attribute(attr=name):
                yield node
                inner = (n for own in facts.functions.get(name, ()) for n in walk(own))
                parts = [n.value for n in inner if isinstance(n, ast.Return)]
            case ast.IfExp(_, yes, no):
                parts = [yes, no]
            case ast.BoolOp(_, parts) | ast.List(parts) | ast.Tuple(parts):
                pass
            case ast.ListComp(item) | ast.GeneratorExp(item) | ast.Lambda(_, item):
                parts = [item]
        pending += [part for part in parts if part not in pending]
