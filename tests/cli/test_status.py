"""A job that is not complete ends with status 1, and standard error says why."""

import logging
import re
from pathlib import Path

import pytest

from agentgraphs import create_program, parse_plan, save_plan
from agentgraphs.cli.outcome import shortfalls

pytestmark = pytest.mark.sample(1)

BANK = '''
import logging


def look_up(name: str) -> str:
    """Find an account."""
    if name == "nobody":
        raise LookupError("No such customer.")
    return name


def pay(account: str) -> str:
    """Pay into an account."""
    if account == "closed":
        raise ValueError("The account is closed.")
    return "paid"


def grumble() -> str:
    """Log as the library does."""
    logger = logging.getLogger("agentgraphs.part")
    logger.info("Routine.")
    logger.warning("Look \\x1b[2Jout.", exc_info=OSError("Disk full."))
    return "done"


tools = [look_up, pay, grumble]
'''
TOOLS = ("--tools", "bank.py:tools", "--read-only", "look_up", "-q")
CATCHING = "try:\n    pay(inputs['name'])\nexcept ValueError:\n    pass\nanswer('Done.')"
STEPS = "#E1 = look_up[#input.name]\n#E2 = pay[#E1]"


@pytest.fixture(autouse=True)
def _bank(model):
    Path("bank.py").write_text(BANK)


def run_plan(cli, plan, *flags):
    tools = {}
    exec(BANK, tools)
    save_plan("Pay.", parse_plan(plan, tools["tools"]) if plan == STEPS else plan, "plan.json")
    return cli("run", "--plan", "plan.json", *TOOLS, *flags)


@pytest.mark.parametrize("plan", [STEPS, CATCHING])
def test_a_job_that_is_done_ends_quietly(cli, plan):
    ran = run_plan(cli, plan, "--input", "name=ada")
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("plan", [STEPS, CATCHING])
def test_a_failed_write_fails_the_command(cli, plan):
    ran = run_plan(cli, plan, "--input", "name=closed")
    assert ran.status == 1 and ran.out
    assert (
        re.search("not complete: pay {.+} failed", ran.err) and "The account is closed." in ran.err
    )


@pytest.mark.parametrize("plan", [STEPS, CATCHING])
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_failed_write_fails_its_row(cli, plan, flags):
    Path("rows.csv").write_text("name\nada\nclosed\nbo\n")
    ran = run_plan(cli, plan, "--inputs", "rows.csv", *flags)
    [error] = [line for line in ran.err.splitlines() if line.startswith("agentgraphs: error")]
    assert (ran.status, len(ran.out.splitlines())) == (1, 3)
    assert "row 2 is not complete" in error and "The account is closed." in error


@pytest.mark.parametrize("flags", [["--input", "name=ada"], ["--inputs", "rows.csv"]])
def test_a_run_that_ends_in_an_error_names_the_writes_that_it_made(cli, model, flags):
    def refuse(_):
        raise ValueError("refused")

    model.reply = refuse
    Path("rows.csv").write_text("name\nada\n")
    ran = run_plan(cli, STEPS, *flags)
    assert ran.status == 1
    assert 'had already made these writes: pay {"account": "ada"}' in ran.err


def test_so_does_a_first_row_whose_plan_fits_no_other(cli, model):
    model.reply = lambda _: "```python\nanswer(pay('ada'))\n```"
    Path("rows.csv").write_text("name\nada\nbo\n")
    ran = cli("run", "Pay #input.name", "--inputs", "rows.csv", *TOOLS)
    assert (ran.status, ran.err.count("had already made")) == (1, 1)
    assert 'row 1 had already made these writes: pay {"account": "ada"}' in ran.err


def test_a_write_that_a_failed_read_kept_from_starting_fails_the_command(cli):
    ran = run_plan(cli, STEPS, "--input", "name=nobody")
    assert ran.status == 1
    assert "not complete: pay was skipped" in ran.err


@pytest.mark.parametrize("plan", [STEPS, "pay(look_up(inputs['name']))\nanswer('Done.')"])
@pytest.mark.parametrize("flags", [["--input", "name=ada"], ["--inputs", "rows.csv"]])
def test_a_limit_that_stops_the_job_fails_the_command(cli, plan, flags):
    Path("rows.csv").write_text("name\nada\n")
    ran = run_plan(cli, plan, *flags, "--max-tool-calls", "1")
    assert ran.status == 1
    assert "stopped at a limit" in ran.err


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        ([("a", "ok"), ("b", "rejected")], []),
        ([("a", "failed"), ("a", "ok")], []),
        ([("a", "ok"), ("a", "failed")], ['pay {"to": "a"} failed: Why.']),
        ([("a", "failed"), ("b", "ok")], ['pay {"to": "a"} failed: Why.']),
        ([("a", "unknown"), ("a", "ok")], ['pay {"to": "a"} may or may not have been made: Why.']),
    ],
)
def test_which_writes_count(changes, reasons):
    listed = [
        {"tool": "pay", "args": {"to": to}, "status": s, "error": "Why."} for to, s in changes
    ]
    output = {"changes": listed, "stop_reason": "done", "steps": [], "results": {}}
    assert shortfalls(create_program(), output) == reasons


def test_the_librarys_warnings_are_shown_however_logging_is_set_up(cli, caplog):
    caplog.set_level(logging.CRITICAL)  # A tool's module may do the like.
    ran = run_plan(cli, "answer(grumble())")
    assert ran.err == "agentgraphs: warning: Look [2Jout. (OSError: Disk full.)\n"


def test_an_error_quotes_the_line_that_failed(cli):
    ran = run_plan(cli, "rows = []\nassert rows\nanswer(1)")
    assert "line 2: AssertionError (at `assert rows`)" in ran.err
