"""The comparison of programs is fair only if every agent does the same work under one limit."""

import asyncio
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

with patch.object(sys, "path", [str(Path(__file__).parents[2] / "benchmarks"), *sys.path]):
    from program_cases import CASES, Service
    from programs import CONCURRENT, SEQUENTIAL, compare, seconds_taken
    from timing import bench

FILTER = CASES["Filter 8, then write"]


@pytest.mark.slow
@pytest.mark.parametrize("agent", CONCURRENT + SEQUENTIAL, ids=lambda agent: agent.name)
def test_each_agent_makes_exactly_the_calls_of_each_case(agent):
    pytest.importorskip(agent.package)
    with bench(agent.mode, sqlite=agent.sqlite) as way:
        for case in CASES.values():
            seconds_taken(agent, case, way, time_scale=0)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("rows = [get(key) for key in keys(8)]", "left out 1 calls and made 0 others"),
        (FILTER.sequential.replace("> 1", "> 2"), "left out 1 calls and made 1 others"),
        (f"{FILTER.sequential}\nget('c0')", "left out 0 calls and made 1 others"),
    ],
)
def test_a_run_that_makes_other_calls_gets_no_figure(source, error):
    with bench("invoke") as way, pytest.raises(RuntimeError, match=error):
        seconds_taken(CONCURRENT[0], FILTER._replace(sequential=source), way, time_scale=0)


def test_a_call_past_the_width_waits_for_an_earlier_one():
    async def first_to_end(width: int) -> str:
        get, *_ = Service(width).async_tools()
        calls = [asyncio.create_task(call) for call in (get("slow", 0.01), get("quick", 0))]
        return (await next(asyncio.as_completed(calls)))["key"]

    assert asyncio.run(first_to_end(1)) == "slow"
    assert asyncio.run(first_to_end(2)) == "quick"


def test_an_agent_that_is_not_installed_is_named_and_has_no_row(capsys):
    compare([CONCURRENT[0]._replace(name="Absent", package="no_such_package")], CASES, repeats=1)
    printed = capsys.readouterr().out
    assert "not measured: no_such_package" in printed
    assert "Absent" not in printed
