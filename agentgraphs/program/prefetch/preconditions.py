"""Finding precondition checks: reads that are made for their errors, such as a permission check.

No later read takes an argument from such a check, so only the order of the source shows that the
later read must wait for it. An `assert` is such a check too.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agentgraphs.program.analysis import Facts, assigned, loaded
from agentgraphs.program.functions import Functions
from agentgraphs.program.shapes import declared_result
from agentgraphs.program.trees import walk

Checks = dict[ast.AST, bool]
"""Each `assert` and each node that names a check's tool, with whether its result is discarded."""


def checks_in(trees: Sequence[ast.Module], facts: Facts, functions: Functions) -> Checks:
    """The asserts, the reads whose errors are caught, and those whose results are not used."""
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
            case ast.Assert():
                discarded.append(node)
    found = dict.fromkeys(caught, False) | dict.fromkeys(discarded, True)
    return {n: found[n] for n in found if type(n) is ast.Assert or getattr(n, "id", "") in reads}


def asserted_reads(trees: Sequence[ast.Module], facts: Facts, reads: set[str]) -> set[ast.AST]:
    """The nodes that name a read whose result an `assert` may test.

    In a loop, these reads may start for all the items at once, as precondition checks do.
    """
    nodes = [node for tree in trees for node in walk(tree)]
    tested: list[ast.AST] = [node.test for node in nodes if isinstance(node, ast.Assert)]
    values: dict[str, list[ast.AST]] = defaultdict(list)
    for node in nodes if tested else ():
        match node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                for name in assigned(node):
                    values[name].append(value)
            case ast.For(target, value) | ast.NamedExpr(target, value):
                for name in assigned(target):
                    values[name].append(value)
            case ast.Call(ast.Name(name), arguments):
                for function in facts.functions.get(name, ()):
                    parameters = function.args.args if isinstance(function, ast.FunctionDef) else []
                    for parameter, argument in zip(parameters, arguments, strict=False):
                        values[parameter.arg].append(argument)
            case ast.FunctionDef(name):
                values[name] += [n for n in walk(node) if isinstance(n, ast.Return)]
    for code in tested:
        tested += [source for name in loaded(code) for source in values.pop(name, ())]
    return {n for code in tested for n in walk(code) if getattr(n, "id", "") in reads}


def _producers(value: ast.AST | None, facts: Facts) -> Iterator[ast.AST]:
    """The name nodes of the functions whose results may become this value, passed on unchanged."""
    pending = [value]
    for node in pending:
        parts: Sequence[ast.AST | None] = []
        match node:
            case ast.Call(ast.Name("list" | "map"), [first, *_]):
                parts = [first]
            case ast.Call(function):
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
