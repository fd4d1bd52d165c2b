"""How each stored thread came about that holds changes, a review, variables or files.

These were first recorded with version 0.3. Each function in `THREADS` takes a checkpointer and
returns the database as it was left. The model replies with the program that the task names.
"""

from langchain.agents import create_agent
from langgraph.types import Command

from agentgraphs import ProgramMiddleware, ToolError, create_program, declare, read_changes, undo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.released.scenarios import RESTOCK, TASK, receipts
from tests.released.threads import APPROVE, THREAD, KillPoint, database, dump

PROGRAMS = {
    TASK: RESTOCK,
    "Order two spices.": "answer(order('mace') + order('yuzu'))",
    "Order what you can.": """\
for item in ['quince', 'sumac', 'saffron']:
    try:
        order(item)
    except Exception:
        pass
answer('Tried.')""",
    "Order three things.": "answer([order(item) for item in ['sorrel', 'tahini', 'walnut']])",
    "Take stock.": """\
import datetime
from decimal import Decimal
short = low_stock('larder')
kept = [Decimal('9.50'), datetime.date(2030, 1, 31), {7}, (1, b'yuzu'), {2: 2**64}]
def doubled(amount):
    return amount * 2
answer('Noted.')""",
    "Recall the stock.": (
        "answer(repr([short, doubled(kept[0]), kept[1] + datetime.timedelta(1), *kept[2:]]))"
    ),
    "Sort the papers.": """\
write_table('cheap.xlsx', [row for row in read_table('prices.csv') if row['price'] < 5])
answer('Sorted.')""",
    "Copy the letter.": """\
with open('copy.txt', 'w') as copy:
    copy.write(open('letter.txt').read())
answer('Copied.')""",
    "Order from the tables.": """\
cheap, rows = read_table('cheap.xlsx'), read_table('prices.csv')
answer(f"{order(cheap[0]['item'])} {rows[1]['price']} {inputs['cook']}")""",
    "Order from the letter.": "answer(order(open('letter.txt').read()))",
    "Order from the copy.": "answer(order(open('copy.txt').read()))",
}
FILES = [
    {"name": "prices.csv", "content": "item,price\nquince,2.50\nsaffron,19.90\n"},
    {"name": "letter.txt", "content": "truffle", "untrusted": True},
]


class Shop:
    """The tools and the model. `calls` holds each call of either, and each undo."""

    def __init__(self):
        self.calls = []
        self.model = ScriptedModel(self._reply, tool_calling=True)
        self.tools = [
            declare(self.low_stock, read_only=True),
            declare(self.order, undo=self.cancel),
        ]

    def program(self, saver, **keywords):
        return create_program(self.model, self.tools, checkpointer=saver, **keywords)

    def agent(self, saver):
        middleware = [ProgramMiddleware(review_changes=True)]
        return create_agent(self.model, self.tools, middleware=middleware, checkpointer=saver)

    def _reply(self, call):
        self.calls.append("model")
        if call.prompt == "solver" or call.messages[-1].type == "tool":
            return f"Done: {receipts(call)}"
        task = max(PROGRAMS, key=call.question.rfind)
        reply = tool_calls(("run_python", {"code": PROGRAMS[task]}))
        reply.tool_calls[0]["id"] = f"call_{len(call.messages)}"
        return reply

    def low_stock(self, place: str) -> list[str]:
        """List what is short."""
        self.calls.append(f"low_stock({place})")
        return ["quince", "sorrel", "tahini"]

    def order(self, item: str) -> str:
        """Order an item."""
        self.calls.append(f"order({item})")
        if item == "sumac":
            raise ToolError("Sold out.")
        return f"RCPT-{item}"

    def cancel(self, args, value):
        self.calls.append(f"cancel({args['item']}, {value})")
        if args["item"] == "mace":
            raise ToolError("Already sent.")


def ask_about(item):
    return {"approve_tools": {"order": lambda args: args["item"] == item}}


def said(text):
    return {"messages": [("user", text)]}


def statuses(changes):
    return [f"{change['args']['item']} {change['status']}" for change in changes]


def every_status(saver):
    """Three turns. The first was undone, and the last was killed during its second write."""
    shop = Shop()
    shop.calls = KillPoint("order(tahini)", saver)
    graph = shop.program(saver, **ask_about("saffron"))
    graph.invoke({"task": "Order two spices."}, THREAD)
    undo(graph, THREAD)
    graph.invoke({"task": "Order what you can."}, THREAD)
    graph.invoke(Command(resume={"type": "reject", "message": "Too dear."}), THREAD)
    graph.invoke({"task": "Order three things."}, THREAD)
    return shop.calls.left[0]


def at_a_review(saver):
    Shop().program(saver, review_changes=True).invoke({"task": TASK}, THREAD)
    return dump(saver)


def half_way_through_approved_changes(saver):
    """Sorrel was left out, and the kill came as soon as the order of quince was on record."""
    graph, copies = Shop().program(saver, review_changes=True), []
    [review] = graph.invoke({"task": TASK}, THREAD)["__interrupt__"]
    decision = APPROVE | {"skip": [review.value["changes"][1]["id"]], "by": "sue"}

    def then_copy(store):
        return lambda *args, **keywords: (store(*args, **keywords), copies.append(dump(saver)))[0]

    saver.put, saver.put_writes = then_copy(saver.put), then_copy(saver.put_writes)
    graph.invoke(Command(resume=decision), THREAD)
    return next(copy for copy in copies if "quince ok" in statuses(changes_in(copy)))


def at_an_approval_rule(saver):
    Shop().program(saver, **ask_about("sorrel")).invoke({"task": TASK}, THREAD)
    return dump(saver)


def variables_and_files(saver):
    graph = Shop().program(saver)
    graph.invoke({"task": "Take stock.", "inputs": {"cook": "Ada"}}, THREAD)
    graph.invoke({"task": "Sort the papers.", "files": FILES}, THREAD)
    graph.invoke({"task": "Copy the letter."}, THREAD)
    return dump(saver)


def middleware_at_a_review(saver):
    """The agent's first turn left variables, its second made changes, and its third waits."""
    agent = Shop().agent(saver)
    agent.invoke(said("Take stock."), THREAD)
    agent.invoke(said("Order two spices."), THREAD)
    agent.invoke(Command(resume=APPROVE), THREAD)
    agent.invoke(said(TASK), THREAD)
    return dump(saver)


THREADS = [
    every_status,
    at_a_review,
    half_way_through_approved_changes,
    at_an_approval_rule,
    variables_and_files,
    middleware_at_a_review,
]


def changes_in(stored):
    with database(stored) as saver:
        return read_changes(Shop().program(saver), THREAD)
