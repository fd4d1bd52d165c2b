"""No kill repeats a write of a reviewed program, or an undo.

Each seed is a generated program, which is approved and then undone by processes that are killed at
seeded moments. `AGENTGRAPHS_TEST_REVIEWED_KILLS` sets how many seeds run.
"""

import asyncio
import itertools
import json
import logging
import os
import random
import signal
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from langgraph.types import Command

from agentgraphs import aundo, declare, read_changes, undo
from agentgraphs.core.runtime import ledger
from tests.durability import victim
from tests.durability.processes import exit_code_of
from tests.durability.safeguards import remove
from tests.program.jobs import Store, Writer, in_plain_python
from tests.program.reviewing import WRITES, Job
from tests.program.shop import APPROVE

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("AGENTGRAPHS_TEST_REVIEWED_KILLS", "2"))
# For each safeguard, jobs that need it. Others are tried next, since moments may fall otherwise.
TELLING_SEEDS = {"replay": [1, 2], "undo once": [0, 3]}


class Unsafe(AssertionError):
    pass


@dataclass(frozen=True)
class Visit:
    """What one process does: `start` the job, `approve` it to its end, or `undo` it."""

    seed: int
    folder: Path
    action: str = ""
    kill_at: tuple[str, int] | None = None
    """A kind of moment, a tool's `call` or a `save` to the database, and how many pass first."""
    removed: str | None = None

    @property
    def job(self):
        database = str(self.folder / f"{self.seed}.db")
        return victim.Job("program", database, "1", bool(self.seed % 2), "async")

    @property
    def source(self):
        return Writer(self.seed, catches=False).program()

    def store(self):
        """In half of the jobs, the data changes during the first pause."""
        return Store(self.seed, version=int(self.action != "start" and self.seed % 4 < 2))

    def note(self, kind, entry):
        with (self.folder / f"{self.seed}.{kind}").open("a") as log:
            log.write(json.dumps(entry) + "\n")

    def noted(self, kind):
        (log := self.folder / f"{self.seed}.{kind}").touch()
        return [json.loads(line) for line in log.read_text().splitlines()]


def build(visit, saver, moment=lambda kind: None):
    store = visit.store()
    for tool, args in visit.noted("writes"):  # Bring the data to where the last process left it.
        with suppress(ValueError):
            getattr(store, tool)(**args)

    def on_write(made):
        visit.note("writes", made.call)
        moment("call")

    def reverse(args, value):
        moment("call")
        visit.note("undos", value["id"])
        moment("call")

    store.on_write = on_write
    tools = [declare(t, undo=reverse) if t.__name__ in WRITES else t for t in store.tools]
    asking = {"approve_tools": WRITES} if visit.seed % 5 == 4 else {"review_changes": True}
    return Job(visit.seed, visit.source, tools, checkpointer=saver, **asking).graph


def run(visit):
    logging.disable()
    ledger.SILENCE_SECONDS, ledger.HEARTBEAT_SECONDS = 0.3, 0.1
    remove(visit.removed)
    moments, config = defaultdict(itertools.count), visit.job.config

    def moment(kind):
        if (kind, next(moments[kind])) == visit.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(saver):
        for name in ("put", "put_writes", "aput", "aput_writes"):
            write = getattr(saver, name)
            setattr(saver, name, lambda *a, write=write, **k: (moment("save"), write(*a, **k))[1])
        return build(visit, saver, moment)

    async def awaiting(given):
        async with visit.job.saver(is_async=True) as saver:
            graph = watched(saver)
            return await (aundo(graph, config) if given == "undo" else graph.ainvoke(given, config))

    def call(given):
        if visit.job.is_async:
            return asyncio.run(awaiting(given))
        with visit.job.saver() as saver:
            graph = watched(saver)
            return undo(graph, config) if given == "undo" else graph.invoke(given, config)

    output = call({"start": {"task": "Go."}, "approve": None, "undo": "undo"}[visit.action])
    while visit.action == "approve" and (pauses := output.get("__interrupt__")):
        output = call(Command(resume={pause.id: APPROVE for pause in pauses}))


def play(folder, seed, removed=None):
    chance, after = random.Random(seed), Visit(seed, folder)
    expected, answers = in_plain_python(after.source, after.store())

    def visit(action, *kills):
        for kill_at in [*kills, None]:
            code = exit_code_of(run, Visit(seed, folder, action, kill_at, removed))
            assert code == 0 or (code == -signal.SIGKILL and kill_at is not None), (seed, action)
        with after.job.saver() as saver:
            return read_changes(build(after, saver), after.job.config)

    def some_moment(kind, calls):
        return kind, chance.randrange(1 + calls // 2 if kind == "call" else 4 + 3 * calls)

    visit("start")
    kinds = ["save", "save" if seed % 3 == 0 else "call"]
    changes = visit("approve", *(some_moment(kind, len(expected)) for kind in kinds))
    made = [tuple(call) for call in after.noted("writes")]
    # A write that a kill has left in doubt ends the program, as does an error of its own.
    is_whole = answers and all(change["status"] != "unknown" for change in changes)
    if made != (expected if is_whole else expected[: len(made)]) or len(made) > len(changes):
        raise Unsafe(f"Seed {seed} made {made}, and plain Python makes {expected}.")

    ids = [change["value"]["id"] for change in reversed(changes) if change["status"] == "ok"]
    changes = visit("undo", some_moment(chance.choice(["call", "save"]), len(ids)))
    undos, undone = after.noted("undos"), [c for c in changes if c["status"] == "undone"]
    if undos != ids[: len(undos)] or len(undos) - len(undone) not in (0, 1):
        raise Unsafe(f"Seed {seed} undid {undos} of {ids}, and records {len(undone)} as undone.")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_kill_repeats_a_write_or_an_undo(tmp_path, seed):
    play(tmp_path, seed)


@pytest.mark.parametrize(("safeguard", "seeds"), TELLING_SEEDS.items())
def test_it_fails_without_each_safeguard(tmp_path, safeguard, seeds):
    with pytest.raises(Unsafe):
        for seed in [*seeds, *range(100, 130)]:
            play(tmp_path, seed, safeguard)
