"""A program's own exception classes, which Monty lacks. See `stdlib/shims/exceptions.py`."""

import ast

from agentgraphs.program.analysis import Facts, is_builtin_exception
from agentgraphs.program.templates import Rewriter, expression, refusal, statements
from agentgraphs.program.trees import walk


class Exceptions(Rewriter):
    """Rewrites the classes, and every `raise` and `except` that may meet one of their objects."""

    def __init__(self, facts: Facts) -> None:
        self._own = facts.exceptions

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if node.name in self._own:
            if node.decorator_list or len(node.bases) > 1:
                raise refusal(node, "An exception class has one base and no decorator here.")
            base = ast.unparse(node.bases[0])
            stand_in = base if base in self._own else f"_exceptions_base_({base})"
            node.bases = [expression(stand_in)]
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.args.args:
                    _call_base_directly(method, stand_in)
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        node.exc, node.cause = _carried(node.exc), _carried(node.cause)
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if handlers := [handler for handler in node.handlers if handler.type]:
            node.body = statements("with _exceptions_Watch_():\n body", body=node.body)
        for handler in handlers:
            handler.type = expression("_exceptions_catching_(kinds)", kinds=handler.type or [])
            if name := handler.name:
                handler.body[:0] = statements(f"{name} = _exceptions_original_({name})")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("__cause__", "__context__"):
            raise refusal(node, f"There is no {node.attr} here. Keep the cause in an attribute.")
        return self.generic_visit(node)


def _call_base_directly(method: ast.FunctionDef, stand_in: str) -> None:
    """Rewrite `super().__init__(text)` and `Exception.__init__(self, text)`."""
    for call in walk(method):
        match call:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super"), []), name)):
                call.func = expression(f"{stand_in}.{name}")
                call.args.insert(0, expression(method.args.args[0].arg))
            case ast.Call(ast.Attribute(ast.Name(kind), name)) if is_builtin_exception(kind):
                call.func = expression(f"_exceptions_base_({kind}).{name}")


def _carried(error: ast.expr | None) -> ast.expr | None:
    match error:
        case ast.Call(ast.Name(name)) if is_builtin_exception(name):
            return error
    return error and expression("_exceptions_carrier_(error)", error=error)
