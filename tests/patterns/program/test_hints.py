"""What the planner is told, so that even a small model can mend its program."""

from typing import TypedDict

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel
from tests.program.shop import code


class Order(TypedDict):
    order_id: str
    delivered_on: str
    customer_name: str
    total_in_cents: int


def list_orders(customer_id: str) -> list[Order] | None:
    """A customer's orders."""
    return [get_order("A1")]


def get_order(order_id: str) -> Order:
    """One order."""
    return {"order_id": order_id, "delivered_on": "", "customer_name": "", "total_in_cents": 1}


def prompts_after(source, **options):
    model = ScriptedModel([code(source), code("answer('Mended')")])
    tools = [list_orders, get_order]
    graph = create_program(model, tools, read_only=["list_orders", "get_order"], **options)
    assert graph.invoke({"task": "Go."})["answer"] == "Mended"
    return [call.text for call in model.calls]


def test_the_nearest_tool_argument_and_field_are_named():
    assert "Did you mean list_orders?" in prompts_after("list_order('C7')")[1]
    assert "Did you mean customer_id?" in prompts_after("list_orders(customer='C7')")[1]
    assert "Did you mean order_id?" in prompts_after("print(get_order('A1')['id'])")[1]


def test_no_field_of_an_untrusted_result_is_named():
    assert "Did you mean" not in prompts_after("get_order('A1')['id']", untrusted=["get_order"])[1]


def test_a_program_that_redefines_a_tool_is_sent_back():
    source = "def get_order(order_id):\n    return {}\nanswer(get_order('A1'))"
    assert "get_order" in prompts_after(source, profile="small")[1].rpartition("```")[2]


def test_a_record_that_two_tools_return_is_shown_once():
    first, _ = prompts_after("print(1)")
    assert first.count("total_in_cents") == 1
    assert "get_order(order_id: str) -> {as in list_orders}" in first
