"""The bulk job's figures that do not depend on the machine."""

import sys
from pathlib import Path
from unittest.mock import patch

import pytest

FOLDER = str(Path(__file__).parents[2] / "benchmarks")
with patch.object(sys, "path", [FOLDER, *sys.path]):
    from agent_programs import AGENTS, bill, clean_run, faults_across_a_kill

PLAIN, OURS, *_ = AGENTS


def test_the_bill_discounts_what_a_prompt_shares_with_the_last():
    assert bill([["a" * 400], ["a" * 400, "b" * 40]], ["c" * 4, "d" * 4]) == 100 + 10 + 10 + 2 * 5


@pytest.mark.slow
def test_programs_cost_at_most_a_tenth_and_make_each_write_once_and_approved(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)  # The process that is killed imports the benchmark.
    assert clean_run(OURS).bill <= clean_run(PLAIN).bill / 10
    assert faults_across_a_kill(OURS) == (0, 0, 0)
