"""Every guard of the agent holds for a program's calls, wherever it is in the list."""

import pytest
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agentgraphs import ConfigError
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.middleware.agents import ALL, REFUND_ALL, Agent, asked

pytestmark = pytest.mark.sample(1)

GOING_ON = """for order in orders():
    try:
        refund(order=order['id'], amount=order['amount'])
    except PermissionError as error:
        print(error)"""


@pytest.fixture(params=["before", "after"])
def guarded(request, agent):
    """Runs these replies with the guards on one side of `ProgramMiddleware`."""
    return lambda guards, *replies, **more: agent.run(*replies, **{request.param: guards}, **more)


def gate(**config):
    decisions = {"allowed_decisions": ["approve", "edit", "reject"]}
    return lc.HumanInTheLoopMiddleware({"refund": decisions | config})


def test_all_gated_writes_are_one_approval_and_no_finished_call_is_repeated(agent, guarded):
    assert (asked(guarded([gate()], REFUND_ALL)), agent.refunded) == (ALL, [])
    output = agent.decide(*["approve"] * 3)
    assert (output["messages"][-1].text, agent.refunded) == ("Done.", ALL)
    assert len(agent.model.calls) == 2


def test_a_gate_that_pauses_for_each_call_does_so_in_a_program(agent, guarded):
    each = lc.HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
    output = guarded([each], REFUND_ALL)
    for count, (order, _) in enumerate(ALL):
        [pause] = output["__interrupt__"]
        assert (pause.value["args"]["order"], len(agent.refunded)) == (order, count)
        output = agent.invoke(Command(resume={"type": "approve"}))
    assert agent.refunded == ALL


def test_each_decision_serves_its_own_call(agent):
    agent.run(GOING_ON, after=[gate()])
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 3, "amount": 1}}}
    agent.decide("approve", {"type": "reject", "message": "Not Bob."}, edit)
    assert agent.refunded == [(1, 10), (3, 1)] and "Not Bob." in agent.report


def test_the_model_is_told_to_go_on_past_a_rejection_only_if_there_can_be_one(agent):
    for guards in ([], [gate()]):
        agent.run(after=guards)
        assert ("catch PermissionError" in str(agent.model.calls[0].tools)) == bool(guards)


def test_too_few_decisions_ask_again(agent):
    agent.run(REFUND_ALL, after=[gate()])
    assert (asked(agent.decide("approve")), agent.refunded) == (ALL, [])
    agent.decide(*["approve"] * 3)
    assert agent.refunded == ALL


def test_a_figure_that_changes_during_the_pause_is_asked_about_again(agent):
    agent.run(REFUND_ALL, after=[gate()])
    agent.amounts[2] = 25
    assert (asked(agent.decide(*["approve"] * 3)), agent.refunded) == ([(2, 25)], [])
    agent.decide("approve")
    assert agent.refunded == [(1, 10), (2, 25), (3, 30)]


def test_a_gates_own_rule_and_description_are_used(agent):
    when = {"when": lambda request: request.tool_call["args"]["amount"] > 25}
    output = agent.run(REFUND_ALL, after=[gate(description=lambda call, *_: call["name"], **when)])
    [action] = output["__interrupt__"][0].value["action_requests"]
    assert (action["args"]["order"], action["description"]) == (3, "refund")
    agent.decide("approve")
    assert agent.refunded == ALL


def test_a_limit_counts_direct_calls_and_those_of_programs_together(agent, guarded):
    direct = tool_calls(("refund", {"order": 9, "amount": 1}))
    limit = lc.ToolCallLimitMiddleware(tool_name="refund", thread_limit=3)
    guarded([limit, gate(when=lambda _: False)], direct, GOING_ON, direct)
    assert agent.refunded == [(9, 1), (1, 10), (2, 20)] and "limit exceeded" in agent.report


def test_a_limit_that_ends_the_run_ends_it(agent):
    limit = lc.ToolCallLimitMiddleware(tool_name="refund", run_limit=1, exit_behavior="end")
    output = agent.run(GOING_ON, after=[limit])
    assert "limit reached" in output["messages"][-1].text
    assert (agent.refunded, len(agent.model.calls)) == ([(1, 10)], 1)


def test_a_veto_that_counts_the_conversations_calls_sees_those_of_programs(agent, guarded):
    @lc.after_model
    def cap(state, runtime):
        calls = [c for m in state["messages"] for c in getattr(m, "tool_calls", ())]
        if sum(call["args"].get("amount", 0) for call in calls) > 35:
            asking = state["messages"][-1].tool_calls
            return {"messages": [ToolMessage("Too much.", tool_call_id=c["id"]) for c in asking]}
        return None

    two = "refund(order=1, amount=10)\nrefund(order=2, amount=20)"
    guarded([cap], two, tool_calls(("refund", {"order": 3, "amount": 6})))
    assert (agent.refunded, agent.report) == ([(1, 10), (2, 20)], "Too much.")
    guarded([cap], REFUND_ALL)
    assert agent.refunded[2:] == [(1, 10), (2, 20)] and "Too much." in agent.report
    beside = ("refund", {"order": 9, "amount": 20})
    guarded([cap], tool_calls(beside, ("run_python", {"code": two})))
    assert sorted(agent.refunded[4:]) == [(1, 10), (9, 20)]


def test_a_hidden_tool_cannot_be_called_and_is_not_named(agent, guarded):
    class Hiding(lc.AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[t for t in request.tools if t.name != "refund"]))

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    guarded([Hiding()], REFUND_ALL)
    assert not agent.refunded and "not available" in agent.report
    assert "refund" not in str(agent.model.calls[0].tools)


def test_a_program_gets_results_only_after_redaction(agent, guarded):
    redacting = lc.PIIMiddleware("email", apply_to_tool_results=True)
    guarded([redacting], "print(orders()[0]['by'].replace('@', ' at '))")
    assert "REDACTED_EMAIL" in agent.report and "example" not in agent.report


def test_a_read_is_retried(agent, guarded):
    faults = [OSError("Busy.")] * 2

    def stock() -> int:
        """The stock."""
        if faults:
            raise faults.pop()
        return 77

    retrying = lc.ToolRetryMiddleware(initial_delay=0, jitter=False)
    guarded([retrying], "print(stock())", tools=[stock], own={"read_only": ["stock"]})
    assert "77" in agent.report


def test_a_programs_calls_are_not_counted_or_summarised_as_model_turns(agent, guarded):
    summariser = ScriptedModel([])
    summarising = lc.SummarizationMiddleware(summariser, trigger=("tokens", 2_000))
    agent.amounts = dict.fromkeys(range(5_000), 1)
    limit = lc.ModelCallLimitMiddleware(run_limit=2, exit_behavior="error")
    output = guarded([limit, summarising], "print([len(orders()) for _ in range(5)])")
    assert (output["messages"][-1].text, summariser.calls) == ("Done.", [])


def test_a_summary_keeps_the_latest_report(agent, guarded):
    keeping = {"trigger": ("messages", 3), "keep": ("messages", 2)}
    summarising = lc.SummarizationMiddleware(ScriptedModel(lambda _: "So far."), **keeping)
    guarded([summarising], f"{REFUND_ALL}\nprint('Three.')")
    assert "Three." in agent.report


def test_a_hook_that_raises_ends_the_run_before_the_call(agent):
    @lc.after_model
    def forbid(state, runtime):
        if any(call["name"] == "refund" for call in state["messages"][-1].tool_calls):
            raise PermissionError("No refunds.")

    with pytest.raises(PermissionError, match="No refunds"):
        agent.run(GOING_ON, after=[forbid])
    assert not agent.refunded


def test_a_subclass_of_the_gate_asks_for_each_call(agent):
    class Own(lc.HumanInTheLoopMiddleware):
        pass

    output = agent.run(REFUND_ALL, after=[Own({"refund": True})])
    for count, call in enumerate(ALL):
        assert (asked(output), len(agent.refunded)) == ([call], count)
        output = agent.decide("approve")
    assert (isinstance(output["messages"][-1], AIMessage), agent.refunded) == (True, ALL)


def test_an_agent_that_pauses_before_its_tools_pauses_before_a_programs_writes(agent):
    agent.run(REFUND_ALL, interrupt_before=["tools"])
    assert (asked(agent.invoke(None)), agent.refunded) == (ALL, [])


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_place_where_programs_would_get_the_wrong_tools_is_refused():
    with pytest.raises(ConfigError, match="before ToolSearchMiddleware"):
        Agent().build(before=[lc.ToolSearchMiddleware(loading="dispatch")])
    with pytest.raises(ConfigError, match="after LLMToolSelectorMiddleware"):
        Agent().build(after=[lc.LLMToolSelectorMiddleware(model=ScriptedModel([]))])
