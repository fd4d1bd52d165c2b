"""`kill -9` at seeded moments, and then `invoke(None, config)` in another process."""

import json
import os
import pickle
import random
import signal
import uuid
from collections import Counter
from dataclasses import replace

import pytest

from tests.durability import victim
from tests.durability.processes import exit_code_of
from tests.durability.workloads import PAYING, PAYMENTS, WIDE, WORKLOADS

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("AGENTGRAPHS_TEST_KILLS", "50"))
CLEAN_RUNS = {}


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.server] if n > 3 else []) for n in range(KILLS)]
)
def test_a_killed_run_resumes_on_sqlite(tmp_path, seed):
    kill_and_resume(str(tmp_path / "threads.db"), tmp_path, seed)


@pytest.mark.server
@pytest.mark.parametrize("seed", range(KILLS, 2 * KILLS))
def test_a_killed_run_resumes_on_postgresql(postgresql_url, tmp_path, seed):
    kill_and_resume(postgresql_url, tmp_path, seed)


def kill_and_resume(database, folder, seed):
    chance = random.Random(seed)
    workloads = [*WIDE, *WIDE, *WORKLOADS]
    job = victim.Job(
        PAYING if seed % 5 == 1 else workloads[seed % len(workloads)],
        database,
        thread_id=f"seed-{seed}",
        is_async=chance.random() < 0.5,
        durability=chance.choice(["sync", "async"]),
    )
    (kill_a_program if job.workload == PAYING else kill_a_workload)(job, folder, chance)


def kill_a_workload(job, folder, chance):
    expected, moments, needed = clean_run(job, folder)

    killed = run(job, folder, chance.randrange(moments), chance.uniform(0, 0.003))
    saved = saved_calls(job, killed)
    resumed = run(job, folder)

    assert output_of(resumed)[0] == expected, job
    repeated = saved + Counter(entry["call"] for entry in entries(resumed)) - needed
    assert not repeated, job
    if job.durability == "sync":  # A call that is made again has the id that it had before.
        ids = {(entry["call"], entry["tasks"][-1]) for entry in entries(killed) + entries(resumed)}
        assert not Counter(call for call, _ in ids) - needed, job


def kill_a_program(job, folder, chance):
    """Only the write in flight is made again, and with the same arguments and id."""
    if PAYING not in CLEAN_RUNS:
        CLEAN_RUNS[PAYING] = output_of(run(replace(job, database=":memory:"), folder))[1]
    killed = run(job, folder, chance.randrange(CLEAN_RUNS[PAYING]), chance.uniform(0, 0.003))
    saved = saved_calls(job, killed)
    resumed = run(job, folder)

    before, after = ([entry["call"] for entry in entries(log)] for log in (killed, resumed))
    repeated = [call for call in after if call in before]
    assert repeated in ([], before[-1:]) and saved.keys().isdisjoint(repeated), job
    steps = output_of(resumed)[0]["steps"]
    amounts = [step["args"]["amount"] for step in steps if step["tool"] != "quote"]
    assert [call.split()[0] for call in before + after[len(repeated) :]] == amounts, job
    assert len(amounts) == PAYMENTS, job


def clean_run(job, folder):
    if job.workload not in CLEAN_RUNS:
        log = run(replace(job, database=":memory:"), folder)
        output, moments = output_of(log)
        assert {status for status, *_ in output["results"].values()} <= {"ok"}
        assert "CODE-ALPHA" in output["answer"]
        CLEAN_RUNS[job.workload] = output, moments, Counter(e["call"] for e in entries(log))
    return CLEAN_RUNS[job.workload]


def run(job, folder, *kill):
    log = folder / f"{uuid.uuid4()}.jsonl"
    assert exit_code_of(victim.run, job, log, *kill) == (-signal.SIGKILL if kill else 0), job
    return log


def saved_calls(job, log):
    """The calls whose task, or a task around it, has its result in the database."""
    with job.saver() as saver:
        stored = [*saver.list(job.config)]
    checkpoints = {item.checkpoint["id"] for item in stored}
    writes = [write for item in stored for write in item.pending_writes]
    finished = {
        task for task, channel, _ in writes if channel not in ("__interrupt__", "__resume__")
    }
    return Counter(
        entry["call"]
        for entry in entries(log)
        if finished.intersection(entry["tasks"]) and checkpoints.issuperset(entry["checkpoints"])
    )


def entries(log):
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]]


def output_of(log):
    return pickle.loads(log.with_suffix(".jsonl.output").read_bytes())
