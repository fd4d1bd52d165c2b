"""A tiny shop for the README. It lives in memory, so no money moves and each run starts afresh."""

from typing import TypedDict

from langchain_core.tools import tool

from agentgraphs import declare


class Order(TypedDict):
    id: str
    item: str
    damaged: bool


ORDERS: dict[str, list[Order]] = {
    "ada": [
        {"id": "A1", "item": "lamp", "damaged": True},
        {"id": "A2", "item": "rug", "damaged": False},
        {"id": "A3", "item": "vase", "damaged": True},
    ],
    "bram": [{"id": "B1", "item": "desk", "damaged": False}],
}
REFUNDED: list[str] = []


@declare(read_only=True)
@tool
def list_orders(customer: str) -> list[Order]:
    """A customer's orders, by their first name."""
    if customer.lower() not in ORDERS:
        raise ValueError(f"No customer is called {customer!r}.")
    return ORDERS[customer.lower()]


@tool
def refund(order_id: str) -> str:
    """Refund an order in full."""
    REFUNDED.append(order_id)
    return f"{order_id} is refunded."


tools = [list_orders, refund]
