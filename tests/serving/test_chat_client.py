"""Whole chats under the real `langgraph dev`, held as a chat client in a browser holds them."""

import json
import re

import pytest

from agentgraphs.testing import tool_calls
from tests.chat_client import ChatClient
from tests.servers import ROOT, langgraph_dev
from tests.standin import OpenAIStandIn

pytestmark = [pytest.mark.server, pytest.mark.timeout(300)]

NAMES = ["program", "react", "plan_execute", "middleware"]
AGENTS = '''
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from agentgraphs import ProgramMiddleware, create_plan_execute, create_program, create_react

def refund(order: str) -> str:
    """Refund an order."""
    with open("refunds.txt", "a") as refunds:
        print(order, file=refunds)
    return "Refunded."

def stamp(order: str) -> str:
    """Stamp an order."""
    return f"STAMPED-{order}"

model, tools = "openai:gpt-4o-mini", [refund, stamp]
program = create_program(
    model, tools, review_changes=lambda changes: changes[0]["tool"] == "refund"
)
react = create_react(model, tools, approve_tools=["refund"])
plan_execute = create_plan_execute(model, tools, approve_tools=["refund"])
middleware = create_agent(
    model, tools, middleware=[ProgramMiddleware(), HumanInTheLoopMiddleware({"refund": True})]
)
'''


def reply(request):
    """Do the latest task, such as "Please refund A B", in the form that the request asks for."""
    said = [json.dumps(one["content"]) for one in request["messages"] if one["role"] == "user"]
    *_, (tool, orders) = re.findall(r"Please (\w+)((?: [A-Z])*)", " ".join(said))
    offered = [one["function"]["name"] for one in request.get("tools", ())]
    if not orders or request["messages"][-1]["role"] == "tool":
        return "Answer: Finished."
    if "run_python" in offered:
        code = "\n".join(f"print({tool}(order={order!r}))" for order in orders.split())
        return tool_calls(("run_python", {"code": code}))
    if tool in offered:
        return tool_calls(*((tool, {"order": order}) for order in orders.split()))
    is_done = re.search("Finished|rejected", said[-1])
    return "Answer: Finished." if is_done else f"1. Please {tool}{orders}"


@pytest.fixture(scope="module")
def models():
    with OpenAIStandIn(reply) as server:
        yield server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "agents.py").write_text(AGENTS)
    graphs = {name: f"./agents.py:{name}" for name in NAMES}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    return folder


@pytest.fixture(scope="module")
def client(models, folder):
    with langgraph_dev(folder, **models.environment, PYTHONPATH=ROOT) as client:
        yield client


@pytest.fixture
def refunded(folder):
    (log := folder / "refunds.txt").write_text("")
    return lambda: log.read_text().split()


@pytest.fixture(params=NAMES)
def chat(request, client):
    chat = ChatClient(client, request.param)
    chat.say("Please stamp Z")
    return chat


def test_each_pause_has_buttons_and_each_decision_holds(chat, refunded):
    chat.say("Please refund A")
    assert (chat.buttons, refunded()) == ([{"order": "A"}], [])
    chat.decide("approve")

    chat.say("Please refund B C D")
    decisions = {"B": "approve", "C": "approve", "D": {"type": "reject", "message": "No."}}
    while chat.buttons:
        chat.decide(*(decisions.pop(args["order"]) for args in chat.buttons))
    assert (decisions, refunded()) == ({}, [*"ABC"])
    assert "Finished." in chat.shown[-1]["content"]


def test_an_abandoned_pause_is_not_taken_for_done(chat, refunded, models):
    chat.say("Please refund A")
    chat.say("Please rest")
    assert (chat.buttons, refunded()) == ([], [])
    assert not re.search("It worked|The agent asks", json.dumps(models.requests[-1]))


def test_after_stop_the_chat_goes_on_and_the_model_knows_what_was_changed(chat, models):
    chat.say("Please stamp S", stop=True)
    asked = len(models.requests)
    chat.say("Please rest")
    assert "Finished." in chat.shown[-1]["content"]
    assert "STAMPED-S" in json.dumps(models.requests[asked])
    first_answer = next(
        n for n, one in enumerate(chat.shown) if one["type"] == "ai" and one["content"]
    )
    assert "STAMPED-S" not in json.dumps(chat.shown[:first_answer])
