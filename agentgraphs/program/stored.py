"""Replaying a turn that release 0.2 stored part-way."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.replay import ReplayLog, Round, may_have_written


class StoredReplayLog(ReplayLog):
    """The log of a 0.2 turn, in which later programs reused a write that was made before an error.

    An equal call in a later program got that write's result and left no step of its own, so a
    replay has to answer it in the same way.
    """

    def begin_round(self, earlier: Sequence[Round], functions: Functions) -> None:
        """Collect the writes whose results the next program may reuse."""
        failed = max((number for number, one in enumerate(earlier, 1) if one["error"]), default=0)
        self._tools, self._reusable = functions.toolbox, defaultdict[str, deque[str]](deque)
        for step in self.steps:
            result = self.results[step["id"]]
            if step["round"] <= failed and may_have_written(step, result, functions):
                calls: list[Any] = [step, step.get("asked", step)]
                for identity in {call_identity(self._tools, c["tool"], c["args"]) for c in calls}:
                    self._reusable[identity].append(step["id"])

    def result_for(self, request: Request) -> Result | None:
        """The result of an equal earlier write, or else the next saved result."""
        if equal := self._equal_to(request):
            return self.results[equal.popleft()]
        return super().result_for(request)

    def _equal_to(self, request: Request) -> deque[str]:
        return self._reusable[call_identity(self._tools, request.tool, request.args)]
