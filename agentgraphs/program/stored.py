"""Replaying a turn that release 0.2 stored part-way."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.replay import ReplayLog, Round, may_have_written


class StoredReplayLog(ReplayLog):
    """In such a turn, each write before an error answered one equal call of every later program.

    Those calls left no step, so a replay has to answer them in the same way.
    """

    def begin_round(self, earlier: Sequence[Round], functions: Functions) -> None:
        failed = max((number for number, one in enumerate(earlier, 1) if one["error"]), default=0)
        self._tools, self._reusable = functions.toolbox, defaultdict[str, deque[str]](deque)
        for step in self.steps:
            result = self.results[step["id"]]
            if step["round"] <= failed and may_have_written(step, result, functions):
                calls: list[Any] = [step, step.get("asked", step)]
                for identity in {call_identity(self._tools, c["tool"], c["args"]) for c in calls}:
                    self._reusable[identity].append(step["id"])

    def has_result_for(self, request: Request) -> bool:
        return bool(self._equal_to(request))

    def result_for(self, request: Request) -> Result | None:
        if equal := self._equal_to(request):
            return self.results[equal.popleft()]
        return super().result_for(request)

    def _equal_to(self, request: Request) -> deque[str]:
        return self._reusable[call_identity(self._tools, request.tool, request.args)]
