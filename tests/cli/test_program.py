import json
import shlex
import sys
from pathlib import Path

import pytest

from agentgraphs import load_plan, save_plan

pytestmark = pytest.mark.sample(1)

TOOLS = ("--tools", "own_tools:note", "-q")
RUN = ("run", "Note it", "--pattern", "program", *TOOLS)
EACH = ("run", "Note #input.word", "--pattern", "program", "--inputs", "rows.csv", *TOOLS)
ASKING = 'note("before")\nanswer(repr(ask_user("Which [one]?")))'


@pytest.fixture
def writes(model):
    """Have the model write these programs, and then reply in words."""

    def script(*sources):
        replies = iter(f"```python\n{source}\n```" for source in sources)
        model.reply = lambda _: next(replies, "In words.")

    Path("rows.csv").write_text("word,Net Weight\none,1\ntwo,0\nthree,4\n")
    script()
    return script


def notes():
    path = Path("notes.txt")
    return path.read_text().split() if path.exists() else []


def test_a_program_is_reviewed_and_each_call_approved(cli, writes):
    writes('for word in ["a", "b"]:\n    note(word)\nanswer("Done")')
    ran = cli(*RUN, "--review", "--approve", "note", stdin="y\ny\nn\n")
    assert "  2      note(word)" in ran.err
    assert "It may write with: note" in ran.err
    assert (ran.status, notes()) == (1, ["a"])


def test_a_program_is_edited_as_python_and_a_refused_edit_is_not_lost(cli, writes, monkeypatch):
    writes('answer(note("one"))')
    script = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); assert p.suffix == '.py'; "
    script += "t = p.read_text(); p.write_text(t.replace('nite', 'note') if 'nite' in t else "
    script += "t.replace('note', 'nite').replace('one', 'two'))"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))
    ran = cli(*RUN, "--review", stdin="e\ne\n")
    assert "That cannot be used" in ran.err
    assert ran.out == "noted two\n"


@pytest.mark.parametrize("typed", ["007", "[1, 2]", "null", ""])
def test_a_reply_is_text_as_typed(cli, writes, typed):
    writes(ASKING)
    ran = cli(*RUN, stdin=f"{typed}\n")
    assert "Which [one]?\n" in ran.err
    assert ran.out == f"{typed!r}\n"


def test_with_nobody_to_ask_the_question_is_the_output(cli, writes):
    writes(ASKING, ASKING)
    ran = cli(*RUN)
    assert (ran.status, ran.out) == (1, "Which [one]?\n")
    assert "not complete: nobody replied" in ran.err
    output = json.loads(cli(*RUN, "--json").out)
    assert (output["answer"], output["results"]["E1"]["value"]) == ("Which [one]?", "noted before")
    assert output["usage"]["tool_calls"] == 1


def test_a_question_on_a_thread_waits_for_its_reply(cli, writes):
    writes(ASKING)
    assert cli(*RUN, "--thread", "t").status == 1
    assert cli("run", "--thread", "t", *TOOLS, stdin="That\n").out == "'That'\n"
    assert notes() == ["before"]


def test_a_saved_program_picks_its_pattern_and_asks_no_model(cli, writes, model):
    writes('answer(note(inputs["word"]))')
    cli(*RUN, "--input", "word=one", "--save-plan", "p.json")
    assert cli("run", "--plan", "p.json", "--input", "word=two", *TOOLS).out == "noted two\n"
    assert "--input word=VALUE" in cli("run", "--plan", "p.json", *TOOLS).err
    assert len(model.requests) == 1


def test_a_saved_program_that_raises_fails_the_command(cli, writes):
    save_plan("Divide.", "answer(1 / 0)", "plan.json")
    assert cli("run", "--plan", "plan.json", *TOOLS).status == 1


def test_a_plan_of_the_other_kind_is_refused(cli, writes):
    save_plan("Note it", 'note("a")', "program.json")
    save_plan("Note it", [{"id": "E1", "tool": "note", "args": {"text": "a"}}], "steps.json")
    assert "holds a program" in cli("run", "--plan", "program.json", "--pattern", "rewoo").err
    assert "holds steps" in cli(*RUN, "--plan", "steps.json").err


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["print(1)", "answer(2)"], "took 2 programs"),
        (["answer(1 / 0)"], "ZeroDivisionError"),
        (["if len('a') > 1:\n    answer(1)"], "without calling answer"),
        ([ASKING], "no program ran to its end"),
        ([], "no program ran to its end"),
    ],
)
def test_a_run_that_cannot_be_reused_is_not_saved_or_run_for_other_rows(
    cli, writes, sources, cause
):
    for command in ([*RUN, "--save-plan", "p.json"], EACH):
        writes(*sources)
        ran = cli(*command)
        assert (ran.status, Path("p.json").exists()) == (1, False)
        assert cause in ran.err


def test_the_first_rows_program_runs_for_the_others(cli, writes, model):
    writes('answer(note(text=inputs["word"]))')
    ran = cli(*EACH, "--save-plan", "p.json")
    assert ran.out == "word=one: noted one\nword=two: noted two\nword=three: noted three\n"
    assert (ran.status, len(model.requests)) == (0, 1)
    assert load_plan("p.json")["saved_plan"].strip() == 'answer(note(text=inputs["word"]))'


@pytest.mark.parametrize(
    "source",
    [
        'answer(note("one"))  # From #input.word',
        'note(text="one")\nanswer(inputs["word"])',
        'word = "one"\nnote(word)\nanswer(inputs["word"])',
    ],
)
def test_a_program_that_holds_the_first_rows_value_is_refused(cli, writes, source):
    writes(source)
    ran = cli(*EACH)
    assert (ran.status, notes()) == (1, ["one"])
    assert "fits only the first row" in ran.err


def test_a_row_fails_if_its_program_raises_or_asks_but_not_if_it_copes(cli, writes):
    source = """\
try:
    calculator("1 / 0")
except Exception:
    weight = int(inputs.get("net_weight"))
answer(ask_user("So heavy?") if weight > 1 else 1 / weight)"""
    save_plan("Divide.", source, "p.json")
    ran = cli("run", "--plan", "p.json", "--inputs", "rows.csv")
    first, second, third = ran.out.splitlines()
    assert first == "net_weight=1: 1.0"
    assert "(line 5: ZeroDivisionError" in second
    assert third == "net_weight=4: ERROR: It stopped to ask: So heavy?"
    assert (ran.status, "3 rows, 2 failed" in ran.err) == (1, True)


@pytest.mark.slow
def test_an_mcp_tool_shows_its_result_type_and_counts_as_a_read(cli, writes, model):
    Path("shop.py").write_text('''
from fastmcp import FastMCP
from typing_extensions import TypedDict

server = FastMCP("shop")

class Order(TypedDict):
    cents: int

@server.tool(annotations={"readOnlyHint": True})
def orders() -> list[Order]:
    """All orders."""
    return [{"cents": 5}, {"cents": 7}]

server.run(show_banner=False)
''')
    servers = {"shop": {"command": sys.executable, "args": [str(Path("shop.py").resolve())]}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    writes('answer(sum(order["cents"] for order in orders()))')
    ran = cli(*RUN, "--mcp", "mcp.json", "--review", stdin="y\n")
    assert 'list[{"cents": int}]' in model.requests[0]["messages"][0]["content"]
    assert ("It only reads." in ran.err, ran.out) == (True, "12\n")
