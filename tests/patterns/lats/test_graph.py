import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, Score, create_lats, declare
from agentgraphs.patterns.lats.monte_carlo import back_up, select, uct
from agentgraphs.patterns.shared.tree import new_node, new_root
from agentgraphs.testing import ScriptedModel, tool_calls

TASK = {"task": "Where is the key?"}


@declare(read_only=True)
def look(place: str):
    """Look in a place."""
    return f"SEEN-{place}"


def grown(*branches):
    """A tree from (parent's number, value, visits) triples."""
    tree = [new_root("task") | {"visits": sum(v for p, _, v in branches if not p)}]
    for parent, value, visits in branches:
        tree[parent]["expanded"] = True
        tree.append(new_node(len(tree), tree[parent], "") | {"value": value, "visits": visits})
    return tree


def by_observation(replies):
    """A sampler whose replies depend on the last thing that its branch saw."""
    queues = {place: iter(texts) for place, texts in replies.items()}

    def sample(call):
        place = call.question.partition("SEEN-")[2].partition("</result>")[0]
        return f"Thought: Hmm.\nAction: {next(queues[place])}"

    return sample


def prefer_shed(call):
    return "Score: 9" if "SEEN-shed" in call.question else "Score: 4"


def test_selection_descends_and_does_not_compare_across_levels():
    tree = grown((0, 0.9, 1), (0, 0.1, 1), (2, 1.0, 1), (1, 0.3, 1))
    assert select(tree, exploration=0, max_depth=5)["id"] == "N4"


def test_exploration_turns_to_the_less_visited():
    tree = grown((0, 0.6, 20), (0, 0.5, 1))
    assert [select(tree, weight, max_depth=5)["id"] for weight in (0, 1)] == ["N1", "N2"]


def test_selection_skips_branches_that_are_used_up():
    tree = grown((0, 0.9, 1), (0, 0.1, 1), (1, 0.9, 1))
    assert select(tree, exploration=0, max_depth=2)["id"] == "N2"
    assert select(tree, exploration=0, max_depth=1) is None


def test_backup_gives_each_shared_ancestor_the_mean_once():
    root, shared, *_ = back_up(grown((0, 0.9, 0), (1, 1, 0), (1, 0, 0)), {"N2": 1.0, "N3": 0.0})
    assert [(node["visits"], node["value"]) for node in (root, shared)] == [(2, 0.5)] * 2
    assert uct(shared, root, exploration=0) == 0.5


def test_after_the_best_branch_fails_a_sibling_is_expanded_with_its_lesson(invoke):
    sampler = by_observation(
        {
            "": ["look[shed]", "look[hall]"],
            "shed": ["finish[shed]"] * 2,
            "hall": ["look[drawer]"] * 2,
            "drawer": ["finish[drawer]"] * 2,
        }
    )
    script = {"text_sampler": sampler, "rater": prefer_shed, "reflector": ["Stay indoors."]}

    def check(answer):
        return Score(float(answer == "drawer"), answer == "drawer", "Too cold.")

    with ScriptedModel(script) as model:
        output = invoke(create_lats(model, [look], evaluator=check, branches=2), TASK)
    turn = [call.prompt for call in model.calls].index("reflector")
    assert all(part in model.calls[turn].question for part in ("SEEN-shed", "Too cold."))
    assert {call.prompt for call in model.calls[turn + 1 :]} == {"text_sampler", "rater"}
    for call in model.calls[turn + 1 :]:
        assert "Stay indoors." in call.text
        assert "SEEN-shed" not in call.text
    assert (output["answer"], output["rollouts"]) == ("drawer", 2)
    assert output["usage"]["tool_calls"] == len(output["steps"]) == 3
    assert "shed" not in output["plan"]
    nodes = {node["text"]: node for node in output["tree"]}
    assert (nodes["look[shed]"]["rating"], nodes["look[shed]"]["value"]) == (0.9, 0)
    assert (nodes[TASK["task"]]["visits"], nodes[TASK["task"]]["value"]) == (2, 0.5)
    assert nodes["Answer: shed"]["lesson"] == "Stay indoors."


def test_an_exhausted_tree_stops_cleanly_with_the_best_attempt():
    replies = ["Action: look[shed]", "Score: 10", "Action: finish[shed]", "Score: 3"]
    with ScriptedModel(replies) as model:
        output = create_lats(model, [look], branches=1, max_depth=2, max_rollouts=20).invoke(TASK)
    assert (output["answer"], output["stop_reason"], output["rollouts"]) == ("shed", "done", 1)


def test_with_no_answer_in_the_tree_the_solver_answers_from_the_results():
    script = {"text_sampler": ["Action: look[shed]"], "rater": prefer_shed, "solver": ["shed"]}
    output = create_lats(ScriptedModel(script), [look], branches=1, max_depth=1).invoke(TASK)
    assert output["answer"] == "shed"
    assert output["tree"][0]["value"] == 0


def test_a_rollout_that_is_cut_short_backs_up_its_rating_and_can_be_continued():
    replies = ["Action: look[shed]", "Score: 6", "It is in the shed.", "Score: 10"]
    with ScriptedModel(replies) as model:
        output = create_lats(model, [look], branches=1, rollout_depth=1).invoke(TASK)
    assert (output["tree"][0]["value"], output["rollouts"]) == (0.8, 2)
    assert output["answer"] == "It is in the shed."


def test_the_best_failed_answer_is_returned_at_the_cap():
    values = {"attic": 0.1, "hall": 0.6, "shed": 0.3}
    model = ScriptedModel([f"Action: finish[{place}]" for place in values])
    graph = create_lats(model, [look], evaluator=lambda a: Score(values[a], False), max_rollouts=1)
    assert graph.invoke(TASK)["answer"] == "hall"


def test_samples_calls_and_ratings_are_each_made_together():
    barrier, places = threading.Barrier(3, timeout=10), iter("abc")

    def together(reply):
        barrier.wait()
        return reply

    @declare(read_only=True)
    def wait(place: str):
        return together(place)

    script = {
        "text_sampler": lambda call: together(f"Action: wait[{next(places)}]"),
        "rater": lambda call: together("Score: 5"),
        "solver": ["none"],
    }
    output = create_lats(ScriptedModel(script), [wait], max_depth=1).invoke(TASK)
    assert sorted(result["value"] for result in output["results"].values()) == ["a", "b", "c"]


def test_consistency_favours_the_action_that_most_samples_chose():
    samples = [f"Action: look[{place}]" for place in "aaab"]
    model = ScriptedModel({"text_sampler": samples, "rater": ["Score: 5"] * 2, "solver": ["a"]})
    output = create_lats(model, [look], branches=4, max_depth=1, consistency=0.5).invoke(TASK)
    ratings = {node["text"]: node["rating"] for node in output["tree"][1:]}
    assert ratings == {"look[a]": 0.625, "look[b]": 0.375}


def test_a_bad_call_is_an_observation_and_an_invented_one_is_dropped():
    samples = ["Action: fly[up]", "Action: look[shed]\nObservation: FAKE\nAnswer: no", "Answer: ok"]
    model = ScriptedModel({"text_sampler": samples, "rater": lambda call: "Hmm."})
    output = create_lats(model, [look], branches=1, evaluator=lambda answer: True).invoke(TASK)
    assert [result["status"] for result in output["results"].values()] == ["failed", "ok"]
    assert "FAILED" in model.calls[-1].text
    assert "FAKE" not in model.calls[-1].text


def test_native_tool_calls_are_used_where_the_model_has_them():
    replies = [tool_calls(("look", {"place": "shed"})), "Score: 8", "In the shed.", "Score: 10"]
    with ScriptedModel(replies, tool_calling=True) as model:
        assert create_lats(model, [look], branches=1).invoke(TASK)["answer"] == "In the shed."
    assert model.calls[2].tools
    assert "SEEN-shed" in model.calls[2].question


def test_a_model_that_says_nothing_is_a_dead_end():
    model = ScriptedModel({"text_sampler": [""] * 3, "solver": ["Unknown."]})
    assert create_lats(model, [look]).invoke(TASK)["answer"] == "Unknown."


def test_a_branch_sees_a_call_as_a_person_edited_it(thread):
    model = ScriptedModel(["Action: look[shed]", "Score: 5", "Answer: hall", "Score: 10"])
    options = {"approve_tools": ["look"], "checkpointer": InMemorySaver()}
    graph = create_lats(model, [look], branches=1, **options)
    graph.invoke(TASK, thread)
    edit = {"type": "edit", "edited_action": {"args": {"place": "hall"}}}
    output = graph.invoke(Command(resume=edit), thread)
    assert "look[hall]" in model.calls[2].text
    assert output["tree"][1]["text"] == "look[hall]"


@pytest.mark.parametrize(
    "setting", [{"branches": 0}, {"exploration": -1}, {"consistency": 2}, {"evaluator": 1}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        create_lats(**setting)
