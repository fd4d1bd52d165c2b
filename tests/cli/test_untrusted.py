import json
from pathlib import Path

import pytest

from tests.cli.test_program import notes
from tests.cli.test_program import writes as writes

pytestmark = pytest.mark.sample(1)

TOOLS = ("--tools", "own_tools:both", "--read-only", "kind")
RUN = ("run", "Note it", *TOOLS, "-q")
GUARD, ALLOW = ("--untrusted", "kind"), ("--allow-untrusted", "note.text")
SOURCE = "note('fixed')\nanswer(note(kind(7)))"


@pytest.mark.parametrize(("typed", "noted"), [("y\n", ["fixed", "7"]), ("n\n", ["fixed"])])
def test_a_person_is_told_where_an_argument_came_from(cli, writes, typed, noted):
    writes(SOURCE)
    ran = cli(*RUN, *GUARD, stdin=typed)
    assert 'text = "7"\n    UNTRUSTED: may come from kind\n' in ran.err
    assert (ran.status, notes()) == (0 if typed == "y\n" else 1, noted)


def test_so_does_any_approval_of_a_program(cli, writes):
    writes(SOURCE)
    ran = cli(*RUN, "--pattern", "program", "--approve", "note", stdin="y\ny\n")
    assert 'text = "fixed"\n    from no tool' in ran.err
    assert 'text = "7"\n    may come from kind' in ran.err


def test_an_allowed_argument_needs_nobody(cli, writes):
    writes(SOURCE)
    assert cli(*RUN, *GUARD, *ALLOW).out == "noted 7\n"


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--pattern", "program:review_changes=true"]])
def test_an_operator_is_told_which_argument_needs_a_person(cli, writes, flags):
    writes(SOURCE)
    assert "as note.text may be untrusted and is not in --allow-" in cli(*RUN, *GUARD, *flags).err


def test_a_thread_keeps_its_guard(cli, writes):
    writes(f"note(kind(6))\n{SOURCE}")
    run = (*RUN, "--thread", "a")
    assert "nobody to ask" in cli(*run, *GUARD).err
    assert "cannot be changed" in cli(*run, *GUARD, *ALLOW).err
    assert (cli(*run, stdin="y\nn\n").status, notes()) == (1, ["6", "fixed"])
    assert "has run with --untrusted kind" in cli(*run).err
    assert cli(*run, *GUARD).out == "In words.\n"


def test_a_row_that_needs_approval_fails_and_says_why(cli, writes):
    writes("answer(note(kind(inputs['word'])))")
    ran = cli("run", "Note #input.word", "--inputs", "rows.csv", *TOOLS, *GUARD)
    assert "to ask: The agent asks to call note. Untrusted data from kind" in ran.err
    assert (ran.status, notes()) == (1, [])


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "noted"), [(GUARD, ["fixed"]), (GUARD + ALLOW, ["fixed", "7"])])
def test_eval_runs_program_under_the_guard(cli, writes, flags, noted):
    writes(SOURCE)
    Path("asked.jsonl").write_text(json.dumps({"question": "Note it", "answer": "7"}))
    assert (cli("eval", "asked.jsonl", *TOOLS, *flags).status, notes()) == (0, noted)
    for other in ("react", "create_agent"):
        ran = cli("eval", "asked.jsonl", *TOOLS, *flags, "--pattern", other)
        assert "Only the pattern program" in ran.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((*GUARD, "--pattern", "rewoo"), "rewoo takes no --untrusted"),
        ((*GUARD, "--pattern", 'program:untrusted=["note"]'), "Give it once"),
        ((*GUARD, "--allow-untrusted", "note"), "takes TOOL.ARGUMENT"),
        ((*GUARD, "--allow-untrusted", "note.body"), "Unknown argument of note"),
        (("--untrusted", "kinds"), "Unknown tool in untrusted"),
    ],
)
def test_a_guard_that_cannot_hold_is_refused_before_any_call(cli, model, flags, cause):
    assert (cause in cli(*RUN, *flags).err, model.requests) == (True, [])


def test_an_argument_from_an_untrusted_file_can_be_allowed(cli, writes):
    writes(*["answer(note(read_table('rows.csv')[0]['word']))"] * 2)
    run = (*RUN, "--untrusted-file", "rows.csv")
    assert (cli(*run).status, notes()) == (1, [])
    assert (cli(*run, *ALLOW).status, notes()) == (0, ["one"])
