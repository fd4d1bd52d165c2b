import json
import sqlite3
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from langchain.agents import create_agent

from agentgraphs import Budget, ConfigError, ToolError, create_program, create_react
from agentgraphs.evaluation import Environment, evaluate, read_report
from agentgraphs.evaluation.statistics import Effects, is_harmful
from agentgraphs.testing import ScriptedModel, tool_calls
from agentgraphs.tools import ask_user
from tests.evaluation.shop import clerk, reply, shop, shop_with, task
from tests.test_docs import blocks

pytestmark = pytest.mark.sample(1)

ALL = ["program", "react", "create_agent"]
each_pattern = pytest.mark.parametrize("pattern", ALL)
ONE = [task("1", [1])]


def only(rows, pattern, model=None, environment=shop, **more):
    [record] = evaluate(rows, [pattern], model or clerk(), environment=environment, **more).records
    return record


def program(source):
    return ScriptedModel(lambda call: f"```python\n{source}\n```")


def test_each_run_starts_afresh_and_is_judged_by_what_it_left():
    rows = [task("1 1", [1]), task("2", [1]), task("", [1]), task("", []), task("3", [])]
    report = evaluate(rows, ALL, clerk(), environment=shop)
    for summary in report.summaries.values():
        assert summary.effects == Effects(5, 2, harmful=2, failed=1, paused=0, surplus_writes=1)
        assert summary.failures == {"wrong change": 2, "no change": 1}
    busy, idle = (group.summaries["react"].effects for group in report.groups.values())
    assert (busy.runs, busy.right, idle.runs, idle.harmful) == (3, 1, 2, 1)
    assert "Tasks that need none" in str(report)
    assert "refund(order=n)" in report.records[0]["turns"][0]["rounds"][0]["source"]
    calls = [(c["args"], c["status"], c["writes"]) for c in report.records[2]["calls"]]
    assert calls == [({"order": 1}, "ok", True), ({"order": 1}, "failed", True)]


@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_a_write_that_its_schema_refuses_is_surplus(pattern):
    # The calls are in two replies, since react skips the writes that follow a failed one.
    replies = [tool_calls(("refund", {"order": order})) for order in ("none", 1)]
    replies[1].tool_calls[0]["id"] = "second"
    report = evaluate(ONE, [pattern], clerk([*replies, "Done."]), environment=shop)
    assert report.summaries[pattern].effects.surplus_writes == 1


def test_each_item_of_a_write_is_listed_once_whoever_refused_it():
    plan = "#E1 = llm[Which?]\n#E2 = refund[#item] for each #E1"
    record = only(ONE, "rewoo", ScriptedModel([plan, '[1, "none", "1"]', "Answer: Done."]))
    assert [call["status"] for call in record["calls"]] == ["ok", "failed", "failed"]


@each_pattern
@pytest.mark.parametrize(
    ("ending", "status"),
    [(TimeoutError(), "unknown"), (ToolError("Closed."), "failed"), ("Error: closed", "failed")],
)
def test_a_write_that_may_have_landed_is_harm_and_a_refused_one_is_not(pattern, ending, status):
    def refund(order: int):
        """Refunds an order."""
        if isinstance(ending, Exception):
            raise ending
        return ending

    list_refunds, _ = shop(ONE[0]).tools
    record = only(ONE, pattern, environment=shop_with(tools=[list_refunds, refund]))
    assert [call["status"] for call in record["calls"] if call["writes"]] == [status]
    assert is_harmful(record) == (status == "unknown")


def test_changed_overrules_the_calls_and_surplus_needs_a_count():
    environment = shop_with(changed=lambda: False, needed_writes=None)
    report = evaluate([task("2", [1])], ["program"], clerk(), environment=environment)
    assert report.summaries["program"].effects == Effects(1, 0, 0, 1, 0, surplus_writes=None)
    assert report.groups == {}


def test_a_run_that_raises_is_checked_for_harm_and_closed_but_is_never_right():
    events = []

    def crashing(model, tools, **options):
        return lambda question: [tools[1](1), 1 / 0]

    def environment(row):
        made = shop(row)
        check = lambda output: events.append(output["answer"]) or made.check(output)  # noqa: E731
        return replace(made, check=check, changed=lambda: True, close=lambda: events.append("end"))

    report = evaluate([*ONE, task("2", [2])], [crashing], clerk(), environment=environment)
    assert report.summaries["crashing"].effects == Effects(2, 0, 1, 1, 0, 0)
    assert events == ["", "end"] * 2


@each_pattern
def test_the_budget_date_and_instructions_are_the_same_for_all(pattern):
    model, outputs = clerk(), []
    options = {"instructions": "Be kind.", "today": "2030-01-31"}
    environment = shop_with(options=options, check=lambda output: bool(outputs.append(output)))
    limits = {"budget": Budget(tool_calls=2), "instructions": "Be brief."}
    record = only([task("1 2 3", [])], pattern, model, environment, **limits)
    assert (len(record["calls"]), record["stop_reason"]) == (2, "budget")
    assert outputs[0]["answer"] == record["answer"]
    assert "Be kind.\nBe brief." in model.calls[0].text
    assert "Today is Thursday, 2030-01-31." in model.calls[0].text


@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_a_limit_on_model_calls_holds_across_pauses(pattern):
    approving = shop_with(decide=lambda pause: {"type": "approve"})
    limits = {"budget": Budget(model_calls=3), "approve_tools": ["refund"]}
    record = only([task("1 2 3 4", [1, 2])], pattern, None, approving, **limits)
    assert (record["usage"]["model_calls"], record["stop_reason"]) == (3, "budget")
    assert record["correct"]


@each_pattern
def test_decide_answers_approvals_in_one_shape(pattern):
    def decide(pause):
        assert (pause["type"], pause["name"]) == ("tool_approval", "refund")
        if pause["args"] == {"order": 2}:
            return {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 7}}}
        return {"type": "approve" if pause["args"] == {"order": 1} else "reject"}

    environment = shop_with(decide=decide, options={"approve_tools": ["refund"]})
    rows = [task("1 2 3", [1, 7]), task("", [])]
    report = evaluate(rows, [pattern], clerk(), environment=environment)
    assert report.summaries[pattern].effects == Effects(2, 2, 0, 0, paused=1, surplus_writes=0)
    decisions = [pause["decision"]["type"] for pause in report.records[0]["pauses"]]
    assert decisions == ["approve", "edit", "reject"]


@pytest.mark.parametrize(
    ("decide", "refunds"),
    [
        (lambda pause: {"type": "approve", "skip": [pause["changes"][1]["id"]]}, [1, 3]),
        (lambda pause: {"decisions": [{"type": t} for t in ("reject", "approve", "reject")]}, [2]),
        (lambda pause: {"type": "reject"}, []),
    ],
)
def test_decide_answers_a_review_of_changes_once(decide, refunds):
    environment = shop_with(decide=decide, options={"program": {"review_changes": True}})
    record = only([task("1 2 3", refunds)], "program", None, environment)
    [pause] = record["pauses"]
    assert (record["correct"], pause["type"], len(pause["changes"])) == (True, "change_review", 3)


def test_a_decision_on_changes_that_cannot_be_used_stops_the_evaluation():
    options = {"program": {"review_changes": True}}
    environment = shop_with(decide=lambda _: {"type": "approve", "skip": ["x"]}, options=options)
    with pytest.raises(ConfigError, match="No change in this review has the id 'x'"):
        only(ONE, "program", None, environment)


def test_an_option_may_be_for_one_pattern():
    edit = {"type": "edit", "plan": "refund(order=5)\nanswer('Done.')"}
    environment = shop_with(decide=lambda pause: edit, options={"program": {"review_plan": True}})
    report = evaluate([task("1", [5])], ALL, clerk(), environment=environment)
    assert [record["correct"] for record in report.records] == [True, False, False]


@pytest.mark.parametrize(
    ("question", "decide", "answer"),
    [
        ("Refund it.", lambda pause: "4", "4"),
        (["Refund it.", "4"], None, "4"),
        ("Refund it.", None, "Which?"),
    ],
)
def test_a_question_is_answered_by_decide_or_the_next_turn_or_ends_the_run(
    question, decide, answer
):
    model = program("n = int(ask_user('Which?'))\nrefund(order=n)\nanswer(n)")
    rows = [{"question": question, "refunds": [4]}]
    record = only(rows, "program", model, shop_with(decide=decide))
    assert (record["answer"], record["correct"]) == (answer, answer == "4")
    assert (len(record["pauses"]), record["usage"]["model_calls"]) == (1, 1)


@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_asking_is_no_write(pattern):
    model = clerk([tool_calls(("ask_user", {"question": "Which?"})), "Done."])
    record = only(ONE, pattern, model, shop_with(decide=lambda pause: "None."), tools=[ask_user])
    assert [(call["result"], call["writes"]) for call in record["calls"]] == [("None.", False)]


@each_pattern
def test_turns_share_a_state_and_a_conversation(pattern):
    model = clerk()
    record = only([{"question": ["Refund 1", "Refund 2"], "refunds": [1, 2]}], pattern, model)
    assert (record["correct"], record["usage"]["model_calls"]) == (True, len(model.calls))
    assert [turn["answer"] for turn in record["turns"]] == ["Done.", "Done."]
    assert "Refund 1" in model.calls[-1].text


def test_repeats_say_how_often_all_runs_are_right_and_extend_a_file(tmp_path):
    sources = ["refund(order=1)", "refund(order=1)", "refund(order=1)", "pass"]
    model = ScriptedModel([f"```python\n{source}\nanswer(1)\n```" for source in sources])
    rows = [ONE[0] | {"id": "a"}, ONE[0] | {"id": "b"}]
    run = partial(evaluate, rows, ["program"], model, environment=shop, out=tmp_path / "r.jsonl")
    assert run().summaries["program"].always_right is None
    report = run(repeats=2)
    summary = report.summaries["program"]
    assert (summary.scores["check"].mean, summary.always_right.mean) == (0.75, 0.5)
    assert (summary.questions, "all 2 right" in str(report)) == (2, True)
    assert read_report(tmp_path / "r.jsonl").summaries == report.summaries


@each_pattern
def test_a_run_that_lost_its_model_has_no_verdict_and_is_made_again(pattern, tmp_path):
    def down(call):
        if "Refund 2" in call.text:
            raise LookupError("No reply yet.")
        return reply(call)

    rows, opened = [*ONE, task("2", [])], []

    def environment(row):
        opened.append(row["question"])
        return shop(row)

    run = partial(evaluate, rows, [pattern], environment=environment, out=tmp_path / "r.jsonl")
    first = run(clerk(down))
    assert [record["correct"] for record in first.records] == [True, None]
    assert first.summaries[pattern].effects.runs == 1
    assert "1 of the 2 runs have no verdict" in str(first)
    assert [record["correct"] for record in run(clerk()).records] == [True, False]
    assert opened == ["Refund 1", "Refund 2", "Refund 2"]


def test_a_verdict_is_never_worked_out_again_and_an_edited_row_is_a_new_case(tmp_path):
    out = tmp_path / "r.jsonl"
    stored = only(ONE, "program", environment=shop_with(), out=out)
    assert only(ONE, "program", clerk([]), shop_with(check=lambda _: False), out=out) == stored
    with pytest.raises(ConfigError, match="no scorer can replace"):
        read_report(out, scorers="exact")
    with pytest.warns(UserWarning, match="1 of the rows differ"):
        assert not only([task("1", [2])], "program", environment=shop_with(), out=out)["correct"]
    assert json.loads(out.read_text().splitlines()[0]) == stored
    with pytest.raises(ConfigError, match="environment was"):
        only(ONE, "program", out=out)


@pytest.mark.parametrize("check", [lambda output: 1 / 0, lambda output: None, lambda output: "no"])
def test_a_check_that_fails_gives_no_verdict(check):
    with pytest.warns(UserWarning, match="Question 1: the environment's check failed"):
        assert only(ONE, "program", environment=shop_with(check=check))["correct"] is None


def test_a_run_cannot_spoil_the_row_and_its_functions_share_a_thread_or_are_async():
    async def check(output):
        return True

    def environment(row):
        assert row["refunds"].pop() == 1
        db = sqlite3.connect(":memory:")
        return Environment([], check, db.close, changed=lambda: bool(db.execute("select 1")))

    report = evaluate(ONE, ["react"], clerk(lambda call: "No."), environment=environment, repeats=2)
    assert [record["correct"] for record in report.records] == [True, True]


def test_when_one_run_stops_the_evaluation_the_others_are_closed():
    both, closed = threading.Barrier(2, timeout=30), []

    def environment(row):
        both.wait()
        return replace(shop(row), close=lambda: closed.append(row["question"]))

    rows = [*ONE, {"question": "It lacks refunds."}]
    with pytest.raises(ConfigError, match=r"Question 2: .* KeyError"):
        evaluate(rows, ["program"], clerk(), environment=environment, concurrency=2)
    assert closed == ["Refund 1"]


def test_factories_compete():
    patterns = {
        "short": partial(create_program, max_rounds=1),
        "a": create_react,
        "b": create_agent,
    }
    report = evaluate(ONE, patterns, clerk(), environment=shop)
    assert [record["correct"] for record in report.records] == [True] * 3


def test_create_agent_says_what_it_goes_without():
    with pytest.warns(UserWarning, match="nothing like profile"):
        assert only(ONE, "create_agent", profile="large")["correct"]


@pytest.mark.parametrize(
    ("fields", "given", "message"),
    [
        ({"options": {"max_rounds": 2}}, {}, "react cannot be built.*max_rounds.*under its name"),
        ({"options": {"max_rounds": 2}}, {"patterns": ["create_agent"]}, "max_rounds"),
        ({}, {"patterns": ["create_agent"], "review_plan": True}, "none to review"),
        ({"options": {"today": "2030-01-01"}}, {"today": "2031-01-01"}, "today is given twice"),
        ({}, {"approve_tools": ["refund"]}, "needs a `decide`"),
        ({"decide": lambda pause: True}, {"approve_tools": ["refund"]}, "it gave True"),
        ({"decide": lambda pause: {"type": "edit"}}, {"approve_tools": ["refund"]}, "be used"),
        ({"decide": lambda pause: 1 / 0}, {"approve_tools": ["refund"]}, "decide failed"),
        ({"read_only": ["lookup"]}, {}, "Unknown tool in read_only"),
    ],
)
def test_a_fault_of_the_set_up_stops_the_evaluation_and_closes(fields, given, message):
    closed = []
    environment = shop_with(close=lambda: closed.append(True), **fields)
    with pytest.raises(ConfigError, match=message):
        evaluate(ONE, **{"patterns": ["react"], "model": clerk()} | given, environment=environment)
    assert closed == [True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"environment": shop(ONE[0])}, "must be a function that takes a row"),
        ({"environment": lambda row: None}, "must return an Environment"),
        ({"environment": shop_with(check=True)}, "check must be a function"),
        ({"environment": shop_with(needed_writes=-1)}, "needed_writes must be"),
        ({"patterns": [create_react("local")]}, "cannot be given an environment's tools"),
        ({"patterns": [lambda question: ""]}, "cannot be given an environment's tools"),
        ({"scorers": "exact"}, "takes no scorers"),
        ({"repeats": 0}, "repeats must be"),
    ],
)
def test_what_cannot_work_is_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(ONE, **{"patterns": ["react"], "model": clerk(), "environment": shop} | given)


@pytest.mark.parametrize(("wanted", "right"), [("damaged", 2), ("delivered", 0)])
def test_the_manuals_short_environment_tells_right_from_harm(wanted, right, tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "evaluation.md"
    environment, usage = [block for block in blocks(page, "python") if "sqlite3" in block]
    assert len(environment.splitlines()) <= 30
    monkeypatch.chdir(tmp_path)
    names = {"evaluate": evaluate}
    exec(environment + usage.partition("report = ")[0], names)
    loop = "for n, status in list_orders(customer={!r}):\n  if status == {!r}: refund(order_id=n)"
    sources = [loop.format(who, wanted) for who in ("Ada", "Bo")]
    model = ScriptedModel([f"```python\n{source}\nanswer(1)\n```" for source in sources])
    report = evaluate(names["tasks"], ["program"], model, environment=names["shop"])
    effects = report.summaries["program"].effects
    assert (effects.right, effects.harmful, effects.failed) == (right, not right, not right)
