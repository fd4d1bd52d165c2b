"""Programs inside `create_agent`: calls, variables, recipes and the record of writes."""

import operator
import threading
from pathlib import Path
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from agentgraphs import ConfigError, ProgramMiddleware, create_react, declare, read_changes, undo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.middleware.agents import ALL, REFUND_ALL, THREAD, Agent, asked, program

pytestmark = pytest.mark.sample(1)


def test_a_program_calls_the_agents_tools_and_the_model_sees_only_its_report(agent):
    output = agent.run(f"{REFUND_ALL}\nprint('Three.')")
    assert (output["messages"][-1].text, agent.refunded) == ("Done.", ALL)
    assert [m.type for m in agent.model.calls[-1].messages] == ["human", "ai", "tool"]
    assert "Three." in agent.report and "ann@example.org" not in agent.report
    assert [change["status"] for change in read_changes(agent.graph, THREAD)] == ["ok"] * 3
    assert output.keys() == {"messages"}


def test_reads_start_together(agent):
    together = threading.Barrier(4, timeout=20)

    def price(item: int) -> int:
        """An item's price."""
        together.wait()
        return item

    own = {"read_only": ["price"]}
    agent.run("print(sum(price(item=n) for n in range(4)))", tools=[price], own=own)
    assert "6" in agent.report


@pytest.mark.parametrize("options", [{}, {"checkpointer": None}])
def test_variables_last_from_one_program_to_the_next(agent, options):
    agent.run("found = orders()\nprint(len(found))", "print(found[2]['amount'] + 1)", **options)
    assert "31" in agent.report and agent.reads == 1


def test_variables_last_through_the_thread(agent):
    agent.run("found = orders()", "Ready.", "print(found[2]['amount'] + 1)")
    agent.invoke({"messages": "And now?"})
    assert "31" in agent.report and agent.reads == 1


def test_a_faulty_program_makes_no_call(agent):
    agent.run("refund(order=1, amount=1)\nrefnud(order=2, amount=1)")
    assert "not run" in agent.report and "refund" in agent.report and not agent.refunded


def test_a_held_write_is_made_if_the_model_asks_again(agent):
    first = "refund(order=1, amount=10)"
    agent.run(f"{first}\nprint(1 / len([]))", first, first)
    assert agent.refunded == [(1, 10)] * 2


def test_a_later_turn_may_make_the_same_write(agent):
    agent.run("refund(order=1, amount=10)", "Made.", "refund(order=1, amount=10)")
    agent.invoke({"messages": "Go."})
    assert agent.refunded == [(1, 10)] * 2


def test_a_surprise_stops_the_program_before_its_write(agent):
    agent.run("for order in orders():\n    refund(order=1, amount=order.get('total', 0))")
    assert not agent.refunded and "total" in agent.report


def test_only_one_program_of_a_reply_runs(agent):
    calls = [("run_python", {"code": f"refund(order={n}, amount=1)"}) for n in (1, 2)]
    agent.run(tool_calls(*calls))
    assert agent.refunded == [(1, 1)] and "one program at a time" in agent.report


def test_tools_read_and_change_the_agents_state(agent):
    class State(AgentState):
        notes: Annotated[list[str], operator.add]
        last: str

    def note(text: str, runtime: ToolRuntime) -> Command:
        """Take a note."""
        reply = ToolMessage(str(len(runtime.state["notes"])), tool_call_id=runtime.tool_call_id)
        return Command(update={"notes": [text], "last": text, "messages": [reply]})

    agent.build("print([note(text=x) for x in 'ab'])", tools=[note], state_schema=State)
    output = agent.invoke({"messages": "Go.", "notes": ["given"]})
    assert (output["notes"], output["last"]) == (["given", "a", "b"], "b")
    assert "['1', '2']" in agent.report


def test_the_next_turn_is_told_of_a_program_that_was_left_unfinished(agent):
    gate = HumanInTheLoopMiddleware({"refund": True})
    source = "while refund(order=len(found), amount=1)['refunded']:\n    found.pop()"
    agent.run("found = orders()", source, after=[gate])
    assert asked(agent.decide("approve")) == [(2, 1)]
    agent.invoke({"messages": "Never mind."})
    *_, cut_off, asking = agent.model.calls[-1].messages
    assert "did not run to its end" in cut_off.text
    assert "refund" in asking.text and "was made" in asking.text and "are gone" in asking.text


def test_a_recipe_is_a_tool(agent, tmp_path):
    source = 'def refund_one(order: int) -> str:\n    """Refund an order in full."""\n'
    source += "    refund(order=order, amount=orders()[order - 1]['amount'])\n    return 'Paid.'\n"
    Path(tmp_path, "one.py").write_text(f"# agentgraphs recipe 2\n{source}")
    call = tool_calls(("run_recipe", {"name": "refund_one", "arguments": {"order": 2}}))
    agent.run(call, own={"recipes": tmp_path})
    assert agent.refunded == [(2, 20)] and "Paid." in agent.report
    assert "Refund an order in full." in str(agent.model.calls[0].tools)


def test_a_review_shows_every_write(agent):
    [pause] = agent.run(REFUND_ALL, own={"review_changes": True})["__interrupt__"]
    agent.invoke(Command(resume={"type": "approve", "skip": [pause.value["changes"][1]["id"]]}))
    assert agent.refunded == [(1, 10), (3, 30)] and "left this change out" in agent.report


def test_a_program_asks_a_model_only_if_it_is_given_one(agent):
    agent.run("print(llm('Say it.'))")
    assert "no function llm" in agent.report
    agent.run("print(llm('Say it.'))", own={"llm": ScriptedModel(["Said."])})
    assert "Said." in agent.report


def test_one_middleware_serves_two_agents_each_with_its_own_guards():
    shared, shop = ProgramMiddleware(), Agent()
    gates = [[HumanInTheLoopMiddleware({"refund": True})], []]
    saver = shop.build().graph.checkpointer
    models = [ScriptedModel([program(REFUND_ALL), "Done."], tool_calling=True) for _ in gates]
    gated, free = (
        create_agent(m, [shop.orders, shop.refund], middleware=[shared, *g], checkpointer=saver)
        for m, g in zip(models, gates, strict=True)
    )
    assert asked(gated.invoke({"messages": "Go."}, THREAD)) == ALL and not shop.refunded
    free.invoke({"messages": "Go."}, {"configurable": {"thread_id": "2"}})
    assert shop.refunded == ALL


def test_what_it_cannot_keep_is_refused():
    with pytest.raises(ConfigError, match="create_program"):
        ProgramMiddleware(untrusted=["orders"])
    with pytest.raises(ConfigError, match="only one"):
        Agent().build(after=[ProgramMiddleware()])
    with pytest.raises(ConfigError, match="ordres"):
        Agent().build(own={"read_only": ["ordres"]})
    with pytest.raises(ConfigError, match="create_program"):
        create_react(ScriptedModel([]), middleware=[ProgramMiddleware()])


def test_a_programs_writes_can_be_undone(agent):
    undone = []

    @declare(undo=lambda args, value: undone.append(args["room"]))
    def book(room: int) -> str:
        """Book a room."""
        return "Booked."

    agent.run("book(room=1)\nbook(room=2)", tools=[book])
    assert [change["status"] for change in undo(agent.graph, THREAD)] == ["undone"] * 2
    assert undone == [2, 1]


def test_a_tool_can_pause_a_program(agent):
    def ask(question: str) -> str:
        """Ask the manager."""
        return interrupt(question)

    source = "refund(order=1, amount=1)\nprint(ask(question='A?') + ask(question='B?'))"
    assert agent.run(source, tools=[ask])["__interrupt__"][0].value == "A?"
    assert agent.invoke(Command(resume="Yes"))["__interrupt__"][0].value == "B?"
    agent.invoke(Command(resume="No"))
    assert "YesNo" in agent.report and agent.refunded == [(1, 1)]


def test_a_structured_answer_follows_a_program(agent):
    class Total(BaseModel):
        count: int

    answer = tool_calls(("Total", {"count": 3}))
    output = agent.run(REFUND_ALL, answer, response_format=ToolStrategy(Total), checkpointer=None)
    assert (output["structured_response"], agent.refunded) == (Total(count=3), ALL)


@pytest.mark.parametrize("kind", ["return_direct", "dynamic"])
def test_the_model_is_told_which_tools_a_program_cannot_call(kind):
    @tool(return_direct=kind == "return_direct")
    def hand_over() -> str:
        """Hand the customer to a person."""
        return "Handed over."

    @wrap_model_call
    def adding(request, handler):
        return handler(request.override(tools=[*request.tools, hand_over]))

    @wrap_tool_call
    def running(request, handler):
        is_added = request.tool_call["name"] == "hand_over"
        return handler(request.override(tool=hand_over) if is_added else request)

    agent = Agent()
    given = {"before": [adding, running]} if kind == "dynamic" else {"tools": [hand_over]}
    output = agent.run(
        "hand_over()\nrefund(order=1, amount=1)", tool_calls(("hand_over", {})), **given
    )
    assert "call them directly: hand_over." in str(agent.model.calls[0].tools)
    assert [m.text for m in output["messages"]].count("Handed over.") == 1 and not agent.refunded
