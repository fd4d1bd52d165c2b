"""What another library's agent is told by `graph.as_tool()`."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, create_program, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls

CALL = {"type": "tool_call", "id": "1", "name": "clerk", "args": {"task": "Pay."}}
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(amount: int):
        """Send money."""
        if amount > 50:
            raise ValueError("Too much.")
        paid.append(amount)
        return "Sent."

    return pay


def paying(*amounts):
    calls = [("pay", {"amount": amount}) for amount in amounts]
    return ScriptedModel([tool_calls(*calls), "All paid."], tool_calling=True)


def test_a_failed_write_is_an_error_however_cheerful_the_answer(pay):
    message = create_react(paying(5, 90), [pay]).as_tool().invoke(CALL)
    assert message.status == "error"
    assert "Too much." in message.text and 'still stand: pay[{"amount": 5}]' in message.text


def test_a_write_with_bad_arguments_is_an_error_too(pay):
    assert create_react(paying("lots"), [pay]).as_tool().invoke(CALL).status == "error"


def test_a_stop_at_the_budget_is_told(pay):
    graph = create_react(paying(5), [pay], budget=Budget(model_calls=1))
    assert graph.as_tool().invoke(CALL).text.startswith("A limit stopped")


def test_a_structured_answer_is_json():
    schema = {"title": "Sum", "type": "object", "properties": {"total": {"type": "integer"}}}
    graph = create_rewoo(ScriptedModel(["", '{"total": 5}']), response_format=schema)
    assert graph.as_tool().invoke(CALL).text == '{"total": 5}'


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
def test_with_arguments_of_your_own_it_is_langchains_tool():
    graph = create_program(ScriptedModel([]))
    tool = graph.as_tool(arg_types={"task": str, "saved_plan": str})
    assert tool.invoke({"task": "Add.", "saved_plan": "answer(1 + 1)"})["answer"] == "2"


def test_a_resume_of_the_agent_repeats_no_write(pay, paid):
    source = "```python\npay(amount=5)\npay(amount=7)\nanswer('Paid.')\n```"
    clerk = create_program(ScriptedModel([source]), [pay], approve_tools=["pay"], name="clerk")
    model = ScriptedModel([tool_calls(("clerk", CALL["args"])), "Done."], tool_calling=True)
    agent = create_agent(model, [clerk.as_tool()], checkpointer=InMemorySaver())
    output = agent.invoke({"messages": [("user", "Pay.")]}, THREAD)
    assert paid == []
    while pauses := output.get("__interrupt__"):
        output = agent.invoke(Command(resume={p.id: {"type": "approve"} for p in pauses}), THREAD)
    assert (paid, output["messages"][-2].text) == ([5, 7], "Paid.")


def test_two_calls_at_once_do_not_share_their_writes(pay, paid):
    plan = ScriptedModel(lambda call: "```python\npay(amount=5)\nanswer('Paid.')\n```")
    clerk = create_program(plan, [pay], name="clerk").as_tool()
    model = ScriptedModel([tool_calls(*[("clerk", CALL["args"])] * 2), "Done."], tool_calling=True)
    create_agent(model, [clerk], checkpointer=InMemorySaver()).invoke({"messages": "Pay."}, THREAD)
    assert paid == [5, 5]
