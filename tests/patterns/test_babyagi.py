import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, create_babyagi, create_plan_execute
from agentgraphs.testing import ScriptedModel
from tests.patterns.test_plan_execute import DONE, TASK, Worker, statuses


def scripted(planned, created=(), ranked=()):
    """Once its replies are used, the model creates no task and names no order."""
    created, ranked = iter(created), iter(ranked)
    later = {"replan": lambda _: next(created, "None"), "prioritise": lambda _: next(ranked, "")}
    return ScriptedModel({"planner": planned, **later, **DONE})


def test_a_task_created_from_a_result_can_overtake_an_older_one(invoke):
    worker, model = (
        Worker(look="It is raining."),
        scripted("1. look\n2. walk", ["1. dress"], ["E3"]),
    )
    output = invoke(create_babyagi(model, executor=worker), TASK)
    assert worker.did == ["look", "dress", "walk"]
    assert "It is raining." in model.calls[1].question
    assert model.calls[1].question.endswith("Waiting:\n1. walk")
    assert (output["answer"], output["stop_reason"]) == ("done", "done")
    assert output["plan"] == "1. look\n2. dress\n3. walk"


@pytest.mark.parametrize(
    ("ranking", "order"),
    [
        ("E4, E2", ["tan", "red", "blue"]),
        ("4, 3, 2", ["tan", "blue", "red"]),
        ("1. Blue.\n2. tan\n3. a task of my own", ["blue", "tan", "red"]),
        ("E40, E1, e3, E3", ["blue", "red", "tan"]),
        ("I cannot say.", ["red", "blue", "tan"]),
    ],
)
def test_no_ranking_loses_changes_or_invents_a_task(ranking, order):
    worker = Worker()
    model = scripted("1. go\n2. red\n3. blue\n4. tan", ranked=[ranking])
    create_babyagi(model, executor=worker).invoke(TASK)
    assert worker.did == ["go", *order]


def test_a_task_that_is_done_or_waiting_is_not_added_again():
    worker = Worker()
    model = scripted("1. a\n2. b\n3. b", ["1. A.\n2. b\n3. c\n4. c"])
    create_babyagi(model, executor=worker).invoke(TASK)
    assert worker.did == ["a", "b", "c"]


def test_endless_creation_stops_at_the_cap_with_an_answer_and_the_queue_on_record():
    model = scripted("1. go", (f"1. left {n}\n2. right {n}" for n in range(99)))
    output = create_babyagi(model, executor=Worker(), max_rounds=3).invoke(TASK)
    assert [status for _, status in statuses(output)] == ["ok"] * 3 + ["skipped"] * 4
    assert (output["answer"], output["stop_reason"]) == ("done", "budget")


def test_a_queue_that_empties_in_the_last_round_is_done():
    output = create_babyagi(scripted("1. go"), executor=Worker(), max_rounds=1).invoke(TASK)
    assert output["stop_reason"] == "done"


def test_without_tools_a_round_is_three_calls_and_the_first_task_needs_no_planner():
    script = {"agent": lambda _: "ok", "replan": ["1. a\n2. b", "", ""], "prioritise": ["E2"]}
    model = ScriptedModel(script | DONE)
    output = create_babyagi(model, first_task="Make a\nlist").invoke(TASK)
    assert [call.prompt for call in model.calls[:3]] == ["agent", "replan", "prioritise"]
    assert statuses(output) == [("Make a list", "ok"), ("a", "ok"), ("b", "ok")]


def test_a_person_reviews_the_queue_whenever_it_changes(thread):
    worker, model = Worker(), scripted("1. a\n2. b", ["None", "1. c"])
    graph = create_babyagi(model, executor=worker, review_plan=True, checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    request = graph.invoke(Command(resume={"type": "approve"}), thread)["__interrupt__"][0].value
    assert [step["purpose"] for step in request["steps"]] == ["c"]
    assert graph.invoke(Command(resume={"type": "reject"}), thread)["stop_reason"] == "rejected"
    assert worker.did == ["a", "b"]


@pytest.mark.parametrize("setting", [{"max_rounds": 0}, {"first_task": " "}, {"executor": "react"}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        create_babyagi(ScriptedModel([]), **setting)


@pytest.mark.parametrize("create", [create_babyagi, create_plan_execute])
def test_replies_that_cannot_be_used_do_not_cost_the_work_done(create):
    script = {"planner": "1. a\n2. b", "agent": lambda _: "ok", "replan": lambda _: "1. Use #E99"}
    output = create(ScriptedModel(script | DONE)).invoke(TASK)
    assert (statuses(output), output["answer"]) == ([("a", "ok"), ("b", "ok")], "done")
