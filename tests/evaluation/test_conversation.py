import time
from types import SimpleNamespace

import pytest

from agentgraphs import ConfigError
from agentgraphs.evaluation import attempt, conversation, evaluate, simulated_user
from agentgraphs.testing import ScriptedModel, tool_calls
from agentgraphs.tools import ask_user
from tests.evaluation.shop import clerk, shop_with, task

each_pattern = pytest.mark.parametrize("pattern", ["react", "create_agent"])


def converse(pattern, user, refunds=(1, 2), model=None, question="Refund 1", **fields):
    row = {"question": question, "refunds": list(refunds)}
    environment = shop_with(user=user, **fields)
    return evaluate([row], [pattern], model or clerk(), environment=environment).records[0]


def saying(*messages):
    left = iter(messages)
    return lambda reply: next(left, None)


@each_pattern
def test_the_user_speaks_after_the_listed_turns_until_it_leaves(pattern):
    record = converse(pattern, saying("Refund 3"), [1, 2, 3], question=["Refund 1", "Refund 2"])
    assert record["correct"]
    assert [turn["question"] for turn in record["turns"]] == ["Refund 1", "Refund 2", "Refund 3"]
    assert [call["turn"] for call in record["calls"]] == [1, 2, 3]


def test_a_pattern_is_in_a_chat_and_so_sees_its_earlier_reads():
    model = clerk([tool_calls(("list_refunds", {})), "None yet.", "Done."])
    converse("react", saying("Thanks."), model=model)
    assert "tool" in [message.type for message in model.calls[-1].messages]


def test_a_user_who_never_leaves_is_cut_off_and_the_check_gets_every_reply():
    async def user(reply):
        return "Refund"

    record = converse("react", user, max_turns=3, check=lambda o: o["replies"] == ["Done."] * 3)
    assert (len(record["turns"]), record["correct"]) == (3, True)


@pytest.mark.parametrize(("says", "heard"), [("2", ["Which?", "Done."]), (None, ["Which?"])])
def test_a_question_that_pauses_is_put_to_the_user_once(says, heard):
    replies = []

    def user(reply):
        replies.append(reply)
        return says if reply == "Which?" else None

    model = clerk([tool_calls(("ask_user", {"question": "Which?"})), "Done."])
    record = converse("create_agent", user, model=model, tools=[ask_user], read_only=None)
    assert (replies, record["pauses"][0]["decision"]) == (heard, says)


@each_pattern
def test_a_model_plays_the_brief_at_no_cost_to_the_agent(pattern):
    player, agent = ScriptedModel(["Refund 2", "[LEAVE]"]), clerk()
    user = simulated_user(player, "You want order 2 refunded too.", opening="Refund 1")
    record = converse(pattern, user, model=agent)
    assert record["correct"]
    assert record["usage"]["model_calls"] == len(agent.calls) == 4
    system, *talk = player.calls[-1].messages
    assert "order 2 refunded too" in system.text
    assert [message.text for message in talk if message.type == "ai"] == ["Refund 1", "Refund 2"]


def test_the_users_time_is_not_the_agents(monkeypatch):
    waited = []
    clock = SimpleNamespace(perf_counter=lambda: time.perf_counter() + sum(waited))
    for module in (attempt, conversation):
        monkeypatch.setattr(module, "time", clock)
    assert 0 < converse("react", lambda reply: waited.append(10**6))["seconds"] < 10**6


def test_a_run_whose_user_lost_its_model_has_no_verdict():
    record = converse("react", simulated_user(ScriptedModel([ValueError("Down.")]), "Be brief."))
    assert (record["correct"], record["error"]["cause"]) == (None, "model")
    assert "the environment's user failed" in record["error"]["message"]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"user": "Bo"}, "user must be a function"),
        ({"user": lambda reply: 7}, "some text or None, not 7"),
        ({"user": lambda reply: 1 / 0}, "user failed. ZeroDivisionError"),
        ({"max_turns": 0}, "max_turns"),
    ],
)
def test_a_faulty_user_stops_the_evaluation(fields, complaint):
    with pytest.raises(ConfigError, match=complaint):
        evaluate([task("1", [1])], ["react"], clerk(), environment=shop_with(**fields))
