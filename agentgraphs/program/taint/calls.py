"""The three kinds of thing that a program can call, and a call's arguments."""

from dataclasses import dataclass

from agentgraphs.program.taint.scopes import FunctionNode, Scope
from agentgraphs.program.taint.values import NOTHING, Value, together


@dataclass(frozen=True)
class Closure:
    """A function of the program, with the scope in which it was defined."""

    node: FunctionNode
    scope: Scope


@dataclass(frozen=True)
class Library:
    """A builtin, a module or a part of one, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Site:
    """A tool, `print` or a file function, with the line that names it. Both identify a call."""

    name: str
    line: int = 0


@dataclass(frozen=True)
class Arguments:
    """The abstract values of one call's arguments."""

    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()
    starred: Value | None = None
    """One value for all the positional arguments from the first `*` on."""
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
