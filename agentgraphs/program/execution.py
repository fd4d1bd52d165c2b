"""Running a program: its calls are made in its own order, and each is saved as a task.

Resuming is replay. The source runs again from the top, and is fed the saved results. A write is
one task, and a stretch of reads is another. Each is stored before the next starts.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphInterrupt

from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.runtime.place import Place
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.runtime.tracing import step_title
from agentgraphs.core.state import Result, Step
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import ended
from agentgraphs.program import stages
from agentgraphs.program.approvals import Approvals
from agentgraphs.program.calls import make_call, make_read, refuse_call
from agentgraphs.program.ending import round_of, variables_of
from agentgraphs.program.functions import Request
from agentgraphs.program.holds import Holds
from agentgraphs.program.playhead import Playhead
from agentgraphs.program.prefetch.reuse import Reused
from agentgraphs.program.programs import Programs
from agentgraphs.program.rehearsal import Foreseen, rehearse
from agentgraphs.program.replay import Round
from agentgraphs.program.review import Recheck, Refusal, Review, is_reviewed
from agentgraphs.program.sandbox import World
from agentgraphs.program.stages import CALLS_PER_STAGE, PAUSES_PER_STAGE
from agentgraphs.program.surprises import Missed, Surprises
from agentgraphs.program.variables import Variable, Variables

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
    replies: Mapping[str, Result]
    """`llm` replies that an earlier rehearsal of this turn paid for, and did not get to use."""


@dataclass(frozen=True)
class Stage:
    """The calls that a program made in one node, and how it ended."""

    steps: list[Step]
    results: dict[str, Result]
    replies: dict[str, Result]
    round: Round | None = None
    """None if the program has yet to end, and goes on in another node. See `stages.py`."""
    answer: Any = None
    """The value that the program passed to `answer`, if the round is `answered`."""
    out_of_budget: bool = False
    variables: Variables = field(default_factory=dict)
    files: dict[str, bytes] | None = None
    """All the files as the program left them. None if it reached for none."""
    planned: Foreseen | None = None
    """In a dry run, the writes that were not made."""


async def execute(run: Run, job: Job) -> Stage:
    """Run a program, or its next stage."""
    reused = Reused(job.programs.functions, job.replies)
    playhead = Playhead(run, job.rounds, job.programs, job.world, reused)
    try:
        return await _Execution(run, job, playhead).run()
    finally:
        playhead.close()


class _Execution:
    """Hosts a session in a graph: it makes each call that has no result in the replay log."""

    def __init__(self, run: Run, job: Job, playhead: Playhead) -> None:
        self._run, self._job, self._rounds, self._playhead = run, job, job.rounds, playhead
        self._log, self._guard = playhead.log, playhead.guard
        self._tasks = partial(Tasks, run, save_now)
        self._holds = Holds(run, job.rounds, job.programs.sources[-1], job.place)
        self._surprises = Surprises(job.programs, job.told)
        self._review = Review(run, playhead, partial(self._rehearse, holds_reads=False))
        self._approvals = Approvals(
            run, playhead, self._holds, partial(self._rehearse, holds_reads=True)
        )
        self._questions = self._watched = 0
        self._refusal: Refusal | None = None
        for step in run.state["steps"]:
            if step["round"] > len(job.rounds):  # An earlier stage of this program made it.
                self._passed(step, run.state["results"][step["id"]])

    async def run(self) -> Stage:
        offload, may_pause = self._run.driver.offload, False
        await offload(self._playhead.start)
        while request := self._next_call():
            if self._is_stage_over():
                await offload(self._playhead.keep)
                return self._stage()
            if request.kind == "read" and not may_pause:
                name = task_name("reads", len(self._log.steps), request.identity)
                batch = await self._tasks().run(name, self._read_batch)
                for step in batch["steps"]:
                    self._log.add(step, {"result": batch["results"][step["id"]]})
                self._playhead.note_reads(batch["usage"])
                may_pause = "may_pause" in batch
            else:
                may_pause = False
                await self._make_in_turn(request)
            if not self._log.is_replayed:
                await offload(self._playhead.catch_up)
        self._approvals.pause_if_any_waits()
        self._record_rejections()
        stages.forget(self._run.turn["id"])
        return await offload(self._finish)

    def _is_stage_over(self) -> bool:
        run, review, approvals = self._run, self._review, self._approvals
        pauses = approvals.times_asked + review.times_asked + self._questions
        # An old turn stays in one node, since its release stored all of a program's tasks there.
        must_stay = run.is_old_turn or run.meter.exhausted or run.meter.question
        is_settled = approvals.is_settled and review.is_settled and not self._playhead.has_read
        calls = len(self._log.steps) - len(run.state["steps"])
        is_long = pauses >= PAUSES_PER_STAGE or calls >= CALLS_PER_STAGE
        return is_long and is_settled and not must_stay

    def _passed(self, step: Step, result: Result) -> None:
        if "held" not in result:
            self._holds.passed(step, result)
            self._approvals.passed(step, result)
            self._review.passed(step["tool"], result)

    async def _make_in_turn(self, request: Request) -> None:
        """Make a write, or any other call that may pause, as a task of its own."""
        step, missed = self._new_step(request), self._playhead.session.missed
        surprises = self._surprises_so_far(missed) if request.kind != "sleep" else []
        stopped = not_made(" ".join(surprises)) | {"held": []} if surprises else None
        if held := stopped or self._holds.overruled(request):
            self._log.add(step, ended(step, held))
            return
        is_write = request.kind == "write" and not self._run.tools[request.tool].read_only
        is_covered = is_write and is_reviewed(self._run)
        verdict = await self._review.decide(request) if is_covered else None
        verdict = verdict or await self._approvals.decide(request)
        if isinstance(verdict, Recheck):
            self._playhead.rewind()
            self._surprises, self._watched = Surprises(self._job.programs, self._job.told), 0
            await self._run.driver.offload(self._playhead.start)
            return
        # Only now, since a resume replays reads that a recheck replaced. The ledger has the write
        # that came of the newer reads, and would take this one for its repeat.
        if held := self._holds.repeated(request):
            self._log.add(step, ended(step, held))
            return
        if isinstance(verdict, Refusal) and verdict.kind != "left out":
            self._refusal = verdict
            self._playhead.reuse_replies()
        if isinstance(verdict, dict) and "reply" in verdict:
            step["replied"] = True

        async def work(run: Run) -> Record:
            place = replace(self._holds.place_of(request), change=self._review.current or None)
            run = replace(run, place=place)
            if isinstance(verdict, Refusal):
                return await refuse_call(run, step, verdict)
            functions = self._job.programs.functions
            return await make_call(run, step, request, functions, self._guard, verdict)

        name = task_name(step["id"], request.tool, request.args)
        done = await self._tasks().run(name, work, step_title(step))
        self._log.add(step, done)
        self._playhead.end_stretch()
        self._playhead.writes[request.identity] += 1
        self._passed(step, done["result"])
        self._questions += request.kind == "question"

    async def _rehearse(self, run: Run, holds_reads: bool) -> Foreseen:
        watches = self._holds, self._surprises
        return await rehearse(run, self._playhead, *watches, holds_reads=holds_reads)

    def _record_rejections(self) -> None:
        """Record the rejections of calls that an error kept the program from reaching.

        Otherwise the planner would write another program, and the person would be asked again.
        """
        results = self._log.results.values()
        if self._playhead.session.end and not any(r["status"] == "rejected" for r in results):
            for approval in self._approvals.unreached_rejections():
                step = self._new_step(Request("write", approval["tool"], approval["args"]))
                self._log.add(step, ended(step, not_made(approval["rejection"], "rejected")))

    def _next_call(self) -> Request | None:
        if not self._playhead.session.waiting:
            return None
        budget = self._run.meter.budget
        most = max(MAX_CALLS, budget.steps or 0, budget.tool_calls or 0) if budget else MAX_CALLS
        self._playhead.out_of_budget |= len(self._log.steps) >= most
        return None if self._playhead.out_of_budget else self._playhead.session.waiting

    def _new_step(self, request: Request) -> Step:
        id_ = f"E{len(self._log.steps) + 1}"
        step = Step(id=id_, purpose="", tool=request.tool, args=request.args, after=[])
        step["line"], step["round"] = request.line, len(self._rounds) + 1
        if self._guard.is_on or request.tool in self._run.turn["approve_tools"]:
            step["sources"] = self._guard.flows.into(request)
        if stopped := self._guard.tainted_arguments(request):
            step["untrusted"] = stopped
        return step

    async def _read_batch(self, run: Run) -> Record:
        """Make a stretch of reads as one task. A task for each would cost more than the reads."""
        steps: list[Step] = []
        batch: Record = {"steps": steps, "results": {}}
        deadline = time.monotonic() + _BATCH_SECONDS

        async def read(request: Request) -> None:
            step, key = self._new_step(request), self._playhead.running.counter.key(request)
            done = await make_read(run, step, request, key, self._playhead.prefetcher)
            self._log.add(step, done)
            steps.append(step)
            batch["results"][step["id"]] = done["result"]

        def finished_result(request: Request) -> Result | None:
            """A saved or prefetched result. Taking it here avoids a thread switch per read."""
            key = self._playhead.running.counter.key(request)
            is_next = self._log.is_replayed and self._next_call()
            if is_next and self._playhead.prefetcher.has_succeeded(key):
                Blocking().adapt(read)(request)
            return self._playhead.saved_result(request)

        while (request := self._next_call()) and request.kind == "read":
            if time.monotonic() > deadline and steps:
                return batch
            try:
                await read(request)
                await run.driver.offload(partial(self._playhead.session.advance, finished_result))
            except GraphInterrupt:  # The read paused, so it is made again as its own task.
                batch["may_pause"] = True
                break
            except Exception:
                if steps:  # Save the finished reads. The next batch will raise this error again.
                    return batch
                raise
        self._playhead.prefetcher.discard(run.meter)
        return batch

    def _stage(self) -> Stage:
        steps = self._log.steps[len(self._run.state["steps"]) :]
        results = {step["id"]: self._log.results[step["id"]] for step in steps}
        return Stage(steps, results, self._playhead.reused.unused)

    def _surprises_so_far(self, missed: Missed) -> list[str]:
        for step in self._log.steps[self._watched :]:
            is_new = step["round"] > len(self._rounds)
            self._surprises.note(step["tool"], self._log.results[step["id"]], is_new=is_new)
        self._watched = len(self._log.steps)
        return self._surprises.found(missed)

    def _finish(self) -> Stage:
        """Gather what came of the program, which has ended or can go no further. This blocks."""
        session, variables = self._playhead.session, dict[str, Variable]()
        one, answer = round_of(session, self._guard, self._surprises_so_far, self._refusal)
        if self._job.keeps_variables:
            is_gated = self._job.programs.functions.rehearses
            variables |= variables_of(session, self._guard, self._log.steps, is_gated)
        ending: Any = {"round": one, "answer": answer, "variables": variables}
        if (disk := session.sandbox.disk) and not one.get("lost"):
            ending["files"] = disk.contents()
        ending |= {"out_of_budget": self._playhead.out_of_budget, "planned": self._review.planned}
        return replace(self._stage(), **ending)
