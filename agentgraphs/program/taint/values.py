"""Abstract values: the tools that may taint a value, and the objects that it may refer to.

A result that only decides a branch does not taint the value that the branch picks, since one choice
leaks little. But many choices can spell out any text. So a value remembers the tools that chose it,
and they become its sources once it is put together from more than one choice.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

T = TypeVar("T")

Kind = Literal["list", "tuple", "dict", "opaque"]
"""A set counts as a list. Any part of an opaque object may be anything that it holds."""

REST, KEYS = None, ...
"""Two parts of a box: the items whose key or position is unknown, and a dict's keys."""


class CannotFollow(Exception):
    """The program does something whose flows are not known, so anything may reach anywhere."""


@dataclass(frozen=True)
class Choice:
    """A tool whose result decided which value this is."""

    tool: str
    is_computed: bool = False
    """Whether the value was computed from the chosen one, as `n + 1` is from `n`."""


@dataclass(frozen=True)
class Value:
    """The `sources` taint all that is read from a value. Text, numbers and dates have no `refs`."""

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
        """The value's own taint, without the objects that it refers to."""
        return Value(self.sources, choices=self.choices)

    @property
    def as_condition(self) -> "Value":
        """The taint that this value passes on when it only decides a branch."""
        return Value(choices=frozenset(map(Choice, self.accumulated.sources)))

    @property
    def computed(self) -> "Value":
        """The taint of a value that is computed from this one."""
        return replace(self, choices=frozenset(Choice(one.tool, True) for one in self.choices))

    @property
    def accumulated(self) -> "Value":
        """This value with its choices turned into sources, for when it may hold many choices."""
        return Value(self.sources | {choice.tool for choice in self.choices}, self.refs)

    def chosen_by(self, condition: "Value") -> "Value":
        """This value under a condition. If it builds on an earlier choice, that now taints it."""
        if not (condition.sources or condition.choices):
            return self
        built_on = frozenset(choice.tool for choice in self.choices if choice.is_computed)
        return self | condition | Value(built_on)

    def each(self, kind: type[T]) -> list[T]:
        """The `refs` of one class."""
        return [ref for ref in self.refs if isinstance(ref, kind)]


NOTHING = Value()


def ref(*targets: Hashable) -> Value:
    """An untainted value that refers to these objects, functions or modules."""
    return Value(refs=frozenset(targets))


def union(values: Iterable[Value]) -> Value:
    """A value that may be any one of these."""
    whole = NOTHING
    for value in values:
        whole |= value
    return whole


def together(operands: Sequence[Value]) -> Value:
    """A value made from all of these operands. Unlike in a `union`, their choices add up."""
    whole = union(operands)
    return whole.accumulated if sum(bool(one.choices) for one in operands) > 1 else whole


@dataclass(eq=False)
class Box:
    """An abstract object: all the objects made at one place. Its contents only ever grow."""

    kind: Kind
    conditions: frozenset[Hashable]
    """The places of the branches and loops in which the objects are made."""
    parts: dict[Any, Value] = field(default_factory=dict)
    fillers: dict[Hashable, Callable[[], None]] = field(default_factory=dict)
    """For an iterator, the code to follow again whenever it is read."""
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
    """The abstract values of one call's arguments."""

    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()
    starred: Value | None = None
    """The value of any positional argument from the first `*` on."""
    mapping: Value | None = None
    """The dicts that are unpacked with `**`."""

    @property
    def all(self) -> Value:
        """All the arguments as one value."""
        spread = [(self.starred or NOTHING).accumulated, self.mapping or NOTHING]
        return together([*self.positional, *(value for _, value in self.named), *spread])

    @property
    def is_spread(self) -> bool:
        """Whether the call unpacks arguments with `*` or `**`."""
        return self.starred is not None or self.mapping is not None


class Heap:
    """Reads and writes the contents of boxes."""

    def __init__(self) -> None:
        self.version = 0
        """Counts the changes to boxes, so that a loop's fixed point can be detected."""

    def put(self, box: Box, part: Any, value: Value) -> None:
        """Add a value to one part of a box."""
        old = box.parts.get(part, NOTHING)
        if (new := old | value) != old:
            box.parts[part] = new
            self.version += 1

    def reach(self, value: Value, *, fill: bool = True) -> Value:
        """The value merged with all that it holds, at any depth."""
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
        """A text or number that is computed from the whole value, as `str(value)` is."""
        return self.reach(value).plain

    def any_part(self, value: Value) -> Value:
        """The value itself, or anything in it. Functions stay inside their boxes."""
        whole = self.reach(value)
        return whole.plain | ref(*whole.each(Box))

    def item(self, holder: Value, key: object = REST) -> Value:
        """The value of `holder[key]`. The key is a literal, or `REST` if it is not known."""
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
        """The item that iterating over `holder` gives at one position, or at any."""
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
    """Whether a literal key is tracked apart. A list's items can move, so they share one part."""
    return (box.kind, type(key)) in (("dict", str), ("tuple", int))
