"""An agent with programs under the real `langgraph dev`, which fails a run that blocks its loop."""

import json
import sys

import pytest
from langgraph_sdk import get_sync_client

from tests.servers import ROOT, clean_environment, free_port, listens, serving

pytestmark = [pytest.mark.slow, pytest.mark.server]

GRAPH = '''
from langchain.agents import middleware as lc
from agentgraphs.testing import ScriptedModel
from tests.middleware.agents import Agent, program

def reply(call):
    """The user's message is the program, and its report is the answer."""
    last = call.messages[-1]
    return last.text if last.type == "tool" else program(last.text)

guards = [lc.HumanInTheLoopMiddleware({"refund": True}), lc.ToolCallLimitMiddleware(run_limit=20)]
shop = Agent().build(model=ScriptedModel(reply, tool_calling=True), after=guards, checkpointer=None)
graph = shop.graph
'''


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    (folder / "shop.py").write_text(GRAPH)
    settings = {"dependencies": ["."], "graphs": {"shop": "./shop.py:graph"}}
    (folder / "langgraph.json").write_text(json.dumps(settings))
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": 1, "LANGGRAPH_NO_VERSION_CHECK": "true"}
    environment = clean_environment(PYTHONPATH=ROOT, **offline)
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", port]
    with (
        serving(command, lambda: listens(port), folder, env=environment) as server,
        get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client,
    ):
        yield client
    assert "Blocking call" not in server.log.read_text()


def say(client, thread, text, **more):
    return client.runs.wait(thread, "shop", input={"messages": [["user", text]], **more})


def test_an_approval_a_resume_and_a_later_turn(client):
    thread = client.threads.create()["thread_id"]
    source = "paid = [refund(order=one['id'], amount=one['amount']) for one in orders()]"
    [pause] = say(client, thread, source)["__interrupt__"]
    assert [action["args"]["order"] for action in pause["value"]["action_requests"]] == [1, 2, 3]

    approval = {"resume": {"decisions": [{"type": "approve"}] * 3}}
    modes = {"stream_mode": ["values", "updates", "messages-tuple"], "stream_subgraphs": True}
    events = [*client.runs.stream(thread, "shop", command=approval, **modes)]
    assert not [event.data for event in events if event.event == "error"]

    output = say(client, thread, "print([one['refunded'] for one in paid])")
    assert "[1, 2, 3]" in output["messages"][-1]["content"]
    assert [one.get("name") for one in output["messages"]].count("refund") == 3


def test_an_input_cannot_set_the_private_keys(client):
    thread = client.threads.create()["thread_id"]
    say(client, thread, "x = 76")
    kept = client.threads.get_state(thread)["values"]["program_variables"]
    private = {"program_variables": dict.fromkeys(kept), "program_memory": {"ending": "Ended."}}
    private |= {"program_tools": [], "program_error": "Failed.", "program_ledger": "Mine."}
    output = say(client, thread, "print(x + len(orders()))", **private)
    assert "79" in output["messages"][-1]["content"]
