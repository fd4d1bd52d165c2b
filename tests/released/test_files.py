"""Stored plan files, recipes and results open, and do what they did. `files.py` made them."""

import json
from dataclasses import replace

import pytest
from langgraph.types import Command

from agentgraphs import load_plan
from agentgraphs.evaluation import read_report
from tests.released.files import LEDGER_PROGRAM, PROGRAM, STEPS, competitors_model, evaluate_into
from tests.released.fixtures import recorded
from tests.released.scenarios import ALL, EXACT_VALUES, OLD_VALUES, OLD_VALUES_USED, TASK
from tests.released.threads import APPROVE, THREAD, Agent, database

ORDERS = ["order(quince)", "order(sorrel)", "order(tahini)"]

RELEASES = recorded("files")
since_0_3 = pytest.mark.parametrize(
    "folder", sorted(RELEASES.keys() - {"files_0_2"}), indirect=True
)


@pytest.fixture(
    params=[pytest.param(n, marks=() if n == "files_0_2" else pytest.mark.slow) for n in RELEASES]
)
def folder(request, tmp_path):
    for name, text in RELEASES[request.param].items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def only_recipe(folder, name):
    for path in folder.glob("*.py"):
        if path.stem != name:
            path.unlink()
    return folder


@pytest.mark.parametrize(
    ("release", "of_plans", "of_results", "of_recipe"),
    [("files_0_2", {1, 2, 3}, {1, 2}, 1), ("files_0_3", {4}, {2}, 2)],
)
def test_the_files_hold_every_format_version(release, of_plans, of_results, of_recipe):
    files = RELEASES[release]
    plans = [text for name, text in files.items() if name.endswith(".json")]
    lines = [line for name in files if name.endswith(".jsonl") for line in files[name].splitlines()]
    assert {json.loads(plan)["version"] for plan in plans} == of_plans
    assert {json.loads(line)["version"] for line in lines} == of_results
    assert files["restock.py"].startswith(f"# agentgraphs recipe {of_recipe}\n")


def test_saved_steps_run_without_a_planner(folder):
    agent = Agent(STEPS, None)
    output = agent.graph.invoke(load_plan(folder / "steps.json") | {"inputs": {"place": "cellar"}})
    first, *orders, last, solver = agent.calls
    assert (first, sorted(orders), solver) == ("low_stock(cellar)", ORDERS, "solver")
    assert last.startswith("price(")
    assert output["results"]["E2"]["value"] == ALL.split()


def test_an_escaped_reference_stays_text(folder):
    agent = Agent(STEPS, None)
    agent.graph.invoke(load_plan(folder / "escaped_steps.json"))
    assert agent.calls == ["price(yuzu)", "order(PRICE-yuzu in bin #E1)", "solver"]


def test_a_saved_program_runs_without_a_model(folder):
    agent = Agent(PROGRAM, None)
    output = agent.graph.invoke(load_plan(folder / "program.json"))
    assert (output["answer"], agent.calls) == (ALL, ["low_stock(larder)", *ORDERS])


def test_a_saved_program_gets_the_values_that_it_was_written_for(folder):
    output = Agent(LEDGER_PROGRAM, None).graph.invoke(
        load_plan(folder / "program_on_old_values.json")
    )
    assert (output["answer"], output["stop_reason"]) == (OLD_VALUES_USED, "done")


def test_a_saved_program_keeps_those_values_across_a_pause(folder):
    with database() as saver:
        graph = Agent(LEDGER_PROGRAM, saver, approve_tools=["order"]).graph
        assert graph.invoke(load_plan(folder / "program_on_old_values.json"), THREAD)[
            "__interrupt__"
        ]
        assert graph.invoke(Command(resume=APPROVE), THREAD)["answer"] == OLD_VALUES_USED


def test_a_learned_recipe_runs_by_name(folder):
    agent = Agent(PROGRAM, None, recipes=only_recipe(folder, "restock"))
    output = agent.graph.invoke({"task": TASK, "recipe": "restock", "inputs": {"place": "cellar"}})
    assert (output["answer"], agent.calls) == (ALL, ["low_stock(cellar)", *ORDERS])


@pytest.mark.parametrize("given", [{"recipe": "audit", "inputs": {"item": "sumac"}}, {}])
def test_a_recipe_gets_the_values_that_it_was_written_for(folder, given):
    choice = json.dumps({"call": {"recipe": "audit", "arguments": {"item": "sumac"}}})
    scenario = replace(LEDGER_PROGRAM, script={"chooser": choice, "confirm": "yes"})
    with database() as saver:
        agent = Agent(
            scenario, saver, recipes=only_recipe(folder, "audit"), approve_tools=["order"]
        )
        task = "Read the ledger, order an item, sumac, and stamp the ledger."
        output = agent.graph.invoke({"task": task, **given}, THREAD)
        output, _ = agent.finish(output["__interrupt__"], agent.graph.invoke)
    assert output["answer"] == f"{OLD_VALUES} RCPT-sumac {OLD_VALUES}"
    assert agent.calls.count("order(sumac)") == 1


@since_0_3
def test_a_newer_program_and_recipe_get_exact_values(folder):
    graph = Agent(LEDGER_PROGRAM, None, recipes=only_recipe(folder, "total")).graph
    output = graph.invoke(load_plan(folder / "program_on_exact_values.json"))
    assert output["answer"] == f"{EXACT_VALUES}RCPT-sorrel"
    output = graph.invoke({"task": TASK, "recipe": "total", "inputs": {"times": 2}})
    assert output["answer"] == "19.00"


def accuracy(report):
    means = {label: one.scores.values() for label, one in report.summaries.items()}
    return {label: score.mean for label, [score] in means.items()}


@pytest.mark.parametrize(("name", "runs"), [("answers", 4), ("repeats", 8), ("environment", 4)])
def test_results_read_back_and_are_not_run_again(folder, name, runs):
    path, model = folder / f"{name}.jsonl", competitors_model()
    for report in (read_report(path), evaluate_into(path, model)):
        assert (len(report.records), accuracy(report)) == (runs, {"rewoo": 0.5, "react": 1.0})
    assert model.calls == []


@pytest.mark.parametrize("name", ["answers", "repeats", "environment"])
def test_a_results_file_can_be_extended(folder, name):
    path, model = folder / f"{name}.jsonl", competitors_model()
    evaluate_into(path, model, [{"question": "Order yuzu.", "answer": "RCPT-yuzu", "item": "yuzu"}])
    assert all("Order yuzu." in call.text for call in model.calls)
    assert accuracy(read_report(path)) == pytest.approx({"rewoo": 1 / 3, "react": 2 / 3})


@since_0_3
def test_results_with_a_simulated_user_read_back_whole_and_are_not_run_again(folder):
    path, model = folder / "conversation.jsonl", competitors_model()
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [len(line["turns"]) for line in lines] == [2] * 4
    for report in (read_report(path), evaluate_into(path, model)):
        assert sorted(report.records, key=str) == sorted(lines, key=str)
        assert accuracy(report) == {"rewoo": 0.5, "react": 1.0}
    assert model.calls == []
