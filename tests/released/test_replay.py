"""A run of `program` that an earlier release began can be replayed."""

import pytest

from agentgraphs import InputError, replay
from tests.released.scenarios import SCENARIOS
from tests.released.test_patterns import RELEASES, marks_of
from tests.released.threads import THREAD, Agent, database


def finished_state(release, name):
    stored = RELEASES[release]["stopped"][name]
    with database(stored["dump"]) as saver:
        agent = Agent(SCENARIOS[name], saver)
        pauses = agent.graph.get_state(THREAD).interrupts
        agent.finish([p for p in pauses if p.id in stored["pauses"]], agent.graph.invoke)
        return agent.graph.get_state(THREAD).values


@pytest.mark.parametrize(
    ("release", "name"),
    [
        pytest.param(release, name, marks=marks_of(name))
        for release, threads in RELEASES.items()
        for name in threads["stopped"]
        if SCENARIOS[name].pattern == "program"
    ],
)
def test_a_stored_turn_does_the_same_again(release, name):
    state = finished_state(release, name)
    result = replay(state)
    result.assert_same()
    assert [one["error"] for one in result.rounds] == [one["error"] for one in state["rounds"]]
    assert result.writes and result.answer == state["answer"]


def test_an_output_with_no_seed_is_refused_if_it_used_random_numbers():
    state = finished_state("patterns_0_2", "program_between_rounds")
    state["rounds"][0]["source"] += "\nimport uuid"
    replay(state).assert_same()
    with pytest.raises(InputError, match="lacks their seed"):
        replay({key: value for key, value in state.items() if not key.startswith("_")})
