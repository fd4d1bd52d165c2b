"""The variables and objects of a program, as every path through it may leave them."""

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agentgraphs.program.analysis import Comprehension
from agentgraphs.program.taint.scopes import FunctionNode, Scope
from agentgraphs.program.taint.values import (
    KEYS,
    NOTHING,
    REST,
    Box,
    CannotFollow,
    Heap,
    Kind,
    Value,
    has_part,
    ref,
    union,
)

MAX_STEPS = 200_000
"""For one program. An ordinary one takes a few thousand."""

Variables = dict[tuple[Scope, str], Value]
"""It is empty where no path leads, as after a `return`."""


def merge(into: Variables, other: Variables) -> Variables:
    for key, value in other.items():
        into[key] = into.get(key, NOTHING) | value
    return into


@dataclass
class Attempt:
    """Code that may stop at any point."""

    variables: Variables
    """Every value that each has had meanwhile."""
    error: Value = NOTHING
    """An error may quote whatever the code has touched."""


@dataclass
class Region:
    """A branch, a loop or a function, with what decides which parts of it run."""

    place: Hashable
    outer: frozenset[Hashable]
    """The places of the conditions around it."""
    catches: bool = False
    """Whether it is a `try`, in which any value may decide by causing an error."""
    conditions: dict[Hashable, Value] = field(default_factory=dict)
    bound: set[tuple[Scope, str]] = field(default_factory=set)


class Memory(Heap):
    def __init__(self) -> None:
        super().__init__()
        self.scope = Scope()
        self.variables: Variables = {}
        self.steps = 0
        self._regions: list[Region] = []
        self._repeats: list[frozenset[Hashable]] = []
        """For each loop around this point, the places of the conditions around that loop."""
        self._attempts: list[Attempt] = []
        self._boxes: dict[Hashable, Box] = {}
        self._scopes: dict[Hashable, Scope] = {}

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise CannotFollow

    def load(self, name: str) -> Value:
        return self.touch(self.variables.get((self.scope.owner(name), name), NOTHING))

    def bind(self, name: str, value: Value, scope: Scope | None = None) -> None:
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
        if self._attempts:
            touched = self.reach(value, fill=False).plain
            for attempt in self._attempts:
                attempt.error |= touched
            for region in self._regions:
                if region.catches:
                    region.conditions[region.place] |= touched.as_condition
        return value

    def box(self, place: Hashable, kind: Kind, holding: Value = NOTHING) -> Box:
        key = place, kind, self.scope
        box = self._boxes.get(key) or self._boxes.setdefault(key, Box(kind, self.places()))
        self.put(box, REST, holding)
        return box

    def new(self, place: Hashable, kind: Kind, holding: Value = NOTHING) -> Value:
        return ref(self.box(place, kind, holding))

    def new_sequence(self, place: Hashable, kind: Kind, *items: Value) -> Value:
        box = self.box(place, kind)
        for index, item in enumerate(items):
            self.put(box, index, item)
        return ref(box)

    def lazy(self, box: Box, inputs: Hashable, make: Callable[[], Value]) -> Value:
        """An object whose items are made now, or when it is read, or never."""
        scope = self.scope

        def fill() -> None:
            with self.inside(scope):
                self.repeat(lambda: self.put(box, REST, make()))

        box.fillers[inputs] = fill
        self.reach(ref(box))
        return ref(box)

    def store(self, holder: Value, value: Value, key: Value = NOTHING, part: object = REST) -> None:
        """Change an object. The loops and branches that build one can spell out their data."""
        for box in holder.each(Box):
            condition = self.condition(since=box.conditions) | holder.as_condition
            if box.kind != "tuple":
                stored = value.chosen_by(condition | self.text(key))
                self.put(box, part if has_part(box, part) else REST, stored)
                self.put(box, KEYS, key | condition)

    def repeat(self, iteration: Callable[[], object]) -> None:
        """Follow code that runs any number of times, or not at all."""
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
        before = dict(self.variables)
        yield
        merge(self.variables, before)

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        self._attempts.append(Attempt(dict(self.variables)))
        yield self._attempts[-1]
        self._attempts.pop()

    @contextmanager
    def region(
        self, place: Hashable, condition: Value = NOTHING, *, catches: bool = False
    ) -> Iterator[Region]:
        """Code that runs under a condition. After it, the variables that it set count as chosen."""
        region = Region((place, self.scope), self.places(), catches)
        region.conditions[region.place] = condition
        self._regions.append(region)
        yield region
        self._regions.pop()
        chooser = union(region.conditions.values()).as_condition
        for variable in region.bound & self.variables.keys():
            self._set(variable, self.variables[variable].chosen_by(chooser))

    def leave(self, region: Region, jump: ast.AST) -> None:
        """Whatever decides a jump also decides whether the rest of the region runs."""
        region.conditions[jump, self.scope] = self.condition(since=region.outer).as_condition

    def places(self) -> frozenset[Hashable]:
        return frozenset(place for region in self._regions for place in region.conditions)

    def condition(self, since: frozenset[Hashable]) -> Value:
        """What decides whether and how often this point is reached, apart from these places."""
        conditions = (pair for region in self._regions for pair in region.conditions.items())
        return union(condition for place, condition in conditions if place not in since)

    def repeated_condition(self) -> Value:
        """The conditions that a loop may test many times on the way to this point."""
        return self.condition(since=self._repeats[0]) if self._repeats else NOTHING

    def scope_of(self, node: FunctionNode | Comprehension, outer: Scope, *call: ast.AST) -> Scope:
        """Each chain of calls has its own, so a helper's result depends on that call's data."""
        key = node, outer, (*self.scope.calls, *call)
        return self._scopes.get(key) or self._scopes.setdefault(key, Scope(*key))

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        before, self.scope = self.scope, scope
        yield
        self.scope = before
