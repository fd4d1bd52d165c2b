"""Python's scoping rules: which variable a name refers to."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agentgraphs.program.analysis import Comprehension, assigned, bound_by

FunctionNode = ast.FunctionDef | ast.Lambda
"""The syntax of a function that the program defines."""


@dataclass(eq=False)
class Scope:
    """The scope of the module, or of a function or comprehension in one chain of calls."""

    node: ast.AST
    outer: "Scope | None" = None
    calls: tuple[ast.AST, ...] = ()

    def owner(self, name: str, is_global: bool = False) -> "Scope":
        """The scope that holds the variable which this name refers to here."""
        if not self.outer or (name in self._own and not is_global):
            return self
        return self.outer.owner(name, is_global or name in self._declared(ast.Global))

    @cached_property
    def captured(self) -> set[str]:
        """The names that closures and generators in this scope may read later."""
        later = FunctionNode | ast.GeneratorExp
        inner = (n for n in ast.walk(self.node) if isinstance(n, later) and n is not self.node)
        return {n.id for code in inner for n in ast.walk(code) if isinstance(n, ast.Name)}

    @cached_property
    def _own(self) -> set[str]:
        """The variables that belong to this scope.

        `analysis.local_variables` will not do: it leaves out some, such as those that `def` and
        `import` bind. Binding one would then seem to clear the taint of a global of that name.
        """
        if isinstance(self.node, Comprehension):
            return {name for loop in self.node.generators for name in assigned(loop.target)}
        names = {name for node in _in_scope(self.node) for name in _defined_by(node)}
        return names - self._declared(ast.Global) - self._declared(ast.Nonlocal)

    def _declared(self, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
        return {name for n in _in_scope(self.node) if isinstance(n, kind) for name in n.names}


def _in_scope(code: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(code):
        if not (isinstance(code, ast.comprehension) and child is code.target):
            yield child
            if not isinstance(child, FunctionNode | ast.ClassDef):
                yield from _in_scope(child)


def _defined_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Del()):
            yield name
        case ast.alias(name, other):
            yield other or name.partition(".")[0]
    yield from bound_by(node)
