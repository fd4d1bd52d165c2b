import pytest

from agentgraphs import Budget, ConfigError, create_react
from agentgraphs.core.runtime.budget import Meter
from agentgraphs.testing import ScriptedModel


@pytest.mark.parametrize("limit", [{"model_calls": 0}, {"seconds": -1}, {"tokens": "9"}])
def test_a_budget_must_be_positive(limit):
    with pytest.raises(ConfigError, match=next(iter(limit))):
        Budget(**limit)


def look(place: str):
    return f"Nothing is in {place}."


def test_the_last_model_call_is_kept_back_for_the_answer():
    places = iter(range(9))
    script = {"text_agent": lambda _: f"Action: look[{next(places)}]", "solver": "Answer: Lost."}
    model = ScriptedModel(script)
    output = create_react(model, [look], budget=Budget(model_calls=3)).invoke({"task": "Find it."})
    assert [call.prompt for call in model.calls] == ["text_agent", "text_agent", "solver"]
    assert (output["answer"], output["stop_reason"]) == ("Lost.", "budget")


@pytest.mark.parametrize(("limit", "spare"), [(20, 0), (30, 5), (200, 100)])
def test_prefetching_leaves_half_of_a_limit_and_25_calls_at_least(limit, spare):
    meter = Meter(parent=Meter(Budget(tool_calls=limit)))
    started = 0
    while meter.can_spare(["tool_calls"], started):
        started += 1
    assert started == spare
