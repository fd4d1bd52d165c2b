"""The real OpenAI client, against a server that fails."""

import asyncio
import traceback

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import ModelError, create_llm_compiler, create_rewoo
from agentgraphs.core.model.complete import ATTEMPTS
from tests.contract.cases import task_for
from tests.served_cases import case_reply, script_reply
from tests.standin import FAULTS, KEY, OpenAIStandIn

pytestmark = pytest.mark.slow

TASK = {"task": task_for("alpha")}


def outcome(output):
    values = {step_id: result["value"] for step_id, result in output["results"].items()}
    return output["answer"], output["stop_reason"], values, output["usage"]["model_calls"]


def test_a_server_that_fails_30_percent_gives_the_same_answer(pattern, invoke):
    with OpenAIStandIn(case_reply(pattern.name), seed=1) as server:
        pattern.model = server.model()
        graph = pattern.build()
        clean = graph.invoke(TASK)
        requests, searches = len(server.requests), len(pattern.searched)
        server.failure_rate = 0.3
        assert outcome(invoke(graph, TASK)) == outcome(clean)
        # With tokens streamed, every reply can also break off.
        *_, (_, streamed) = invoke(graph, TASK, stream_mode=["messages", "values"])
        assert outcome(streamed) == outcome(clean)
    assert "CODE-ALPHA" in clean["answer"]
    assert set(server.outcomes) & set(FAULTS)
    assert (server.outcomes.count(200), len(pattern.searched)) == (3 * requests, 3 * searches)


@pytest.mark.parametrize("stream_mode", ["values", "messages"])
def test_every_kind_of_fault_is_tried_again_with_back_off(invoke, waits, stream_mode):
    with OpenAIStandIn(lambda _: "No steps.", faults=FAULTS, retry_after=7) as server:
        invoke(create_rewoo(server.model()), TASK, stream_mode=stream_mode)
    assert server.outcomes == [*FAULTS, 200, 200]
    asked, *own = waits
    assert asked == 7
    assert own == sorted(own) and own[-1] > 4 * own[0]


def test_a_very_long_retry_after_is_not_waited_for(waits):
    with (
        OpenAIStandIn(case_reply("rewoo"), faults=[429], retry_after=3600) as server,
        pytest.raises(ModelError, match="429"),
    ):
        create_rewoo(server.model()).invoke(TASK)
    assert not waits


def test_the_clients_retries_do_not_multiply_ours(invoke, model_at):
    with (
        OpenAIStandIn(case_reply("rewoo"), faults=[429] * 100) as server,
        pytest.raises(ModelError, match="429"),
    ):
        invoke(create_rewoo(model_at(server)), TASK)
    assert len(server.requests) == ATTEMPTS


def test_one_model_serves_one_event_loop_after_another(model_at):
    with OpenAIStandIn(lambda _: "No steps.") as server:
        graph = create_rewoo(model_at(server))
        for _ in range(3):
            asyncio.run(graph.ainvoke(TASK))
    assert len(server.requests) == 6


def test_a_wrong_key_fails_at_once_and_is_kept_nowhere(pattern, model_at, waits, thread):
    saver, wrong = InMemorySaver(), "sk-wrong-9876543210"
    with OpenAIStandIn(case_reply(pattern.name), key=KEY) as server:
        pattern.model = model_at(server, wrong)
        graph = pattern.build(checkpointer=saver)
        with pytest.raises(ModelError, match="API key was refused") as raised:
            graph.invoke(TASK, thread)
    assert not waits
    kept = [traceback.format_exception(raised.value), saver.storage, saver.writes, saver.blobs]
    assert wrong not in repr([*kept, graph.get_state(thread, subgraphs=True)])


def test_a_key_that_any_other_error_quotes_is_kept_nowhere(model_at, thread):
    def refuse(request):
        raise ValueError(f"The key {KEY} has no access to this model.")

    saver = InMemorySaver()
    with OpenAIStandIn(refuse) as server, pytest.raises(ModelError, match="no access") as raised:
        create_rewoo(model_at(server), checkpointer=saver).invoke(TASK, thread)
    assert KEY not in repr([traceback.format_exception(raised.value), saver.writes])


def test_a_last_call_that_gets_429_to_the_end_raises_and_resumes(pattern, invoke, thread):
    with OpenAIStandIn(case_reply(pattern.name)) as server:
        pattern.model = server.model()
        graph = pattern.build(checkpointer=InMemorySaver())
        clean = graph.invoke(TASK, {"configurable": {"thread_id": "clean"}})
        requests, searches = len(server.requests), len(pattern.searched)
        server.faults = iter([None] * (requests - 1) + [429] * ATTEMPTS)
        with pytest.raises(ModelError, match="429"):
            invoke(graph, TASK, thread)
        assert "429" not in graph.get_state(thread).values["answer"]
        assert outcome(invoke(graph, None, thread)) == outcome(clean)
    assert (server.outcomes.count(200), len(pattern.searched)) == (2 * requests, 2 * searches)


@pytest.mark.parametrize("first_word", ["alpha", "other"])
def test_a_broken_plan_stream_repeats_no_step(invoke, first_word):
    """The second attempt may write the same plan, or another one."""
    searched = []

    def search(query: str):
        searched.append(query)
        return f"CODE-{query.upper()}"

    def plan(*words, start=1):
        return "".join(f'{n}. search(query="{word}")\n' for n, word in enumerate(words, start))

    plans = iter([plan(first_word, "beta", "gamma", "delta"), plan("alpha", "beta", "gamma")])
    reply = script_reply(
        "llm_compiler", planner=lambda _: next(plans), replan=lambda _: plan("alpha", start=3)
    )
    with OpenAIStandIn(reply, faults=["break"]) as server:
        output = invoke(create_llm_compiler(server.model(), [search], read_only=True), TASK)
    assert output["answer"] == "CODE-ALPHA"
    assert sorted(searched) == sorted({first_word, "alpha", *searched})
    for step in output["steps"]:
        assert output["results"][step["id"]]["value"] == f"CODE-{step['args']['query'].upper()}"
