"""Tools that were not written for us: injected arguments, langchain-community and MCP."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from agentgraphs import PlanError, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = [
    pytest.mark.sample(1),
    pytest.mark.filterwarnings("ignore:.*(being sunset|is in beta)"),
]

TASK = {"task": "Go."}


def planning(plan, tools, **options):
    return create_rewoo(ScriptedModel([plan, "Done."]), tools, **options)


def values(output):
    return [result["error"] or result["value"] for result in output["results"].values()]


def from_state(text: str, state: Annotated[dict, InjectedState]):
    return [text, state["messages"][0].text]


def from_state_key(text: str, messages: Annotated[list, InjectedState("messages")]):
    return [text, messages[0].text]


def from_store(text: str, store: Annotated[BaseStore, InjectedStore]):
    return [text, store.get(("notes",), "first").value["said"]]


def from_config(text: str, config: RunnableConfig):
    return [text, config["configurable"]["said"]]


def from_runtime(text: str, runtime: ToolRuntime[dict]):
    stored = runtime.store.get(("notes",), "first").value["said"]
    assert runtime.tool_call_id and stored == runtime.state["messages"][0].text
    return [text, runtime.context["said"]]


async def from_runtime_awaited(text: str, runtime: ToolRuntime[dict]):
    return [text, (await runtime.store.aget(("notes",), "first")).value["said"]]


INJECTED = [from_state, from_state_key, from_store, from_config, from_runtime, from_runtime_awaited]


@pytest.mark.parametrize("function", INJECTED)
@pytest.mark.parametrize("native", [False, True])
def test_injected_arguments_are_filled_and_hidden(invoke, function, native):
    store, name = InMemoryStore(), function.__name__
    store.put(("notes",), "first", {"said": "Go."})
    call = tool_calls((name, {"text": "a"})) if native else f"#E1 = {name}[a]"
    model = ScriptedModel([call, "Done."], tool_calling=native)
    graph = (create_react if native else create_rewoo)(model, [function], store=store)
    output = invoke(graph, TASK, {"configurable": {"said": "Go."}}, context={"said": "Go."})
    assert values(output) == [["a", "Go."]]
    if native:
        assert [*model.calls[0].tools[0]["function"]["parameters"]["properties"]] == ["text"]
    else:
        assert f"{name}[text]" in model.calls[0].text


def test_a_plan_cannot_supply_an_injected_argument():
    step = {"id": "E1", "tool": "from_state", "args": {"text": "a", "state": {}}}
    with pytest.raises(PlanError, match="state"):
        planning("", [from_state]).invoke({**TASK, "saved_plan": [step]})


def test_state_reaches_a_tool_in_a_fan_out(invoke):
    graph = planning("#E1 = from_state[#item] for each #input.texts", [from_state])
    output = invoke(graph, {**TASK, "inputs": {"texts": ["a", "b"]}})
    assert values(output) == [[["a", "Go."], ["b", "Go."]]]


def test_each_call_has_its_own_id_and_keeps_it_when_it_runs_again(invoke, thread):
    class Crash(BaseException):
        pass

    seen = []

    @tool
    def send(text: str, call_id: Annotated[str, InjectedToolCallId]):
        """Send a text."""
        seen.append(call_id)
        if len(seen) == 2:
            raise Crash
        return text

    graph = planning("#E1 = send[a]\n#E2 = send[#E1]", [send], checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        invoke(graph, TASK, thread)
    assert values(invoke(graph, None, thread)) == ["a", "a"]
    assert seen[0] != seen[1] == seen[2]


def test_community_tools(invoke, tmp_path):
    from langchain_community.agent_toolkits import FileManagementToolkit
    from langchain_community.tools.json.tool import JsonGetValueTool, JsonSpec

    settings = JsonGetValueTool(spec=JsonSpec(dict_={"city": "Oslo"}))
    tools = [settings, *FileManagementToolkit(root_dir=str(tmp_path)).get_tools()]
    steps = [
        {"id": "E1", "tool": settings.name, "args": {"tool_input": 'data["city"]'}},
        {"id": "E2", "tool": "write_file", "args": {"file_path": "a.txt", "text": "In #E1"}},
        {"id": "E3", "tool": "read_file", "args": {"file_path": "a.txt"}, "after": ["E2"]},
    ]
    output = invoke(create_rewoo(ScriptedModel(["Done."]), tools), {**TASK, "saved_plan": steps})
    assert values(output)[2] == (tmp_path / "a.txt").read_text() == "In Oslo"


@pytest.mark.server
@pytest.mark.parametrize("how", ["invoke", "ainvoke", "ainvoke while connected"])
def test_the_tools_of_a_real_mcp_server(how):
    from langchain.mcp import MCPAdapter

    script = str(Path(__file__).with_name("mcp_server.py"))
    server = {"command": sys.executable, "args": [script]}
    adapter = MCPAdapter({"mcpServers": {"stock": server}})
    plan = "#E1 = stock[flour]\n#E2 = double[#E1.kg]\n#E3 = stock[salt]\n#E4 = double[#E3.kg]"

    async def while_connected():
        async with adapter:
            return await planning(plan, await adapter.list_tools(), max_replans=0).ainvoke(TASK)

    if how == "ainvoke while connected":
        output = asyncio.run(while_connected())
    else:
        graph = planning(plan, asyncio.run(adapter.list_tools()), max_replans=0)
        output = graph.invoke(TASK) if how == "invoke" else asyncio.run(graph.ainvoke(TASK))
    results = output["results"]
    assert (results["E1"]["value"], results["E2"]["value"]) == ({"kg": 4, "note": "dry"}, 8)
    assert "We have no salt" in results["E3"]["error"]
    assert results["E4"]["status"] == "skipped"
