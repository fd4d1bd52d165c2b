"""Placeholders for the results of writes that are not made. See `preludes/pending.py`."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentgraphs.core.nested import map_text
from agentgraphs.program.templates import Rewriter, expression, statements

ID_LENGTH = 12
COMPUTED = "?"
"""Stands in for a change's id, in a placeholder that was computed from other placeholders."""

_KEY = r"""\[(-?\d+|'[^'\\]*'|"[^"\\]*")\]"""
_PLACEHOLDER = re.compile(rf"<result of ([0-9a-f]{{{ID_LENGTH}}}|\?)((?:{_KEY})*)>")
_SIGN = "_Pending_"
_TESTS = ("bool", "isinstance", "len", "type")
_TESTS_OF_ITEMS = ("all", "any", "filter")
_KEEP_TEXT_WHOLE = ("format", "join", "lstrip", "rstrip", "strip")
_PARSE_TEXT = (
    *("findall", "finditer", "fullmatch", "match", "search", "split", "sub", "subn"),
    *("join", "list", "loads", "set", "sorted"),
)
_LENIENT = f"""
try:
    check
except BaseException as _error_:
    if {_SIGN!r} not in _py_str_(_error_):
        raise
"""


def needed_by(value: Any) -> set[str]:
    """The ids of the changes whose results a value holds placeholders for."""
    ids: set[str] = set()
    map_text(value, lambda text: ids.update(found[1] for found in _PLACEHOLDER.finditer(text)))
    return ids


def filled(value: Any, results: Mapping[str, Any]) -> Any:
    """The value with real results in place of its placeholders, where `results` has them."""

    def look_up(found: re.Match[str]) -> Any:
        with suppress(LookupError, TypeError):
            part = results[found[1]]
            for key in re.findall(_KEY, found[2]):
                part = part[ast.literal_eval(key)]
            return part
        return found[0]

    def fill(text: str) -> Any:
        whole = _PLACEHOLDER.fullmatch(text)
        return look_up(whole) if whole else _PLACEHOLDER.sub(lambda one: str(look_up(one)), text)

    return map_text(value, fill)


def is_about_placeholder(error: str) -> bool:
    """Whether a program's error came of using a placeholder, and so is no fault of the program."""
    return _SIGN in error or "<result of " in error


class Decisions(Rewriter):
    """Rewrites a program so that it ends where it tests a placeholder, or takes its text apart."""

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        """An assert about a placeholder passes. If it fails for real, fewer writes are made."""
        return statements(_LENIENT, check=[self.generic_visit(node)])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _PARSE_TEXT:
                node.args = [*map(_tested, node.args)]
        match node:
            case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
                node.test = _tested(node.test)
            case ast.comprehension():
                node.iter, *node.ifs = map(_tested, [node.iter, *node.ifs])
            case ast.UnaryOp(ast.Not()):
                node.operand = _tested(node.operand)
            case ast.BoolOp(_, [*firsts, last]):
                node.values = [*map(_tested, firsts), last]
            case ast.Compare():
                node.left, *node.comparators = map(_tested, [node.left, *node.comparators])
            case ast.For():
                node.iter = _tested(node.iter)
            case ast.Subscript(slice=key) if not isinstance(getattr(key, "value", None), str):
                node.value = _tested(node.value, "_whole_")
            case ast.Call(ast.Attribute(attr=name) as method) if hasattr(str, name):
                method.value = method.value if name in _KEEP_TEXT_WHOLE else _tested(method.value)
            case ast.Call(ast.Name(name), [first, *rest]) if name in _TESTS:
                node.args = [_tested(first), *rest]
            case ast.Call(ast.Name(name), [*firsts, last]) if name in _TESTS_OF_ITEMS:
                node.args = [*firsts, _tested(last, "_all_tested_")]
            case ast.ExceptHandler():
                node.type = node.type or expression("BaseException")
                node.name = node.name or "_error_"
                node.body[:0] = statements(f"_caught_({node.name})")
        return node


def _tested(value: ast.expr, test: str = "_tested_") -> ast.expr:
    is_known = isinstance(value, ast.Compare | ast.Constant | ast.UnaryOp | ast.Starred)
    return value if is_known else expression(f"{test}(value)", value=value)
