"""Enum members, UUIDs, fractions and a program's exceptions: plain objects in the sandbox.

Monty cannot order such an object, or use it as the `int` or `str` that it stands for. So in a
program that has any, the operations that need this call `stdlib/shims/objects.py`.
"""

import ast

from agentgraphs.program.analysis import Facts, assigned, is_builtin_exception, name_of
from agentgraphs.program.templates import Rewriter, expression, refusal

MODULES_WITH_OBJECTS = {"enum", "uuid", "fractions", "urllib"}

_ENUM_BASES = {
    ("enum.Enum",): "Enum",
    ("enum.IntEnum",): "IntEnum",
    ("enum.StrEnum",): "StrEnum",
    ("int", "enum.Enum"): "IntMixed",
    ("str", "enum.Enum"): "StrMixed",
}
_ORDERINGS = {ast.Lt, ast.LtE, ast.Gt, ast.GtE}
_WRITERS = dict.fromkeys(["dump", "dumps"], "builtin")
_WRITERS |= dict.fromkeys(["join", "writerow", "writerows"], "texts")
_RANKED = {"sorted", "sort", "min", "max", "nlargest", "nsmallest"}


class Objects(Rewriter):
    """Rewrites enum classes, comparisons, sorting, formatting and `isinstance`."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._enums = facts, facts.enums

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if node.name in self._enums:
            if not (base := _ENUM_BASES.get(tuple(map(self._facts.full_name, node.bases)))):
                raise refusal(node, "An enum's base is Enum, IntEnum, StrEnum or (str, Enum) here.")
            members = [name for member in node.body for name in _members_in(member)]
            node.bases = [expression(f"_enum_{base}_")]
            node.decorator_list.append(expression(f"_enum_with_members_({members!r})"))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        operators = {type(operator) for operator in node.ops}
        if operators & _ORDERINGS and operators <= {*_ORDERINGS, ast.Eq, ast.NotEq}:
            node.left, *node.comparators = (_through("rank", side) for side in sides)
        elif not operators & {ast.In, ast.NotIn} and self._names_enum(sides):
            raise refusal(node, "An enum class cannot be compared here. Use isinstance.")
        return node

    def visit_MatchClass(self, node: ast.MatchClass) -> ast.AST:
        name = name_of(node.cls)
        is_member = self._enums and name in ("int", "str", *self._enums)
        if is_member or (self._facts.exceptions and is_builtin_exception(name)):
            raise refusal(node.cls, f"case {name}() cannot be used here. Use isinstance.")
        return self.generic_visit(node)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        self.generic_visit(node)
        if node.format_spec and node.conversion == -1:
            node.value = _through("formatted", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._facts.full_name(node.func) in ("enum.Enum", "enum.IntEnum", "enum.StrEnum"):
            raise refusal(node, "Write this enum as a class.")
        name = name_of(node.func) if self._facts.is_builtin(node.func) else ""
        if name in ("isinstance", "issubclass"):
            node.func = expression(f"_objects_is_{name[2:]}_")
        elif name in ("floor", "ceil", "trunc"):
            _convert_arguments(node, "rank")
        elif name == "format" and "!r" not in ast.unparse(node.func):
            _convert_arguments(node, "formatted")
        elif name == "reversed" and self._names_enum(node.args):
            node.args = [expression("_py_list_(members)", members=node.args)]
        elif name in _RANKED and all(option.arg for option in node.keywords):
            _sort_by_rank(node)
        return node

    def _names_enum(self, nodes: list[ast.expr]) -> bool:
        return any(isinstance(node, ast.Name) and node.id in self._enums for node in nodes)


class PlainArguments(Rewriter):
    """Converts such objects to plain values for tools, and for writers such as `json.dumps`."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in self._facts.tools:
            _convert_arguments(node, "sent")
        elif (shim := _WRITERS.get(name_of(node.func))) and self._facts.is_builtin(node.func):
            node.args[:1] = [_through(shim, argument) for argument in node.args[:1]]
        return node


def _members_in(statement: ast.stmt) -> list[str]:
    """The enum members that a statement of the class's body defines."""
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            if not (name.startswith("_") or isinstance(value, ast.Lambda)):
                return [name]
        case ast.FunctionDef(name):
            if name in ("__str__", "__repr__") or not name.endswith("_"):
                return []
        case _ if not assigned(statement):
            return []
    raise refusal(statement, "An enum has only lines like NAME = value, and plain methods, here.")


def _sort_by_rank(call: ast.Call) -> None:
    key = next((option for option in call.keywords if option.arg == "key"), None)
    if not key:
        call.keywords.append(ast.keyword("key", expression("_objects_rank_")))
    elif not isinstance(key.value, ast.Constant):
        key.value = expression("lambda _x_: _objects_rank_(key(_x_))", key=key.value)


def _convert_arguments(call: ast.Call, shim: str) -> None:
    call.args = [_through(shim, argument) for argument in call.args]
    for option in call.keywords:
        option.value = _through(shim, option.value)


def _through(shim: str, value: ast.expr) -> ast.expr:
    if isinstance(value, ast.Starred):
        return ast.Starred(_through(shim, value.value), ast.Load())
    is_plain = isinstance(value, ast.Constant)
    return value if is_plain else expression(f"_objects_{shim}_(value)", value=value)
