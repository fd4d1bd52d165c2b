"""Abstract objects, such as lists and dicts, and the values that they may hold."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from agentgraphs.program.taint.calls import Library
from agentgraphs.program.taint.values import NOTHING, Value, ref, together, union

Kind = Literal["list", "tuple", "dict", "opaque"]
"""A set counts as a list. Any part of an opaque object may be anything that it holds."""

REST, KEYS = None, ...
"""Two parts of a box: the items whose key or position is unknown, and a dict's keys."""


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
