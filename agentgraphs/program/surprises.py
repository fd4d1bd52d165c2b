"""Noticing results that a program was not written for, although they raise no error.

The planner writes only the expected path, without having seen the data. So a program is stopped
before its next write or its answer if a result is of another kind than its tool declares, or if it
has called `.get` with a key that no result has.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.program import shapes
from agentgraphs.program.functions import Functions
from agentgraphs.program.variables import Variables, text_of

Missed = Mapping[str, list[list[Any]]]
"""For each key that `.get` did not find, the keys of a few of the dicts that lacked it."""

WRONG_KIND = "which is not the type that it declares."
_JSON_KEY = re.compile(r'"([^"\\]*)": ')


class Surprises:
    """Watches a turn's results. The surprises in `told` are known to the planner, and pass."""

    def __init__(self, functions: Functions, kept: Variables, told: Collection[str] = ()) -> None:
        self._functions, self._told = functions, set(told)
        self._wrong_kinds: list[str] = []
        self._unread: list[tuple[str, Result]] = []
        self._keys: set[Any] = set()
        """The keys of the results so far. They are listed only once a `.get` has missed."""
        self._unread_variables = list(kept.values())

    def note(self, tool: str, result: Result, *, is_new: bool = True) -> None:
        """Take in a result. One that is not new was given to an earlier program."""
        if result["status"] != "ok" or "overruled" in result:
            return
        self._unread.append((tool, result))
        if is_new and (kind := self._wrong_kind(tool, result)):
            name = self._functions.name_of(tool)
            self._wrong_kinds.append(f"{name} returned {kind}, {WRONG_KIND}")

    def found(self, missed: Missed) -> list[str]:
        """A sentence for each surprise so far. None of them quotes a result."""
        if self._functions.old_values:  # An earlier release stored it, and it has its own checks.
            return []
        absent = [key for key, holders in missed.items() if self._is_absent(key, holders)]
        notes = [*self._wrong_kinds, *(f"No result has the key {key!r}." for key in absent)]
        return [note for note in dict.fromkeys(notes) if note not in self._told]

    def _wrong_kind(self, tool: str, result: Result) -> str | None:
        known = self._functions.toolbox.get(tool)
        declared = shapes.declared_kinds(known) if known else None
        if not (known and declared) or declared == {"None"}:
            return None
        if shapes.kind_of(result["value"]) in declared and "types" not in result:
            return None
        kind = shapes.kind_of(self._functions.value_of(tool, result))
        # A write's result often goes unused. Text in place of a record, though, may be a refusal.
        matters = known.read_only or kind == "str"
        is_text_too = "str" in declared and "types" in result  # Such as bytes, or MCP's blocks.
        return kind if matters and kind not in declared and not is_text_too else None

    def _is_absent(self, key: str, holders: list[list[Any]]) -> bool:
        """Whether `.get` was called on a record from a tool, for a key that none of them has."""
        while self._unread:
            self._keys.update(_keys_in(self._functions.value_of(*self._unread.pop())))
        while self._unread_variables:
            self._keys.update(_JSON_KEY.findall(text_of(self._unread_variables.pop())))
        if key in self._keys or not any(map(self._keys.issuperset, holders)):
            return False
        declared = (shapes.declared_result(f.tool) or "" for f in self._functions.given)
        return not any(f'"{key}"?' in shape for shape in declared)  # It may be declared optional.


def _keys_in(value: Any) -> Iterable[Any]:
    keys, pending = set[Any](), [value]
    for inner in pending:
        if isinstance(inner, dict):
            keys.update(inner)
        items = inner.values() if isinstance(inner, dict) else inner
        if isinstance(inner, dict | list):
            pending += [item for item in items if isinstance(item, dict | list)]
    return keys
