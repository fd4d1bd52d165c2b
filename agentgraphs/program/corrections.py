"""Python that Monty gets wrong, rewritten to call the shims in `stdlib/shims/`.

The name `_datetime_now_` stands for the function `now` of the shim module `datetime`.
"""

import ast
import re
from collections import Counter, deque
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from agentgraphs.program.analysis import Facts, has_starred, is_builtin_exception, loaded
from agentgraphs.program.templates import Rewriter, expression, statements
from agentgraphs.program.trees import walk, with_line_numbers

SHIMS = "shims."
BUILTIN_METHODS = {
    name
    for kind in (str, bytes, list, set, Counter, deque, int, float, Decimal, datetime, timedelta)
    for name in dir(kind)
    if callable(getattr(kind, name)) and name != "__class__"
} | {"__call__", "__next__", "__dict__", "_asdict", "group"}
"""Methods that Monty can call, but that its `hasattr` and `getattr` do not find."""

_WHOLE_MODULES = {"re", "time", "statistics", "enum", "dataclasses"}
_SHIM_NAME = re.compile(r"_(builtins|datetime|enum|exceptions|generators|objects|shadowing)_(\w+)_")
_DATE_METHODS = {
    *("now", "today", "utcnow", "utcfromtimestamp"),
    *("strptime", "fromisoformat", "isocalendar"),
}
_SET_METHODS = {"union", "intersection", "difference"}
_OPERATORS = {ast.Mult: "_datetime_multiply_", ast.Div: "_datetime_divide_"}
_NUMBERS = {"int": "_builtins_to_int_", "float": "_builtins_to_float_"}
_TRUTHS = {"bool": "truth", "len": "length", "any": "any_true", "all": "all_true"}


def corrected(tree: ast.Module, facts: Facts) -> ast.Module:
    """Rewrite `tree` in place to call the shims, and add imports for those that it uses."""
    if facts.members & {"__bool__", "__len__"} or facts.modules & {"enum", "fractions"}:
        _Truth(facts).visit(tree)
    corrections = _Corrections(facts)
    corrections.visit(tree)
    # Monty cannot import inside a builtin, such as a sort's key, so all imports come first.
    imports = [f"import {module} as _module_" for module in sorted(corrections.modules)]
    for found in filter(None, map(_SHIM_NAME.fullmatch, sorted(loaded(tree)))):
        imports.append(f"from {SHIMS}{found[1]} import {found[2]} as {found[0]}")
    tree.body[:0] = statements("\n".join(imports))
    return with_line_numbers(tree)


class _Corrections(Rewriter):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._has_dates = "datetime" in facts.modules
        self._errors: set[str | None] = set()
        """The names that `except` clauses have bound so far."""
        self._shown: set[ast.AST] = set()
        """The nodes in `except` clauses whose values are only printed or formatted."""
        self.modules: set[str] = set()
        """The shims that the program imports in place of whole modules."""

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            if alias.name in _WHOLE_MODULES:
                alias.name, alias.asname = SHIMS + alias.name, alias.asname or alias.name
                self.modules.add(alias.name)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module in _WHOLE_MODULES:
            node.module = SHIMS + node.module
            self.modules.add(node.module)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self._errors.add(node.name)
        self._shown.update(*map(walk, filter(_makes_text, walk(node))))
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name(name), "args", ast.Load()) if name in self._errors:
                return expression(f"_builtins_arguments_({name}, {node in self._shown})")
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        shim, sides = _OPERATORS.get(type(node.op)), [node.left, node.right]
        if shim and self._has_dates and not any(map(_is_int_or_sequence, sides)):
            return expression(f"{shim}(sides)", sides=sides)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        match node.target, node.value:
            case ast.Name(name), ast.Constant(float()) if self._has_dates:
                value = self.visit_BinOp(ast.BinOp(expression(name), node.op, node.value))
                return statements(f"{name} = value", value=value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        _replace_functions(node, _NUMBERS, self._facts)
        if not self._facts.is_builtin(node.func):
            return node
        imported = self._facts.imports.get(getattr(node.func, "id", ""), "")
        name = getattr(node.func, "attr", imported.rpartition(".")[2])
        is_single = len(node.args) == 1 and not has_starred(node.args)
        arguments = [*node.args, *(option.value for option in node.keywords)]
        match node.func, node.args:
            case ast.Attribute(holder), args if name in _DATE_METHODS:
                node.func, node.args = expression(f"_datetime_{name}_"), [holder, *args]
            case _ if name == "timedelta" and not all(map(_is_int_or_sequence, arguments)):
                node.func = expression("_datetime_duration_")
            case ast.Attribute(holder), args if name in _SET_METHODS and not is_single:
                apply = expression(f"lambda _x_, _y_: _x_.{name}(_y_)")
                holders = [] if getattr(holder, "id", "") in ("set", "frozenset") else [holder]
                node.func, node.args = expression("_builtins_fold_"), [apply, *holders, *args]
            case _, [value, *_] if name in ("dump", "dumps") and self._facts.has_named_tuples:
                node.args[0] = expression("_builtins_plain_tuples_(value)", value=value)
            case ast.Name("hasattr" | "getattr"), [_, key, *_] if type(key) is not ast.Constant:
                methods = expression(f"{' '.join(sorted(BUILTIN_METHODS))!r}.split()")
                node.args[:0] = [node.func, methods]
                node.func = expression("_builtins_look_up_")
            case _, args if _makes_exception_of_values(node, self._facts):
                node.args = [expression("_builtins_message_(args)", args=args)]
        return node


class _Truth(Rewriter):
    """Passes every test of truth through a shim that calls `__bool__` or `__len__`."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        match node:
            case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
                node.test = _truth_of(node.test)
            case ast.comprehension():
                node.ifs = [*map(_truth_of, node.ifs)]
            case ast.match_case(guard=ast.expr() as guard):
                node.guard = _truth_of(guard)
            case ast.UnaryOp(ast.Not()):
                node.operand = _truth_of(node.operand)
            case ast.BoolOp(operator, [*firsts, last]):
                kept = f"_builtins_kept_if_({isinstance(operator, ast.Or)}, value)"
                sides = [expression(kept, value=value) for value in firsts]
                either = ast.BoolOp(ast.Or(), [*sides, ast.List([last], ast.Load())])
                return expression("either[0]", either=either)
            case ast.Call():
                shims = {name: f"_builtins_{shim}_" for name, shim in _TRUTHS.items()}
                _replace_functions(node, shims | {"_py_bool_": shims["bool"]}, self._facts)
        return node


def _truth_of(value: ast.expr) -> ast.expr:
    return expression("_builtins_truth_(value)", value=value)


def _replace_functions(call: ast.Call, shims: dict[str, str], facts: Facts) -> None:
    """Replace a builtin with its shim where it is called, given to `map` or used as a `key`.

    Other uses stay, since `int` in `isinstance(x, int)` must still be a type.
    """

    def replaced(function: ast.expr) -> ast.expr:
        shim = shims.get(getattr(function, "id", ""))
        return expression(shim) if shim and facts.is_builtin(function) else function

    if getattr(call.func, "id", "") == "map":
        call.args[:1] = map(replaced, call.args[:1])
    for option in call.keywords:
        if option.arg == "key":
            option.value = replaced(option.value)
    call.func = replaced(call.func)


def _makes_exception_of_values(call: ast.Call, facts: Facts) -> bool:
    """Whether this call builds a built-in exception from anything other than one string."""
    if not (is_builtin_exception(getattr(call.func, "id", "")) and facts.is_builtin(call.func)):
        return False
    match call.args:
        case [] | [ast.JoinedStr() | ast.Constant(str())]:
            return False
    return True


def _makes_text(node: ast.AST) -> bool:
    match node:
        case ast.JoinedStr() | ast.Call(ast.Name("str" | "print")):
            return True
    return False


def _is_int_or_sequence(node: ast.expr) -> bool:
    match node:
        case ast.List() | ast.Constant(int() | str()):
            return True
    return False
