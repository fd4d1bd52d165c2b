"""Results that a program is given again, in place of a new call."""

import json
from collections.abc import Mapping

from agentgraphs.core.state import Result
from agentgraphs.program.functions import LLM, Functions, Request
from agentgraphs.program.prefetch.lookahead import CallKey


class Reused:
    """The `llm` replies of rehearsals, and their reads too if a person asked for no recheck."""

    def __init__(self, functions: Functions, results: Mapping[str, Result]) -> None:
        self._has_llm = functions.toolbox[LLM.name].runnable is None
        self._results = dict(results)
        self.unused = dict(results)
        """The `llm` replies that the real run has yet to reach."""

    def name_of(self, key: CallKey, request: Request) -> str:
        """A model's reply does not depend on the writes before it, as a read's result does."""
        return json.dumps(key[1:] if self.is_llm(request) else key)

    def is_llm(self, request: Request) -> bool:
        """Whether this is a call of the built-in `llm`, and not of a tool with that name."""
        return self._has_llm and request.tool == LLM.name

    def get(self, key: CallKey, request: Request) -> Result | None:
        """The result to reuse for this call, if there is one."""
        return self._results.get(self.name_of(key, request)) if self._results else None

    def add_replies(self, replies: Mapping[str, Result]) -> None:
        """Keep `llm` replies, by `name_of` their calls."""
        self._results |= replies
        self.unused |= replies

    def add_reads(self, reads: Mapping[str, Result]) -> None:
        """Keep the results of reads, by `name_of` their calls."""
        self._results |= reads
