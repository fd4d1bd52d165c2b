"""examples/support under the real `langgraph dev`: a chat of three turns, through the SDK."""

import json
import shutil

import pytest

from tests.servers import ROOT, langgraph_dev
from tests.standin import OpenAIStandIn
from tests.support_model import AGAIN, PRIVATE, WHERE, support_reply

pytestmark = [pytest.mark.server, pytest.mark.timeout(300)]


@pytest.fixture
def models():
    with OpenAIStandIn(support_reply) as server:
        yield server


@pytest.fixture
def client(models, tmp_path):
    """A server for each test, since a refund changes its orders."""
    folder = shutil.copytree(ROOT / "examples" / "support", tmp_path / "support")
    with langgraph_dev(folder, **models.environment, PYTHONPATH=ROOT) as client:
        yield client


@pytest.mark.parametrize("name", ["react", "rewoo", "program"])
def test_three_turns_with_an_approval(client, models, name):
    thread = client.threads.create()["thread_id"]

    def send(**run):
        """The chunks of the answer and the tools' results, as a chat client hears them."""
        how = {"context": {"user_id": "ada"}, "stream_mode": "messages-tuple"}
        events = [*client.runs.stream(thread, name, **run, **how)]
        assert not [event.data for event in events if event.event == "error"]
        heard = [event.data[0] for event in events if event.event == "messages"]
        assert not [secret for secret in PRIVATE if secret in json.dumps(heard)]
        chunks = [one for one in heard if one["type"] != "tool" and one["content"]]
        last = client.threads.get_state(thread)["values"]["messages"][-1]
        assert all(chunk["id"] == last["id"] for chunk in chunks)
        results = [one["content"] for one in heard if one["type"] == "tool"]
        return [chunk["content"] for chunk in chunks], results

    def say(text):
        return send(input={"messages": [{"role": "user", "content": text}]})

    chunks, [orders] = say(WHERE)
    assert len(chunks) > 1 and "".join(chunks) == "Your lamp has the number\nTRK-4471"
    assert "TRK-5820" in orders and "TRK-9036" not in orders

    chunks, results = say(AGAIN)
    assert ("".join(chunks), results) == ("Your lamp has the number\nTRK-4471", [])
    assert "TRK-5820" in json.dumps(models.requests[-1])  # Only the tool's result held this.

    assert say("Refund A1.") == ([], [])
    [pause] = client.threads.get_state(thread)["interrupts"]
    [action], [review] = pause["value"]["action_requests"], pause["value"]["review_configs"]
    assert (action["name"], action["args"]) == ("refund", {"order_id": "A1"})
    assert review["allowed_decisions"] == ["approve", "reject"]

    chunks, results = send(command={"resume": {"decisions": [{"type": "approve"}]}})
    assert results == ["Refunded A1 to the card [REDACTED_CREDIT_CARD]."]
    assert "".join(chunks) == "Refunded A1.\nThat is all."
    assert not [secret for secret in PRIVATE if secret in json.dumps(models.requests)]
