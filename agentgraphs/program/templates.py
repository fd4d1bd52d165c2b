"""Building syntax trees from snippets of Python, which read better than nested constructors."""

import ast
import threading
from collections.abc import Sequence
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.program.trees import Transformer, walk

Part = ast.AST | Sequence[ast.AST]

_BUILTINS = (
    *("all", "any", "bool", "dict", "enumerate", "id", "int", "isinstance", "iter", "len", "list"),
    *("map", "next", "range", "reversed", "set", "sorted", "str", "tuple", "type", "zip"),
)
_parsing = threading.RLock()


def parse(source: str) -> ast.Module:
    """`ast.parse` under a lock: Python 3.11 can raise SystemError if two threads parse at once."""
    with _parsing:
        return ast.parse(source)


def with_own_builtins(prelude: str) -> str:
    """Make a prelude call `_py_id_` for `id` and so on, since a program may shadow a builtin."""
    tree = parse(prelude)
    for node in walk(tree):
        if isinstance(node, ast.Name) and node.id in _BUILTINS:
            node.id = f"_py_{node.id}_"
    return "".join(f"_py_{name}_ = {name}\n" for name in _BUILTINS) + ast.unparse(tree)


def statements(template: str, **parts: Part) -> list[ast.stmt]:
    """Parse a snippet, and replace each name in `parts` with its node or its list of nodes."""
    filled: list[ast.stmt] = _Filler(parts).visit(parse(template)).body
    return filled


def expression(template: str, **parts: Part) -> ast.expr:
    """Like `statements`, for a snippet that is one expression."""
    statement: Any = parse(template).body[0]
    filled: ast.expr = _Filler(parts).visit(statement.value)
    return filled


def refusal(node: ast.stmt | ast.expr, reason: str) -> PlanError:
    """The error that refuses a program because of this node."""
    return PlanError(f"Line {node.lineno}: {reason}")


class Rewriter(Transformer):
    """A transformer whose new nodes keep the model's line numbers, for error messages."""

    def visit(self, node: ast.AST) -> Any:
        """Visit a node, and give its replacements its location."""
        written = super().visit(node)
        if written is not node and hasattr(node, "lineno"):
            for new in written if isinstance(written, list) else [written]:
                new.lineno = getattr(new, "lineno", node.lineno)
        return written


class _Filler(Transformer):
    def __init__(self, parts: dict[str, Part]) -> None:
        self._parts = parts

    def visit(self, node: ast.AST) -> Any:
        if type(node) is ast.Name and node.id in self._parts:
            return self._parts[node.id]
        if type(node) is ast.Expr and type(self._parts.get(getattr(node.value, "id", ""))) is list:
            return self.visit(node.value) or ast.Pass()
        # Drop the template's line number, so that the node gets that of the code which it replaces.
        vars(node).pop("lineno", None)
        return self.generic_visit(node)
