"""Running every competitor on every question."""

import asyncio
import threading
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from langchain_core.runnables import Runnable
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from agentgraphs.core.model.profiles import short_answers
from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError
from agentgraphs.evaluation.attempt import Attempt
from agentgraphs.evaluation.cases import Case, read_cases
from agentgraphs.evaluation.competitors import (
    Competitors,
    labelled,
    load_models,
    make_competitors,
    plain,
    settings_of,
    setup_of,
    shared_settings,
)
from agentgraphs.evaluation.conversation import Conversation
from agentgraphs.evaluation.environment import MakeEnvironment
from agentgraphs.evaluation.extra import require
from agentgraphs.evaluation.questions import Question, Questions, read_questions, select
from agentgraphs.evaluation.records import (
    CHECK,
    VERSION,
    Journal,
    Key,
    Record,
    is_final,
    open_journal,
    require_same,
)
from agentgraphs.evaluation.report import Report
from agentgraphs.evaluation.scorers import BUILT_IN, ScorerLike, make_scorers
from agentgraphs.evaluation.scoring import scored
from agentgraphs.evaluation.trial import Trials
from agentgraphs.evaluation.watching import IS_FREE, ToolSaboteur
from agentgraphs.models import ModelSpec

_THREADS = 256


class _Job(NamedTuple):
    question: Question
    label: str
    repeat: int

    @property
    def key(self) -> Key:
        asked = self.question
        return asked.digest if isinstance(asked, Case) else asked.question, self.label, self.repeat


def evaluate(
    questions: Questions,
    patterns: Competitors,
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    environment: MakeEnvironment | None = None,
    repeats: int = 1,
    scorers: ScorerLike | Sequence[ScorerLike] = "contains",
    out: str | Path | None = None,
    skip: int = 0,
    limit: int | None = None,
    concurrency: int | None = None,
    fail_tools: float = 0.0,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Report:
    """Run each pattern on each question, `repeats` times, and compare them.

    `patterns` is a list, or a dict by label, of runnables, functions of the question, and names
    such as "react:act_only=true" or "create_agent", which are built with `model`, `tools` and
    `options`. Runs that `out` already holds are not repeated. `settings` names anything else that
    must stay the same for as long as that file is used.

    `environment` is called with the row before each run, and returns an `Environment`, whose
    check takes the place of scorers. A pattern is then a name, or a function that builds one from
    `(model, tools, **options)`.
    """
    require("scipy", "compare patterns")
    if not 0 <= fail_tools <= 1:
        raise ConfigError(f"fail_tools is a probability from 0 to 1, not {fail_tools!r}.")
    if environment is not None and scorers != "contains":
        raise ConfigError("An environment's check gives the verdict, so it takes no scorers.")
    tools, entries = list(tools), labelled(patterns)
    shared = ({"fail_tools": fail_tools, "seed": seed} if fail_tools else {}) | dict(settings or {})
    if environment is not None or any(isinstance(entry, str) for entry in entries.values()):
        shared = shared_settings(model, tools, options) | shared
    if environment is not None:
        asked: Sequence[Question] = select(read_cases(questions), skip, limit)
        trials = Trials(environment, entries, model, tools, options)
        competitors, graders = {}, []
        own = {label: {"pattern": _name_of(entry)} for label, entry in entries.items()}
        shared = {"environment": _name_of(environment)} | shared
    else:
        asked = select(read_questions(questions), skip, limit)
        competitors = make_competitors(entries, model, tools, options)
        graders = make_scorers(scorers, model)
        own = {label: settings_of(runnable) for label, runnable in competitors.items()}
    shared = plain(shared)
    if concurrency is None:
        # An environment may reset one database, which two runs cannot share.
        concurrency = _default_concurrency(competitors.values()) if competitors else 1
    at_least(1, concurrency=concurrency, repeats=repeats)

    async def run(job: _Job) -> None:
        question, label, repeat = job
        injected_faults = (
            [ToolSaboteur(fail_tools, seed, question.question, repeat)] if fail_tools else []
        )
        if isinstance(question, Case):
            outcome = await trials.run(question, label, injected_faults)
        else:
            with short_answers(any(scorer.name in BUILT_IN for scorer in graders)):
                attempt = Attempt(competitors[label], injected_faults)
                outcome = await attempt.run(Conversation([question.question]))
        record = _blank(job) | outcome | {"settings": shared, "pattern_settings": own[label]}
        try:
            record = dict(await asyncio.to_thread(scored, cast(Record, record), graders))
        finally:  # The answer has been paid for, even if scoring it is cut short.
            journal.add(cast(Record, record))

    async def rescore(job: _Job) -> None:
        record = _updated(journal.records[job.key], job.question)
        journal.records[job.key] = await asyncio.to_thread(scored, record, graders)

    with open_journal(out) as journal:
        for (_, label, _), record in journal.records.items():
            require_same(record["settings"], shared, str(out))
            if label in own:
                require_same(record["pattern_settings"], own[label], f"For {label}, {out}")
        # Questions are the outer loop, so that a run that is stopped leaves complete pairs.
        rounds = range(1, repeats + 1)
        jobs = [_Job(one, label, n) for one in asked for n in rounds for label in entries]
        due = [job for job in jobs if _is_due(journal, job)]
        kept = [job for job in jobs if not _is_due(journal, job)]
        _warn_of_edited_rows(journal, asked)
        for job in due:
            journal.records.pop(job.key, None)
        for label in competitors.keys() & {job.label for job in due}:
            load_models(competitors[label])
        try:
            _work_through([partial(rescore, job) for job in kept], concurrency, progress=False)
        finally:
            journal.rewrite()
        _work_through([partial(run, job) for job in due], concurrency, progress, len(kept))
        records = [journal.records[job.key] for job in jobs]
    return Report(records, [scorer.name for scorer in graders] or [CHECK])


def _name_of(given: Any) -> str:
    given = getattr(given, "func", given)  # A partial is known by its function.
    return given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)


def _default_concurrency(runnables: Iterable[Runnable[Any, Any]]) -> int:
    """Runs that share the embedded model would queue for it, and their times would mean little."""

    def is_local(runnable: Runnable[Any, Any]) -> bool:
        if setup := setup_of(runnable):
            return setup.is_free("")
        return bool((getattr(runnable, "config", None) or {}).get("metadata", {}).get(IS_FREE))

    return 1 if any(map(is_local, runnables)) else 4


def _blank(job: _Job) -> dict[str, Any]:
    return {
        "version": VERSION,
        "pattern": job.label,
        "repeat": job.repeat,
        **_about(job.question),
        "answer": None,
        "correct": None,
        "scores": {},
    }


def _about(question: Question) -> dict[str, Any]:
    return {
        "id": question.id,
        "question": question.question,
        "expected": question.answer,
        "aliases": list(question.aliases),
    }


def _updated(record: Record, question: Question) -> Record:
    """If the expected answer has been corrected since, the old scores go."""
    same = (record["expected"], record["aliases"]) == (question.answer, list(question.aliases))
    return cast(Record, {**record, **_about(question), "scores": record["scores"] if same else {}})


def _is_due(journal: Journal, job: _Job) -> bool:
    return job.key not in journal.records or not is_final(journal.records[job.key])


def _warn_of_edited_rows(journal: Journal, asked: Sequence[Question]) -> None:
    """A verdict cannot be worked out again, so a row that was edited is a new case."""
    stored = {r["case"]: (r["id"], r["question"]) for r in journal.records.values() if "case" in r}
    cases = {case.digest: case for case in asked if isinstance(case, Case)}
    others = {known for digest, known in stored.items() if digest not in cases}
    new = (case for digest, case in cases.items() if digest not in stored)
    if edited := [case for case in new if (case.id, case.question) in others]:
        warnings.warn(
            f"{len(edited)} of the rows differ from those that {journal.path} has for their "
            f"questions, and are run as new ones. The first: {edited[0].place}.",
            stacklevel=3,
        )


def _work_through(
    jobs: Sequence[Callable[[], Awaitable[None]]], concurrency: int, progress: bool, done: int = 0
) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=not (progress and jobs))
    runs = bar.add_task("Runs", total=done + len(jobs), completed=done)
    waiting, is_idle = iter(jobs), threading.Event()
    is_idle.set()

    async def worker() -> None:
        for job in waiting:
            await job()
            bar.advance(runs)

    async def work() -> None:
        is_idle.clear()
        # The stock pool has few threads, and waiting for one would count as a competitor's time.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(concurrency):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            is_idle.set()

    # On the core's own loop, so that this also works inside a notebook's.
    with bar:
        future = Blocking().detach(None, work)
        try:
            future.result()
        finally:
            future.cancel()
            is_idle.wait()  # Environments are closed before Ctrl-C ends the process.
