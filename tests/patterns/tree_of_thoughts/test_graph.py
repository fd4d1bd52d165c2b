import threading

import pytest

from agentgraphs import Budget, ConfigError, Score, create_tree_of_thoughts
from agentgraphs.patterns.tree_of_thoughts.thoughts import read_outlook
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator
from examples import game24

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Find the way."}
VALUES = {"a": 0.9, "b": 0.5, "c": 0.0, "aa": 0.4, "ab": 0.3, "ba": 0.2, "bb": 0.1}


def search(goal=None, values=VALUES, **settings):
    """Search words over a, b and c with no model. Returns the output and the states extended."""
    extended = []

    def proposer(task, thoughts):
        word = thoughts[-1] if thoughts else ""
        extended.append(word)
        return [word + letter for letter in ("ab" if word else "abc")]

    def rater(task, thoughts):
        return Score(values.get(thoughts[-1], 0.05), thoughts[-1] == goal)

    settings = {"proposer": proposer, "rater": rater, "max_depth": 2} | settings
    graph = create_tree_of_thoughts(ScriptedModel([]), [calculator], **settings)
    return graph.invoke(TASK), extended


@pytest.mark.parametrize(("beam", "answer"), [(1, "aa"), (2, "bb")])
def test_only_a_wider_beam_finds_the_way_through_the_second_best_step(beam, answer):
    output, _ = search(evaluator=lambda answer: answer == "bb", beam=beam)
    assert output["answer"] == answer
    assert output["plan"] == f"{answer[0]}\n{answer}"


def test_pruned_states_are_never_extended_and_one_parent_can_fill_the_beam():
    output, extended = search(beam=2, max_depth=3)
    assert sorted(extended) == ["", "a", "aa", "ab", "b"]
    assert [node["text"] for node in output["tree"] if node.get("pruned")] == ["c", "ba", "bb"]
    assert output["stop_reason"] == "done"


def test_depth_first_follows_the_best_child_and_backs_out():
    output, extended = search("baa", VALUES | {"ab": 0}, search="depth_first", max_depth=3)
    assert extended == ["", "a", "aa", "b", "ba"]
    assert output["answer"] == "baa"


def test_depth_first_never_enters_a_hopeless_state_and_stops_at_its_cap():
    assert search(search="depth_first")[1] == ["", "a", "b"]
    assert search(search="depth_first", max_expansions=2)[1] == ["", "a"]
    assert search(search="depth_first", prune_below=0.6)[1] == ["", "a"]


def test_a_state_that_a_rater_passes_ends_the_search():
    output, extended = search("b", max_depth=9)
    assert (output["answer"], extended) == ("b", [""])


def test_the_tree_is_plain_data_with_parents_first():
    tree = search(beam=1)[0]["tree"]
    assert [(n["id"], n["parent"], n["text"], n["value"]) for n in tree] == [
        ("N0", None, TASK["task"], 0),
        ("N1", "N0", "a", 0.9),
        ("N2", "N0", "b", 0.5),
        ("N3", "N0", "c", 0),
        ("N4", "N1", "aa", 0.4),
        ("N5", "N1", "ab", 0.3),
    ]


def test_paths_with_one_key_are_one_state():
    output, _ = search(max_depth=3, state_key=lambda thoughts: "".join(sorted(thoughts[-1])))
    texts = [node["text"] for node in output["tree"]]
    assert "ab" in texts
    assert "ba" not in texts


def test_duplicates_are_rated_once_and_ratings_are_averaged():
    script = {
        "sampler": ["Go  left.", "Go left.", "Go left."],
        "rater": ["sure", "impossible"],
        "finisher": ["Answer: home"] * 3,
        "judge": ["Score: 10"],
    }
    with ScriptedModel(script) as model:
        graph = create_tree_of_thoughts(model, proposer="sample", ratings=2, max_depth=2)
        output = graph.invoke(TASK)
    assert [node["value"] for node in output["tree"]] == [0, 0.5, 1]
    assert output["answer"] == "home"


def test_proposals_and_ratings_are_made_together():
    both, all_four = threading.Barrier(2, timeout=10), threading.Barrier(4, timeout=10)

    def proposer(call):
        if "(none)" not in call.question:
            both.wait()
        return "1. x\n2. y\n3. one too many"

    def rater(call):
        (all_four if call.question.count("\n") == 4 else both).wait()
        return "likely"

    script = {"proposer": proposer, "rater": rater, "finisher": lambda call: "z"}
    model = ScriptedModel(script | {"judge": ["Score: 2"]})
    output = create_tree_of_thoughts(model, beam=2, branches=2, max_depth=3).invoke(TASK)
    assert [node["depth"] for node in output["tree"]] == [0, 1, 1, 2, 2, 2, 2, 3]


def test_votes_are_shared_out(invoke):
    script = {
        "proposer": ["Here are two:\nred\n(none)\nblue"],
        "voter": ["Choice 1 is dull. Best: 2", "The best choice is 2.", "1"],
        "finisher": ["Answer: sky"],
        "judge": ["Score: 10"],
    }
    with ScriptedModel(script) as model:
        graph = create_tree_of_thoughts(model, rater="vote", ratings=3, beam=1, max_depth=2)
        output = invoke(graph, TASK)
    assert [node["value"] for node in output["tree"][1:3]] == pytest.approx([1 / 3, 2 / 3])
    assert output["plan"] == "blue\nAnswer: sky"


def test_an_early_answer_that_fails_does_not_end_the_search():
    script = {"proposer": ["Answer: 1\nThink."], "rater": ["sure"], "finisher": ["2"]}
    with ScriptedModel(script) as model:
        graph = create_tree_of_thoughts(model, evaluator=lambda a: a == "2", max_depth=2)
        assert graph.invoke(TASK)["answer"] == "2"


@pytest.mark.parametrize("rater", ["value", "vote"])
def test_unreadable_ratings_do_not_end_the_run(rater):
    script = {"proposer": ["x\ny"], "finisher": lambda call: "z", None: lambda call: "Hmm."}
    graph = create_tree_of_thoughts(ScriptedModel(script), rater=rater, max_depth=2)
    assert graph.invoke(TASK)["answer"] == "z"


def test_with_nothing_to_propose_the_model_answers():
    graph = create_tree_of_thoughts(ScriptedModel(["Answer: stay"]), proposer=lambda *_: [])
    assert graph.invoke(TASK)["answer"] == "stay"


def test_a_search_by_functions_alone_stops_when_time_is_up():
    ways = {"proposer": lambda *_: ["on"], "rater": lambda *_: 1, "max_depth": 10**6}
    graph = create_tree_of_thoughts(ScriptedModel(["here"]), budget=Budget(seconds=1e-9), **ways)
    assert graph.invoke(TASK)["stop_reason"] == "budget"


def test_at_the_budget_the_best_path_is_finished():
    def rater(call):
        return "sure" if "north" in call.question else "likely"

    model = ScriptedModel(
        {"proposer": ["south\nnorth"], "rater": rater, "finisher": ["Answer: up"]}
    )
    output = create_tree_of_thoughts(model, budget=Budget(model_calls=4)).invoke(TASK)
    assert (output["answer"], output["plan"], output["stop_reason"]) == ("up", "north", "budget")


@pytest.mark.parametrize(
    ("reply", "value"),
    [("Not impossible.\nSure", 1), ("I am not sure", 0.05), ("unlikely", 0), ("**likely**", 0.05)],
)
def test_reading_an_outlook(reply, value):
    assert read_outlook(reply).value == value


@pytest.mark.parametrize(
    "setting",
    [
        {"search": "wide"},
        {"beam": 0},
        {"proposer": "guess"},
        {"rater": lambda thoughts: 1},
        {"prune_below": "low"},
        {"state_key": 3},
        {"proposer": lambda *_: "one text"},
        {"rater": lambda *_: "good"},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        search(**setting)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["beam", "depth_first"])
def test_the_game_of_24(way):
    graph = game24.build(ScriptedModel([]), "code", "code", search=way, beam=1)
    assert graph.invoke({"task": game24.task_for("3 3 8 8")})["answer"] == "8 / (3 - (8 / 3))"


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        ("(1 + 3) * (8 - 2) = 24", True),
        ("3 * 8", False),
        ("1 + 2 + 3 + 8 = 24", False),
        ("1 ** 2 * 3 * 8", False),
        ("8 / (3 - 2 - 1)", False),
        ("twenty-four", False),
    ],
)
def test_the_game_is_checked_by_arithmetic(answer, passed):
    assert game24.check(game24.task_for("1 2 3 8"), answer).passed == passed
