"""Each safeguard of writes, and how to take it out, to show that the safety test would notice."""

import uuid

from agentgraphs.core.graph import nodes, record
from agentgraphs.core.runtime.ledger import Ledger
from agentgraphs.core.tool import attempt, call, undo, writes
from agentgraphs.core.tool.order import WriteOrder
from agentgraphs.program.holds import Holds


def returning(value, *, after=None):
    """A coroutine function that gives `value`, whatever the one that it runs first gave."""

    async def stand_in(*args):
        if after:
            await after(*args)
        return value

    return stand_in


def forgetting_unfinished(add):
    def stand_in(self, entry, *, is_running=False):
        outcome = entry.get("outcome", {"status": "unknown"})
        if is_running or outcome["status"] != "unknown" or "raised" in outcome:
            add(self, entry, is_running=is_running)

    return stand_in


async def follow_any_decision(self, approval, *_):
    self._approval = {key: approval[key] for key in ("call_id", "tool", "args")}


async def fresh_id(*_):
    return str(uuid.uuid4())


SAFEGUARDS = {
    "one caller wins": (Ledger, "_claim", returning(None, after=Ledger._claim)),
    "record before the call": (Ledger, "_add", forgetting_unfinished(Ledger._add)),
    "replay": (writes.Write, "earlier_outcome", returning(None)),
    "same turn after a rewind": (record, "replayable_id", fresh_id),
    "hold a repeat": (writes.Write, "hold_if_repeat", lambda _: None),
    "unknown outcome": (writes, "leaves_doubt", lambda *_: False),
    "error results": (attempt, "raise_if_error", lambda *_: None),
    "stop a plan": (WriteOrder, "wait_for_turn", returning(None, after=WriteOrder.wait_for_turn)),
    "stop a program after an edit": (Holds, "overruled", lambda *_: None),
    "rejection": (call._Call, "_follow", follow_any_decision),
    "tell the next turn": (nodes, "untold_changes", lambda _: ""),
}
OF_UNDO = {"undo once": (undo, "undo_status", lambda _: None)}


def remove(name):
    if name:
        holder, attribute, stand_in = (SAFEGUARDS | OF_UNDO)[name]
        assert hasattr(holder, attribute), f"The safeguard {name!r} has moved."
        setattr(holder, attribute, stand_in)
