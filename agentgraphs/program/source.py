"""A turn's programs as code for the sandbox."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from agentgraphs.program.analysis import Facts
from agentgraphs.program.functions import Functions
from agentgraphs.program.lowering import lower, with_lines
from agentgraphs.program.sandbox import prelude
from agentgraphs.program.templates import parse


@dataclass(frozen=True)
class Programs:
    """The sources whose variables are kept, in order. The last is the one to run now."""

    sources: Sequence[str]
    functions: Functions

    def lowered(self, index: int) -> ast.Module:
        """A fresh tree. It depends on no later program, so each is replayed as it first ran."""
        trees = [parse(source) for source in self.sources[: index + 1]]
        return lower(trees[-1], Facts(trees, self.functions), self.functions.of_kind("write"))

    def code(self, index: int) -> tuple[str, dict[int, int]]:
        marked = [*self.functions, *(["print"] if self.functions.trust else [])]
        return with_lines(self.lowered(index), marked)

    def prelude(self) -> str:
        names = [
            "tools",
            "lowered",
            "lazy",
            *(["watching"] if self.functions.trust else []),
        ]
        return "\n".join([*map(prelude, names), self.functions.definitions()])
