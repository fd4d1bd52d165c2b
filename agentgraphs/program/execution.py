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

from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.runtime.place import Place
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import shorten
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import ended
from agentgraphs.program import stages
from agentgraphs.program.approvals import Approvals
from agentgraphs.program.calls import make_call, make_read
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.prefetch.lookahead import Lookahead
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import ReplayLog, Round, first_kept
from agentgraphs.program.sandbox import End, World
from agentgraphs.program.session import Session
from agentgraphs.program.stages import PAUSES_PER_STAGE, Running
from agentgraphs.program.stored import StoredReplayLog
from agentgraphs.program.taint.guard import TaintGuard

MAX_CALLS = 10_000
"""The cap on one turn's calls, unless the budget allows more. It ends a runaway loop."""
_ERROR_CHARACTERS = 2_000  # An error may quote a whole result.
_BATCH_SECONDS = 1.0  # Reads are saved this often, so a crash loses no more than this.


@dataclass(frozen=True)
class Stage:
    """The calls that a program made in one node, and how it ended."""

    steps: list[Step]
    results: dict[str, Result]
    round: Round | None = None
    """None if the program has yet to end, and goes on in another node. See `stages.py`."""
    answer: Any = None
    """The value that the program passed to `answer`, if the round is `answered`."""
    out_of_budget: bool = False


def programs_after(rounds: Sequence[Round], source: str, functions: Functions) -> Programs:
    """The earlier programs whose variables still exist, followed by the new `source`."""
    return Programs([*(one["source"] for one in rounds[first_kept(rounds) :]), source], functions)


async def execute(
    run: Run, rounds: Sequence[Round], programs: Programs, world: World, plan: Place
) -> Stage:
    """Run the last of the `programs`, or its next stage. `plan` is its place in the ledger."""
    position = _position(run.state["steps"], run.state["results"], programs)
    restored = stages.restore(run.turn["id"], position)
    running = restored or Running(Session(programs, world), Lookahead(programs, world))
    prefetcher = Prefetcher(run, programs.functions.toolbox, running.lookahead)
    try:
        return await _Execution(run, rounds, running, prefetcher, plan).run(bool(restored))
    finally:
        prefetcher.close()
        run.driver.detach(running.close, None)


def _position(steps: list[Step], results: dict[str, Result], programs: Programs) -> Any:
    """All that a program's state depends on. A rewind makes calls anew, at another time."""
    last = results[steps[-1]["id"]]["started"] if steps else None
    functions = programs.functions
    return (
        programs.sources,
        len(steps),
        last,
        [id(f.tool) for f in functions.given],
        functions.trust,
    )


class _Execution:
    """Hosts a session in a graph: it makes each call that has no result in the replay log."""

    def __init__(
        self,
        run: Run,
        rounds: Sequence[Round],
        running: Running,
        prefetcher: Prefetcher,
        plan: Place,
    ) -> None:
        self._run, self._rounds, self._running, self._prefetcher = run, rounds, running, prefetcher
        self._session, self._programs = running.session, running.session.programs
        log_type = StoredReplayLog if run.is_old_turn else ReplayLog
        self._log = log_type(run.state["steps"], run.state["results"], first_kept(rounds))
        self._tasks = partial(Tasks, run, save_now)
        self._guard = TaintGuard(rounds, self._programs)
        self._holds = Holds(run, rounds, self._programs.sources[-1], plan)
        self._approvals = Approvals(run, self._log, running.lookahead, self._guard, self._holds)
        self._questions, self._out_of_budget = 0, False
        for step in run.state["steps"]:
            if step["round"] > len(rounds):  # An earlier stage of this program made it.
                self._passed(step, run.state["results"][step["id"]])

    async def run(self, is_restored: bool) -> Stage:
        offload = self._run.driver.offload
        if is_restored:
            self._log.skip_to_end()
        else:
            await offload(self._start)
        may_pause = False
        while request := self._next_call():
            if self._is_stage_over():
                position = _position(self._log.steps, self._log.results, self._programs)
                await offload(partial(stages.keep, self._run.turn["id"], position, self._running))
                return self._stage()
            if request.kind == "read" and not may_pause:
                name = task_name("reads", len(self._log.steps), request.identity)
                batch = await self._tasks().run(name, self._read_batch)
                for step in batch["steps"]:
                    self._log.add(step, {"result": batch["results"][step["id"]]})
                may_pause = "may_pause" in batch
            else:
                may_pause = False
                await self._make_in_turn(request)
            if not self._log.is_replayed:
                await offload(partial(self._session.advance, self._saved_result))
        self._approvals.pause_if_any_waits()
        self._record_rejections()
        stages.forget(self._run.turn["id"])
        one, end = self._round(), self._session.end
        if self._guard.is_on and end and not end.fatal:
            one["shown"] = await offload(
                partial(self._guard.redacted_output, self._session.sandbox)
            )
        [answer] = self._session.answer.args.values() if self._session.answer else [None]
        return replace(self._stage(), round=one, answer=answer, out_of_budget=self._out_of_budget)

    def _is_stage_over(self) -> bool:
        run, pauses = self._run, self._approvals.times_asked + self._questions
        # An older release stored all of a program's tasks under one node.
        must_stay = run.is_old_turn or run.meter.exhausted or run.meter.question
        return pauses >= PAUSES_PER_STAGE and self._approvals.is_settled and not must_stay

    def _passed(self, step: Step, result: Result) -> None:
        if "held" not in result:
            self._holds.passed(step, result)
            self._approvals.passed(step, result)

    async def _make_in_turn(self, request: Request) -> None:
        """Make a write, or any other call that may pause, as a task of its own."""
        step = self._new_step(request)
        if held := self._holds.hold(request):
            self._log.add(step, ended(step, held))
            return
        approval = await self._approvals.approval_for(request)
        if approval and "reply" in approval:
            step["replied"] = True

        async def work(run: Run) -> Record:
            run = replace(run, place=self._holds.place_of(request))
            return await make_call(
                run, step, request, self._programs.functions, self._guard, approval
            )

        done = await self._tasks().run(task_name(step["id"], request.tool, request.args), work)
        self._log.add(step, done)
        self._passed(step, done["result"])
        self._questions += request.kind == "question"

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
            self._session.advance(self._saved_result)

    def _saved_result(self, request: Request) -> Result | None:
        if not (result := self._log.result_for(request)):
            return None
        if result["status"] == "skipped" and "held" not in result:
            self._out_of_budget = True
            return None
        self._running.lookahead.known[self._running.counter.key(request)] = result
        self._running.counter.advance(request)
        return result

    async def _read_batch(self, run: Run) -> Record:
        """Make a stretch of reads as one task. A task for each would cost more than the reads."""
        steps: list[Step] = []
        batch: Record = {"steps": steps, "results": {}}
        deadline = time.monotonic() + _BATCH_SECONDS

        async def read(request: Request) -> None:
            step, key = self._new_step(request), self._running.counter.key(request)
            self._log.add(step, done := await make_read(run, step, request, key, self._prefetcher))
            steps.append(step)
            batch["results"][step["id"]] = done["result"]

        def finished_result(request: Request) -> Result | None:
            """Take prefetched results in the sandbox's thread, and spare a switch for each."""
            key = self._running.counter.key(request)
            if self._log.is_replayed and self._next_call() and self._prefetcher.has_succeeded(key):
                Blocking().adapt(read)(request)
            return self._saved_result(request)

        while (request := self._next_call()) and request.kind == "read":
            if time.monotonic() > deadline and steps:
                return batch
            try:
                await read(request)
                await run.driver.offload(partial(self._session.advance, finished_result))
            except GraphInterrupt:  # Only a task can pause, so this read is made again as one.
                batch["may_pause"] = True
                break
            except Exception:
                if steps:  # Save the finished reads. The next batch will raise this again.
                    return batch
                raise
        self._prefetcher.discard(run.meter)
        return batch

    def _stage(self) -> Stage:
        steps = self._log.steps[len(self._run.state["steps"]) :]
        return Stage(steps, {step["id"]: self._log.results[step["id"]] for step in steps})

    def _round(self) -> Round:
        session = self._session
        end = session.end or End()
        one = Round(
            source=self._programs.sources[-1],
            printed=session.sandbox.take_printed(),
            error=end.error and shorten(end.error, _ERROR_CHARACTERS),
            line=end.line or None,
        )
        if session.answer:
            one["answered"] = True
        if end.fatal:
            one["lost"] = True
        if session.was_held:
            one["held"] = True
        return one
