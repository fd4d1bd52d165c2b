"""Running a scenario on a stored database, and noting every call that it makes."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from decimal import Decimal

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import agentgraphs
from agentgraphs.testing import ScriptedModel
from tests.released.scenarios import answer

APPROVE = {"type": "approve"}
THREAD = {"configurable": {"thread_id": "stored"}}
LEDGER_ENTRIES = {
    "total": Decimal("9.50"),
    "serial": 2**64,
    "shelves": {1: "quince"},
    "feed": '{"jar": "sorrel"}',
    "probe": {"error": "damp"},
    "log": "Error: mice",
    "label": b"yuzu",
}


class Agent:
    """A scenario's graph. `calls` holds each model call that was answered, and each tool call."""

    def __init__(self, scenario, saver, *, stops=True, fails=False, recording=False, **keywords):
        self.calls, self.scenario = [], scenario
        self._fails_at = scenario.fails_at if fails else None
        self._lock = threading.Lock()
        self.model = ScriptedModel(self._reply)
        tools = [getattr(self, name) for name in scenario.tools]
        if scenario.buyer:
            tools = [self.low_stock, agentgraphs.create_react(self.model, tools, name="buyer")]
        if scenario.experts:
            rivals = [agentgraphs.Expert(f, kind="price") for f in (self.price, self.quote)]
            tools = [self.low_stock, self.order, *rivals]
        create = getattr(agentgraphs, f"create_{scenario.pattern}")
        keywords |= scenario.settings | (scenario.stops if stops else {})
        keywords |= scenario.opened_with | (scenario.recorded_with if recording else {})
        self.graph = create(self.model, tools, checkpointer=saver, **keywords)

    def _reply(self, call):
        with self._lock:
            if self._fails_at and self._fails_at(call, self.calls):
                self._fails_at = None
                raise agentgraphs.ModelError("The model is down.")
            self.calls.append(call.prompt)
        reply = {"solver": answer, **self.scenario.script}[call.prompt]
        return reply(call) if callable(reply) else reply

    def low_stock(self, place: str):
        """List what is short."""
        self.calls.append(f"low_stock({place})")
        return ["quince", "sorrel", "tahini"]

    def price(self, item: str):
        """Look up a price."""
        self.calls.append(f"price({item})")
        return f"PRICE-{item}"

    def quote(self, item: str):
        """Ask for a price."""
        self.calls.append(f"quote({item})")
        return f"QUOTE-{item}"

    def order(self, item: str):
        """Order an item."""
        self.calls.append(f"order({item})")
        return f"RCPT-{item}"

    def search(self, query: str):
        """Search the notes."""
        self.calls.append(f"search({query})")
        return [{"title": query, "source": f"{query}.txt", "text": f"The larder: FACT-{query}."}]

    def ledger(self, entry: str):
        """Read an entry of the ledger."""
        self.calls.append(f"ledger({entry})")
        return LEDGER_ENTRIES[entry]

    def stamp(self, entry: str):
        """Stamp an entry of the ledger, and return it."""
        self.calls.append(f"stamp({entry})")
        return LEDGER_ENTRIES[entry]

    def shelf(self, name: str):
        """Look at a shelf."""
        self.calls.append(f"shelf({name})")
        if name == "stuck":
            threading.Event().wait(10)  # The budget's time limit ends the call.
        raise KeyError(name) if name == "missing" else TimeoutError("No reply.")

    def finish(self, pauses, invoke):
        """Approve everything from here on. Returns the output, and what was asked on the way."""
        asked = []
        for _ in range(10):
            asked += [request(pause) for pause in pauses]
            decisions = {pause.id: decision_on(pause) for pause in pauses}
            output = invoke(Command(resume=decisions) if decisions else None, THREAD)
            if not (pauses := output.get("__interrupt__")):
                return output, sorted(asked)
        raise AssertionError(f"It keeps pausing: {pauses}")


def decision_on(pause):
    return "sorrel" if pause.value["type"] == "question" else APPROVE


def request(pause):
    """What a pause asks for, without the wording around it."""
    value = pause.value
    if value["type"] == "question":
        return json.dumps(["question", value["question"]])
    asked = value["steps"] if value["type"] == "plan_review" else [value]
    calls = [[call.get("tool") or call["name"], call["args"]] for call in asked]
    return json.dumps([value["type"], calls], sort_keys=True)


def plain(values):
    """A state as JSON."""
    messages = [[message.type, message.text, message.id] for message in values.get("messages", [])]
    return json.loads(json.dumps({**values, "messages": messages}))


def outcome(output):
    """The parts of an output that depend on neither the clock nor a prompt's length."""
    return {
        "stop_reason": output["stop_reason"],
        "results": {key: [r["status"], r["value"]] for key, r in output["results"].items()},
        "usage": {key: output["usage"][key] for key in ("model_calls", "tool_calls", "steps")},
    }


class KillPoint(list):
    """A log of calls that copies the database just before one of them, as a kill would leave it."""

    def __init__(self, call, saver):
        self.call, self.saver, self.left = call, saver, None

    def append(self, call):
        if call == self.call:
            self.left = dump(self.saver), list(self)
        super().append(call)


def dump(saver):
    with saver.lock:
        return "\n".join(saver.conn.iterdump())


@contextmanager
def database(dump="", path=":memory:"):
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {dump}")
        yield SqliteSaver(connection)
