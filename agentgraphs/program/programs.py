"""A turn's programs, and the code that the sandbox runs for each."""

import ast
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from agentgraphs.program.analysis import Facts
from agentgraphs.program.functions import Functions
from agentgraphs.program.lowering import lower, with_lines
from agentgraphs.program.sandbox import prelude
from agentgraphs.program.templates import parse


@dataclass(frozen=True)
class Programs:
    """The programs that share variables, in order. The last is the one to run now."""

    sources: Sequence[str]
    functions: Functions

    def lowered(self, index: int) -> ast.Module:
        """A fresh lowered tree. Later programs do not affect it, so a replay runs the same code."""
        return _lowered(self.sources[: index + 1], self.functions, self.functions.of_kind("write"))

    def code(self, index: int) -> tuple[str, dict[int, int]]:
        """The code to run for one program, and a map from its lines to the model's."""
        names, writers = frozenset(self.functions), frozenset(self.functions.of_kind("write"))
        return _code(tuple(self.sources[: index + 1]), names, writers, bool(self.functions.trust))

    def prelude(self) -> str:
        """The code that defines the tools and helpers before the first program."""
        names = ["tools", "lowered", "lazy", *(["redacting"] if self.functions.trust else [])]
        return "\n".join([*map(prelude, names), self.functions.definitions()])


def _lowered(
    sources: Sequence[str], names: Collection[str], writers: Collection[str]
) -> ast.Module:
    trees = [parse(source) for source in sources]
    return lower(trees[-1], Facts(trees, names), writers)


@functools.lru_cache(256)  # A program is checked, run, and run again at every resume.
def _code(
    sources: tuple[str, ...], names: frozenset[str], writers: frozenset[str], marks_print: bool
) -> tuple[str, dict[int, int]]:
    marked = names | {"print"} if marks_print else names
    return with_lines(_lowered(sources, names, writers), marked)
