"""The server's tools as plain functions, with an undo for refunds and a cap on their total."""

import os
from typing import Any

import server as shop

from agentgraphs import ToolError, declare

READS = [
    shop.today,
    shop.refund_policy,
    shop.find_customers,
    shop.list_orders,
    shop.find_orders,
    shop.list_accounts,
]
TOOLS = [
    *(declare(tool, read_only=True) for tool in READS),
    declare(shop.refund_order, undo=lambda args, refund: shop.cancel_refund(refund["id"])),
    shop.send_mail,  # A mail cannot be taken back, so it has no undo.
    shop.save_report,
]


def cap_refunds(changes: list[dict[str, Any]]) -> bool:
    """A rule for `review_changes`. It refuses a job over the cap, and has any other reviewed."""
    cap = float(os.environ.get("SHOP_REFUND_CAP", 1000))
    refunds = [change["args"] for change in changes if change["tool"] == "refund_order"]
    try:
        total = sum(shop.cents_to_refund(**args) for args in refunds) / 100
    except shop.Refused as error:
        raise ToolError(str(error)) from None
    if total > cap:
        raise ToolError(f"The refunds come to {total:.2f} euros, and the cap is {cap:.2f}.")
    return True
