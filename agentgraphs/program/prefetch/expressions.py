"""Rewrites expressions for the lookahead: each gives `_UNKNOWN_` if it needs a missing result."""

import ast
import copy
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from agentgraphs.program.analysis import (
    Comprehension,
    Facts,
    assigned,
    changed,
    has_starred,
    loaded,
    root_of,
)
from agentgraphs.program.prefetch.preconditions import Checks
from agentgraphs.program.templates import expression
from agentgraphs.program.trees import walk

# These nodes are not values by themselves, so `_hollow` keeps them as part of the operation.
_SYNTAX = ast.Starred | ast.Slice | ast.FormattedValue | ast.JoinedStr


@dataclass(frozen=True)
class Expressions:
    """Rewrites expressions. The lookahead may run past `reads`, and stops at other tools."""

    facts: Facts
    reads: Collection[str]
    checks: Checks
    asserted: Collection[ast.AST]
    """The nodes that name a read whose result an `assert` tests."""
    holders: dict[str, set[str]] = field(default_factory=dict)
    """For each enclosing loop's variable, the variables whose items it goes through."""

    def skipping(self, node: ast.AST) -> ast.expr:
        """Code to run instead of `node`. It marks as unknown whatever `node` may mutate.

        If `node` may write or reach a `raise`, the code stops the lookahead instead.
        """
        reached, tools = self.facts.reached(node), self.facts.tools_in(node)
        if any(map(self.facts.raises, reached)) or not tools <= set(self.reads):
            return expression("_stop_()")
        names = changed(node)
        if any(map(self.facts.changes_others, reached[1:])):
            calls = (n for n in walk(node) if isinstance(n, ast.Call))
            names = names.union(*(loaded(c) for c in calls if not self.facts.is_builtin(c.func)))
        for inner in reversed(walk(node)):  # Mutating an alias also mutates its source.
            match inner:
                case ast.For(target, source) | ast.Assign([target], source):
                    if names & assigned(target) and not self.facts.tools_in(source):
                        names = names | loaded(source)
        names &= loaded(node) | assigned(node)
        template = f"_skip_(lost, holders=[held], calls_function={len(reached) > 1})"
        if checks := self.checks_in(node):
            template = f"_await_check_({any(checks)}, {template})"
        template = f"_skip_reads_({template})" if tools else template
        return expression(template, lost=self.variables(names), held=self.holders_of(names))

    def checks_in(self, node: ast.AST) -> list[bool]:
        """For each precondition check that this code may make, whether its result is unused."""
        reached = self.facts.reached(node) if self.checks else []
        return [self.checks[n] for code in reached for n in walk(code) if n in self.checks]

    def holders_of(self, names: Collection[str]) -> list[ast.expr]:
        """The collections that these loop variables were taken from."""
        return self.variables({holder for name in names for holder in self.holders.get(name, ())})

    def owners(self, holder: ast.expr) -> list[ast.expr]:
        """The variables to mark as having an unknown item, if `holder` has one."""
        return [*self.variables(root_of(holder)), *self.holders_of(root_of(holder))]

    def variables(self, names: Collection[str]) -> list[ast.expr]:
        """Code that reads each of these names that is a variable of the program."""
        return [self.value(expression(n)) for n in sorted(names) if n in self.facts.variables]

    def value(self, node: ast.expr) -> ast.expr:
        """Rewrite one expression."""
        match node:
            case ast.Name(name) if name in self.facts.shared:
                return expression(f"_shared_({name})")
            case ast.Name(name) if node in self.checks or node in self.asserted:
                kind = node in self.checks, self.checks.get(node) or node in self.asserted
                return expression(f"_check_at_({node.lineno}, {name}, *{kind})")
            case ast.Name(name) if name in self.facts.tools:
                return expression(f"_at_({node.lineno}, {name})")
            case ast.Constant() | ast.Name():
                return node
            case ast.Lambda(parameters, body):
                return ast.Lambda(self.parameters(parameters), self.call_of("_returned_", body))
            case ast.NamedExpr(target, value):
                return ast.NamedExpr(target, self.value(value))
            case ast.List(items) | ast.Tuple(items) if not has_starred(items):
                return expression("_hold_(items)", items=type(node)([*map(self.value, items)]))
            case ast.Dict(keys, values) if all(keys):
                pairs: Any = [ast.Tuple([k, v]) for k, v in zip(keys, values, strict=True) if k]
                return expression("_dict_(pairs)", pairs=self.value(ast.List(pairs)))
            case ast.Subscript(holder, key) if not isinstance(key, ast.Slice):
                return self.call_of("_item_", holder, key)
            case ast.Attribute(holder, name):
                template = f"_branch_(holder, lambda _x_: _x_.{name}, _skip_)"
                return expression(template, holder=self.value(holder))
            case ast.Compare(key, [ast.In() | ast.NotIn() as test], [holder]):
                has = self.call_of("_has_", key, holder)
                denied = expression("_compute_(lambda _x_: not _x_, has)", has=has)
                return has if isinstance(test, ast.In) else denied
            case ast.IfExp(test, yes, no):
                either = ast.IfExp(expression("_test_"), self.value(yes), self.value(no))
                return self._branch(test, either, ast.Tuple([yes, no]))
            case ast.BoolOp(operator, [first, *others]):
                rest = ast.BoolOp(operator, others) if others[1:] else others[0]
                both = ast.BoolOp(operator, [expression("_test_"), self.value(rest)])
                return self._branch(first, both, rest)
            case ast.Call():
                return self._call(node)
        if isinstance(node, Comprehension):
            return self._comprehension(node)
        return self._operation(node)

    def parameters(self, node: ast.arguments) -> ast.arguments:
        """A copy of a function's parameters, with their defaults rewritten."""
        new = copy.copy(node)
        new.defaults = [*map(self.value, node.defaults)]
        new.kw_defaults = [default and self.value(default) for default in node.kw_defaults]
        return new

    def call_of(self, helper: str, *operands: ast.expr) -> ast.expr:
        """A call of a helper in the prelude, with the rewritten operands."""
        return expression(f"{helper}(operands)", operands=[*map(self.value, operands)])

    def _branch(self, test: ast.expr, go_on: ast.expr, guarded: ast.AST) -> ast.expr:
        template = "_branch_(test, lambda _test_: go_on, lambda: skip)"
        return expression(template, test=self.value(test), go_on=go_on, skip=self.skipping(guarded))

    def _operation(self, node: ast.expr) -> ast.expr:
        """Evaluate every operand, so that all their reads start, then the operation if it can."""
        operands: list[ast.expr] = []
        work = self._hollow(node, operands, is_outermost=True)
        parameters = ", ".join(f"_{number + 1}_" for number in range(len(operands)))
        template = f"_compute_(lambda {parameters}: work, operands)"
        return expression(template, work=work, operands=operands)

    def _hollow(self, part: Any, operands: list[ast.expr], *, is_outermost: bool = False) -> Any:
        """Copy an operation with `_1_`, `_2_`, ... as operands. The real ones go in `operands`."""
        if isinstance(part, list):
            return [self._hollow(item, operands) for item in part]
        if is_outermost or isinstance(part, _SYNTAX):
            fields = ast.iter_fields(part)
            return type(part)(**{name: self._hollow(inner, operands) for name, inner in fields})
        if isinstance(part, ast.expr) and not isinstance(part, ast.Constant):
            operands.append(self.value(part))
            return expression(f"_{len(operands)}_")
        return part

    def _call(self, node: ast.Call) -> ast.expr:
        names: list[Any] = [option.arg and ast.Constant(option.arg) for option in node.keywords]
        args = self.value(ast.List(node.args))
        kwargs = self.value(ast.Dict(names, [option.value for option in node.keywords]))
        # The arguments have been evaluated by now, so only the call itself is skipped.
        plain = [a for a in [*node.args, *(k.value for k in node.keywords)] if not _has_call(a)]
        callee = node.func
        if isinstance(callee, ast.Attribute):
            root = expression(next(iter(root_of(callee.value)), "None"))
            callee = ast.Attribute(root, callee.attr, ast.Load())
        skip = self.skipping(ast.Call(callee, plain, []))
        parts = {"args": args, "kwargs": kwargs, "skip": skip}
        match node.func:
            case ast.Attribute(holder, name) if self.facts.is_builtin(node.func):
                call = f"lambda _x_, _a_, _k_: _x_.{name}(*_a_, **_k_)"
                template = f"_method_(holder, '{name}', {call}, args, kwargs, lambda: skip, owners)"
                owners = self.owners(holder)
                return expression(template, holder=self.value(holder), owners=owners, **parts)
            case ast.Name("print") if self.facts.is_builtin(node.func):
                return expression("[args, kwargs, None][2]", **parts)
        helper = "_builtin_" if self.facts.is_builtin(node.func) else "_apply_"
        template = f"{helper}(function, args, kwargs, lambda: skip)"
        return expression(template, function=self.value(node.func), **parts)

    def _comprehension(self, node: Comprehension) -> ast.expr:
        element = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        hits = expression("[element]", element=self.value(element))
        skip = self.skipping(node)
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                template = "_branch_(test, lambda _test_: hits if _test_ else [], lambda: skip)"
                hits = expression(template, test=self.value(test), hits=hits, skip=skip)
            each = _taking(loop.target, hits)
            template = "_each_(items, each, lambda: skip)"
            hits = expression(template, items=self.value(loop.iter), each=each, skip=skip)
        whole = {ast.SetComp: "_compute_(_py_set_, hits)", ast.DictComp: "_dict_(hits)"}
        careful = expression(whole.get(type(node), "hits"), hits=hits)
        if not self.facts.is_pure(node):
            return careful
        template = "node if _known_(needs) else careful"
        return expression(template, node=node, needs=self.variables(loaded(node)), careful=careful)


def _taking(target: ast.expr, body: ast.expr) -> ast.expr:
    """A lambda of one item, which it unpacks as a loop's `target` would."""
    if isinstance(target, ast.Name):
        return expression(f"lambda {target.id}: body", body=body)
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else []
    if not parts or not all(isinstance(part, ast.Name) for part in parts):
        template = "lambda _x_: [body for target in [_x_]][0] if _known_(_x_) else _skip_()"
        return expression(template, body=body, target=target)
    template = f"lambda _x_: [body for target in [_unpack_(_x_, {len(parts)})]][0]"
    return expression(template, body=body, target=target)


def _has_call(node: ast.expr) -> bool:
    return not isinstance(node, ast.Lambda) and any(isinstance(n, ast.Call) for n in walk(node))
