"""The analysis's state: the variables, objects and conditions, merged over all paths."""

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agentgraphs.program.analysis import Comprehension
from agentgraphs.program.taint.heap import KEYS, REST, Box, Heap, Kind
from agentgraphs.program.taint.scopes import FunctionNode, Scope
from agentgraphs.program.taint.values import NOTHING, CannotFollow, Value, ref, union

MAX_STEPS = 200_000
"""The analysis gives up on a program after this many steps. Most take a few thousand."""

Variables = dict[tuple[Scope, str], Value]
"""The value of each variable. It is empty in unreachable code, as after a `return`."""


def merge(into: Variables, other: Variables) -> Variables:
    """Join two paths: each variable in `into` may now also have its value from `other`."""
    for key, value in other.items():
        into[key] = into.get(key, NOTHING) | value
    return into


@dataclass
class Attempt:
    """Code that an exception may stop at any point, such as the body of a `try`."""

    variables: Variables
    """Every value that each variable has had in that code."""
    error: Value = NOTHING
    """The exception's taint. Its message may quote any value that the code has used."""


@dataclass
class Region:
    """A branch, loop or function body, with the conditions that decide which parts run."""

    place: Hashable
    outer: frozenset[Hashable]
    """The keys of the enclosing conditions. A key, like `place`, is a location in the source."""
    catches: bool = False
    """Whether this is a `try`, where any value can pick the branch by causing an error."""
    conditions: dict[Hashable, Value] = field(default_factory=dict)
    bound: set[tuple[Scope, str]] = field(default_factory=set)


class Memory(Heap):
    """Tracks variables and the enclosing conditions as the analysis walks the program."""

    def __init__(self) -> None:
        super().__init__()
        self.scope = Scope(ast.Module([], []))
        self.variables: Variables = {}
        self.steps = 0
        self._regions: list[Region] = []
        self._repeats: list[frozenset[Hashable]] = []
        """For each loop around this point, the keys of the conditions that enclose that loop."""
        self._attempts: list[Attempt] = []
        self._boxes: dict[Hashable, Box] = {}
        self._scopes: dict[Hashable, Scope] = {}

    def step(self) -> None:
        """Count a step, and give up after `MAX_STEPS`."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise CannotFollow

    def load(self, name: str) -> Value:
        """Read a variable."""
        return self.touch(self.variables.get((self.scope.owner(name), name), NOTHING))

    def bind(self, name: str, value: Value, scope: Scope | None = None) -> None:
        """Assign a variable."""
        owner = (scope or self.scope).owner(name)
        if name in owner.captured:  # A closure from an earlier call still has the old value.
            value |= self.variables.get((owner, name), NOTHING)
        self._set((owner, name), value)

    def _set(self, variable: tuple[Scope, str], value: Value) -> None:
        self.variables[variable] = value
        for attempt in self._attempts:
            merge(attempt.variables, {variable: value})
        for region in self._regions:
            region.bound.add(variable)

    def touch(self, value: Value) -> Value:
        """Note that a value is used, since an exception may then quote it or depend on it."""
        if self._attempts:
            touched = self.reach(value, fill=False).plain
            for attempt in self._attempts:
                attempt.error |= touched
            for region in self._regions:
                if region.catches:
                    region.conditions[region.place] |= touched.as_condition
        return value

    def box(self, place: Hashable, kind: Kind, holding: Value = NOTHING) -> Box:
        """The box for objects made at the source location `place`, with `holding` added to it."""
        key = place, kind, self.scope
        box = self._boxes.get(key) or self._boxes.setdefault(key, Box(kind, self.places()))
        self.put(box, REST, holding)
        return box

    def new(self, place: Hashable, kind: Kind, holding: Value = NOTHING) -> Value:
        """A value that refers to the box which `box` gives for these arguments."""
        return ref(self.box(place, kind, holding))

    def new_sequence(self, place: Hashable, kind: Kind, *items: Value) -> Value:
        """A list or tuple whose items are tracked by position."""
        box = self.box(place, kind)
        for index, item in enumerate(items):
            self.put(box, index, item)
        return ref(box)

    def lazy(self, box: Box, inputs: Hashable, make: Callable[[], Value]) -> Value:
        """Make a box an iterator. `make` gives its items, and is followed again at each read."""
        scope = self.scope

        def fill() -> None:
            with self.inside(scope):
                self.repeat(lambda: self.put(box, REST, make()))

        box.fillers[inputs] = fill
        self.reach(ref(box))
        return ref(box)

    def store(self, holder: Value, value: Value, key: Value = NOTHING, part: object = REST) -> None:
        """Record that `value` is stored in an object. The key and the conditions here choose it.

        `part` is the key if that is a literal. Any other change to a list may move its items.
        """
        for box in holder.each(Box):
            if type(part) is not int:
                self.rearrange(box)
            condition = self.condition(since=box.conditions) | holder.as_condition
            if box.kind != "tuple":
                stored = value.chosen_by(condition | self.text(key).as_condition)
                self.put(box, part if box.has_part(part) else REST, stored)
                self.put(box, KEYS, key | condition)

    def copy_entries(self, box: Box, mapping: Value) -> None:
        """Add a mapping's entries to a dict's box. Those with literal keys stay apart."""
        keys = self.items(mapping)
        self.store(ref(box), mapping.plain, keys)
        for other in mapping.each(Box):
            parts = other.parts if other.kind == "dict" else {REST: self.item(ref(other))}
            for part in parts.keys() - {KEYS}:
                self.store(ref(box), parts[part], keys, part)

    def repeat(self, iteration: Callable[[], object]) -> None:
        """Follow code that may run any number of times, until its effects reach a fixed point."""
        self._repeats.append(self.places())
        while True:
            self.step()
            before = dict(self.variables), self.version, self.repeated_condition()
            iteration()
            after = merge(self.variables, before[0]), self.version, self.repeated_condition()
            if after == before:
                break
        self._repeats.pop()

    @contextmanager
    def maybe(self) -> Iterator[None]:
        """Follow code that may or may not run."""
        before = dict(self.variables)
        yield
        merge(self.variables, before)

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        """Follow code that an exception may stop at any point."""
        self._attempts.append(Attempt(dict(self.variables)))
        yield self._attempts[-1]
        self._attempts.pop()

    @contextmanager
    def region(
        self, place: Hashable, condition: Value = NOTHING, *, catches: bool = False
    ) -> Iterator[Region]:
        """Follow code under a condition, which chooses the value of each variable set there."""
        region = Region((place, self.scope), self.places(), catches)
        region.conditions[region.place] = condition
        self._regions.append(region)
        yield region
        self._regions.pop()
        chooser = union(region.conditions.values()).as_condition
        for variable in region.bound & self.variables.keys():
            self._set(variable, self.variables[variable].chosen_by(chooser))

    def leave(self, region: Region, jump: ast.AST) -> None:
        """Note a jump out of a region. The jump's conditions then decide whether the rest runs."""
        region.conditions[jump, self.scope] = self.condition(since=region.outer).as_condition

    def places(self) -> frozenset[Hashable]:
        """The keys (source locations) of all the conditions that enclose this point."""
        return frozenset(place for region in self._regions for place in region.conditions)

    def condition(self, since: frozenset[Hashable]) -> Value:
        """The taint of the conditions that enclose this point, except those keyed in `since`."""
        conditions = (pair for region in self._regions for pair in region.conditions.items())
        return union(condition for place, condition in conditions if place not in since)

    def repeated_condition(self) -> Value:
        """The taint of the conditions inside the outermost loop, which may each be tested often."""
        return self.condition(since=self._repeats[0]) if self._repeats else NOTHING

    def scope_of(self, node: FunctionNode | Comprehension, outer: Scope, *call: ast.AST) -> Scope:
        """A scope for this chain of calls, so that one call's taint does not reach another's."""
        key = node, outer, (*self.scope.calls, *call)
        return self._scopes.get(key) or self._scopes.setdefault(key, Scope(*key))

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        """Follow code in another scope."""
        before, self.scope = self.scope, scope
        yield
        self.scope = before
