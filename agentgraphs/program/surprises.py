"""Noticing results that a program was not written for, although they raise no error.

The planner writes only the expected path, without having seen the data. So a program is stopped
before its next write or its answer if a result is of another kind than expected, or if it has
called `.get` with a key that no result has.
"""

import copy
import json
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.core.text import parse_json
from agentgraphs.program import shapes
from agentgraphs.program.functions import LLM
from agentgraphs.program.programs import Programs
from agentgraphs.program.uses import Uses, uses_in
from agentgraphs.program.variables import text_of

Missed = Mapping[str, list[list[Any]]]
"""For each key that `.get` did not find, the keys of a few of the dicts that lacked it."""

WRONG_KIND = "which is not the type that it declares."
_MESSAGE_CHARACTERS = 200
_MISTAKEN = "which was taken for a collection."


class Surprises:
    """Watches a turn's results. It ignores the surprises in `told`, which the planner knows of."""

    def __init__(self, programs: Programs, told: Collection[str] = ()) -> None:
        self._programs, self._functions, self._told = programs, programs.functions, set(told)
        self._wrong_kinds: list[str] = []
        self._unread: list[tuple[str, Result]] = []
        self._records: set[frozenset[Any]] = set()
        """The keys of each kind of dict in the results, listed only once a `.get` has missed."""
        self._unread_variables = [v for v in programs.kept.values() if v["sources"]]

    def copy(self) -> "Surprises":
        """A watcher that goes on from here by itself, for a rehearsal."""
        other = copy.copy(self)
        for name in ("_wrong_kinds", "_unread", "_records", "_unread_variables"):
            setattr(other, name, getattr(self, name).copy())
        return other

    def note(self, tool: str, result: Result, *, is_new: bool = True) -> None:
        """Check a result. `is_new` is false if it was given to an earlier program."""
        if result["status"] != "ok" or "overruled" in result:
            return
        self._unread.append((tool, result))
        name = self._functions.name_of(tool)
        if not is_new:
            return
        if self._is_message(tool, result) and name in self._uses.as_collection - self._uses.as_text:
            self._wrong_kinds.append(f"{name} returned a message, {_MISTAKEN}")
        elif (kind := self._wrong_kind(tool, result)) and not (
            kind == "str" and name in self._uses.as_text
        ):
            self._wrong_kinds.append(f"{name} returned {kind}, {WRONG_KIND}")

    def found(self, missed: Missed) -> list[str]:
        """A sentence for each surprise so far. None of them quotes a result."""
        if self._functions.old_values:
            # An earlier release stored this program, which checks its results itself.
            return []
        absent = [key for key, holders in missed.items() if self._is_absent(key, holders)]
        notes = [*self._wrong_kinds, *(f"No result has the key {key!r}." for key in absent)]
        # To take a message for a collection is a mistake every time.
        return [n for n in dict.fromkeys(notes) if n not in self._told or n.endswith(_MISTAKEN)]

    def _wrong_kind(self, tool: str, result: Result) -> str | None:
        known = self._functions.toolbox.get(tool)
        declared = shapes.declared_kinds(known) if known else None
        if not (known and declared) or declared == {"None"}:
            return None
        if shapes.kind_of(result["value"]) in declared and "types" not in result:
            return None
        kind = shapes.kind_of(self._functions.value_of(tool, result))
        # Ignore the type of a write's result, which often goes unused, unless it is text. Text
        # where a record was declared may be a refusal.
        matters = known.read_only or kind == "str"
        # Bytes or MCP's text blocks also count as a declared `str`.
        is_text_too = "str" in declared and "types" in result
        return kind if matters and kind not in declared and not is_text_too else None

    def _is_message(self, tool: str, result: Result) -> bool:
        """Whether a read that declares no text gave a short sentence, such as "Nothing found"."""
        known, value = self._functions.toolbox.get(tool), result["value"]
        is_sentence = isinstance(value, str) and " " in value and len(value) < _MESSAGE_CHARACTERS
        if not (is_sentence and known and known.read_only and known is not LLM):
            return False
        return parse_json(value) is value and "str" not in (shapes.declared_kinds(known) or ())

    @cached_property
    def _uses(self) -> Uses:
        return uses_in(self._programs.sources)

    def _is_absent(self, key: str, holders: list[list[Any]]) -> bool:
        """Whether `.get` was called on a record from a tool, for a key that none of them has."""
        while self._unread:
            self._records.update(_records_in(self._functions.value_of(*self._unread.pop())))
        while self._unread_variables:
            self._records.update(_records_in(json.loads(text_of(self._unread_variables.pop()))))
        # A result whose `error` is set raises, so a program is right to expect none.
        if key == "error" or any(key in record for record in self._records):
            return False
        # The program may have added keys to a tool's record. Any other dict is its own.
        if not any(record <= set(keys) for keys in holders for record in self._records):
            return False
        declared = (shapes.declared_result(f.tool) or "" for f in self._functions.given)
        # A key that a tool declares optional is no surprise.
        return not any(f'"{key}"?' in shape for shape in declared)


def _records_in(value: Any) -> set[frozenset[Any]]:
    """The keys of each dict in a value, at any depth."""
    records, pending = set[frozenset[Any]](), [value]
    for inner in pending:
        if isinstance(inner, dict) and inner:
            records.add(frozenset(inner))
        items = inner.values() if isinstance(inner, dict) else inner
        if isinstance(inner, dict | list):
            pending += [item for item in items if isinstance(item, dict | list)]
    return records
