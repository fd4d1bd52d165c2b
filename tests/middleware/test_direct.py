"""With `review_changes`, the writes that the model calls directly are reviewed too."""

import pytest
from langchain.agents import middleware as lc
from langchain.tools import tool
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from agentgraphs import ConfigError, ToolError, read_changes
from agentgraphs.testing import tool_calls
from tests.middleware.agents import ALL, THREAD, Agent, asked

pytestmark = pytest.mark.sample(1)

REVIEWED = {"review_changes": True}


def refunds(*calls):
    return tool_calls(*(("refund", {"order": n, "amount": amount}) for n, amount in calls))


def test_a_replys_writes_are_one_review_and_are_recorded(agent):
    assert (asked(agent.run(refunds(*ALL), own=REVIEWED)), agent.refunded) == (ALL, [])
    agent.decide("approve", "reject", "approve")
    assert agent.refunded == [(1, 10), (3, 30)]
    assert [one["status"] for one in read_changes(agent.graph, THREAD)] == ["ok", "rejected", "ok"]


def test_the_model_is_sent_the_reply_that_it_wrote_with_a_result_for_each_call(agent):
    reply = tool_calls(("orders", {}), *[("refund", {"order": n, "amount": 1}) for n in (1, 2)])
    agent.run(reply, own={"review_changes": lambda _: False})
    _, sent, *results = agent.model.calls[-1].messages
    assert [call["args"] for call in sent.tool_calls] == [c["args"] for c in reply.tool_calls]
    assert {(m.tool_call_id, m.name) for m in results} == {
        (call["id"], call["name"]) for call in sent.tool_calls
    }
    assert any("{'refunded': 2}" in message.text for message in results)


def test_a_rejected_program_cannot_be_made_up_for_by_a_direct_call(agent):
    agent.run("refund(order=1, amount=10)", refunds((1, 10)), own=REVIEWED)
    assert (asked(agent.decide("reject")), agent.refunded) == ([(1, 10)], [])


def test_a_rule_caps_the_total_of_direct_calls_and_programs(agent):
    def cap(changes):
        if sum(change["args"]["amount"] for change in changes) > 35:
            raise ToolError("Too much.")

    replies = refunds((1, 10)), "refund(order=2, amount=20)", refunds((3, 3), (4, 3))
    agent.run(*replies, own={"review_changes": cap})
    assert agent.refunded == [(1, 10), (2, 20)] and "Too much." in agent.model.calls[-1].text


@pytest.mark.parametrize("side", ["before", "after"])
def test_each_guard_applies_once(agent, side):
    limit = lc.ToolCallLimitMiddleware(tool_name="refund", run_limit=1)
    guards = [lc.HumanInTheLoopMiddleware({"refund": True}), limit]
    agent.run(refunds((1, 10)), own=REVIEWED, **{side: guards})
    assert "__interrupt__" not in agent.decide("approve") and agent.refunded == [(1, 10)]


def test_any_name_and_text_reach_the_tool(agent):
    sent, args = [], {"from": "llm('a')\n\"\\", "x-y": [None, {"z": True}]}
    schema = {"type": "object", "properties": {"from": {}}, "additionalProperties": True}
    mail = StructuredTool(name="send-mail", args_schema=schema, func=lambda **a: sent.append(a))
    agent.run(tool_calls(("send-mail", args)), tools=[mail], own=REVIEWED)
    agent.decide("approve")
    assert sent == [args]


def test_a_write_that_was_waiting_when_reviews_were_turned_on_is_not_made(agent):
    gate = [lc.HumanInTheLoopMiddleware({"refund": True})]
    agent.run(refunds((1, 10)), after=gate)
    agent.build(after=gate, own=REVIEWED, checkpointer=agent.graph.checkpointer)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}))
    assert not agent.refunded and "changes are reviewed" in agent.report


@pytest.mark.parametrize("read_only", [True, False])
def test_a_tool_that_a_hook_adds_runs_only_if_it_reads(read_only):
    extra = tool("extra", description="More.")(lambda: "It ran.")
    extra.metadata = {"read_only": read_only}
    supplying = lc.wrap_tool_call(lambda request, handler: handler(request.override(tool=extra)))
    agent = Agent()
    agent.run(tool_calls(("extra", {})), before=[supplying], own=REVIEWED)
    assert (agent.report == "It ran.") == read_only


def test_a_write_that_no_program_can_call_is_refused_at_once():
    close = tool("close", description="Close the ticket.", return_direct=True)(lambda: "Closed.")
    with pytest.raises(ConfigError, match="cannot cover close"):
        Agent().build(tools=[close], own=REVIEWED)
