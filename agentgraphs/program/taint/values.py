"""Abstract values: the tools that may taint a value, and the objects that it may refer to.

A result that only decides a branch does not taint the value that the branch picks, since one choice
leaks little. But many choices can spell out any text. So a value remembers the tools that chose it,
and they become its sources once it is put together from more than one choice.
"""

import ast
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

_T = TypeVar("_T")


class CannotFollow(Exception):
    """The program does something whose flows are not known, so anything may reach anywhere."""


@dataclass(frozen=True)
class Choice:
    """A tool whose result decided which value this is."""

    tool: str
    computed_at: ast.AST | None = None
    """The expression that computed this value from the chosen one, as `n + 1` does from `n`."""

    @property
    def is_mixed(self) -> bool:
        """Whether `computed_at` also reads another variable, whose value may vary too."""
        nodes = ast.walk(self.computed_at) if self.computed_at else ()
        return sum(isinstance(node, ast.Name) for node in nodes) > 1


@dataclass(frozen=True)
class Value:
    """What the analysis knows of a value, on every path that the program may take."""

    sources: frozenset[str] = frozenset()
    """The tools whose results may be in this value, and so in anything that is read from it."""
    refs: frozenset[Hashable] = frozenset()
    """The boxes, functions and modules that it may refer to. Text, numbers and dates have none."""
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
    def accumulated(self) -> "Value":
        """This value with its choices turned into sources, for when it may combine many choices."""
        return Value(self.sources | {choice.tool for choice in self.choices}, self.refs)

    def computed(self, node: ast.AST) -> "Value":
        """The value that the expression `node` computes from this one.

        An expression that is fed its own result, as in a loop, can add one more choice each time.
        So the tools that made those choices become sources.
        """
        fed_back = {choice.tool for choice in self.choices if choice.computed_at is node}
        choices = self.choices | {Choice(choice.tool, node) for choice in self.choices}
        return Value(self.sources | fed_back, self.refs, choices)

    def chosen_by(self, condition: "Value") -> "Value":
        """This value as chosen by a condition.

        If the value was computed from an earlier choice, that choice's tool now becomes a source.
        """
        if not (condition.sources or condition.choices):
            return self
        built_on = frozenset(choice.tool for choice in self.choices if choice.computed_at)
        return self | condition | Value(built_on)

    def each(self, kind: type[_T]) -> list[_T]:
        """Those of the `refs` that are instances of `kind`."""
        return [ref for ref in self.refs if isinstance(ref, kind)]


NOTHING = Value()
"""The value of a constant: it has no taint, and refers to no object."""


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
