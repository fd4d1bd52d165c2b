"""Telling a model of writes that its prompt would not otherwise show."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agentgraphs.core.prompt.evidence import as_data, show_call, shown
from agentgraphs.core.runtime.ledger import Entry, undo_status
from agentgraphs.core.state import EarlierChange
from agentgraphs.core.text import shorten

ROOM = 12_000
"""How many characters may list the latest changes. Older ones are only counted."""
CARRIED_OVER = 20
"""How many changes from before the last turn are still listed one by one."""

_FATES = {
    "ok": "was made",
    "failed": "failed",
    "rejected": "was refused by a person",
    "unknown": "may or may not have been made",
    "undone": "has since been undone, and no longer stands",
    "undo unknown": "was made, but may have been undone since",
}


def brief_call(tool: str, args: dict[str, Any]) -> str:
    """A call as an `EarlierChange` has it."""
    return shorten(show_call(tool, args), 300)


def in_brief(entry: Entry) -> EarlierChange:
    """A ledger entry, with its call and result shortened for a prompt."""
    outcome = entry.get("outcome") or {"status": "unknown", "value": None, "error": None}
    said = shown(outcome["value"]) if outcome["status"] == "ok" else outcome["error"] or ""
    call = brief_call(entry["tool"], entry["args"])
    undo = undo_status(entry)
    status = "undone" if undo == "ok" else "undo unknown" if undo else outcome["status"]
    return EarlierChange(
        tool=entry["tool"], status=status, call=call, said=shorten(said, 120), count=1
    )


def describe_change(entry: Entry, *, hide_data: bool = False) -> str:
    """One write and its outcome as a line. `hide_data` omits its arguments and result."""
    change = in_brief(entry)
    return _line(_counted([change])[0] if hide_data else change)


def within_limits(
    older: Sequence[EarlierChange], latest: Sequence[EarlierChange]
) -> list[EarlierChange]:
    """The changes to show in the next prompt. The oldest are merged into counts by tool."""
    changes, room = [*older, *latest], ROOM
    first = len(changes)
    while first > max(len(older) - CARRIED_OVER, 0) and changes[first - 1]["call"] and room > 0:
        first -= 1
        room -= len(_line(changes[first]))
    return [*_counted(changes[:first]), *changes[first:]]


def notice(changes: Sequence[EarlierChange], *, hide_data: bool = False) -> str:
    """The paragraph that tells a model of these changes, or "" if there are none."""
    if not changes:
        return ""
    lines = map(_line, _counted(changes) if hide_data else changes)
    but = ", unless it was undone" if any("undo" in one["status"] for one in changes) else ""
    heading = f"Earlier calls that can change things. What they changed still stands{but}:"
    return f"{heading}\n{as_data(chr(10).join(lines))}\n\n"


def _counted(changes: Sequence[EarlierChange]) -> list[EarlierChange]:
    counts = Counter[tuple[str, str]]()
    for change in changes:
        counts[change["tool"], change["status"]] += change["count"]
    return [
        EarlierChange(tool=tool, status=status, call="", said="", count=count)
        for (tool, status), count in counts.items()
    ]


def _line(change: EarlierChange) -> str:
    times = f" ({change['count']} calls)" if change["count"] > 1 else ""
    said = f" ({change['said']})" if change["said"] else ""
    return f"{change['call'] or change['tool']} {_FATES[change['status']]}{times}{said}"
