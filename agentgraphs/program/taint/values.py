"""What is known of a value before the program runs: its sources, and the objects that it may be.

A tool's result that only decides a branch is not a source of the value that the branch picks,
since one choice says little. But many choices can spell out any text. So a value remembers who
chose it, and they become its sources once it is put together from more than one choice.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

T = TypeVar("T")

Kind = Literal["list", "tuple", "dict", "opaque"]
"""A set counts as a list. Any part of an opaque object may be anything that it holds."""

REST, KEYS = None, ...
"""The parts of a box besides those with a known key or place."""


class CannotFollow(Exception):
    """The program does something whose flows are not known, so anything may reach anywhere."""


@dataclass(frozen=True)
class Choice:
    """A tool whose result decided which value this is."""

    tool: str
    is_computed: bool = False
    """Whether this is no longer the chosen value itself, as `n + 1` is not."""


@dataclass(frozen=True)
class Value:
    """`sources` hold for all that is read from it. Text, numbers and dates have no `refs`."""

    sources: frozenset[str] = frozenset()
    refs: frozenset[Hashable] = frozenset()
    choices: frozenset[Choice] = frozenset()

    def __or__(self, other: "Value") -> "Value":
        if other is self or other is NOTHING:
            return self
        sources, choices = self.sources | other.sources, self.choices | other.choices
        return Value(sources, self.refs | other.refs, choices)

    @property
    def plain(self) -> "Value":
        return Value(self.sources, choices=self.choices)

    @property
    def as_condition(self) -> "Value":
        """What a value takes from this one when this one only chooses it."""
        return Value(choices=frozenset(map(Choice, self.accumulated.sources)))

    @property
    def computed(self) -> "Value":
        """Something that is worked out from this value."""
        return replace(self, choices=frozenset(Choice(one.tool, True) for one in self.choices))

    @property
    def accumulated(self) -> "Value":
        """The value as it is when it holds many choices, so that the choosers are its sources."""
        return Value(self.sources | {choice.tool for choice in self.choices}, self.refs)

    def chosen_by(self, condition: "Value") -> "Value":
        """A value that builds on one choice and is chosen again accumulates, as a counter does."""
        if not (condition.sources or condition.choices):
            return self
        built_on = frozenset(choice.tool for choice in self.choices if choice.is_computed)
        return self | condition | Value(built_on)

    def each(self, kind: type[T]) -> list[T]:
        return [ref for ref in self.refs if isinstance(ref, kind)]


NOTHING = Value()


def ref(*targets: Hashable) -> Value:
    return Value(refs=frozenset(targets))


def union(values: Iterable[Value]) -> Value:
    whole = NOTHING
    for value in values:
        whole |= value
    return whole


def together(operands: Sequence[Value]) -> Value:
    """The operands of one operation. Unlike a `union` of alternatives, their choices add up."""
    whole = union(operands)
    return whole.accumulated if sum(bool(one.choices) for one in operands) > 1 else whole


@dataclass(eq=False)
class Box:
    """All the objects that one place in the program makes. It never forgets what was put in it."""

    kind: Kind
    conditions: frozenset[Hashable]
    """The places of the branches and loops that it was made in."""
    parts: dict[Any, Value] = field(default_factory=dict)
    fillers: dict[Hashable, Callable[[], None]] = field(default_factory=dict)
    """For a lazy object: what runs whenever it is read."""
    is_filling: bool = False


@dataclass(frozen=True)
class Library:
    """A builtin, a module or a part of one, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Site:
    """A tool, or `print`, with the line that names it. The sandbox reports the same line."""

    name: str
    line: int = 0


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()
    starred: Value | None = None
    """What may be at any later place."""
    mapping: Value | None = None
    """What follows `**`."""

    @property
    def all(self) -> Value:
        spread = [(self.starred or NOTHING).accumulated, self.mapping or NOTHING]
        return together([*self.positional, *(value for _, value in self.named), *spread])

    @property
    def is_spread(self) -> bool:
        return self.starred is not None or self.mapping is not None


class Heap:
    def __init__(self) -> None:
        self.version = 0
        """It grows with every change, so a loop is followed until it stands still."""

    def put(self, box: Box, part: Any, value: Value) -> None:
        old = box.parts.get(part, NOTHING)
        if (new := old | value) != old:
            box.parts[part] = new
            self.version += 1

    def reach(self, value: Value, *, fill: bool = True) -> Value:
        """The value, with all that it holds at any depth."""
        found, refs, boxes = [value.plain], set(value.refs), value.each(Box)
        for box in boxes:
            if fill:
                self._fill(box)
            for key, part in box.parts.items():
                # These two parts stand for any number of items.
                found.append(part.plain.accumulated if key in (REST, KEYS) else part.plain)
                boxes += [inner for inner in part.refs - refs if isinstance(inner, Box)]
                refs |= part.refs
        return together(found) | ref(*refs)

    def text(self, value: Value) -> Value:
        """Something plain that is computed from the whole value."""
        return self.reach(value).plain

    def any_part(self, value: Value) -> Value:
        """The value itself, or anything in it. A function in it is called through its box."""
        whole = self.reach(value)
        return whole.plain | ref(*whole.each(Box))

    def item(self, holder: Value, key: object = REST) -> Value:
        """`holder[key]`, where the key is a constant or else not known."""
        found = holder.plain | ref(*holder.each(Library))
        for box in holder.each(Box):
            self._fill(box)
            if box.kind == "opaque":
                found |= self.any_part(ref(box))
            elif has_part(box, key):
                found |= box.parts.get(key, NOTHING) | box.parts.get(REST, NOTHING)
            else:
                found |= union(value for part, value in box.parts.items() if part is not KEYS)
        return found

    def items(self, holder: Value, place: int | None = None) -> Value:
        """What a loop over it gives: at one place, or at any."""
        found = holder.plain
        for box in holder.each(Box):
            is_dict = box.kind == "dict"
            found |= box.parts.get(KEYS, NOTHING) if is_dict else self.item(ref(box), place)
        return found

    def _fill(self, box: Box) -> None:
        if box.fillers and not box.is_filling:
            box.is_filling = True
            for filler in list(box.fillers.values()):
                filler()
            box.is_filling = False


def has_part(box: Box, key: object) -> bool:
    """Whether a constant key names a part of its own. A list's items move, so they are one part."""
    return (box.kind, type(key)) in (("dict", str), ("tuple", int))
