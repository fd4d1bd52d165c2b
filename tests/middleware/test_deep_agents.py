"""What deepagents does to an agent, in imitations that need none of its code."""

import operator
from typing import Annotated, NotRequired

import pytest
from langchain.agents import AgentState
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.config import get_config
from langgraph.types import Command

from agentgraphs import read_changes
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.middleware.agents import ALL, REFUND_ALL, THREAD, Agent, asked, program

pytestmark = pytest.mark.sample(1)

GATE = lc.HumanInTheLoopMiddleware({"refund": True})
DELEGATE = ("task", {"description": "Refund them."})


class FilesState(AgentState):
    files: NotRequired[Annotated[dict[str, str], operator.or_]]


@tool
def write_file(path: str, text: str, runtime: ToolRuntime) -> ToolMessage:
    """Write a file."""
    is_denied = path.startswith("/secret")
    if not is_denied:
        get_config()["configurable"][CONFIG_KEY_SEND]([("files", {path: text})])
    said = {"content": "Denied.", "status": "error"} if is_denied else {"content": "Written."}
    return ToolMessage(**said, tool_call_id=runtime.tool_call_id)


@tool
def read_file(path: str, runtime: ToolRuntime) -> ToolMessage | Command:
    """Read a file."""
    files = get_config()["configurable"][CONFIG_KEY_READ]("files", True)
    return ToolMessage(files[path], tool_call_id=runtime.tool_call_id)


class Files(lc.AgentMiddleware):
    """It moves a large result away, and knows no result but a message or one `Command`."""

    state_schema, tools = FilesState, (write_file, read_file)
    _tool_token_limit_before_evict = 1_000

    def wrap_tool_call(self, request, handler):
        return self._evicting(handler(request))

    async def awrap_tool_call(self, request, handler):
        return self._evicting(await handler(request))

    def _evicting(self, result):
        assert isinstance(result, ToolMessage | Command)
        limit = self._tool_token_limit_before_evict
        if limit and len(result.text) > 4 * limit:
            return result.model_copy(update={"content": "Moved to a file."})
        return result


def as_task(subagent):
    def task(description: str) -> str:
        """Hand a task to a subagent."""
        return subagent.graph.invoke({"messages": description})["messages"][-1].text

    return task


def test_a_program_reads_its_own_files_and_so_do_later_calls(agent):
    source = "for name in 'ab':\n    write_file(path=name, text=name * 3)\n"
    source += "write_file(path='c', text=read_file(path='a') + read_file(path='b'))"
    source += "\nrefund(order=len(read_file(path='e')), amount=1)"
    source = f"write_file(path='e', text='A short note.')\n{source}"
    beside = ("write_file", {"path": "d", "text": "direct"})
    first = tool_calls(("run_python", {"code": source}), beside)
    then, own = tool_calls(("read_file", {"path": "c"})), {"read_only": ["read_file"]}
    output = agent.run(first, then, before=[Files()], own=own)
    assert sorted(output["files"]) == [*"abcde"]
    assert (agent.report, agent.refunded) == ("aaabbb", [(13, 1)])


def test_a_denied_file_stops_the_program(agent):
    agent.run(f"write_file(path='/secret', text='')\n{REFUND_ALL}", before=[Files()])
    assert "Denied." in agent.report and not agent.refunded


def test_a_large_result_reaches_the_program_whole(agent):
    agent.amounts = dict.fromkeys(range(4_000), 1)
    agent.run("print(len(orders()))", before=[Files()])
    assert "4000" in agent.report


def test_a_subagent_that_a_program_calls_can_pause(agent):
    calls = [tool_calls(("refund", {"order": n, "amount": 1})) for n in (1, 2)]
    clerk = Agent().build(*calls, "Paid.", after=[GATE], checkpointer=None)
    assert asked(agent.run("print(task(description='Go.'))", tools=[as_task(clerk)])) == [(1, 1)]
    assert asked(agent.decide("approve")) == [(2, 1)]
    assert asked(agent.invoke(None)) == [(2, 1)]
    agent.decide("approve")
    assert clerk.refunded == [(1, 1), (2, 1)] and "Paid." in agent.report


def test_a_program_of_a_subagent_that_a_program_calls_is_approved_and_recorded(agent):
    clerk = Agent().build(REFUND_ALL, after=[GATE], checkpointer=None)
    assert asked(agent.run("task(description='Go.')", tools=[as_task(clerk)])) == ALL
    agent.decide(*["approve"] * 3)
    assert clerk.refunded == ALL
    assert [one["tool"] for one in read_changes(agent.graph, THREAD)] == ["task", *["refund"] * 3]


def test_subagents_neither_share_their_writes_nor_hear_of_anothers(agent):
    def reply(call):
        return "Paid." if call.messages[-1].type == "tool" else program("refund(order=1, amount=1)")

    clerk = Agent().build(model=ScriptedModel(reply, tool_calling=True), checkpointer=None)
    agent.run("refund(order=7, amount=7)", tool_calls(DELEGATE, DELEGATE), tools=[as_task(clerk)])
    assert clerk.refunded == [(1, 1)] * 2
    assert not [call for call in clerk.model.calls if "was made" in call.text]


def test_a_subagents_writes_do_not_cost_the_agent_its_variables(agent):
    clerk = Agent().build(REFUND_ALL, checkpointer=None)
    agent.run("x = int(76)", tool_calls(DELEGATE), "Paid.", "print(x + 1)", tools=[as_task(clerk)])
    agent.invoke({"messages": "And now?"})
    assert "77" in agent.report
