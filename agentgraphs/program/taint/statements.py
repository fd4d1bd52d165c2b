"""Taint analysis of statements, down every path and into the program's own functions."""

import ast
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentgraphs.program.analysis import bound_by
from agentgraphs.program.taint.calls import Arguments, Closure, Library, Site
from agentgraphs.program.taint.expressions import Expressions
from agentgraphs.program.taint.heap import KEYS, REST, Box
from agentgraphs.program.taint.library import library
from agentgraphs.program.taint.memory import Region, Variables, merge
from agentgraphs.program.taint.scopes import FunctionNode
from agentgraphs.program.taint.values import NOTHING, CannotFollow, Value, ref, union


@dataclass
class _Exits:
    """The variables at the jumps out of one loop or function, and what the function returns."""

    region: Region
    iteration: Region
    """One iteration of the loop, which is the region that a `continue` leaves."""
    function: FunctionNode | None = None
    ended: Variables = field(default_factory=dict)
    continued: Variables = field(default_factory=dict)
    returned: Value = NOTHING


class Statements(Expressions):
    """Follows statements, and calls of the program's own functions."""

    def __init__(self) -> None:
        super().__init__()
        self._exits: list[_Exits] = []

    @abstractmethod
    def call_site(self, node: ast.AST, site: Site, given: Arguments) -> Value:
        """The result of calling a tool or `print`."""

    def block(self, body: Sequence[ast.stmt]) -> None:
        """Follow a list of statements."""
        for statement in body:
            self._statement(statement)

    def define(self, node: FunctionNode) -> Value:
        """The value of a `def` or a lambda. Its defaults are evaluated now, as in Python."""
        defaults = self.box(node, "dict")
        positional = [*node.args.posonlyargs, *node.args.args]
        pairs = [
            *zip(positional[::-1], node.args.defaults[::-1], strict=False),
            *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
        ]
        for parameter, default in pairs:
            self.put(defaults, parameter.arg, self.value(default))
        return ref(Closure(node, self.scope))

    def call(self, node: ast.AST, function: Value, given: Arguments) -> Value:
        """The result of calling a value, merged over every function that it may be."""
        found, before, after = NOTHING, self.variables, Variables()
        with self.region(node, function.as_condition):
            for target in function.refs:
                self.variables = dict(before)
                match target:
                    case Closure():
                        found |= self._enter(node, target, given)
                    case Site():
                        found |= self.call_site(node, target, given)
                    case Library():
                        found |= self.call_library(node, target, given)
                merge(after, self.variables)
            self.variables = after if function.refs else before
        found = found.chosen_by(function.plain)
        if function.each(Box) or not function.refs:  # The callee may be a method or a class.
            found |= self.call_unknown(node, given.all | ref(*function.each(Box)))
        return found

    def argument(self, given: Arguments, place: int | None, name: str) -> Value:
        """What a call may pass for one parameter."""
        found = dict(given.named).get(name, NOTHING)
        if place is not None:
            is_given = place < len(given.positional)
            found |= given.positional[place] if is_given else given.starred or NOTHING
        return found | (self.item(given.mapping, name) if given.mapping else NOTHING)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Yield(given) | ast.YieldFrom(given) as kind):
                # The sandbox runs a generator to its end at once, so it is like a returned list.
                found = self.value(given) | self._since_call()
                found = self.items(found) if isinstance(kind, ast.YieldFrom) else found
                self._function().returned |= self.new(node, "list", found)
            case ast.Expr(given):
                self.value(given)
            case ast.Assign(targets, given):
                found = self.value(given)
                for target in targets:
                    self.assign(target, found)
            case ast.AnnAssign(target, _, given) if given:
                self.assign(target, self.value(given))
            case ast.AugAssign(target, operator, given):
                old, more = self.value(target), self.value(given)
                self._change_in_place(old, more)
                self.assign(target, old | self.combine(node, operator, old, more))
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, NOTHING)
            case ast.If(test, body, orelse):
                with self.region(node, self.test(test)):
                    before = dict(self.variables)
                    self.block(body)
                    taken, self.variables = self.variables, before
                    self.block(orelse)
                    merge(self.variables, taken)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Try():
                with self.region(node, catches=bool(node.handlers)):
                    self._try(node)
            case ast.With():
                self._with(node)
            case ast.Match():
                with self.region(node) as region:
                    self._match(node, region)
            case ast.Break():
                self.leave(self._exits[-1].region, node)
                self._jump(self._exits[-1].ended)
            case ast.Continue():
                self.leave(self._exits[-1].iteration, node)
                self._jump(self._exits[-1].continued)
            case ast.Return(given):
                found = self.value(given).chosen_by(self._since_call().as_condition)
                self._function().returned |= found
                self.leave(self._function().region, node)
                self._jump(self._function().ended)
            case ast.Raise(first, second) | ast.Assert(first, second):
                error = self.value(first)
                with self.maybe():
                    self.value(second)
                if isinstance(node, ast.Raise):
                    for attempt in self._attempts:  # A handler may change the object it catches.
                        attempt.error |= ref(*error.each(Box))
                    self._jump({})
            case ast.FunctionDef(name):
                found = self.define(node)
                for decorator in reversed(node.decorator_list):
                    found = self.call(decorator, self.value(decorator), Arguments((found,)))
                self.bind(name, found)
            case ast.ClassDef():
                self._class(node)
            case ast.Import(names):
                for alias in names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.bind(alias.asname or module, library(module))
            case ast.ImportFrom(module, names):
                for alias in names:
                    self.bind(alias.asname or alias.name, library(f"{module}.{alias.name}"))
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign():
                pass
            case _:
                raise CannotFollow

    def _since_call(self) -> Value:
        return self.condition(since=self._function().region.outer)

    def _change_in_place(self, old: Value, more: Value) -> None:
        for box in old.each(Box):
            if box.kind == "list":
                self.store(ref(box), self.items(more))
            else:
                self.store(ref(box), self.any_part(more) | more, self.any_part(more))

    def _function(self) -> _Exits:
        return next(exits for exits in reversed(self._exits) if exits.function)

    def _jump(self, to: Variables) -> None:
        merge(to, self.variables)
        self.variables = {}

    def _loop(self, node: ast.For | ast.While) -> None:
        items = self.value(node.iter) if isinstance(node, ast.For) else NOTHING

        def iteration() -> None:
            if isinstance(node, ast.For):
                pace = self.items(items)
                self.assign(node.target, pace)
            else:
                pace = self.text(self.value(node.test))
            # Whether an iteration runs also depends on a `break` or `return` in an earlier one.
            condition = pace.as_condition | self.condition(since=region.outer)
            with self.maybe(), self.region((node, "iteration"), condition) as exits.iteration:
                self.block(node.body)
                merge(self.variables, exits.continued)

        with self.region(node) as region:
            exits = _Exits(region, region)
            self._exits.append(exits)
            self.repeat(iteration)
            self._exits.pop()
            self.block(node.orelse)
            merge(self.variables, exits.ended)

    def _try(self, node: ast.Try) -> None:
        with self.attempt() as whole:
            with self.attempt() as body:
                self.block(node.body)
            self.block(node.orelse)
            ended = self.variables
            for handler in node.handlers:
                self.variables = dict(body.variables)
                self.value(handler.type)
                if handler.name:
                    self.bind(handler.name, body.error)
                self.block(handler.body)
                merge(ended, self.variables)
        self.variables = whole.variables if node.finalbody else ended
        self.block(node.finalbody)
        for exits in self._exits if node.finalbody else ():  # Jumps run `finally` too.
            merge(exits.ended, self.variables)
            merge(exits.continued, self.variables)

    def _with(self, node: ast.With) -> None:
        with self.attempt() as body:
            for item in node.items:
                found = self.value(item.context_expr)
                self.store(found, NOTHING)  # Leaving the block closes a file, which is a change.
                if item.optional_vars:
                    self.assign(item.optional_vars, found)
            self.block(node.body)
        self.variables = body.variables

    def _match(self, node: ast.Match, region: Region) -> None:
        subject, ended = self.value(node.subject), Variables()
        region.conditions[region.place] = self.text(subject).as_condition
        for case in node.cases:
            with self.maybe():
                for part in ast.walk(case.pattern):
                    if isinstance(part, ast.MatchClass) and part.kwd_attrs:
                        raise CannotFollow
                    for name in bound_by(part):
                        self.bind(name, self.any_part(self.new(part, "opaque", subject)))
                region.conditions[region.place] |= self.test(case.guard)
            before = dict(self.variables)
            self.block(case.body)
            merge(ended, self.variables)
            self.variables = before
        merge(self.variables, ended)

    def _class(self, node: ast.ClassDef) -> None:
        """Follow a class. Give up if it has methods, as Python may call one implicitly."""
        parts = [*node.bases, *node.decorator_list]
        for member in node.body:
            if not isinstance(member, ast.Assign | ast.AnnAssign | ast.Expr | ast.Pass):
                raise CannotFollow
            parts += filter(None, [getattr(member, "value", None)])
        held = union(map(self.value, parts))
        if self.functions_in(held):
            raise CannotFollow
        self.bind(node.name, self.call_unknown(node, held))

    def _enter(self, call: ast.AST, closure: Closure, given: Arguments) -> Value:
        node = closure.node
        if any(outer.function is node for outer in self._exits):
            raise CannotFollow
        with self.inside(closure.scope):
            defaults = self.new(node, "dict")
        with self.inside(self.scope_of(node, closure.scope, call)), self.region(node) as region:
            exits = _Exits(region, region, node)
            self._exits.append(exits)
            self._bind_parameters(node.args, given, defaults)
            if isinstance(node, ast.Lambda):
                exits.returned = self.value(node.body)
            else:
                self.block(node.body)
            self._exits.pop()
            merge(self.variables, exits.ended)
        return exits.returned

    def _bind_parameters(self, takes: ast.arguments, given: Arguments, defaults: Value) -> None:
        positional = [*takes.posonlyargs, *takes.args]
        for place, one in [*enumerate(positional), *((None, one) for one in takes.kwonlyargs)]:
            self.bind(one.arg, self.argument(given, place, one.arg) | self.item(defaults, one.arg))
        if rest := takes.vararg:
            more = union([*given.positional[len(positional) :], given.starred or NOTHING])
            self.bind(rest.arg, self.new(rest, "list", more))
        if rest := takes.kwarg:
            box, mapping = self.box(rest, "dict"), given.mapping or NOTHING
            for part, value in [*given.named, (REST, self.item(mapping))]:
                self.put(box, part, value)
            self.put(box, KEYS, self.items(mapping))
            self.bind(rest.arg, ref(box))
