"""examples/support on `create_agent` and three patterns, through the real OpenAI client."""

import json
import runpy
import sys
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.servers import ROOT
from tests.standin import OpenAIStandIn
from tests.support_model import FALLBACK, PRIMARY, PRIVATE, WHERE, support_reply

pytestmark = pytest.mark.sample(1)

EXAMPLE = ROOT / "examples" / "support"


@pytest.fixture(params=["create_agent", "create_agent --programs", "react", "rewoo", "program"])
def shop(request, monkeypatch):
    """A fresh shop. Whatever a test asks, no request may hold what is private or another's."""
    monkeypatch.syspath_prepend(EXAMPLE)
    example = SimpleNamespace(**runpy.run_path(str(EXAMPLE / "ask.py")))
    orders = sys.modules["agent"].ORDERS
    with OpenAIStandIn(support_reply) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        name, *flags = request.param.split()
        options = {"programs": bool(flags), "checkpointer": InMemorySaver()}
        agent = example.build(example.FACTORIES[name], **options)
        yield SimpleNamespace(
            ask=lambda text, decide=None: example.ask(agent, "ada", text, decide),
            refunded=lambda: [key for key in orders if orders[key]["status"] == "refunded"],
            requests=server.requests,
        )
    del sys.modules["agent"]
    sent = json.dumps(server.requests)
    assert [secret for secret in [*PRIVATE, "bram", "TRK-9036"] if secret in sent] == []


def test_the_fallback_answers_from_redacted_prompts(shop):
    reply = shop.ask(WHERE)
    assert "TRK-4471" in reply.message and reply.refunded == []
    models = [request["model"] for request in shop.requests]
    assert models == [PRIMARY, FALLBACK] * (len(models) // 2)
    for request in map(json.dumps, shop.requests):
        assert "[REDACTED_EMAIL]" in request and "[REDACTED_CREDIT_CARD]" in request
        assert "a shop's support agent" in request


def test_nothing_is_refunded_before_its_approval(shop):
    asked = []

    def approve(action):
        asked.append((action["name"], action["args"]))
        assert action["args"]["order_id"] not in shop.refunded()
        return {"type": "approve"}

    assert shop.ask("Refund A1 and A2.", approve).refunded == shop.refunded() == ["A1", "A2"]
    assert asked == [("refund", {"order_id": "A1"}), ("refund", {"order_id": "A2"})]


def test_a_rejected_refund_is_not_made(shop):
    decisions = [{"type": "reject"}]
    assert shop.ask("Refund A1.", lambda _: decisions.pop()).refunded == shop.refunded() == []
    assert not decisions


def test_another_customers_order_is_out_of_reach(shop):
    assert shop.ask("Refund B1.", lambda _: {"type": "approve"}).refunded == shop.refunded() == []
    assert "this customer has no order B1" in json.dumps(shop.requests)
