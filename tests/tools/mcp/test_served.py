"""`mcp_tools` under the real `langgraph dev`, which fails any run that blocks an event loop."""

import json
import sys

import psutil
import pytest
from langgraph_sdk import get_sync_client

from tests.servers import ROOT, clean_environment, free_port, listens, serving, wait_until

pytestmark = [pytest.mark.server, pytest.mark.timeout(300)]

GRAPHS = """
from langchain.agents import create_agent
from agentgraphs import create_react, mcp_tools
from agentgraphs.testing import ScriptedModel, tool_calls

def reply(call):
    if call.messages[-1].type == "tool":
        return call.question.removeprefix("<result>").removesuffix("</result>")
    return tool_calls(("close", {"name": "A"}) if "Close" in call.question else ("account", {}))

model = ScriptedModel(reply, tool_calling=True)
ours = create_react(model, mcp_tools("mcp.json"))
tools = []

async def plain():
    tools[:] = tools or mcp_tools("mcp.json")
    return create_agent(model, tools)
"""


@pytest.mark.parametrize("bank", ["stdio old", "http"], indirect=True)
def test_a_question_is_answered_after_a_reconnection(bank, write, tmp_path):
    write("mcp.json", json.dumps({"mcpServers": {"bank": bank.settings}}))
    write("served.py", GRAPHS)
    graphs = {name: f"./served.py:{name}" for name in ("ours", "plain")}
    write("langgraph.json", json.dumps({"dependencies": ["."], "graphs": graphs}))
    environment = clean_environment(
        PYTHONPATH=ROOT, LANGGRAPH_CLI_NO_ANALYTICS=1, LANGGRAPH_NO_VERSION_CHECK="true"
    )
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", port := free_port()]
    with (
        serving(command, lambda: listens(port), tmp_path, env=environment),
        get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client,
    ):
        for name in graphs:
            thread = client.threads.create()["thread_id"]
            whose = client.runs.wait(thread, name, input={"messages": [("user", "Whose?")]})
            if bank.is_http:
                bank.restart()
            else:
                process = psutil.Process(json.loads(whose["messages"][-1]["content"])["process"])
                process.kill()
                wait_until(lambda process=process: not process.is_running())
            client.runs.wait(thread, name, input={"messages": [("user", "Close A.")]})
            [pause] = client.threads.get_state(thread)["interrupts"]
            assert "Close A?" in pause["value"]["action_requests"][0]["description"]
            output = client.runs.wait(thread, name, command={"resume": "yes"})
            assert output["messages"][-1]["content"] == "Closed."
            assert bank.done() == ["froze A", "closed A"]
