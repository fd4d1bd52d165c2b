import json
from pathlib import Path

import openpyxl
import pytest

from agentgraphs import PlanError, save_plan
from agentgraphs.cli.reuse import plan_to_reuse

pytestmark = pytest.mark.sample(2)

REWOO = ("run", "--pattern", "rewoo")
TASK = "Double #input.n"
DOUBLE = [{"id": "E1", "tool": "calculator", "args": {"expression": "#input.n * 2"}}]


@pytest.fixture(autouse=True)
def _files(model):
    model.plan = "#E1 = calculator[#input.n * 2]"
    save_plan(TASK, DOUBLE, "double.json")
    Path("rows.csv").write_text("n\n1\n2\n3\n")


def planner_calls(model):
    return sum(request["messages"][0]["content"].startswith("Plan") for request in model.requests)


def test_a_saved_plan_runs_with_no_planner_and_the_solver_sees_the_input(cli, model):
    assert cli(*REWOO, TASK, "--input", "n=4", "--save-plan", "p.json", "-q").out == "8\n"
    assert cli("run", "--plan", "p.json", "--input", "n=21", "-q").out == "42\n"
    assert planner_calls(model) == 1
    assert "#input.n = 21" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("source", "plans"), [([TASK], 1), (["--plan", "double.json"], 0)])
def test_rows_share_one_plan_and_keep_their_order(cli, model, source, plans):
    ran = cli(*REWOO, *source, "--inputs", "rows.csv")
    assert (ran.status, ran.out) == (0, "n=1: 2\nn=2: 4\nn=3: 6\n")
    assert planner_calls(model) == plans
    assert ran.err.startswith(f"3 rows, 0 failed, {3 + plans} model calls")


@pytest.mark.parametrize(
    ("name", "content", "seen"),
    [
        ("a.csv", 'Report\n\nID;Net Weight\n1; 007\n;\n2;"[1, 2]"\n', ["'007'", "[1, 2]"]),
        ("a.jsonl", '{"net_weight": 1.5}\n\n{"net_weight": [0, "0"]}\n', ["1.5", "[0, '0']"]),
    ],
)
def test_values_reach_the_tool_as_they_were_written(cli, name, content, seen):
    Path(name).write_text(content)
    steps = [{"id": "E1", "tool": "kind", "args": {"value": "#input.net_weight"}}]
    save_plan("Show it", steps, "p.json")
    ran = cli("run", "--plan", "p.json", "--inputs", name, "--tools", "own_tools:kind", "--json")
    assert [json.loads(line)["answer"] for line in ran.out.splitlines()] == seen


def test_a_row_that_fails_does_not_stop_the_others(cli, model):
    usual = model.reply

    def refuse_two(request):
        if "#input.n = 2" in request["messages"][-1]["content"]:
            raise ValueError("refused")
        return usual(request)

    model.reply = refuse_two
    ran = cli("run", "--plan", "double.json", "--inputs", "rows.csv")
    first, second, third = ran.out.splitlines()
    assert (ran.status, first, third) == (1, "n=1: 2", "n=3: 6")
    assert second.startswith("n=2: ERROR")


def test_a_plan_that_holds_the_first_rows_value_is_not_reused(cli, model):
    model.plan = "#E1 = calculator[1 * 2]"
    ran = cli(*REWOO, TASK, "--inputs", "rows.csv")
    assert (ran.status, ran.out) == (1, "")
    assert "fits only the first row" in ran.err
    assert "uses #input.n" in cli(*REWOO, TASK, "--input", "n=1", "--save-plan", "p.json").err


def test_a_plan_is_not_reused_if_a_stand_in_did_only_part_of_a_steps_job():
    steps = [{"id": "E1", "superseded": "maybe"}, {"id": "E2"}]
    with pytest.raises(PlanError, match="step E1 did not work"):
        plan_to_reuse("adaptive", {"steps": steps, "replaced": {"E1": "E2"}})


def test_a_rejected_plan_is_not_saved(cli):
    ran = cli(*REWOO, TASK, "--input", "n=1", "--review", "--save-plan", "p.json", stdin="n\n")
    assert ran.status == 1
    assert not Path("p.json").exists()


@pytest.mark.parametrize(
    ("rows", "steps", "cause"),
    [
        ("m\n1\n", DOUBLE, "column named 'n'"),
        ("n\n", DOUBLE, "no rows"),
        ("n,m\n1,1\n,2\n", DOUBLE, "line 3 has no value for 'n'"),
        ("n,N\n1,2\n", DOUBLE, "2 columns named 'n'"),
        ("n\n1\n", [*DOUBLE, {"id": "E2", "tool": "gone"}], "Unknown tool 'gone'"),
    ],
)
def test_a_bad_table_or_plan_is_refused_before_any_row_runs(cli, model, rows, steps, cause):
    Path("rows.csv").write_text(rows)
    save_plan(TASK, steps, "p.json")
    ran = cli("run", "--plan", "p.json", "--inputs", "rows.csv")
    assert (ran.status, ran.out, model.requests) == (1, "", [])
    assert cause in ran.err


def seen_by_tool(cli, *flags):
    save_plan("Show it", [{"id": "E1", "tool": "kind", "args": {"value": "#input.n"}}], "p.json")
    ran = cli("run", "--plan", "p.json", "--tools", "own_tools:kind", "--json", *flags)
    return [json.loads(line)["results"]["E1"]["value"] for line in ran.out.splitlines()] or ran.err


@pytest.mark.parametrize("value", ["007", "1e3", "1.10", "12345678901234567890123", "true", "[01]"])
def test_a_typed_value_stays_as_it_was_typed(cli, value):
    assert seen_by_tool(cli, "--input", f"n={value}") == [repr(value)]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_row_whose_step_fails_is_counted(cli, flags):
    Path("rows.csv").write_text("n\n1\n1/0\n")
    ran = cli("run", "--plan", "double.json", "--inputs", "rows.csv", *flags)
    assert (ran.status, len(ran.out.splitlines())) == (1, 2)
    assert ran.err.startswith("agentgraphs: error: row 2 is not complete: E1 failed")
    assert "2 rows, 1 failed" in ran.err


@pytest.mark.parametrize(
    ("rows", "flags", "values"),
    [
        ("n;m\n1,250;a\n1.250,5 €;b", ["--decimal", "comma"], ["1.250", "1250.5 €"]),
        ("n;m\n1\u00a0250,5;a", ["--decimal", "comma"], ["1250.5"]),
        ("n;m\n1.2.2024;a\n007;b", ["--decimal", "comma"], ["1.2.2024", "007"]),
        ("n;m\n1,250;a", ["--decimal", "point"], ["1250"]),
        ("n;m\n1.250;a\n2.5;b", [], ["1.250", "2.5"]),
        ('n,m\n"1,250",a', [], ["1,250"]),
    ],
)
def test_numbers_are_read_as_their_writer_meant(cli, rows, flags, values):
    Path("rows.csv").write_text(rows, encoding="utf-8")
    assert seen_by_tool(cli, "--inputs", "rows.csv", *flags) == list(map(repr, values))


@pytest.mark.parametrize(
    ("rows", "value", "fix"),
    [
        ("n;m\n2;a\n1,250;b", "1,250", "--decimal comma"),
        ("n;m\n2;a\n-1.250 €;b", "-1.250 €", "--decimal comma"),
        ("n\tm\n2,5\ta\n1,250\tb", "1,250", "--decimal comma"),
        ("n\tm\n1 250,5\ta\n3,125\tb", "3,125", "--decimal comma"),
        ("n,m\n2,a\n1.23457E+17,b", "1.23457E+17", "as text"),
    ],
)
def test_a_doubtful_number_is_named_before_any_row_runs(cli, model, rows, value, fix):
    Path("rows.csv").write_text(rows, encoding="utf-8")
    message = seen_by_tool(cli, "--inputs", "rows.csv")
    assert f"line 3 has {value!r}" in message
    assert fix in message
    assert model.requests == []


def test_a_workbook_keeps_its_true_numbers_and_doubts_its_text(cli):
    book = openpyxl.Workbook()
    for cell in ("n", "2,5", "3,125", 1.125):
        book.active.append([cell])
    book.save("rows.xlsx")
    assert "row 3 has '3,125'" in seen_by_tool(cli, "--inputs", "rows.xlsx")
    seen = seen_by_tool(cli, "--inputs", "rows.xlsx", "--decimal", "comma")
    assert seen == ["'2.5'", "'3.125'", "'1.125'"]
