import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import Budget, ConfigError, InputError, create_self_discover
from agentgraphs.patterns.self_discover import STRATEGIES, read_choices
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

TASK = {"task": "How many legs have 2 hens and a goat?"}


def model_for(**changes):
    script = {
        "select": lambda call: "2, 6",
        "adapt": lambda call: "Here they are:\n- List the animals.\n- Add up the legs.",
        "implement": lambda call: "1. List each animal.\n2. Add the legs.",
        "follow": lambda call: "1. The answer: needs 3 animals.\n2. 4 + 4\n**Answer:** 8",
    }
    return ScriptedModel(script | changes)


def test_n_tasks_cost_three_more_than_n_calls(invoke):
    model = model_for()
    graph = create_self_discover(model, [calculator])
    first = invoke(graph, TASK)
    assert first["structure"] == ["List each animal.", "Add the legs."]
    assert (first["answer"], first["plan"]) == ("8", "1. List each animal.\n2. Add the legs.")
    assert "4 + 4" in first["reasoning"]
    saved = json.loads(json.dumps(first["structure"]))
    for number in range(4):
        output = invoke(graph, {"task": f"And {number} ants?", "saved_structure": saved})
        assert output["structure"] == saved
        assert first["plan"] in model.calls[-1].question
    assert len(model.calls) == 3 + 5


def test_each_stage_sees_only_what_the_last_one_chose():
    model = model_for()
    create_self_discover(model).invoke(TASK)
    select, adapt, implement, _ = model.calls
    assert all(strategy in select.text for strategy in STRATEGIES)
    assert [s for s in STRATEGIES if s in adapt.text] == [STRATEGIES[1], STRATEGIES[5]]
    assert "- Add up the legs." in implement.question


def test_sample_tasks_shape_the_structure_and_are_not_solved():
    model = model_for()
    create_self_discover(model).invoke(TASK | {"sample_tasks": ["And 3 spiders?"]})
    assert ["spiders" in call.text for call in model.calls] == [True, True, True, False]


def test_a_saved_structure_holds_for_one_turn(thread):
    graph = create_self_discover(model_for(), checkpointer=InMemorySaver())
    graph.invoke(TASK | {"saved_structure": ["Guess."]}, thread)
    assert graph.invoke(TASK, thread)["usage"]["model_calls"] == 4


def test_the_users_strategies_are_chosen_from_and_a_bad_choice_is_repaired():
    model = model_for(select=["Number 7.", "3, 1, 2"])
    graph = create_self_discover(model, strategies=["Draw.", "Count.", "Ask."], max_strategies=2)
    assert graph.invoke(TASK)["selected"] == ["Ask.", "Draw."]
    assert "from 1 to 3" in model.calls[1].question


def test_strategies_that_are_quoted_outrank_the_replys_own_numbering():
    assert read_choices(f"1. {STRATEGIES[8]}", STRATEGIES) == [STRATEGIES[8]]


def test_a_discovery_that_the_budget_cuts_short_is_used_but_not_returned():
    output = create_self_discover(model_for(), budget=Budget(model_calls=3)).invoke(TASK)
    assert (output["answer"], output["stop_reason"], output["structure"]) == ("8", "budget", [])
    assert "Add up the legs." in output["plan"]


@pytest.mark.parametrize("key", ["saved_structure", "sample_tasks"])
@pytest.mark.parametrize("value", ["text", [1], [" "], {}])
def test_bad_input_is_refused_before_any_call(key, value):
    with pytest.raises(InputError, match=key):
        create_self_discover(ScriptedModel([])).invoke(TASK | {key: value})


@pytest.mark.parametrize(
    "setting", [{"strategies": []}, {"strategies": "x"}, {"max_strategies": 0}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        create_self_discover(**setting)
