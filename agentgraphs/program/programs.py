"""A turn's programs, and the code that the sandbox runs for each."""

import ast
import functools
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from agentgraphs.program.analysis import Facts
from agentgraphs.program.functions import Functions
from agentgraphs.program.lowering import lower, with_lines
from agentgraphs.program.placeholders import Decisions
from agentgraphs.program.sandbox import prelude
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import with_line_numbers
from agentgraphs.program.variables import Variables, as_program, used_by

_Key = tuple[tuple[str, ...], frozenset[str], frozenset[str]]
"""All that lowering depends on: the sources, the functions' names, and those that write."""


@dataclass(frozen=True)
class Programs:
    """The programs that share variables, in order. The last is the one to run now."""

    sources: Sequence[str]
    functions: Functions
    kept: Variables = field(default_factory=dict)
    """The earlier turns' variables that are used. If there are any, `sources[0]` defines them."""

    @classmethod
    def after(cls, variables: Variables, sources: Sequence[str], functions: Functions) -> Self:
        """A turn's programs, preceded by one that defines the stored `variables` that they use."""
        try:
            kept = used_by(sources, variables)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            # `check_program` reports it.
            kept = {}
        return cls([as_program(kept), *sources] if kept else sources, functions, kept)

    @property
    def first(self) -> int:
        """The index of the turn's own first program."""
        return int(bool(self.kept))

    def lowered(self, index: int) -> ast.Module:
        """A fresh lowered tree. Later programs do not affect it, so a replay runs the same code."""
        tree: ast.Module = pickle.loads(_lowered(self._key(index)))
        return tree

    def code(self, index: int) -> tuple[str, dict[int, int]]:
        """The code to run for one program, and a map from its lines to the model's."""
        return _code(self._key(index), bool(self.functions.trust), self.functions.rehearses)

    def placeholder(self, change: str) -> Any:
        """What to give the program so that it makes a placeholder for this change's result."""
        return ..., change

    def may_write_from(self, line: int) -> bool:
        """Whether the last program may call a write tool from this line's statement on."""
        return line <= self._last_writing_line

    @functools.cached_property
    def _last_writing_line(self) -> int:
        trees = [parse(source) for source in self.sources]
        facts, writers = Facts(trees, self.functions), self.functions.of_kind("write")
        ends = (s.end_lineno or 0 for s in trees[-1].body if facts.tools_in(s) & writers)
        # A function of an earlier program reports that program's lines, so those tell nothing.
        has_earlier_functions = any(Facts([tree], ()).functions for tree in trees[:-1])
        return sys.maxsize if has_earlier_functions else max(ends, default=0)

    def _key(self, index: int) -> _Key:
        names, writers = frozenset(self.functions), frozenset(self.functions.of_kind("write"))
        return tuple(self.sources[: index + 1]), names, writers

    def prelude(self) -> str:
        """The code that defines the tools and helpers before the first program."""
        names = [
            "tools",
            "tables",
            "lowered",
            "lazy",
            *(["redacting"] if self.functions.trust else []),
        ]
        names += ["pending"] if self.functions.rehearses else []
        return "\n".join([*map(prelude, names), self.functions.definitions()])


# Cached, since the check, the run and the lookahead each need the tree, at every resume.
@functools.lru_cache(256)
def _lowered(key: _Key) -> bytes:
    """A lowered tree, pickled: its users change it, and unpickling is the quickest deep copy."""
    sources, names, writers = key
    trees = [parse(source) for source in sources]
    return pickle.dumps(lower(trees[-1], Facts(trees, names), writers))


@functools.lru_cache(256)
def _code(key: _Key, marks_print: bool, rehearses: bool) -> tuple[str, dict[int, int]]:
    marked = key[1] | {"print"} if marks_print else key[1]
    tree = pickle.loads(_lowered(key))
    return with_lines(with_line_numbers(Decisions().visit(tree)) if rehearses else tree, marked)
