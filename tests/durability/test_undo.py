"""`kill -9` at each moment of an undo, and then `undo` again in another process."""

import asyncio
import itertools
import os
import signal
from pathlib import Path

import pytest

from agentgraphs import aundo, create_program, declare, read_changes, undo
from agentgraphs.core.runtime import ledger
from tests.durability.processes import exit_code_of, exit_codes_of_two
from tests.durability.victim import Job

pytestmark = pytest.mark.slow

MOMENTS = 5  # For each undo: its checkpoint, its entry, before and after its work, and its ending.


def build(saver, log=None, moment=lambda: None):
    def pay(amount: int):
        """Pay."""

    def take_back(args, value):
        moment()
        with Path(log).open("a") as lines:
            lines.write(f"{args['amount']}\n")
        moment()

    return create_program("local", [declare(pay, undo=take_back)], checkpointer=saver)


def paid(database, thread_id, is_async):
    job = Job("", database, thread_id, is_async, "sync")
    with job.saver() as saver:
        source = "pay(1)\npay(2)\npay(3)\nanswer('Paid.')"
        build(saver).invoke({"task": "Pay.", "saved_plan": source}, job.config)
    return job


def undoing(job, log, kill_at=None):
    ledger.HEARTBEAT_SECONDS, ledger.SILENCE_SECONDS = 1_000, 0.1
    moments = itertools.count()

    def moment():
        if next(moments) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(saver):
        for name in ("aput", "aput_writes") if job.is_async else ("put", "put_writes"):
            write = getattr(saver, name)
            setattr(saver, name, lambda *a, write=write, **k: (moment(), write(*a, **k))[1])
        return build(saver, log, moment)

    async def awaiting():
        async with job.saver(is_async=True) as saver:
            await aundo(watched(saver), job.config)

    if job.is_async:
        asyncio.run(awaiting())
    else:
        with job.saver() as saver:
            undo(watched(saver), job.config)


def racing(job, log, number, both):
    both.wait(30)
    undoing(job, log)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "threads.db")
    return request.getfixturevalue("postgresql_url")


@pytest.mark.parametrize("moment", range(MOMENTS))
@pytest.mark.parametrize("is_async", [False, True])
def test_no_kill_repeats_an_undo(database, tmp_path, moment, is_async):
    job, log = paid(database, tmp_path.name, is_async), tmp_path / "undone"
    assert exit_code_of(undoing, job, log, MOMENTS + moment) == -signal.SIGKILL
    assert exit_code_of(undoing, job, log) == 0
    with job.saver() as saver:
        oldest, cut_off, newest = read_changes(build(saver), job.config)
    assert "".join(log.read_text().split()) == ["321", "321", "3", "32", "32"][moment]
    assert newest["status"] == "undone"
    if moment < 2:  # The undo had not been recorded, and so had not begun.
        assert oldest["status"] == cut_off["status"] == "undone"
    else:
        assert oldest["status"] == cut_off["status"] == "ok"
        assert "may have been undone" in cut_off["undo_error"]


def test_two_processes_undo_each_change_once(database, tmp_path):
    job, log = paid(database, tmp_path.name, is_async=False), tmp_path / "undone"
    assert 0 in exit_codes_of_two(racing, job, log)
    assert log.read_text().split() == ["3", "2", "1"]
