"""Rewrites a program as its lookahead, which runs on past the results that are still missing.

The lookahead computes all that it can, so it reaches each read whose arguments and conditions are
known. Code under an unknown condition is skipped, and the variables that it may change become
unknown. If that code may write or raise, the lookahead stops. A pending precondition check, or an
`assert` on an unknown value, holds back the reads after it. The rewritten code calls the helpers in
`preludes/lookahead.py`.
"""

import ast
import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentgraphs.program.analysis import assigned, has_starred, loaded, local_variables
from agentgraphs.program.prefetch.expressions import Expressions
from agentgraphs.program.templates import expression, statements
from agentgraphs.program.trees import children


@dataclass(frozen=True)
class Statements(Expressions):
    """Rewrites statements, knowing the function and the loop that they are in."""

    function: ast.FunctionDef | None = None
    loop: ast.For | ast.While | None = None

    def block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        """Rewrite a list of statements."""
        return [new for statement in body for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(value):
                return [ast.Expr(self.value(value))]
            case ast.Return(ast.expr() as value):
                return [ast.Return(self.call_of("_returned_", value))]
            case ast.Assign(targets, value):
                stores = [s for target in targets for s in self._store(target, "_value_")]
                return statements("_value_ = value\nstores", value=self.value(value), stores=stores)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._statement(ast.Assign([target], value))
            case ast.AugAssign(target, operator, value):
                return self._update(target, operator, value)
            case ast.Assert(test):
                template = (
                    "if not _usable_(_head_ := test):\n _await_check_(True, _skip_())\n"
                    "elif not _head_:\n raise AssertionError"
                )
                return statements(template, test=self.value(test))
            case ast.FunctionDef():
                inner = replace(self, function=node, loop=None, holders={})
                own = local_variables(node, parameters=False)
                new = _with_body(node, [*unset(own), *inner.block(node.body)])
                new.args = self.parameters(node.args)
                return [new]
            case ast.ClassDef(body=members):
                new_body = (self.block([m]) if type(m) is ast.FunctionDef else [m] for m in members)
                return [_with_body(node, [new for member in new_body for new in member])]
            case ast.Try():
                return self._try(node)
            case ast.If() | ast.For() | ast.While():
                careful = self._control(node)
                # For speed, code that calls no tool runs as written once its inputs are known.
                return self._if_known(node, careful) if self.facts.is_pure(node) else careful
            case ast.Match(subject, cases):
                guards = [case.guard for case in cases if case.guard]
                if not all(map(self.facts.is_pure, guards)):
                    return self._skip(node)
                cases = [_with_body(case, self.block(case.body)) for case in cases]
                return self._headed(node, subject, ast.Match(expression("_head_"), cases), guards)
            case ast.With([ast.withitem(manager, target)], body):
                item = ast.withitem(expression("_head_"), target)
                return self._headed(node, manager, ast.With([item], self.block(body)), [])
            case ast.With([first, *others], body):
                return self._statement(ast.With([first], [ast.With(others, body)]))
            case ast.Raise():
                return self._if_known(node, self._skip(node))
        return [node]

    def _headed(
        self, node: ast.stmt, head: ast.expr, new: ast.stmt, guards: list[ast.expr]
    ) -> list[ast.stmt]:
        """Rewrite a `match` or `with`, which is skipped unless its `head` expression is known."""
        template = "if _known_(_head_ := head, needs):\n new\nelse:\n skip"
        needs = self.variables({name for guard in guards for name in loaded(guard)})
        skip = self._skip(node)
        return statements(template, head=self.value(head), needs=needs, new=[new], skip=skip)

    def _if_known(self, node: ast.stmt, otherwise: list[ast.stmt]) -> list[ast.stmt]:
        template = "if _known_(needs):\n node\nelse:\n otherwise"
        needs = self.variables(loaded(node))
        return statements(template, needs=needs, node=[node], otherwise=otherwise)

    def _control(self, node: ast.If | ast.For | ast.While) -> list[ast.stmt]:
        inner = self if isinstance(node, ast.If) else replace(self, loop=node)
        if isinstance(node, ast.For):
            sources = loaded(node.iter)
            sources = sources.union(*(self.holders.get(name, ()) for name in sources))
            taken = dict.fromkeys(assigned(node.target), sources)
            inner = replace(inner, holders=self.holders | taken)
        head = self.value(node.iter if isinstance(node, ast.For) else node.test)
        body, orelse = inner.block(node.body), self.block(node.orelse)
        iterations = f"_iterations{id(node)}_"
        has_checks = not isinstance(node, ast.If) and self.checks_in(node)
        if has_checks:
            body = [*statements(f"{iterations}.start()"), *body]
            orelse = [*statements(f"{iterations}.end()"), *orelse]
        if isinstance(node, ast.If):
            template = (
                "if not _usable_(_head_ := head):\n skip\nelif _head_:\n body\nelse:\n orelse"
            )
        elif isinstance(node, ast.While):
            template = (
                "while _usable_(_head_ := head) and _head_:\n body\n"
                "else:\n if not _usable_(_head_):\n  skip\n else:\n  orelse"
            )
        else:
            body = [*self._store(node.target, "_next_"), *body]
            template = (
                "if not _usable_(_head_ := head):\n skip\n"
                "else:\n for _next_ in _head_:\n  body\n else:\n  orelse"
            )
        new = statements(template, head=head, body=body, orelse=orelse, skip=self._skip(node))
        template = f"{iterations} = _Iterations_()\ntry:\n loop\nfinally:\n {iterations}.end()"
        return statements(template, loop=new) if has_checks else new

    def _try(self, node: ast.Try) -> list[ast.stmt]:
        """Rewrite a `try`. A pending read may still raise, so its handlers' effects are unknown."""
        handlers = [_with_body(handler, self.block(handler.body)) for handler in node.handlers]
        goes_on = [h for h in node.handlers if not isinstance(h.body[-1], ast.Raise)]
        doubtful = ast.Try(node.body, goes_on, node.orelse, [])
        doubt = self._skip(doubtful) if goes_on else []
        misses = f"_misses{node.lineno}_"
        # The effects are marked unknown in a `finally`, which no `return` or `break` can bypass.
        template = f"try:\n body\nfinally:\n if _UNKNOWN_.misses > {misses}:\n  doubt"
        body = statements(template, body=self.block(node.body), doubt=doubt)
        tried = ast.Try(body, handlers, self.block(node.orelse), self.block(node.finalbody))
        return [*statements(f"{misses} = _UNKNOWN_.misses"), tried]

    def _update(self, target: Any, operator: ast.operator, value: ast.expr) -> list[ast.stmt]:
        first: list[ast.stmt] = []
        if isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice):
            first = statements("_key_ = key", key=self.value(target.slice))
            target = ast.Subscript(target.value, expression("_key_"), ast.Store())
        update = [ast.AugAssign(target, operator, expression("_value_"))]
        known = [expression("_key_")] * len(first) + self.variables(loaded(*update))
        template = "first\n_value_ = value\nif _known_(_value_, known):\n update\nelse:\n skip"
        skip, value = self._skip(*update), self.value(value)
        return statements(template, first=first, value=value, known=known, update=update, skip=skip)

    def _store(self, target: ast.expr, source: str) -> list[ast.stmt]:
        match target:
            case ast.Name(name):
                return statements(f"{name} = {source}")
            case ast.Tuple(parts) | ast.List(parts) if not has_starred(parts):
                names = [f"{source}{number}_" for number in range(len(parts))]
                unpack = statements(f"[{', '.join(names)}] = _unpack_({source}, {len(names)})")
                return unpack + [s for stores in map(self._store, parts, names) for s in stores]
            case ast.Subscript(holder, key) if not isinstance(key, ast.Slice):
                place = [self.value(holder), self.value(key)]
                owners = self.owners(holder)
                return statements(f"_put_(place, {source}, owners)", place=place, owners=owners)
        [store] = statements(f"target = {source}", target=target)
        template = f"if _known_({source}, needs):\n store\nelse:\n skip"
        needs = self.variables(loaded(target))
        return statements(template, needs=needs, store=[store], skip=self._skip(store))

    def _skip(self, node: ast.AST) -> list[ast.stmt]:
        """Code that skips `node`, and all that its `return`, `break` or `continue` may bypass."""
        jumps, leave = _jumps_in(node), "pass"
        if ast.Return in jumps and self.function:
            node, leave = ast.Module(self.function.body, []), "return _UNKNOWN_"
        elif ast.Break in jumps and self.loop:
            node, leave = self.loop, "break"
        elif ast.Continue in jumps and self.loop:
            node, leave = ast.Module(self.loop.body, []), "continue"
        if leave in ("break", "continue") and self.function and ast.Return in _jumps_in(node):
            return self._skip(ast.Return())
        if leave == "continue" and ast.Break in _jumps_in(node):
            return self._skip(ast.Break())
        forget = "".join(f"{name} = " for name in sorted(assigned(node)))
        return statements(f"{forget}skip\n{leave}", skip=self.skipping(node))


def unset(names: Collection[str]) -> list[ast.stmt]:
    """Set variables to None, since the lookahead may inspect one before it has been assigned."""
    return statements("".join(f"{name} = " for name in sorted(names)) + "None")


def _jumps_in(node: ast.AST) -> set[type]:
    """The kinds of jump that would leave this code."""
    if isinstance(node, ast.Return | ast.Break | ast.Continue):
        return {type(node)}
    if isinstance(node, ast.FunctionDef | ast.expr):
        return set()
    inner = {kind for child in children(node) for kind in _jumps_in(child)}
    return inner & {ast.Return} if isinstance(node, ast.For | ast.While) else inner


def _with_body(node: Any, body: list[ast.stmt]) -> Any:
    new = copy.copy(node)
    new.body = body
    return new
