"""An agent of `create_agent` with `ProgramMiddleware`, over a small shop."""

import asyncio

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ProgramMiddleware
from agentgraphs.testing import ScriptedModel, tool_calls

THREAD = {"configurable": {"thread_id": "1"}}
ALL = [(1, 10), (2, 20), (3, 30)]
REFUND_ALL = "for order in orders():\n    refund(order=order['id'], amount=order['amount'])"


def program(code):
    return tool_calls(("run_python", {"code": code}))


class Agent:
    def __init__(self, is_async=False):
        self.is_async, self.amounts = is_async, {1: 10, 2: 20, 3: 30}
        self.refunded, self.reads = [], 0

    def orders(self) -> list[dict]:
        """All orders."""
        self.reads += 1
        return [{"id": n, "amount": a, "by": "ann@example.org"} for n, a in self.amounts.items()]

    def refund(self, order: int, amount: int) -> dict:
        """Refund an order."""
        self.refunded.append((order, amount))
        return {"refunded": order}

    def build(self, *replies, before=(), after=(), tools=(), own=(), model=None, **options):
        """Each reply that is text with a bracket in it is sent as a program."""
        replies = [program(one) if isinstance(one, str) and "(" in one else one for one in replies]
        self.model = model or ScriptedModel([*replies, "Done."], tool_calling=True)
        self.graph = create_agent(
            self.model,
            [self.orders, self.refund, *tools],
            middleware=[
                *before,
                ProgramMiddleware(**{"read_only": ["orders"], **dict(own)}),
                *after,
            ],
            **{"checkpointer": InMemorySaver()} | options,
        )
        return self

    def run(self, *replies, **options):
        return self.build(*replies, **options).invoke({"messages": "Go."})

    def invoke(self, given, config=THREAD):
        if self.is_async:
            return asyncio.run(self.graph.ainvoke(given, config))
        return self.graph.invoke(given, config)

    def decide(self, *decisions):
        said = [{"type": one} if isinstance(one, str) else one for one in decisions]
        return self.invoke(Command(resume={"decisions": said}))

    @property
    def report(self):
        """What the model was last told by a tool."""
        return next(m.text for m in reversed(self.model.calls[-1].messages) if m.type == "tool")


def asked(output):
    [pause] = output["__interrupt__"]
    return [tuple(action["args"].values()) for action in pause.value["action_requests"]]
