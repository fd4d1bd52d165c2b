"""An environment, and a model that makes in any pattern the refunds that a task lists."""

import json
import re
from dataclasses import replace

from agentgraphs import ToolError
from agentgraphs.evaluation import Environment
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.standin import as_asked


def shop(row):
    """A task such as "Refund 1 2" is right if it leaves the row's `refunds`."""
    refunded = []

    def list_refunds() -> list[int]:
        """Lists the orders that have been refunded."""
        return list(refunded)

    def refund(order: int) -> str:
        """Refunds an order."""
        if order in refunded:
            raise ToolError("It has been refunded already.")
        refunded.append(order)
        return "Refunded."

    return Environment(
        tools=[list_refunds, refund],
        check=lambda output: refunded == row["refunds"],
        read_only=["list_refunds"],
        needed_writes=len(row["refunds"]),
    )


def shop_with(**fields):
    return lambda row: replace(shop(row), **fields)


def task(orders, refunds):
    return {"question": f"Refund {orders}".strip(), "refunds": refunds}


def reply(call):
    asked = [m for m in call.messages if m.type == "human"][-1]
    orders = list(map(int, re.findall(r"Refund\b([ \d]*)", asked.text)[-1].split()))
    if call.prompt == "planner":
        loop = f"for n in {json.dumps(orders)}:\n  try: refund(order=n)\n  except Exception: pass"
        return as_asked(call.tools, f"```python\nlist_refunds()\n{loop}\nanswer('Done.')\n```")
    made = sum(m.type == "tool" for m in call.messages[call.messages.index(asked) :])
    if call.tools and made < len(orders):
        step = tool_calls(("refund", {"order": orders[made]}))
        step.tool_calls[0]["id"] = f"call_{len(call.messages)}"
        return step
    return "Done."


def clerk(reply=reply):
    return ScriptedModel(reply, tool_calling=True)
