import asyncio
import json
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import Budget, ConfigError, InputError, ToolError, create_rewoo
from agentgraphs.evaluation import evaluate, judge
from agentgraphs.evaluation.records import open_journal
from agentgraphs.testing import ScriptedModel, tool_calls
from agentgraphs.tools import calculator

BOTH = ["react", "rewoo"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_each_run_leaves_a_whole_line_with_questions_as_the_outer_loop(sums, model, out):
    report = evaluate(sums, BOTH, model, [calculator], out=out, concurrency=1, limit=2)
    assert lines(out) == report.records
    order = [(line["expected"], line["pattern"]) for line in lines(out)]
    assert order == [("2", "react"), ("2", "rewoo"), ("4", "react"), ("4", "rewoo")]
    last = report.records[-1]
    assert (last["answer"], last["correct"], last["stop_reason"]) == ("4", True, "done")
    assert last["steps"][0]["args"] == {"expression": "2 + 2"}
    assert (last["results"]["E1"]["value"], last["usage"]["model_calls"]) == (4, 2)


def test_any_runnable_competes_and_has_its_usage_counted(sums, model):
    script = [tool_calls(("calculator", {"expression": "1 + 1"})), "2"]
    patterns = {
        "agent": create_agent(ScriptedModel(script), [calculator]),
        "model": ScriptedModel(["3"]),
        "function": lambda question: 2,
        "ours": create_rewoo(model, [calculator], checkpointer=InMemorySaver()),
    }
    summaries = evaluate(sums, patterns, limit=1).summaries.values()
    found = [(s.scores["contains"].mean, s.model_calls, s.tool_calls) for s in summaries]
    assert found == [(1, 2, 1), (0, 1, 0), (1, 0, 0), (1, 2, 1)]


def test_create_agent_is_stopped_if_it_would_loop_for_ever(sums, monkeypatch):
    monkeypatch.setattr("agentgraphs.evaluation.baseline.DEFAULT_MODEL_CALLS", 3)
    calls = [tool_calls(("calculator", {"expression": "1"})) for _ in range(5)]
    for number, reply in enumerate(calls):
        reply.tool_calls[0]["id"] = str(number)
    model = ScriptedModel(calls, tool_calling=True)
    [record] = evaluate(sums, ["create_agent"], model, [calculator], limit=1).records
    assert (record["stop_reason"], len(model.calls)) == ("budget", 3)


def test_create_agent_competes_by_name(sums):
    model = ScriptedModel([tool_calls(("calculator", {"expression": "1 + 1"})), "2"])
    [record] = evaluate(sums, ["create_agent"], model, [calculator], limit=1).records
    assert (record["correct"], record["usage"]["tool_calls"]) == (True, 1)


def test_runs_overlap_up_to_the_concurrency_even_inside_a_running_loop(sums):
    barrier = threading.Barrier(12, timeout=30)

    def meet(question):
        return barrier.wait()

    async def notebook_cell():
        return evaluate(sums, {"a": meet, "b": meet}, concurrency=12)

    assert {record["answer"] for record in asyncio.run(notebook_cell()).records} == set(
        map(str, range(12))
    )


def test_a_failing_question_keeps_its_cause_and_cost_and_ends_nothing(sums, solve):
    def reply(call):
        return "#E1 = abacus[2]" if "2 + 2" in call.text else solve(call.text, call.question)

    report = evaluate(sums, ["rewoo"], ScriptedModel(reply), [calculator])
    failed = report.records[1]
    assert (failed["error"]["cause"], failed["error"]["last_reply"]) == ("plan", "#E1 = abacus[2]")
    assert (failed["answer"], failed["correct"], failed["usage"]["model_calls"]) == (None, False, 3)
    assert report.summaries["rewoo"].failures == {"plan error": 1}


def test_a_run_that_lost_its_model_keeps_its_steps_and_is_repeated(sums, model, out):
    broken = ScriptedModel(["#E1 = calculator[1 + 1]", RuntimeError("down")])
    [record] = evaluate(sums, ["rewoo"], broken, [calculator], out=out, limit=1).records
    assert (record["error"]["cause"], record["results"]["E1"]["value"]) == ("model", 2)
    evaluate(sums, ["rewoo"], model, [calculator], out=out, limit=1)
    assert [line["answer"] for line in lines(out)] == ["2"]


def test_a_later_call_extends_the_file_and_repeats_nothing(sums, model, out):
    evaluate(sums, ["rewoo"], model, [calculator], out=out, limit=3)
    out.write_bytes(out.read_bytes()[:-40])  # As a kill in the middle of a write leaves it.
    evaluate(sums, BOTH, model, [calculator], out=out, limit=4)
    assert len(model.calls) == 2 * (8 + 1)
    report = evaluate(sums, BOTH, model, [calculator], out=out, skip=3, limit=1, scorers="f1")
    assert [record["expected"] for record in report.records] == ["8", "8"]
    assert (len(model.calls), len(lines(out))) == (18, 8)


def test_a_released_file_is_extended_with_questions_and_repeats(sums, model, out):
    released = Path(__file__).with_name("results_v1.jsonl").read_text().splitlines()[:2]
    out.write_text("\n".join(released))
    evaluate(sums, BOTH, model, [calculator], out=out, limit=2, repeats=2, scorers="number")
    assert lines(out)[:2] == list(map(json.loads, released))
    marks = sorted((line["version"], line.get("repeat")) for line in lines(out))
    assert (marks, len(model.calls)) == ([(1, None)] * 2 + [(2, 1)] * 2 + [(2, 2)] * 4, 2 * 6)


def test_a_judge_is_asked_again_only_if_the_expected_answer_changes(out):
    with ScriptedModel(["no", "yes"]) as referee, ScriptedModel(["Lyon"]) as model:
        verdicts = [
            evaluate([("Where?", right)], [model], scorers=judge(referee), out=out).records[0]
            for right in ("Paris", "Paris", "Lyon")
        ]
    assert [record["correct"] for record in verdicts] == [False, False, True]
    assert lines(out) == verdicts[-1:]


@pytest.mark.parametrize(
    "change",
    [
        {"tools": []},
        {"model": "openai:gpt-4o"},
        {"budget": Budget(steps=3)},
        {"instructions": "Be brief."},
        {"fail_tools": 0.5},
        {"settings": {"corpus": 2}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_results_under_other_settings_are_never_mixed_in(sums, model, out, change):
    given = {"model": model, "tools": [calculator], "out": out, "limit": 1}
    evaluate(sums, ["rewoo"], **given)
    before = out.read_bytes()
    with pytest.raises(
        ConfigError, match=f"{next(iter(change)).replace('settings', 'corpus')} was"
    ):
        evaluate(sums, ["react"], **given | change)
    assert out.read_bytes() == before


def test_a_label_cannot_pass_to_a_graph_that_is_set_up_differently(sums, model, out):
    evaluate(sums, {"mine": create_rewoo(model, [calculator])}, out=out, limit=1)
    with pytest.raises(ConfigError, match=r"For mine, .*tools was"):
        evaluate(sums, {"mine": create_rewoo(model)}, out=out)


@pytest.mark.parametrize(
    ("text", "message"),
    [("my notes", "not a result"), ('{"a": 1}\n', "not a result"), ('{"version": 3}', "Upgrade")],
)
def test_a_file_of_something_else_is_left_alone(sums, out, text, message):
    out.write_text(text)
    with pytest.raises(InputError, match=message):
        evaluate(sums, [str.upper], out=out)
    assert out.read_text() == text


def test_two_evaluations_cannot_share_a_file(sums, out):
    with open_journal(out), pytest.raises(ConfigError, match="Another evaluation"):
        evaluate(sums, [str.upper], out=out)


@pytest.mark.slow
def test_tools_fail_alike_in_every_pattern_at_any_concurrency(model, caplog):
    questions = [(f"What is {n} + 1?", n + 1) for n in range(20)]

    def failed(pattern, **settings):
        records = evaluate(
            questions, [pattern], model, [calculator], fail_tools=0.5, **settings
        ).records
        assert {record["usage"]["tool_calls"] for record in records} == {1}  # None is retried.
        return [record["results"]["E1"]["status"] == "failed" for record in records]

    luck = failed("rewoo", concurrency=1)
    assert 4 <= sum(luck) <= 16
    assert luck == failed("react", concurrency=8) != failed("rewoo", seed=1)
    assert not caplog.records


def test_a_call_that_is_made_again_gets_new_luck():
    def persist(question):
        for _ in range(30):
            with suppress(ToolError):
                return calculator.invoke("1 + 1")
        return "never"

    questions = [(f"Try {n}", 2) for n in range(8)]
    summary = evaluate(questions, [persist], fail_tools=0.7).summaries["persist"]
    assert summary.scores["contains"].mean == 1
    assert summary.tool_calls > 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"patterns": "rewoo"}, "list of patterns"),
        ({"patterns": ["rewoo", "rewoo"]}, "Two of the patterns"),
        ({"patterns": ["react:speed=9"]}, "Unknown setting of react"),
        ({"skip": 6}, "leaves none"),
        ({"limit": 0}, "limit must be"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"fail_tools": 20}, "probability"),
        ({"out": "results.csv"}, "JSON Lines"),
        ({"review_plan": True, "checkpointer": InMemorySaver()}, "paused for a person"),
    ],
)
def test_settings_that_cannot_work_are_refused(sums, model, given, message):
    with pytest.raises((ConfigError, InputError), match=message):
        evaluate(sums, **{"patterns": ["rewoo"], "model": model, "tools": [calculator]} | given)
