"""Running a program: its calls are made in its own order, and each is saved as a task.

Resuming is replay. The source runs again from the top, and is fed the saved results. A write is
one task, and a stretch of reads is another. Each is stored before the next starts.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime

from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import save_now, wait_for_checkpoints
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Outcome, Result, Step
from agentgraphs.core.text import as_text, shorten
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.approval import Approval
from agentgraphs.core.tool.call import call_tool
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.question import put_question
from agentgraphs.core.tool.steps import ended, run_step, start_step
from agentgraphs.program.approvals import Approvals
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.prefetch.lookahead import CallCounter
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import ReplayLog, Round, first_kept
from agentgraphs.program.sandbox import End, World
from agentgraphs.program.session import Session
from agentgraphs.program.stored import StoredReplayLog
from agentgraphs.program.taint.guard import TaintGuard

MAX_CALLS = 10_000
"""The cap on one turn's calls, unless the budget allows more. It ends a runaway loop."""
_ERROR_CHARACTERS = 2_000  # An error may quote a whole result.
_BATCH_SECONDS = 1.0  # Reads are saved this often, so a crash loses no more than this.


@dataclass(frozen=True)
class RoundResult:
    """How one program ended, with the calls that it made."""

    round: Round
    steps: list[Step]
    results: dict[str, Result]
    answer: Any
    """The value that the program passed to `answer`, if the round is `answered`."""
    out_of_budget: bool


def programs_after(rounds: Sequence[Round], source: str, functions: Functions) -> Programs:
    """The earlier programs whose variables still exist, followed by the new `source`."""
    return Programs([*(one["source"] for one in rounds[first_kept(rounds) :]), source], functions)


async def execute(
    run: Run, rounds: Sequence[Round], source: str, functions: Functions, world: World
) -> RoundResult:
    """Run `source` with the variables of the earlier `rounds`."""
    programs = programs_after(rounds, source, functions)
    session = await run.driver.offload(partial(Session, programs, world))
    prefetcher = Prefetcher(run, programs, world)
    try:
        return await _Execution(run, rounds, session, prefetcher).run()
    finally:
        prefetcher.close()
        run.driver.detach(session.sandbox.close, None)


class _Execution:
    """Hosts a session in a graph: it makes each call that has no result in the replay log."""

    def __init__(
        self, run: Run, rounds: Sequence[Round], session: Session, prefetcher: Prefetcher
    ) -> None:
        self._run, self._rounds, self._programs = run, rounds, session.programs
        self._session, self._prefetcher = session, prefetcher
        log_type = StoredReplayLog if run.is_old_turn else ReplayLog
        self._log = log_type(run.state["steps"], run.state["results"], first_kept(rounds))
        self._tasks = partial(Tasks, run, save_now)
        self._guard = TaintGuard(rounds, self._programs)
        self._holds = Holds(run, rounds, self._programs.sources[-1])
        self._approvals = Approvals(run, self._log, prefetcher.lookahead, self._guard, self._holds)
        self._counter = CallCounter()
        self._out_of_budget = False

    async def run(self) -> RoundResult:
        await self._run.driver.offload(self._start)
        may_pause = False
        while request := self._next_call():
            if request.kind == "read" and not may_pause:
                name = task_name("reads", len(self._log.steps), request.identity)
                batch = await self._tasks().run(name, self._read_batch)
                for step in batch["steps"]:
                    self._log.add(step, {"result": batch["results"][step["id"]]})
                may_pause = "may_pause" in batch
            else:
                may_pause = False
                await self._make_in_turn(request)
            await self._run.driver.offload(self._catch_up)
        self._approvals.pause_if_any_waits()
        self._record_rejections()
        ran, end = self._ran(), self._session.end
        if self._guard.is_on and end and not end.fatal:
            shown = partial(self._guard.redacted_output, self._session.sandbox)
            ran.round["shown"] = await self._run.driver.offload(shown)
        return ran

    async def _make_in_turn(self, request: Request) -> None:
        """Make a write, or any other call that may pause, as a task of its own."""
        step = self._new_step(request)
        if held := self._holds.hold(request):
            self._log.add(step, ended(step, held))
            return
        approval = await self._approvals.approval_for(request)
        if approval and "reply" in approval:
            step["replied"] = True
        work = partial(self._call, request, step, approval)
        done = await self._tasks().run(task_name(step["id"], request.tool, request.args), work)
        self._log.add(step, done)
        self._holds.passed(step, done["result"])
        self._approvals.passed(request, done["result"])

    def _record_rejections(self) -> None:
        """Record the rejections of calls that an error kept the program from reaching.

        Otherwise the planner would write another program, and the person would be asked again.
        """
        results = self._log.results.values()
        if self._session.end and not any(r["status"] == "rejected" for r in results):
            for approval in self._approvals.unreached_rejections():
                step = self._new_step(Request("write", approval["tool"], approval["args"]))
                self._log.add(step, ended(step, not_made(approval["rejection"], "rejected")))

    def _next_call(self) -> Request | None:
        if not self._session.waiting:
            return None
        budget = self._run.meter.budget
        most = max(MAX_CALLS, budget.steps or 0, budget.tool_calls or 0) if budget else MAX_CALLS
        self._out_of_budget |= len(self._log.steps) >= most
        return None if self._out_of_budget else self._session.waiting

    def _new_step(self, request: Request) -> Step:
        id_ = f"E{len(self._log.steps) + 1}"
        step = Step(id=id_, purpose="", tool=request.tool, args=request.args, after=[])
        step["line"], step["round"] = request.line, len(self._rounds) + 1
        if self._guard.is_on or request.tool in self._run.turn["approve_tools"]:
            step["sources"] = self._guard.flows.into(request)
        if stopped := self._guard.tainted_arguments(request):
            step["untrusted"] = stopped
        return step

    def _start(self) -> None:
        """Replay the earlier programs, and run this one up to its first new call."""
        first = first_kept(self._rounds)
        if self._guard.is_on:
            self._programs.functions.must_wait = self._guard.may_need_approval
        for index in range(len(self._programs.sources)):
            self._log.begin_round(self._rounds[: first + index], self._programs.functions)
            redacts = self._guard.is_on and index == len(self._programs.sources) - 1
            self._session.start(index, self._guard.redaction_code() if redacts else "")
            self._catch_up()

    def _catch_up(self) -> None:
        """Feed the program its saved results, until it ends or reaches a call that has none."""
        self._session.advance(self._saved_result)

    def _saved_result(self, request: Request) -> Result | None:
        if not (result := self._log.result_for(request)):
            return None
        if result["status"] == "skipped" and "held" not in result:
            self._out_of_budget = True
            return None
        self._prefetcher.known[self._counter.key(request)] = result
        self._counter.advance(request)
        return result

    async def _read_batch(self, run: Run) -> Record:
        """Make a stretch of reads as one task. A task for each would cost more than the reads."""
        steps: list[Step] = []
        batch: Record = {"steps": steps, "results": {}}
        deadline = time.monotonic() + _BATCH_SECONDS
        while (request := self._next_call()) and request.kind == "read":
            if time.monotonic() > deadline and steps:
                return batch
            step = self._new_step(request)
            try:
                done = await self._read(run, request, step)
            except GraphInterrupt:  # Only a task can pause, so this read is made again as one.
                batch["may_pause"] = True
                break
            except Exception:
                if steps:  # Save the finished reads. The next batch will raise this again.
                    return batch
                raise
            steps.append(step)
            batch["results"][step["id"]] = done["result"]
            self._log.add(step, done)
            await run.driver.offload(self._catch_up)
        self._prefetcher.discard(run.meter)
        return batch

    async def _read(self, run: Run, request: Request, step: Step) -> Record:
        try:
            start_step(run, step)
        except BudgetExceeded as error:
            return ended(step, not_made(str(error)))
        try:
            done = await self._prefetcher.wait_for(run, self._counter.key(request), request)
        except Exception:
            run.meter.release("steps")
            raise
        get_runtime().stream_writer({"type": "step_ended", "step": step, "result": done["result"]})
        return done

    async def _call(
        self, request: Request, step: Step, approval: Approval | None, run: Run
    ) -> Record:
        async def work() -> Outcome:
            if request.kind == "question":
                reply = put_question(run, as_text(request.args["question"]))
                return Outcome(status="ok", value=reply, error=None)
            if request.kind == "sleep":
                await _sleep(run, request.args["seconds"])
                return Outcome(status="ok", value=None, error=None)
            own, about = replace(run, place=self._holds.place_of(request)), None
            if self._guard.is_on or run.turn["approve_tools"]:  # Middleware may ask again.
                about = self._guard.approval_details(request)
            # Untrusted arguments need approval even if the tool is not in approve_tools.
            if not approval and self._guard.tainted_arguments(request):
                own.turn = run.turn | {"approve_tools": [*run.turn["approve_tools"], request.tool]}
            tools = self._programs.functions.toolbox
            return await call_tool(
                own, request.tool, request.exact_args, tools, approval=approval, about=about
            )

        await wait_for_checkpoints(run)
        return await run_step(run, step, work)

    def _ran(self) -> RoundResult:
        session, answer = self._session, None
        end = session.end or End()
        one = Round(
            source=self._programs.sources[-1],
            printed=session.sandbox.take_printed(),
            error=end.error and shorten(end.error, _ERROR_CHARACTERS),
            line=end.line or None,
        )
        if session.answer:
            one["answered"], [answer] = True, session.answer.args.values()
        if end.fatal:
            one["lost"] = True
        if session.was_held:
            one["held"] = True
        steps = self._log.steps[len(self._run.state["steps"]) :]
        results = {step["id"]: self._log.results[step["id"]] for step in steps}
        return RoundResult(one, steps, results, answer, self._out_of_budget)


async def _sleep(run: Run, seconds: float) -> None:
    """Sleep for the whole time or raise, since the program may rely on the wait."""
    if seconds > run.meter.step_seconds:
        raise TimedOut(f"A program may sleep for {run.meter.step_seconds:g} seconds at most.")
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        await run.sleep(min(left, 0.25))
        run.stop_if_drained()
        if not run.meter.is_within_budget:
            raise BudgetExceeded("The budget's limit on seconds was reached.")
