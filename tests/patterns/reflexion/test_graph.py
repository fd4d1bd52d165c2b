import itertools
from contextvars import Context

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, Score, create_reflexion, create_rewoo, declare
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Where is the key?"}


@declare(read_only=True)
def look(place: str):
    """Look in a place."""
    return f"SEEN-{place}"


def never(answer):
    return Score(0, False, "Not there.")


def failing(**settings):
    """A graph whose every attempt fails, and the briefs that its actor gets."""
    briefs, numbers = [], itertools.count(1)
    actor = RunnableLambda(lambda brief: briefs.append(brief) or f"guess {len(briefs)}")
    model = ScriptedModel({"reflector": lambda call: f"LESSON-{next(numbers)}"})
    return create_reflexion(model, actor=actor, **{"evaluator": never} | settings), briefs


def test_the_second_attempt_has_the_lesson_and_none_of_the_firsts_observations(invoke):
    script = {
        "text_agent": [
            "Action: look[shed]",
            "Action: finish[shed]",
            "Action: look[hall]",
            "Action: finish[hall]",
        ],
        "judge": ["Critique: It is indoors.\nScore: 1", "Score: 10"],
        "reflector": ["Try the house."],
    }
    with ScriptedModel(script) as model:
        output = invoke(create_reflexion(model, [look]), TASK)
    _, _, _, reflector, *second = model.calls
    assert all(part in reflector.question for part in ("SEEN-shed", "It is indoors."))
    assert "Try the house." in second[0].question
    assert not any("shed" in call.text.replace("finished", "") for call in second)
    assert "SEEN-hall" in second[-1].question
    assert [attempt.get("lesson") for attempt in output["attempts"]] == ["Try the house.", None]
    assert [(step["id"], step["args"]["place"]) for step in output["steps"]] == [
        ("E1", "shed"),
        ("E2", "hall"),
    ]
    assert output["results"]["E2"]["value"] == "SEEN-hall"
    assert output["answer"] == "hall"


def test_a_first_pass_causes_no_reflection():
    graph, _ = failing(evaluator=lambda answer: True)
    assert graph.invoke(TASK)["usage"]["model_calls"] == 0


def test_after_four_failures_the_oldest_lesson_is_gone():
    graph, briefs = failing(max_trials=5, max_lessons=3)
    output = graph.invoke(TASK)
    assert "LESSON-1" in briefs[3]
    assert [n for n in range(1, 6) if f"LESSON-{n}" in briefs[4]] == [2, 3, 4]
    assert output["usage"]["model_calls"] == 4
    assert "guess" not in "".join(briefs)


def test_the_best_attempt_is_returned_and_not_the_last():
    values = iter([0.2, 0.7, 0.1])
    graph, _ = failing(evaluator=lambda answer: Score(next(values), False))
    assert graph.invoke(TASK)["answer"] == "guess 2"


def test_the_last_attempt_and_its_feedback_can_be_shown():
    graph, briefs = failing(show_last_attempt=True)
    graph.invoke(TASK)
    assert "guess 2" in briefs[2]
    assert "guess 1" not in briefs[2]
    assert "<result>Not there.</result>" in briefs[2]


def test_any_pattern_can_act_and_its_references_follow_their_steps():
    plan = "#E1 = look[shed]\n#E2 = look[#E1]"
    actor = create_rewoo(ScriptedModel([plan, "Answer: a", plan, "Answer: b"]), [look])
    seen = []
    evaluator = RunnableLambda(lambda attempt: seen.append(attempt) or False)
    graph = create_reflexion(ScriptedModel(["No."]), actor=actor, evaluator=evaluator, max_trials=2)
    output = graph.invoke(TASK)
    assert output["steps"][3]["args"] == {"place": "#E3"}
    assert list(seen[1]["results"]) == ["E3", "E4"]
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (5, 4)


def test_an_actor_that_cannot_plan_has_made_a_failed_attempt():
    actor = create_rewoo(ScriptedModel([*["#E1 = fly[up]"] * 3, "", "Answer: hall"]), [look])
    with ScriptedModel({"reflector": ["Only look."], "judge": ["Score: 10"]}) as model:
        output = create_reflexion(model, actor=actor).invoke(TASK)
    assert "fly" in output["attempts"][0]["feedback"]
    assert output["answer"] == "hall"


def test_rejecting_the_actors_plan_ends_the_run(thread):
    actor = create_rewoo(ScriptedModel(["#E1 = look[shed]"]), [look], review_plan=True)
    graph = create_reflexion(ScriptedModel([]), actor=actor, checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    assert graph.invoke(Command(resume={"type": "reject"}), thread)["stop_reason"] == "rejected"


def test_an_attempt_that_the_budget_cuts_short_does_not_replace_a_whole_one():
    replies = ["Action: finish[shed]", "Score: 0", "Look.", "Action: look[hall]"]
    graph = create_reflexion(ScriptedModel(replies), [look], budget=Budget(model_calls=5))
    output = graph.invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == ("shed", "budget")


def test_a_store_alone_shares_no_lesson(invoke):
    graph, briefs = failing(store=(store := InMemoryStore()), max_trials=2)
    for _ in range(2):
        invoke(graph, TASK)
    assert "LESSON-1" in briefs[1]
    assert briefs[2] == TASK["task"]
    assert store.list_namespaces() == []


def test_lessons_that_an_earlier_release_stored_are_reached_by_their_namespace():
    store, namespace = InMemoryStore(), ("agentgraphs", "reflexion")
    store.put(namespace, "lessons", {"lessons": ["Look in the hall."]})
    graph, _ = failing(store=store, namespace=namespace, max_trials=1, max_lessons=2)
    assert graph.invoke(TASK)["lessons"] == ["Look in the hall.", "LESSON-1"]
    assert graph.invoke(TASK)["lessons"] == ["LESSON-1", "LESSON-2"]
    assert [item.value["lessons"] for item in store.search(())] == [["LESSON-1"], ["LESSON-2"]]


def test_a_lesson_that_another_connection_stores_meanwhile_is_kept(tmp_path):
    path, namespace = str(tmp_path / "store.db"), ("o'neil",)

    class Overtaken(SqliteStore):
        def put(self, *args, **kwargs):
            with SqliteStore.from_conn_string(path) as other:
                model = ScriptedModel({"reflector": ["THEIRS"]})
                settings = {"evaluator": never, "max_trials": 1, "namespace": namespace}
                actor = RunnableLambda(lambda brief: "guess")
                graph = create_reflexion(model, actor=actor, store=other, **settings)
                Context().run(graph.invoke, TASK)  # A nested run would inherit this store.
            super().put(*args, **kwargs)

    with Overtaken.from_conn_string(path) as store:
        failing(store=store, namespace=namespace, max_trials=1)[0].invoke(TASK)
    with SqliteStore.from_conn_string(path) as store:
        reader, _ = failing(store=store, namespace=namespace, evaluator=lambda answer: True)
        assert sorted(reader.invoke(TASK)["lessons"]) == ["LESSON-1", "THEIRS"]


def test_a_namespace_leaves_longer_ones_and_other_items_alone():
    store = InMemoryStore()
    store.put(("team",), "profile", {"name": "Ada"})
    for namespace in [("team", "ada"), ("team",)]:
        graph, briefs = failing(store=store, namespace=namespace, max_trials=2, max_lessons=1)
        graph.invoke(TASK)
        assert briefs[0] == TASK["task"]
    assert len(store.search(())) == 3


def test_a_namespace_keeps_the_latest_lessons_across_threads(invoke):
    graph, briefs = failing(store=InMemoryStore(), namespace=("all",), max_trials=1, max_lessons=2)
    for _ in range(4):
        invoke(graph, TASK)
    assert [n for n in range(1, 5) if f"LESSON-{n}" in briefs[3]] == [2, 3]


def test_namespaces_keep_users_apart(invoke):
    graph, briefs = failing(store=InMemoryStore(), namespace=("lessons", "{user}"), max_trials=1)
    for user in ["ada@example.org", "ada", "ada@example.org"]:
        invoke(graph, TASK, {"configurable": {"user": user}})
    assert briefs[1] == TASK["task"]
    assert "LESSON-1" in briefs[2]
    assert "LESSON-2" not in briefs[2]
    with pytest.raises(ConfigError, match="needs 'user'"):
        invoke(graph, TASK)


@pytest.mark.parametrize("namespace", [None, ("team",)])
def test_a_store_from_outside_is_used_only_with_a_namespace(namespace):
    inner, briefs = failing(namespace=namespace, max_trials=2)
    builder = StateGraph(MessagesState).add_node("agent", inner).add_edge(START, "agent")
    builder.compile(store=InMemoryStore()).batch(
        [{"messages": ["Go."]}] * 2, {"max_concurrency": 1}
    )
    assert ("LESSON" in briefs[2]) == bool(namespace)


def test_a_namespace_without_a_store_is_an_error():
    with pytest.raises(ConfigError, match="needs a store"):
        failing(namespace=("lessons",))[0].invoke(TASK)


@pytest.mark.parametrize(
    "setting",
    [{"namespace": "abc"}, {"namespace": ("a.b",)}, {"actor": "react"}, {"max_trials": 0}],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        create_reflexion(**setting)
