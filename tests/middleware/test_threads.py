"""No write is made twice after a rewind, a task that is resent, or a hook that retries."""

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from agentgraphs import ConfigError, ConflictError, declare, read_changes, undo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.middleware.agents import ALL, REFUND_ALL, THREAD, asked, program

pytestmark = pytest.mark.sample(1)

ONE = "refund(order=1, amount=10)"
BY_TURNS = "found = 1\nwhile found < 4:\n    found += refund(order=found, amount=1)['refunded']"
GATE = lc.HumanInTheLoopMiddleware({"refund": True})
SAVERS = pytest.mark.parametrize("options", [{}, {"checkpointer": None}], ids=["saved", "unsaved"])


def answering(source):
    def reply(call):
        return "Done." if call.messages[-1].type == "tool" else program(source)

    return ScriptedModel(reply, tool_calling=True)


def failing_once_at_order_2():
    faults = [OSError("The guard is down.")]

    @lc.after_model
    def guard(state, runtime):
        if faults and any(c["args"].get("order") == 2 for c in state["messages"][-1].tool_calls):
            raise faults.pop()

    return guard


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_rewind_to_any_checkpoint_repeats_no_write(agent, is_nested):
    agent.build(model=answering(REFUND_ALL), **{"checkpointer": None} if is_nested else {})
    if is_nested:
        outer = StateGraph(MessagesState).add_node("clerk", agent.graph).add_edge(START, "clerk")
        agent.graph = outer.compile(InMemorySaver())
    agent.invoke({"messages": [{"role": "user", "content": "Go.", "id": "first"}]})
    for state in list(agent.graph.get_state_history(THREAD)):
        assert agent.invoke(None, state.config)["messages"][-1].text == "Done."
        assert agent.refunded == ALL, state.next


def test_a_turn_in_place_of_a_rewound_one_is_told_of_its_writes(agent):
    agent.run("Hello.", ONE, "Made.")
    before = agent.graph.get_state(THREAD).config
    agent.invoke({"messages": "Refund it."})
    agent.invoke({"messages": "Do nothing."}, before)
    assert "was made" in agent.model.calls[-1].question


def test_a_task_that_was_cut_off_and_is_sent_again_repeats_no_write(agent):
    agent.build(model=answering(REFUND_ALL), after=[failing_once_at_order_2()])
    with pytest.raises(OSError, match="guard is down"):
        agent.invoke({"messages": "Go."})
    agent.invoke({"messages": "Go."})
    assert agent.refunded == ALL


def test_a_paused_turn_is_not_resumed_after_an_undo_but_can_be_sent_again(agent):
    agent.refund = declare(agent.refund, undo=lambda args, value: None)
    agent.build(model=answering(BY_TURNS), after=[GATE]).invoke({"messages": "Go."})
    assert asked(agent.decide("approve")) == [(2, 1)]
    undo(agent.graph, THREAD)
    with pytest.raises(ConflictError, match="refund was undone"):
        agent.decide("approve")
    assert asked(agent.invoke({"messages": "Go."})) == [(1, 1)]
    assert "has since been undone" in agent.model.calls[-1].question


@SAVERS
def test_a_program_that_starts_again_after_an_error_repeats_no_write(agent, options):
    agent.run(f"{ONE}\nprint(1 / len([]))", f"{ONE}\nrefund(order=2, amount=20)", **options)
    assert agent.refunded == [(1, 10)] and "looks like a repeat" in agent.report


@SAVERS
def test_the_same_program_is_held_once_and_then_run(agent, options):
    agent.run(ONE, ONE, ONE, **options)
    assert "looks like a repeat" in agent.model.calls[2].question
    assert agent.refunded == [(1, 10)] * 2


@SAVERS
def test_a_hook_that_retries_a_program_repeats_no_write(agent, options):
    retrying = lc.ToolRetryMiddleware(initial_delay=0, jitter=False)
    output = agent.run(REFUND_ALL, before=[retrying, failing_once_at_order_2()], **options)
    assert (output["messages"][-1].text, agent.refunded) == ("Done.", ALL)


def test_a_hook_that_catches_tools_errors_does_not_hide_a_guards(agent):
    catching = lc.ToolErrorMiddleware(lambda error, request: "It failed.")
    with pytest.raises(OSError, match="guard is down"):
        agent.run(REFUND_ALL, ONE, before=[catching, failing_once_at_order_2()])
    assert len(agent.model.calls) == 1
    agent.invoke(None)
    assert "was made" in agent.model.calls[1].question and "looks like a repeat" in agent.report
    assert agent.refunded == [(1, 10)]


def test_a_hook_that_catches_a_programs_pause_is_named_as_the_cause(agent):
    @lc.wrap_tool_call
    def careless(request, handler):
        try:
            return handler(request)
        except Exception:
            return ToolMessage("It failed.", tool_call_id=request.tool_call["id"])

    agent.is_async = False
    with pytest.raises(ConfigError, match="caught the pause"):
        agent.run(REFUND_ALL, before=[careless, GATE])
    assert not read_changes(agent.graph, THREAD)


def test_a_turn_that_began_without_the_middleware_can_run_programs(agent):
    direct = ScriptedModel([tool_calls(("refund", {"order": 9, "amount": 1}))], tool_calling=True)
    saver = InMemorySaver()
    old = create_agent(direct, [agent.refund], middleware=[GATE], checkpointer=saver)
    old.invoke({"messages": "Go."}, THREAD)
    agent.build("print(len(orders()))", after=[GATE], checkpointer=saver).decide("approve")
    assert "3" in agent.report


def test_a_summary_does_not_bring_back_the_writes_of_earlier_programs(agent):
    keeping = {"trigger": ("messages", 5), "keep": ("messages", 2)}
    summariser = ScriptedModel(lambda _: "So far.")
    programs = [f"refund(order={n}, amount=1)" for n in range(3)]
    agent.run(*programs, after=[lc.SummarizationMiddleware(summariser, **keeping)])
    assert summariser.calls[-1].text.count('{"refunded": ') == 1


def test_an_edit_of_the_state_cannot_turn_off_a_review(agent):
    agent.run(REFUND_ALL, own={"review_changes": True}, interrupt_after=["model"])
    memory = agent.graph.get_state(THREAD).values["program_memory"]
    memory["turn"]["review_changes"] = False
    agent.graph.update_state(THREAD, {"program_memory": memory})
    [pause] = agent.invoke(None)["__interrupt__"]
    assert (pause.value["type"], agent.refunded) == ("change_review", [])


def test_the_next_turn_is_told_of_an_undo_and_may_make_the_write_again(agent):
    agent.refund = declare(agent.refund, undo=lambda args, value: None)
    agent.build(model=answering(ONE)).invoke({"messages": "Go."})
    undo(agent.graph, THREAD)
    agent.invoke({"messages": "Go."})
    assert "has since been undone" in agent.model.calls[-2].question
    assert [one["status"] for one in read_changes(agent.graph, THREAD)] == ["undone", "ok"]
