"""Asking a person to approve a program's calls, several in one pause where they are foreseen."""

from collections import defaultdict, deque
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from agentgraphs.core.runtime.budget import Meter
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import is_resumable, save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Result, Step
from agentgraphs.core.tool.approval import Approval, ask_approval
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.program.functions import Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.prefetch.lookahead import Lookahead
from agentgraphs.program.replay import ReplayLog
from agentgraphs.program.taint.guard import TaintGuard

MAX_TOGETHER = 100


class Approvals:
    """One program's approvals. Each is a saved task, and covers one call with those arguments."""

    def __init__(
        self, run: Run, log: ReplayLog, lookahead: Lookahead, guard: TaintGuard, holds: Holds
    ) -> None:
        self._gated = run.turn["approve_tools"]
        self._log, self._lookahead, self._tasks = log, lookahead, partial(Tasks, run, save_now)
        self._guard, self._holds = guard, holds
        self._rejections: dict[str, str] | None = None if run.is_old_turn else {}
        """Why each call was rejected. If the program retries one, nobody is asked again."""
        self._asked: dict[str, deque[Record | None]] = defaultdict(deque)
        """The unused decisions for each call. None stands for one that a person has yet to make."""
        self._pauses: list[Interrupt] = []
        self.times_asked = 0

    @property
    def is_settled(self) -> bool:
        """Whether every decision has been made, and the program has reached each decided call."""
        return not (self._pauses or any(self._asked.values()))

    async def approval_for(self, request: Request) -> Approval | None:
        """Pause until a person decides. None if the call needs no approval or has bad arguments."""
        if not self._is_gated(request):
            return None
        if self._guard.tainted_arguments(request) and not is_resumable():
            refusal = (
                f"This call needs approval, and nobody can be asked. {self._guard.reason(request)}"
            )
            return Approval(call_id="", tool=request.tool, args=request.args, rejection=refusal)
        decisions = self._asked[request.identity]
        if not decisions and (reason := (self._rejections or {}).get(request.identity)):
            return Approval(call_id="", tool=request.tool, args=request.args, rejection=reason)
        if not decisions:
            # Save the lookahead's findings as a task, so that a resume sees the same calls. They
            # depend on timing, and they set the launch order of the approval tasks.
            name = task_name("foresee", request.identity)
            foreseen = await self._tasks().run(name, partial(self._foresee, request))
            await self._ask_all([Request("write", *call) for call in foreseen["calls"]])
        decision = decisions.popleft() if decisions else {}
        if decision is None:
            raise GraphInterrupt(self._pauses)
        return decision.get("approval")

    def passed(self, step: Step, result: Result) -> None:
        """Remember a call's rejection, so that the same call is not asked about again."""
        if result["status"] == "rejected" and self._rejections is not None:
            identity = Request("write", step["tool"], step["args"]).identity
            self._rejections[identity] = result["error"] or "A person rejected this call."

    def pause_if_any_waits(self) -> None:
        """Pause for undecided approvals: LangGraph cannot end a node that has a paused task."""
        if self._pauses:
            raise GraphInterrupt(self._pauses)

    def unreached_rejections(self) -> list[Approval]:
        """The rejections of foreseen calls that the program never reached."""
        decided = [one for ones in self._asked.values() for one in ones if one]
        return [one["approval"] for one in decided if "rejection" in one["approval"]]

    def _is_gated(self, request: Request) -> bool:
        if request.kind != "write":
            return False
        return request.tool in self._gated or bool(self._guard.tainted_arguments(request))

    async def _foresee(self, request: Request, run: Run) -> Record:
        """List this call and the later ones that need approval, as far as the budget allows."""
        coming = await run.driver.offload(self._coming_writes)
        if not coming or coming[0].identity != request.identity:
            coming = [request]
        coming = [call for call in coming if not self._log.has_result_for(call)]
        held = (ahead for ahead, call in enumerate(coming) if self._holds.hold(call, ahead))
        coming = coming[: next(held, None)]
        calls = [
            [call.tool, call.args, call.line]
            for count, call in enumerate(coming, 1)
            if self._is_gated(call)
            and not self._asked[call.identity]
            and call.identity not in (self._rejections or ())
            and run.meter.has_room_for(tool_calls=count, steps=count)
        ]
        return {"calls": calls[: 1 if run.pauses_singly else MAX_TOGETHER]}

    def _coming_writes(self) -> list[Request]:
        with closing(self._lookahead.look(past_writes=True)) as found:
            return [call for _, call in islice(found, 4 * MAX_TOGETHER)]

    async def _ask_all(self, calls: list[Request]) -> None:
        tasks = self._tasks()
        self.times_asked += 1
        asked = [tasks.add(task_name("approve", c.identity), partial(self._ask, c)) for c in calls]
        decisions: list[Record | None]
        try:
            decisions = [*await tasks.finish()]
        except GraphInterrupt as paused:
            self._pauses += paused.args[0]
            decisions = [None if one.exception() else one.result() for one in asked]
        for call, decision in zip(calls, decisions, strict=True):
            self._asked[call.identity].append(decision)

    async def _ask(self, request: Request, run: Run) -> Record:
        tool = run.tools[request.tool]
        try:
            args = fit_arguments(tool, request.args)
        except ArgumentError:  # Making the call will raise this again, and report it.
            return {}
        checked: Any = {}
        if check_call := run.setup.hooks.check_call:
            verdict = await check_call(run, tool, args, will_pause=True)
            checked = {"verdict": verdict}
            if "refusal" in verdict:
                # A guard refused the call, so nobody is asked. Making the call reports the refusal.
                return {"approval": Approval(call_id="", tool=tool.name, args=args) | checked}
            tool, args = run.tools[verdict["tool"]], verdict["args"]
        about = await run.driver.offload(partial(self._guard.approval_details, request))
        # Use a meter with no budget. A paused call must not reserve any, since an earlier call may
        # need it.
        run = replace(run, meter=Meter())
        return {"approval": ask_approval(run, tool, args, run.tools, about) | checked}
