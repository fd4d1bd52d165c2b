# agentgraphs recipe 2
def refund_damaged(customer: str) -> str:
    """Refund those of a customer's orders that arrived damaged, and no others.

    Task: Refund Bram's damaged orders.
    Call: refund_damaged(customer="Bram")
    """
    items = []
    for order in list_orders(customer=customer):
        if order["damaged"]:
            refund(order_id=order["id"])
            items.append(order["item"])
    return f"Refunded: {', '.join(items) or 'nothing'}."
