"""Abstract objects, such as lists and dicts, and the values that they may hold."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from agentgraphs.program.taint.calls import Library
from agentgraphs.program.taint.values import NOTHING, Value, ref, together, union

Kind = Literal["list", "tuple", "dict", "opaque"]
"""A set or iterator counts as a list. Other objects are opaque: their contents are all merged."""

REST, KEYS = None, ...
"""Two parts of a box: the items whose key or position is unknown, and a dict's keys."""


@dataclass(eq=False)
class Box:
    """An abstract object: all the objects that one expression makes. Its contents only grow."""

    kind: Kind
    conditions: frozenset[Hashable]
    """The keys of the conditions that enclose the expression which makes the objects."""
    parts: dict[Any, Value] = field(default_factory=dict)
    """The contents, by literal key or index, or under `REST` and `KEYS`."""
    fillers: dict[Hashable, Callable[[], None]] = field(default_factory=dict)
    """For an iterator, the code to follow again whenever it is read."""
    is_filling: bool = False
    is_rearranged: bool = False
    """Whether a list's items may have left the positions at which they were stored."""

    def has_part(self, key: object) -> bool:
        """Whether the item at this literal key or index is tracked apart from the others."""
        if self.kind == "dict":
            return type(key) is str
        return type(key) is int and self.kind != "opaque" and not self.is_rearranged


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

    def rearrange(self, box: Box) -> None:
        """Note that a list's items may have moved. From now on, any index may give any of them."""
        if box.kind == "list" and not box.is_rearranged:
            box.is_rearranged = True
            self.version += 1

    def reach(self, value: Value, *, fill: bool = True) -> Value:
        """The value merged with all that it holds, at any depth."""
        found, refs = [value.plain], set(value.refs)
        boxes = [(box, False) for box in value.each(Box)]
        for box, is_repeated in boxes:
            if fill:
                self._fill(box)
            for key, part in box.parts.items():
                # `REST` and `KEYS` stand for any number of items, so their choices become sources.
                # See `values.py`.
                is_many = is_repeated or key in (REST, KEYS)
                found.append(part.plain.accumulated if is_many else part.plain)
                boxes += [(one, is_many) for one in part.each(Box) if (one, is_many) not in boxes]
                refs |= part.refs
        return together(found) | ref(*refs)

    def text(self, value: Value) -> Value:
        """A text or number that is computed from the whole value, as `str(value)` is."""
        return self.reach(value).plain

    def any_part(self, value: Value) -> Value:
        """A value that may be this one or anything in it, apart from the functions it holds."""
        whole = self.reach(value)
        return whole.plain | ref(*whole.each(Box))

    def item(self, holder: Value, key: object = REST) -> Value:
        """The value of `holder[key]`. The key is a literal, or `REST` if it is not known."""
        found = ref(*holder.each(Library))
        for box in holder.each(Box):
            self._fill(box)
            if box.kind == "opaque":
                found |= self.any_part(ref(box))
            elif box.has_part(key):
                found |= box.parts.get(key, NOTHING) | box.parts.get(REST, NOTHING)
            else:
                found |= union(value for part, value in box.parts.items() if part is not KEYS)
        # If `holder` may be objects that differ in this item, the conditions that chose the object
        # have also chosen the item.
        may_differ = len(holder.refs) > 1 or any(choice.is_mixed for choice in found.choices)
        return found.chosen_by(holder.plain) if may_differ else found | holder.plain

    def items(self, holder: Value, place: int | None = None) -> Value:
        """The item that iterating over `holder` gives at index `place`. None means any index."""
        dicts = [box for box in holder.each(Box) if box.kind == "dict"]
        others = holder.plain | ref(*(box for box in holder.each(Box) if box not in dicts))
        return self.item(others, place) | union(box.parts.get(KEYS, NOTHING) for box in dicts)

    def _fill(self, box: Box) -> None:
        if box.fillers and not box.is_filling:
            box.is_filling = True
            for filler in list(box.fillers.values()):
                filler()
            box.is_filling = False
