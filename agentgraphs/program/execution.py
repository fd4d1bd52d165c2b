"""Running a program: its calls are made in its own order, and each is saved as a task.

Resuming is replay. The source runs again from the top, and is fed the saved results. A write is
one task, and a stretch of reads is another. Each is stored before the next starts.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphInterrupt

from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.runtime.place import Place
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Result, Step
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import ended
from agentgraphs.program import stages
from agentgraphs.program.approvals import Approvals
from agentgraphs.program.calls import make_call, make_read
from agentgraphs.program.ending import round_of, variables_of
from agentgraphs.program.functions import Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.prefetch.lookahead import Lookahead
from agentgraphs.program.prefetch.prefetcher import Prefetcher
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import ReplayLog, Round, first_kept
from agentgraphs.program.sandbox import World
from agentgraphs.program.session import Session
from agentgraphs.program.stages import PAUSES_PER_STAGE, Running
from agentgraphs.program.stored import StoredReplayLog
from agentgraphs.program.surprises import Missed, Surprises
from agentgraphs.program.taint.guard import TaintGuard
from agentgraphs.program.variables import Variables

MAX_CALLS = 10_000
"""The cap on one turn's calls, unless the budget allows more. It ends a runaway loop."""
_BATCH_SECONDS = 1.0  # Reads are saved this often, so a crash loses no more than this.


@dataclass(frozen=True)
class Job:
    """A program to run: the last of the `programs`, after the turn's earlier `rounds`."""

    rounds: Sequence[Round]
    programs: Programs
    world: World
    place: Place
    """The `Place` of the program as a plan, from which each write's own is derived."""
    told: Collection[str]
    """The surprises (see `surprises.py`) that the planner knew of when it wrote this program."""
    keeps_variables: bool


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
    variables: Variables = field(default_factory=dict)


async def execute(run: Run, job: Job) -> Stage:
    """Run a program, or its next stage."""
    programs, world = job.programs, job.world
    position = _position(run.state["steps"], run.state["results"], programs)
    restored = stages.restore(run.turn["id"], position)
    running = restored or Running(Session(programs, world), Lookahead(programs, world))
    prefetcher = Prefetcher(run, programs.functions.toolbox, running.lookahead)
    try:
        return await _Execution(run, job, running, prefetcher).run(bool(restored))
    finally:
        prefetcher.close()
        run.driver.detach(running.close, None)


def _position(steps: list[Step], results: dict[str, Result], programs: Programs) -> Any:
    """All that a program's state depends on, to tell whether a kept copy of it is still valid.

    The last call's start time is included, since a rewind makes the same calls again later.
    """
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

    def __init__(self, run: Run, job: Job, running: Running, prefetcher: Prefetcher) -> None:
        self._run, self._job, self._running, self._prefetcher = run, job, running, prefetcher
        self._rounds = rounds = job.rounds
        self._session, self._programs = running.session, running.session.programs
        log_type = StoredReplayLog if run.is_old_turn else ReplayLog
        self._log = log_type(run.state["steps"], run.state["results"], first_kept(rounds))
        self._tasks = partial(Tasks, run, save_now)
        self._guard = TaintGuard(rounds, self._programs)
        self._holds = Holds(run, rounds, self._programs.sources[-1], job.place)
        self._approvals = Approvals(run, self._log, running.lookahead, self._guard, self._holds)
        self._questions, self._out_of_budget = 0, False
        self._surprises = Surprises(self._programs, job.told)
        self._watched = 0
        for step in run.state["steps"]:
            if step["round"] > len(rounds):  # An earlier stage of this same program made the call.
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
        return await offload(self._finish)

    def _is_stage_over(self) -> bool:
        run, pauses = self._run, self._approvals.times_asked + self._questions
        # An old turn stays in one node, since its release stored all of a program's tasks there.
        must_stay = run.is_old_turn or run.meter.exhausted or run.meter.question
        return pauses >= PAUSES_PER_STAGE and self._approvals.is_settled and not must_stay

    def _passed(self, step: Step, result: Result) -> None:
        if "held" not in result:
            self._holds.passed(step, result)
            self._approvals.passed(step, result)

    async def _make_in_turn(self, request: Request) -> None:
        """Make a write, or any other call that may pause, as a task of its own."""
        step = self._new_step(request)
        surprises = self._surprises_so_far(self._session.missed) if request.kind != "sleep" else []
        stopped = not_made(" ".join(surprises)) | {"held": []} if surprises else None
        if held := stopped or self._holds.hold(request):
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
        first = first_kept(self._rounds) - self._programs.first
        if self._guard.is_on:
            self._programs.functions.must_wait = self._guard.may_need_approval
        for index in range(len(self._programs.sources)):
            self._log.begin_round(self._rounds[: max(first + index, 0)], self._programs.functions)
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
            """A saved or prefetched result.

            Taking it here, in the thread that runs the program, avoids a thread switch per read.
            """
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
            except GraphInterrupt:  # The read paused, so it is made again as its own task.
                batch["may_pause"] = True
                break
            except Exception:
                if steps:  # Save the finished reads. The next batch will raise this error again.
                    return batch
                raise
        self._prefetcher.discard(run.meter)
        return batch

    def _stage(self) -> Stage:
        steps = self._log.steps[len(self._run.state["steps"]) :]
        return Stage(steps, {step["id"]: self._log.results[step["id"]] for step in steps})

    def _surprises_so_far(self, missed: Missed) -> list[str]:
        for step in self._log.steps[self._watched :]:
            is_new = step["round"] > len(self._rounds)
            self._surprises.note(step["tool"], self._log.results[step["id"]], is_new=is_new)
        self._watched = len(self._log.steps)
        return self._surprises.found(missed)

    def _finish(self) -> Stage:
        """Gather what came of the program, which has ended or can go no further. This blocks."""
        one, answer = round_of(self._session, self._guard, self._surprises_so_far)
        variables: Variables = {}
        if self._job.keeps_variables:
            is_gated = bool(self._run.turn["approve_tools"])
            variables = variables_of(self._session, self._guard, self._log.steps, is_gated)
        ending: Any = {"round": one, "answer": answer, "variables": variables}
        return replace(self._stage(), **ending, out_of_budget=self._out_of_budget)
