import json
from pathlib import Path

import pytest

from tests.cli.test_program import notes
from tests.cli.test_program import writes as writes
from tests.program.recipes.store import recipe

pytestmark = pytest.mark.sample(1)

TOOLS = ("--tools", "own_tools:note", "-q")
RUN = ("run", "Note one", "--pattern", "program", *TOOLS)
BY_NAME = ("run", "--recipes", "book", "--recipe", "jot", *TOOLS)
JOT = recipe("jot(word: str, times: int = 1)", "Note a word.", "return note(word * times)")


@pytest.fixture
def book(model):
    Path("book").mkdir()
    Path("book/jot.py").write_text(JOT)


@pytest.mark.slow
@pytest.mark.parametrize("source", [("--thread", "a"), ("run.json",)])
def test_a_run_is_learned_and_then_chosen(cli, writes, model, source):
    writes("answer(note('one'))", f"{JOT}jot('one')")
    Path("run.json").write_text(cli(*RUN, "--thread", "a", "--json").out, "utf-16")
    learned = cli("learn", *source, "--into", "book")
    assert (learned.out.strip(), notes()) == (str(Path("book/jot.py")), ["one"])
    assert "Call: jot(word='one')" in learned.err
    model.reply = lambda _: json.dumps({"call": {"recipe": "jot", "arguments": {"word": "two"}}})
    assert cli("run", "Note two", "--recipes", "book", *TOOLS).out == "noted two\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (("--thread", "steps"), "not a run of the pattern program"),
        (("--thread", "other"), "has no thread 'other'"),
        (("--thread", "steps", "--db", "none.db"), "There is no none.db"),
        (("own_tools.py",), "not the output of one `run --json`"),
    ],
)
def test_learn_says_why_it_cannot(cli, source, cause):
    cli("run", "Sum", "--pattern", "rewoo", "--thread", "steps")
    ran = cli("learn", *source, "--into", "book")
    assert (ran.status, cause in ran.err, Path("book").exists()) == (1, True, False)


def test_by_name_it_asks_no_model(cli, book, model):
    assert cli(*BY_NAME, "--input", "word=a", "--input", "times=2").out == "noted aa\n"
    Path("rows.csv").write_text("Word,Times,Other\nb,3,x\nc,,y\n")
    ran = cli(*BY_NAME, "--inputs", "rows.csv")
    assert ran.out == "word=b, times=3: noted bbb\nword=c: noted c\n"
    assert (ran.status, model.requests) == (0, [])


def test_a_row_that_fails_costs_only_itself_and_asks_no_model(cli, book, model):
    Path("book/jot.py").write_text(JOT.replace("* times", "* (2 // times)"))
    Path("rows.csv").write_text("word,times\nb,0\nc,1\n")
    ran = cli(*BY_NAME, "--inputs", "rows.csv")
    assert "ZeroDivisionError" in ran.out
    assert (ran.status, notes(), model.requests) == (1, ["cc"], [])


def test_a_value_of_the_wrong_type_stops_every_row(cli, book):
    Path("rows.csv").write_text("word,times\nb,3\nc,often\n")
    ran = cli(*BY_NAME, "--inputs", "rows.csv")
    assert "line 3 has 'often', which is not a plain number" in ran.err
    assert (ran.status, notes()) == (1, [])


def test_a_boolean_may_be_typed_as_a_spreadsheet_writes_it(cli, book):
    Path("book/jot.py").write_text(recipe("jot(on: bool)", "Note it.", "return note(repr(on))"))
    assert cli(*BY_NAME, "--input", "on=FALSE").out == "noted False\n"


def test_a_thread_resumes_a_recipe_whose_file_has_changed(cli, book):
    command = (*BY_NAME, "--input", "word=a", "--thread", "a", "--approve", "note")
    assert cli(*command).status == 1
    Path("book/jot.py").write_text(JOT.replace("word * times", "'changed'"))
    assert cli(*command, stdin="y\n").out == "noted a\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--recipe", "jot"), "needs its folder"),
        (("--recipes", "book", "--pattern", "react"), "react takes no --recipes"),
        (("--recipes", "book", "--inputs", "rows.csv"), "as --recipe NAME"),
        (("--recipes", "cook"), "must be a folder"),
    ],
)
def test_flags_that_do_not_go_together(cli, book, flags, cause):
    assert cause in cli("run", "Note one", *flags).err
