"""Whatever happens to a thread, no write is made twice, unapproved, or after one that failed.

Each seed is a history of visits to one thread, each from a new process: new turns, decisions,
rewinds, kills, cancellations, and two callers at once. Durability is LangGraph's default.
`AGENTGRAPHS_TEST_HISTORIES` sets how many histories run on each database.
"""

import os
import random
import signal
from collections import Counter

import pytest

from agentgraphs import read_changes
from tests.durability import bank
from tests.durability.processes import exit_code_of, exit_codes_of_two
from tests.durability.safeguards import SAFEGUARDS
from tests.durability.victim import Job

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("AGENTGRAPHS_TEST_HISTORIES", 2 * len(bank.PATTERNS)))
VISITS = 8
# For each safeguard, histories that need it. Others are tried next, since some depend on a race.
TELLING_SEEDS = {
    "one caller wins": [1, 2, 3, 4, 5],
    "record before the call": [6, 36],
    "replay": [0, 2],
    "same turn after a rewind": [2, 3],
    "hold a repeat": [5, 7],
    "unknown outcome": [2, 6],
    "error results": [2, 3],
    "stop a plan": [2, 4],
    "stop a program after an edit": [23, 47],
    "rejection": [9, 21],
    "tell the next turn": [1, 2],
}


class Unsafe(AssertionError):
    pass


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_writes_are_safe_on_sqlite(tmp_path, seed):
    play(str(tmp_path / "threads.db"), tmp_path, seed)


@pytest.mark.server
@pytest.mark.parametrize("seed", range(HISTORIES, 2 * HISTORIES))
def test_writes_are_safe_on_postgresql(postgresql_url, tmp_path, seed):
    play(postgresql_url, tmp_path, seed)


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_it_fails_without_each_safeguard(tmp_path, safeguard):
    with pytest.raises(Unsafe):
        for seed in [*TELLING_SEEDS[safeguard], *range(48, 72)]:
            play(str(tmp_path / "threads.db"), tmp_path, seed, safeguard)


def play(database, folder, seed, removed=None):
    chance = random.Random(seed)
    pattern = bank.PATTERNS[seed % len(bank.PATTERNS)]
    job = Job(pattern, database, f"seed-{seed}", chance.random() < 0.5, durability="async")
    (log := folder / f"{seed}.log").touch()
    for number in range(VISITS):
        action = chance.choices(["go", "new", "rewind"], [7, 1, 2])[0]
        mishap = chance.choices([None, "kill", "cancel", "twice"], [5, 2, 1, 3])[0]
        if mishap == "twice" and number:
            visit = bank.Visit(job, seed, number, log, action, None, removed)
            codes = exit_codes_of_two(bank.run, visit)
        else:
            visit = bank.Visit(job, seed, number, log, action, mishap if number else None, removed)
            codes = [exit_code_of(bank.run, visit)]
        with job.saver() as saver:
            changes = read_changes(bank.build(visit, saver), job.config)
        if faults := [*faults_in(visit, changes)]:
            raise Unsafe(f"{faults[0]} {visit}")
        assert set(codes) <= {0, -signal.SIGKILL if mishap == "kill" else 0}, visit


def faults_in(visit, changes):
    """Hold the record, and the order of events, against the tools' own log."""
    seen, untold = {"made": [], "confirmed": [], "approved": []}, {}
    for event, *keys in visit.events():
        key = keys[0]
        if event == "started":
            planned = key.removesuffix("-edited")
            job, number = planned.split("-")
            if visit.tool_for(planned) == "wire" and key not in seen["approved"]:
                yield f"{key} started with no approval."
            if int(number) and f"{job}-{int(number) - 1}" not in seen["confirmed"]:
                yield f"{key} started, but the payment before it did not go as planned."
        elif event == "turn":
            untold.setdefault(key, {made.removesuffix("-edited") for made in seen["made"]})
        elif event == "prompted" and (missing := untold.pop(key, set()) - set(keys)):
            yield f"The model of a new turn was not told of {missing}."
        seen.get(event, []).append(key)

    for key, count in Counter(key.removesuffix("-edited") for key in seen["made"]).items():
        if count > 1:
            yield f"{key} was made {count} times."
    listed = [(change["args"]["key"], change["status"]) for change in changes]
    for key in seen["made"]:
        if (key, "ok") not in listed and (key, "unknown") not in listed:
            yield f"{key} was made, but the record has {listed}."
    for key, status in listed:
        if status == "ok" and key not in seen["confirmed"]:
            yield f"{key} is on record as ok, but the tool never confirmed it."
