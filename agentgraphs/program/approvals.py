"""Asking a person to approve a program's calls, in one pause for all that a rehearsal foresees."""

import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from agentgraphs.core.runtime.budget import Meter
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import is_resumable, save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Result, Step
from agentgraphs.core.tool.approval import (
    Approval,
    Question,
    ask_approval,
    ask_together,
    needs_approval,
    question_about,
    task_id,
)
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.change_review import MAX_FAILED_RECHECKS
from agentgraphs.program.functions import Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.placeholders import needed_by
from agentgraphs.program.playhead import Playhead
from agentgraphs.program.review import Recheck, Rehearse, is_reviewed

MAX_TOGETHER = 1_000


class Approvals:
    """One program's approvals. Each is a saved task, and covers one call with those arguments."""

    def __init__(self, run: Run, playhead: Playhead, holds: Holds, rehearse: Rehearse) -> None:
        self._run, self._playhead, self._holds, self._rehearse = run, playhead, holds, rehearse
        self._guard, self._tasks = playhead.guard, partial(Tasks, run, save_now)
        self._rejections: dict[str, str] | None = None if run.is_old_turn else {}
        """Why each call was rejected. If the program retries one, nobody is asked again."""
        self._asked: dict[str, deque[Record | None]] = defaultdict(deque)
        """The unused decisions for each call. None stands for one that a person has yet to make."""
        self._pauses: list[Interrupt] = []
        self._foreseen: Record = {}
        self._is_rechecking = False
        self._checked_at = 0.0
        """A decision that was made before this time has had its facts read again."""
        self.times_asked = self._failed_rechecks = 0

    @property
    def is_settled(self) -> bool:
        """Whether every decision has been made, and the program has reached each decided call."""
        return not (self._pauses or any(self._asked.values()))

    async def decide(self, request: Request) -> Approval | Recheck | None:
        """Pause until a person decides. None if the call needs no approval or has bad arguments."""
        if not self._may_be_gated(request):
            return None
        decisions = self._asked[request.identity]
        if not decisions and (refusal := self._refusal(request)):
            return Approval(call_id="", tool=request.tool, args=request.args, rejection=refusal)
        while True:
            if self._is_rechecking or not decisions:
                await self._foresee_and_ask(request)
            if not decisions and self._foreseen.get("is_over_budget"):
                return self._unasked(request)
            if (decision := decisions[0] if decisions else {}) is None:
                raise GraphInterrupt(self._pauses)
            if not self._is_stale(decision):
                return decisions.popleft().get("approval") if decisions else None  # type: ignore[union-attr]
            self._is_rechecking, self._checked_at = True, decision["time"]
            if self._playhead.has_read:
                return Recheck()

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
        return [one["approval"] for one in decided if "rejection" in one.get("approval", ())]

    def _unasked(self, request: Request) -> Approval | None:
        """None if the budget will refuse the call. If it has been raised since, refuse it here."""
        if not self._run.meter.has_room_for(tool_calls=1, steps=1):
            return None
        reason = "This call needs approval, and the budget had no room for it."
        return Approval(call_id="", tool=request.tool, args=request.args, rejection=reason)

    def _may_be_gated(self, request: Request) -> bool:
        is_named = request.tool in self._run.turn["approve_tools"]
        is_write = request.kind == "write"
        return is_write and (is_named or bool(self._guard.tainted_arguments(request)))

    def _refusal(self, request: Request) -> str | None:
        if not is_resumable():
            is_tainted = self._guard.tainted_arguments(request)
            reason = self._guard.reason(request) if is_tainted else ""
            return f"This call needs approval, and nobody can be asked. {reason}".strip()
        return (self._rejections or {}).get(request.identity)

    def _is_stale(self, decision: Record) -> bool:
        """Whether a person approved the call after the reads on which it rests had been made."""
        said = decision.get("approval", {}).get("decision", {})
        if said.get("recheck") is False or self._failed_rechecks >= MAX_FAILED_RECHECKS:
            self._playhead.reused.add_reads(self._foreseen.pop("reads", {}))
        elif said.get("type") == "approve" and decision.get("time", 0) > self._checked_at:
            has_read = self._playhead.has_read or self._foreseen.get("has_read")
            return bool(has_read) and not self._run.is_old_turn
        return False

    async def _foresee_and_ask(self, request: Request) -> None:
        # What a rehearsal finds sets the launch order of the approvals, so it is saved as a task.
        name = task_name("foresee", request.identity)
        found = self._foreseen = dict(
            await self._tasks().run(name, partial(self._foresee, request), "rehearse")
        )
        self._playhead.reused.add_replies(found.get("replies", {}))
        self._checked_at = max(self._checked_at, found.get("time", 0))
        for identity in found.get("free", ()):
            self._asked[identity].append({})
        was_rechecking, self._is_rechecking, waiting = self._is_rechecking, False, len(self._pauses)
        self._failed_rechecks = (
            self._failed_rechecks + 1 if was_rechecking and found["calls"] else 0
        )
        await self._ask_all([Request("write", *call) for call in found["calls"]])
        if was_rechecking and len(self._pauses) > waiting:
            raise GraphInterrupt(self._pauses)  # The writes differ, so none is made yet.

    async def _foresee(self, request: Request, run: Run) -> Record:
        """List this call and the later ones that need approval, as far as the budget allows."""
        found: Record = {"calls": [], "free": [], "time": time.time()}
        if self._holds.repeated(request):
            return found
        coming = [request]
        if run.setup.hooks.asks_together or not (run.pauses_singly or run.is_old_turn):
            foreseen = await self._rehearse(run)
            found |= {key: foreseen[key] for key in ("replies", "reads", "has_read")}
            for one, args in [*zip(foreseen["changes"], foreseen["asked"], strict=True)][1:]:
                if is_reviewed(run) and not run.tools[one["tool"]].read_only:
                    break  # The review decides on this write, and so on what comes after it.
                coming.append(Request("write", one["tool"], args, one["line"]))
        for count, call in enumerate(coming, 1):
            is_decided = self._asked[call.identity] or call.identity in (self._rejections or ())
            is_unknown = call is not request and needed_by(call.args)
            if is_decided or is_unknown or not self._may_be_gated(call):
                continue
            is_full = len(found["calls"]) == MAX_TOGETHER
            if is_full or not run.meter.has_room_for(tool_calls=count, steps=count):
                return found | {"is_over_budget": call is request}
            is_tainted = self._guard.tainted_arguments(call)
            if is_tainted or await needs_approval(run, call.tool, call.args):
                found["calls"].append([call.tool, call.args, call.line])
            else:
                found["free"].append(call.identity)
        return found

    async def _ask_all(self, calls: list[Request]) -> None:
        tasks = self._tasks()
        self.times_asked += bool(calls)
        if calls and self._run.setup.hooks.asks_together:
            name = task_name("approve", [call.identity for call in calls])
            said = await tasks.run(name, partial(_ask_in_one_pause, calls, self._remark()))
            for call, record in zip(calls, said["decisions"], strict=True):
                self._asked[call.identity].append(record)
            return
        asked = [
            tasks.add(task_name("approve", c.identity), partial(self._ask, c), f"approve {c.tool}")
            for c in calls
        ]
        decisions: list[Record | None]
        try:
            decisions = [*await tasks.finish()]
        except GraphInterrupt as paused:
            self._pauses += paused.args[0]
            decisions = [None if one.exception() else one.result() for one in asked]
        for call, decision in zip(calls, decisions, strict=True):
            self._asked[call.identity].append(decision)

    def _remark(self) -> dict[str, Any]:
        return {"recheck": False} if self._failed_rechecks >= MAX_FAILED_RECHECKS else {}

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
        about |= self._remark()
        # The meter has no budget: a paused call must not reserve any that an earlier call needs.
        approval = ask_approval(replace(run, meter=Meter()), tool, args, run.tools, about)
        return {"approval": approval | checked, "time": time.time()}


async def _ask_in_one_pause(calls: list[Request], about: dict[str, Any], run: Run) -> Record:
    """Ask about all these calls at once. Guards judge each later, in its turn."""
    questions: dict[int, Question] = {}
    for place, call in enumerate(calls):
        tool, id_ = run.tools[call.tool], str(uuid.uuid5(uuid.NAMESPACE_OID, f"{task_id()}{place}"))
        with suppress(ArgumentError):  # Making the call will raise this again, and report it.
            args = fit_arguments(tool, call.args)
            questions[place] = question_about(run, tool, args, run.tools, about, id_)
    approvals = ask_together([*questions.values()]) if questions else []
    now = time.time()
    said = {n: {"approval": one, "time": now} for n, one in zip(questions, approvals, strict=True)}
    return {"decisions": [said.get(place, {}) for place in range(len(calls))]}
