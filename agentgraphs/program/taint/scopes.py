"""Python's scoping rules: which variable a name refers to."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agentgraphs.program.analysis import Comprehension, bound_by

FunctionNode = ast.FunctionDef | ast.Lambda


@dataclass(eq=False)
class Scope:
    """The scope of the module, or of a function or comprehension in one chain of calls."""

    node: FunctionNode | Comprehension | None = None
    outer: "Scope | None" = None
    calls: tuple[ast.AST, ...] = ()

    def owner(self, name: str) -> "Scope":
        """The scope that holds the variable which this name refers to here."""
        if not self.outer or name in self._own:
            return self
        if name in self._declared(ast.Global):
            return self.module
        return self.outer.owner(name)

    @property
    def module(self) -> "Scope":
        """The outermost scope."""
        return self.outer.module if self.outer else self

    @cached_property
    def captured(self) -> set[str]:
        """The names that closures and generators in this scope may read later."""
        later = FunctionNode | ast.GeneratorExp
        inner = [n for n in ast.walk(self.node) if isinstance(n, later)] if self.node else []
        nodes = (node for code in inner if code is not self.node for node in ast.walk(code))
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    @cached_property
    def _own(self) -> set[str]:
        if isinstance(self.node, Comprehension):
            targets = (node for loop in self.node.generators for node in ast.walk(loop.target))
            return {name for node in targets for name in bound_by(node)}
        assert self.node
        names = {name for node in _in_scope(self.node) for name in _defined_by(node)}
        return names - self._declared(ast.Global) - self._declared(ast.Nonlocal)

    def _declared(self, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
        assert self.node
        nodes = (node for node in _in_scope(self.node) if isinstance(node, kind))
        return {name for node in nodes for name in node.names}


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
