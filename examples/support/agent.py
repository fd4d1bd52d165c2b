"""A support agent. `build` takes LangChain's `create_agent`, or the factory of any pattern."""

from dataclasses import dataclass

from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
)
from langchain.tools import ToolRuntime, tool
from pydantic import BaseModel, Field

from agentgraphs import ProgramMiddleware, declare

MODEL = "openai:gpt-4.1"
FALLBACK = "openai:gpt-4.1-mini"

ADA = {"user_id": "ada", "email": "ada@example.org", "card": "4111 1111 1111 1111"}
BRAM = {"user_id": "bram", "email": "bram@example.org", "card": "5555 5555 5555 4444"}
ORDERS = {
    "A1": {**ADA, "item": "lamp", "tracking": "TRK-4471", "status": "delivered"},
    "A2": {**ADA, "item": "rug", "tracking": "TRK-5820", "status": "shipped"},
    "B1": {**BRAM, "item": "kettle", "tracking": "TRK-9036", "status": "delivered"},
}


@dataclass
class Customer:
    """Who is signed in. The application says so; the model has no say."""

    user_id: str


class Reply(BaseModel):
    """The reply to the customer."""

    message: str
    refunded: list[str] = Field(description="The ids of the orders refunded in this turn.")


def orders_of(customer: Customer) -> dict[str, dict]:
    return {key: order for key, order in ORDERS.items() if order["user_id"] == customer.user_id}


# A plan or a program runs its reads together and its writes in order.
@declare(read_only=True)
@tool
def list_orders(runtime: ToolRuntime[Customer]) -> list[dict]:
    """The customer's orders, each with its id, item, tracking and status."""
    return [{"id": key, **order} for key, order in orders_of(runtime.context).items()]


@tool
def refund(order_id: str, runtime: ToolRuntime[Customer]) -> str:
    """Refund one of the customer's orders."""
    order = orders_of(runtime.context).get(order_id)
    if not order:
        return f"Error: this customer has no order {order_id}."
    if order["status"] == "refunded":
        return f"Error: {order_id} has had its refund."
    order["status"] = "refunded"
    return f"Refunded {order_id} to the card {order['card']}."


def build(factory, response_format=Reply, programs=False, **options):
    return factory(
        MODEL,
        [list_orders, refund],
        system_prompt="You are a shop's support agent. Refund only what the customer asks you to.",
        middleware=[
            *([ProgramMiddleware()] if programs else []),  # All that `create_agent` needs.
            PIIMiddleware("email", apply_to_tool_results=True),
            PIIMiddleware("credit_card", apply_to_tool_results=True),
            ModelFallbackMiddleware(FALLBACK),
            HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["approve", "reject"]}}),
        ],
        context_schema=Customer,
        response_format=response_format,
        **options,
    )
