"""A turn's programs, and the code that the sandbox runs for each."""

import ast
import functools
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from agentgraphs.program.analysis import Facts
from agentgraphs.program.functions import Functions
from agentgraphs.program.lowering import lower, with_lines
from agentgraphs.program.sandbox import prelude
from agentgraphs.program.templates import parse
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
        """The code to run for one program, and a map from its lines to those the model wrote."""
        return _code(self._key(index), bool(self.functions.trust))

    def _key(self, index: int) -> _Key:
        names, writers = frozenset(self.functions), frozenset(self.functions.of_kind("write"))
        return tuple(self.sources[: index + 1]), names, writers

    def prelude(self) -> str:
        """The code that defines the tools and helpers before the first program."""
        names = ["tools", "lowered", "lazy", *(["redacting"] if self.functions.trust else [])]
        return "\n".join([*map(prelude, names), self.functions.definitions()])


# Cached, since the check, the run and the lookahead each need the tree, at every resume.
@functools.lru_cache(256)
def _lowered(key: _Key) -> bytes:
    """A lowered tree, pickled: its users change it, and unpickling is the quickest deep copy."""
    sources, names, writers = key
    trees = [parse(source) for source in sources]
    return pickle.dumps(lower(trees[-1], Facts(trees, names), writers))


@functools.lru_cache(256)
def _code(key: _Key, marks_print: bool) -> tuple[str, dict[int, int]]:
    marked = key[1] | {"print"} if marks_print else key[1]
    return with_lines(pickle.loads(_lowered(key)), marked)
