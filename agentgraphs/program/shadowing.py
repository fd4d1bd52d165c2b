"""Letting a variable share its name with a function, as in `orders = orders()`, or with `inputs`.

In CPython the function would be lost, for this program and for every later one. Here a call by that
name still reaches the function, unless the variable holds something callable.
"""

import ast

from agentgraphs.program.analysis import Facts
from agentgraphs.program.templates import Rewriter, expression, statements

_KEEP_TOOL = """
_find_{0}_ = _shadowing_finder_("{0}", _tool_, _tools_)
{0} = _find_{0}_(lambda: None)
"""


class Shadowing(Rewriter):
    """Rewrites one program's calls by shadowed names, and gives it the real `inputs`."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._callees = facts, facts.shadowed_callees

    def visit_Module(self, node: ast.Module) -> ast.AST:
        facts = self._facts
        if self._callees:
            self.generic_visit(node)
        shadowed = facts.variables & {*facts.tools, "inputs"}
        new = shadowed and shadowed - facts.earlier_variables
        first = [_KEEP_TOOL.format(name) for name in sorted(new - {"inputs"})]
        if "inputs" in shadowed:
            first.append("_inputs_ = inputs" if "inputs" in new else "inputs = _inputs_")
        node.body[:0] = statements("\n".join(first))
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node not in self._callees:
            return node
        # The outer lambda binds the function to its original name again, since the line tags and
        # the lookahead recognise a tool by that name.
        return expression(f"(lambda {node.id}: {node.id})(_find_{node.id}_(lambda: {node.id}))")
