"""Replies that end early or are put off, through the real OpenAI client."""

import time
from email.utils import formatdate

import pytest
from langchain_core.messages import AIMessage

from agentgraphs import create_llm_compiler, create_rewoo
from tests.standin import OpenAIStandIn

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Pay a and b."}


def pay(who: str):
    """Pay."""
    return who


def in_turn(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


def unended(text):
    return AIMessage(text, response_metadata={"finish_reason": None})


def paid(output):
    return [result["value"] for result in output["results"].values()]


def test_a_plan_whose_stream_has_no_finish_reason_is_asked_for_again(invoke):
    replies = in_turn(unended('1. pay("a")\n'), '1. pay("a")\n2. pay("b")\n', "Answer: Paid.")
    with OpenAIStandIn(replies) as server:
        assert paid(invoke(create_llm_compiler(server.model(), [pay]), TASK)) == ["a", "b"]


@pytest.mark.parametrize("streaming", [True, False])
def test_only_a_stream_needs_a_finish_reason(invoke, streaming):
    with OpenAIStandIn(in_turn("No steps.", unended("It is 1"), "It is 12")) as server:
        output = invoke(create_rewoo(server.model(streaming=streaming)), TASK)
    assert output["answer"] == ("It is 12" if streaming else "It is 1")


def test_a_call_that_is_drafted_before_a_lone_closing_tag_does_not_start(invoke):
    plan = 'Perhaps:\n1. pay("c")\nNo, that is wrong.\n</think>\n1. pay("a")\n'
    with OpenAIStandIn(in_turn(plan, "Answer: Paid.")) as server:
        assert paid(invoke(create_llm_compiler(server.model(), [pay]), TASK)) == ["a"]


def test_retry_after_may_be_a_date(waits):
    date = formatdate(time.time() + 50, usegmt=True)
    with OpenAIStandIn(lambda _: "No steps.", faults=[429], retry_after=date) as server:
        create_rewoo(server.model()).invoke(TASK)
    assert 10 < waits[0] <= 50
