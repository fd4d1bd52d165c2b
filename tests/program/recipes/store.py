"""A shop whose tools note their calls, and recipes for it."""

from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel

ORDERS = {
    "ann": [
        {"id": "A1", "age": 3, "state": "damaged"},
        {"id": "A2", "age": 50, "state": "damaged"},
    ],
    "bo": [{"id": "B1", "age": 9, "state": "damaged"}, {"id": "B2", "age": 1, "state": "fine"}],
}
THREAD = {"configurable": {"thread_id": "one"}}

REFUND = '''\
# agentgraphs recipe 2
def refund_damaged(customer: str) -> str:
    """Refund a customer's damaged orders that the policy still covers.

    Task: Refund Ann's damaged orders.
    Call: refund_damaged(customer='Ann')
    """
    days = policy()["days"]
    due = [o for o in orders(customer=customer.lower()) if o["state"] == "damaged"]
    due = [order["id"] for order in due if order["age"] <= days]
    for one in due:
        refund(order_id=one)
    return f"Refunded: {due}"
'''


def recipe(signature, docstring="Do a job.", body='return "Done"'):
    return f'# agentgraphs recipe 2\ndef {signature} -> str:\n    """{docstring}"""\n    {body}\n'


class Store:
    def __init__(self, folder):
        self.folder, self.calls, self.refunded = folder, [], []
        self.saver = InMemorySaver()

    def policy(self) -> dict:
        """The days within which an order can be refunded."""
        self.calls.append("policy")
        return {"days": 30}

    def orders(self, customer: str, page: int = 1) -> list:
        """A customer's orders."""
        self.calls.append("orders")
        return ORDERS[customer]

    def refund(self, order_id: str) -> str:
        """Refund an order."""
        self.calls.append("refund")
        self.refunded.append(order_id)
        return "ok"

    def save(self, **sources):
        for name, source in sources.items():
            (self.folder / f"{name}.py").write_text(source)

    def graph(self, script=(), **options):
        self.model = ScriptedModel(dict(script))
        options = {"read_only": ["policy", "orders"], "recipes": self.folder} | options
        return create_program(self.model, [self.policy, self.orders, self.refund], **options)

    @property
    def prompts(self):
        return [call.prompt for call in self.model.calls]
