"""Lowering: rewriting Python that Monty lacks as equivalent Python that it has."""

import ast
from collections.abc import Collection
from typing import Any

from agentgraphs.program.analysis import Facts
from agentgraphs.program.corrections import corrected
from agentgraphs.program.exceptions import Exceptions
from agentgraphs.program.generators import Generators
from agentgraphs.program.objects import MODULES_WITH_OBJECTS, Objects, PlainArguments
from agentgraphs.program.shadowing import Shadowing
from agentgraphs.program.templates import Rewriter, expression, parse, refusal, statements
from agentgraphs.program.trees import Transformer, statements_in, with_line_numbers

_TYPES = {"str": str, "list": list, "dict": dict, "set": set}
_METHODS = {name for kind in _TYPES.values() for name in dir(kind) if not name.startswith("_")}
_METHODS |= {"isoformat", "strftime", "fromisoformat"}
_STAND_INS: dict[tuple[str | None, str], str] = {
    ("collections", "OrderedDict"): "_py_dict_",
    ("typing", "TypedDict"): "_py_dict_",
    ("datetime", "UTC"): "_datetime_UTC_",
}


def lower(tree: ast.Module, facts: Facts, writers: Collection[str]) -> ast.Module:
    """Lower `tree` in place. `facts` describe the program as the model wrote it."""
    has_objects = bool(facts.exceptions or facts.modules & MODULES_WITH_OBJECTS)
    rewriters = [
        *([Exceptions(facts)] if facts.exceptions else []),
        _Missing(facts),
        *([Objects(facts)] if has_objects else []),
        # This turns `map(tool, items)` into plain calls, which `PlainArguments` needs to see.
        Generators(facts, tree, writers),
        *([PlainArguments(facts)] if has_objects else []),
        Shadowing(facts),
    ]
    for rewriter in rewriters:
        with_line_numbers(rewriter.visit(tree))
    return corrected(tree, facts)


def with_lines(tree: ast.Module, tools: Collection[str]) -> tuple[str, dict[int, int]]:
    """The code to run, with tools tagged by line, and a map from its lines to the source's."""
    written = [statement.lineno for statement in statements_in(tree)]
    code = ast.unparse(_LineTags(tools).visit(tree))
    lines = (statement.lineno for statement in statements_in(parse(code)))
    return code, dict(zip(lines, written, strict=True))


class _LineTags(Transformer):
    """Tags each tool with its line, and makes each `.get` of a literal key report a missing key."""

    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(holder, "get") as method, [ast.Constant(str()) as key, *_]):
                if getattr(holder, "id", "") != "inputs":
                    method.value = expression("_watched_(holder, key)", holder=holder, key=key)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_tool = node.id in self._tools and isinstance(node.ctx, ast.Load)
        return expression(f"_at_({node.lineno}, {node.id})") if is_tool else node


class _Missing(Rewriter):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        def delete(target: ast.expr) -> list[ast.stmt]:
            match target:
                case ast.Subscript(holder, ast.Slice(step=None) as part):
                    return statements("holder[part] = []", holder=holder, part=part)
                case ast.Subscript(holder, key) if not isinstance(key, ast.Slice):
                    return statements("holder.pop(key)", holder=holder, key=key)
                case ast.Name(name):  # Monty has no `del`, but it unbinds an `except` variable.
                    unbind = f"try: raise Exception\nexcept Exception as {name}: pass"
                    return statements(f"{name}\n{unbind}")
            raise refusal(node, "Only a variable, an item or a plain slice can be deleted.")

        self.generic_visit(node)
        return [statement for target in node.targets for statement in delete(target)]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        if node.module == "__future__":
            return []
        ours = {a: name for a in node.names if (name := _STAND_INS.get((node.module, a.name)))}
        node.names = [alias for alias in node.names if alias not in ours]
        bound = statements("\n".join(f"{a.asname or a.name} = {name}" for a, name in ours.items()))
        return [node, *bound] if node.names else bound

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        if [ast.unparse(base) for base in node.bases] == ["TypedDict"]:
            return statements(f"{node.name} = _py_dict_")
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> Any:
        match node.exc:
            case ast.Call(ast.Name("SystemExit"), code):
                # Use `exit`, since Monty's exceptions take only text and this may be a number.
                return statements("exit(code)", code=[*map(self.visit, code)])
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Wrap a method in a lambda where it is used as a value, as in `key=totals.get`.

        Monty can call a method, but cannot pass one on.
        """
        self.generic_visit(node)
        if node.attr == "__class__":
            return expression("_py_type_(value)", value=node.value)
        if node.attr == "UTC" and "UTC" not in self._facts.attributes:
            return expression("_datetime_UTC_")
        if node.attr not in _METHODS or node.attr in self._facts.attributes:
            return node
        if node.attr == "fromisoformat":
            return expression("lambda _x_: _datetime_fromisoformat_(kind, _x_)", kind=node.value)
        if self._is_unbound(node):
            return expression(f"lambda _x_, *_a_, **_k_: _x_.{node.attr}(*_a_, **_k_)")
        bound = f"(lambda _x_: lambda *_a_, **_k_: _x_.{node.attr}(*_a_, **_k_))(holder)"
        return expression(bound, holder=node.value)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        method = node.func
        if isinstance(method, ast.Attribute) and not self._is_unbound(method):
            node.func, method.value = expression("None"), self.visit(method.value)
            self.generic_visit(node)
            node.func = method
        else:
            self.generic_visit(node)
        match node.func if self._facts.is_builtin(method) else None:
            case ast.Attribute(ast.Name("sys"), "exit") | ast.Name("quit"):
                return expression("exit(code)", code=node.args)
            case ast.Attribute(ast.Name("collections"), "OrderedDict"):
                node.func = expression("_py_dict_")
        return node

    def _is_unbound(self, method: ast.Attribute) -> bool:
        """Whether a method is taken from its type, as in `str.lower`, and not from an object."""
        kind = getattr(method.value, "id", "")
        is_type = kind in _TYPES and kind not in self._facts.variables
        return is_type and method.attr not in ("fromkeys", "maketrans")
