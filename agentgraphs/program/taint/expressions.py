"""Taint analysis of expressions."""

import ast
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from agentgraphs.program.analysis import Comprehension, called_names, has_starred
from agentgraphs.program.taint.calls import Arguments, Library, Site
from agentgraphs.program.taint.heap import KEYS, REST, Box
from agentgraphs.program.taint.library import CONSUMERS, MUTATORS, LibraryCalls, library
from agentgraphs.program.taint.scopes import FunctionNode, Scope
from agentgraphs.program.taint.values import NOTHING, CannotFollow, Value, ref, together, union


class Expressions(LibraryCalls):
    """Works out the abstract value of each kind of expression."""

    def __init__(self) -> None:
        super().__init__()
        self._first_values: dict[str, Value] = {}
        self._callees: set[ast.Name] = set()

    def bind(self, name: str, value: Value, scope: Scope | None = None) -> None:
        """Assign a variable. Its first value is kept, in case it shadows a tool or `inputs`."""
        self._first_values.setdefault(name, value)
        super().bind(name, value, scope)

    @abstractmethod
    def define(self, node: FunctionNode) -> Value:
        """The value of a `def` or a lambda."""

    def value(self, node: ast.expr | None) -> Value:
        """The abstract value of an expression, whose side effects are applied too."""
        self.step()
        match node:
            case None | ast.Constant():
                return NOTHING
            case ast.Name():
                return self._named(node)
            case ast.Attribute(holder, name):
                if name in MUTATORS:
                    # Give up, since a later call of this method would mutate its object unseen.
                    raise CannotFollow
                owner = self.value(holder)
                return _module_members(owner, name) | self.any_part(owner)
            case ast.Subscript(holder, index):
                return self._subscript(node, self.value(holder), index)
            case ast.Call():
                return self.touch(self._call(node))
            case ast.BinOp(left, operator, right):
                return self.combine(node, operator, self.value(left), self.value(right))
            case ast.BoolOp(_, operands):
                return self._until_decided(operands)
            case ast.Compare(left, _, others):
                return self.text(self._until_decided([left, *others]))
            case ast.IfExp(test, body, orelse):
                with self.region(node, condition := self.test(test)):
                    return (self._perhaps(body) | self._perhaps(orelse)).chosen_by(condition)
            case ast.JoinedStr() | ast.FormattedValue() | ast.Slice():
                parts = (n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr))
                return together([self.text(self.value(part)) for part in parts]).computed(node)
            case ast.UnaryOp(ast.Not(), operand):
                return self.text(self.value(operand))
            case ast.UnaryOp(operator, operand):
                return self.combine(node, operator, self.value(operand), NOTHING)
            case ast.Tuple(items) if not has_starred(items):
                return self.new_sequence(node, "tuple", *map(self.value, items))
            case ast.List(items) if not has_starred(items):
                return self.new_sequence(node, "list", *map(self.value, items))
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return self.new(node, "list", union(map(self.value, items)))
            case ast.Starred(items):
                return self.items(self.value(items))
            case ast.Dict():
                return self._dict(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node, is_lazy=isinstance(node, ast.GeneratorExp))
            case ast.Lambda():
                return self.define(node)
            case ast.NamedExpr(ast.Name(name), given):
                found, scope = self.value(given), self.scope
                while isinstance(scope.node, Comprehension) and scope.outer:
                    scope = scope.outer
                self.bind(name, found, scope)
                return found
        raise CannotFollow

    def test(self, node: ast.expr | None) -> Value:
        """The value of a branch's test, as a condition."""
        return self.text(self.value(node)).as_condition

    def assign(self, target: ast.expr, value: Value) -> None:
        """Store a value in a variable, an item or an attribute, or unpack it into several."""
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                places = (None if has_starred(parts[: i + 1]) else i for i in range(len(parts)))
                items = [self.items(value, place) for place in places]
                for part, item in zip(parts, items, strict=True):
                    self.assign(part, item)
            case ast.Starred(rest):
                self.assign(rest, self.new(target, "list", value))
            case ast.Subscript(holder, index):
                stored = self.items(value) if isinstance(index, ast.Slice) else value
                # `del` moves a list's later items, so it changes more than the one position.
                key = REST if isinstance(target.ctx, ast.Del) else constant(index)
                self.store(self.value(holder), stored, self.value(index), key)
            case ast.Attribute(holder, name):
                owner = self.value(holder)
                if name.startswith("__") or len(owner.each(Box)) < len(owner.refs):
                    raise CannotFollow
                self.store(owner, value)

    def combine(self, node: ast.AST, operator: ast.AST, left: Value, right: Value) -> Value:
        """The result of an arithmetic operator, which may also join lists or format text."""
        operands = together([left, right])
        if isinstance(operator, ast.Mod):
            self.look_up(right, left)
            return self.text(operands).computed(node)
        if any(isinstance(one, ast.List | ast.ListComp) for one in ast.iter_child_nodes(node)):
            return self.new(node, "list", self.items(operands))  # The result is surely a list.
        both = operands.computed(node)
        kinds = {box.kind for box in both.each(Box)}
        if not kinds:
            return both
        if kinds <= {"list", "tuple"}:
            return both.plain | self.new(node, "list", self.items(both))
        return self.text(operands).computed(node) | self.new(node, "opaque", both)

    def _named(self, node: ast.Name) -> Value:
        name, line = node.id, node.lineno
        found, first = self.load(name), self._first_values.get(name, NOTHING)
        # Add the name's first value, since a call may still reach a shadowed tool, and a later
        # program gets the real `inputs`. See `shadowing.py`.
        if name == "inputs" or (node in self._callees and Site(name) in first.refs):
            found |= self.touch(first)
        if Library(f"builtins.{name}") in found.refs:
            library(f"builtins.{name}")  # This raises for a builtin that cannot be followed.
        unplaced = [site for site in found.each(Site) if not site.line]
        placed = (Site(site.name, line) for site in unplaced)
        return found.plain | ref(*found.refs.difference(unplaced), *placed)

    def _perhaps(self, node: ast.expr) -> Value:
        with self.maybe():
            return self.value(node)

    def _until_decided(self, operands: Sequence[ast.expr]) -> Value:
        """Short-circuit evaluation: each operand is a condition for the later ones."""
        found = self.value(operands[0])
        for operand in operands[1:]:
            with self.region(operand, condition := self.reach(found, fill=False).as_condition):
                found |= self._perhaps(operand) | condition
        return found

    def _subscript(self, node: ast.AST, holder: Value, index: ast.expr) -> Value:
        key = self.value(index)
        if isinstance(index, ast.Slice):
            part = self.new(node, "list", self.items(holder)) if holder.refs else NOTHING
            return together([holder.plain, key]).computed(node) | part
        self.look_up(holder, key)
        return self.item(holder, constant(index)) | self.text(key)

    def _dict(self, node: ast.Dict) -> Value:
        box = self.box(node, "dict")
        for key, given in zip(node.keys, node.values, strict=True):
            if key:
                index = self.value(key)
                self.store(ref(box), self.value(given), index, constant(key))
            else:
                self.copy_entries(box, self.value(given))
        return ref(box)

    def _call(self, node: ast.Call) -> Value:
        self._callees.update(called_names(node))
        if not isinstance(node.func, ast.Attribute):
            function = self.value(node.func)
            consumes = function.refs <= {Library(f"builtins.{name}") for name in CONSUMERS}
            return self.call(node, function, self._arguments(node, consumes))
        holder, name = self.value(node.func.value), node.func.attr
        given = self._arguments(node, name == "join" and not holder.refs)
        parts = _module_members(holder, name)
        found = self.call(node, parts | holder.plain, given) if parts.refs else NOTHING
        if holder.each(Box) or not parts.refs:
            key = constant(node.args[0]) if node.args else REST
            found |= self.call_method(node, holder, name, given, key)
        return found

    def _arguments(self, node: ast.Call, consumes: bool) -> Arguments:
        positional, starred, mapping = [], None, None
        for given in node.args:
            if consumes and isinstance(given, ast.GeneratorExp) and given is node.args[0]:
                found = self._comprehension(given, is_lazy=False)
            else:
                found = self.value(given)
            if starred or isinstance(given, ast.Starred):
                starred = (starred or NOTHING) | found
            else:
                positional.append(found)
        named = []
        for option in node.keywords:
            if option.arg:
                named.append((option.arg, self.value(option.value)))
            else:
                mapping = (mapping or NOTHING) | self.value(option.value)
        return Arguments(tuple(positional), tuple(named), starred, mapping)

    def _comprehension(self, node: Comprehension, *, is_lazy: bool) -> Value:
        first, scope = self.value(node.generators[0].iter), self.scope_of(node, self.scope)
        box = self.box(node, "dict" if isinstance(node, ast.DictComp) else "list")

        def add(outer: frozenset[Hashable]) -> None:
            condition = self.condition(since=outer)
            if isinstance(node, ast.DictComp):
                self.put(box, KEYS, key := self.value(node.key) | condition)
                condition = self.text(key).as_condition
            item = self.value(node.value if isinstance(node, ast.DictComp) else node.elt)
            # The loops choose among the items only if they can drop some. One loop with no `if`
            # cannot.
            filters = len(node.generators) > 1 or node.generators[0].ifs
            is_new_choice = filters and any(choice.is_mixed for choice in item.choices)
            self.put(box, REST, item.chosen_by(condition) if is_new_choice else item | condition)

        def make() -> Value:
            with self.inside(scope):
                self._loops(node.generators, first, partial(add, self.places()))
            return NOTHING

        if is_lazy:
            return self.lazy(box, first, make)
        self.repeat(make)
        return ref(box)

    def _loops(
        self, loops: Sequence[ast.comprehension], items: Value, add: Callable[[], None]
    ) -> None:
        loop, *inner = loops
        item = self.items(items)
        self.assign(loop.target, item)
        with self.region(loop, item.as_condition) as region:
            for test in loop.ifs:
                with self.maybe():
                    region.conditions[region.place] |= self.test(test)
            with self.maybe():
                if inner:
                    self._loops(inner, self.value(inner[0].iter), add)
                else:
                    add()


def constant(node: ast.expr) -> object:
    """A literal key's value, or `REST` for a key that is computed."""
    return node.value if isinstance(node, ast.Constant) else REST


def _module_members(holder: Value, name: str) -> Value:
    """The value of `holder.name` where `holder` is a module. Raises for a dunder name."""
    if name.startswith("__") and name != "__name__":
        raise CannotFollow
    return union(library(f"{part.name}.{name}") for part in holder.each(Library))
