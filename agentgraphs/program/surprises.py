"""Noticing results that a program was not written for, although they raise no error.

The planner writes only the expected path, without having seen the data. So a program is stopped
before its next write or its answer if a result is of another kind than expected, or if it has
called `.get` with a key that no result has.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.core.text import parse_json
from agentgraphs.program import shapes
from agentgraphs.program.programs import Programs
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import walk
from agentgraphs.program.variables import text_of

Missed = Mapping[str, list[list[Any]]]
"""For each key that `.get` did not find, the keys of a few of the dicts that lacked it."""

WRONG_KIND = "which is not the type that it declares."
_MESSAGE_CHARACTERS = 200
_JSON_KEY = re.compile(r'"([^"\\]*)": ')


class Surprises:
    """Watches a turn's results. It ignores the surprises in `told`, which the planner knows of."""

    def __init__(self, programs: Programs, told: Collection[str] = ()) -> None:
        self._programs, self._functions, self._told = programs, programs.functions, set(told)
        self._wrong_kinds: list[str] = []
        self._unread: list[tuple[str, Result]] = []
        self._keys: set[Any] = set()
        """The keys of the results so far. They are listed only once a `.get` has missed."""
        self._unread_variables = list(programs.kept.values())

    def note(self, tool: str, result: Result, *, is_new: bool = True) -> None:
        """Check a result. `is_new` is false if it was given to an earlier program."""
        if result["status"] != "ok" or "overruled" in result:
            return
        self._unread.append((tool, result))
        name = self._functions.name_of(tool)
        if is_new and (kind := self._wrong_kind(tool, result)):
            self._wrong_kinds.append(f"{name} returned {kind}, {WRONG_KIND}")
        elif is_new and self._is_message(tool, result) and name in self._used_as_collections:
            self._wrong_kinds.append(
                f"{name} returned a message, which was taken for a collection."
            )

    def found(self, missed: Missed) -> list[str]:
        """A sentence for each surprise so far. None of them quotes a result."""
        if self._functions.old_values:
            # An earlier release stored this program, which checks its results itself.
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
        # Ignore the type of a write's result, which often goes unused, unless it is text. Text
        # where a record was declared may be a refusal.
        matters = known.read_only or kind == "str"
        # Bytes or MCP's text blocks also count as a declared `str`.
        is_text_too = "str" in declared and "types" in result
        return kind if matters and kind not in declared and not is_text_too else None

    def _is_message(self, tool: str, result: Result) -> bool:
        """Whether a tool with no declared type gave a short sentence, such as "Nothing found"."""
        known, value = self._functions.toolbox.get(tool), result["value"]
        is_sentence = isinstance(value, str) and " " in value and len(value) < _MESSAGE_CHARACTERS
        if not (is_sentence and known and any(f.tool is known for f in self._functions.given)):
            return False
        return parse_json(value) is value and not shapes.declared_kinds(known)

    @cached_property
    def _used_as_collections(self) -> set[str]:
        return _used_as_collections(walk(parse("\n".join(self._programs.sources))))

    def _is_absent(self, key: str, holders: list[list[Any]]) -> bool:
        """Whether `.get` was called on a record from a tool, for a key that none of them has."""
        while self._unread:
            self._keys.update(_keys_in(self._functions.value_of(*self._unread.pop())))
        while self._unread_variables:
            self._keys.update(_JSON_KEY.findall(text_of(self._unread_variables.pop())))
        if key in self._keys or not any(map(self._keys.issuperset, holders)):
            return False
        declared = (shapes.declared_result(f.tool) or "" for f in self._functions.given)
        # A key that a tool declares optional is no surprise.
        return not any(f'"{key}"?' in shape for shape in declared)


def _used_as_collections(nodes: list[ast.AST]) -> set[str]:
    """The functions whose results are counted, looped over or tested, and never examined as text.

    Text allows all three, so `len("No orders found")` would pass for 15 orders.
    """
    held = defaultdict[str, set[str]](set)
    as_collections: list[ast.AST] = []
    as_text: list[ast.AST] = []
    for node in nodes:
        match node:
            case ast.Assign(targets, ast.Call(ast.Name(function))):
                for target in targets:
                    held[getattr(target, "id", "")].add(function)
            case ast.NamedExpr(ast.Name(name), ast.Call(ast.Name(function))):
                held[name].add(function)
            case ast.For(iter=used) | ast.comprehension(iter=used) | ast.UnaryOp(ast.Not(), used):
                as_collections.append(used)
            case ast.If(used) | ast.IfExp(used) | ast.While(used) | ast.Assert(used):
                as_collections += getattr(used, "values", [used])
            case ast.Call(ast.Name("len" | "bool" | "list" | "set" | "sorted"), [used, *_]):
                as_collections.append(used)
            case ast.Call(ast.Name("isinstance" | "type"), [used, *_]):
                as_text.append(used)
            case ast.Compare(used, _, others):
                as_text += [used, *others]
            case ast.Attribute(used, method) if hasattr(str, method):
                as_text.append(used)

    def functions_behind(values: list[ast.AST]) -> Iterator[str]:
        for value in values:
            match value:
                case ast.Name(name) | ast.NamedExpr(ast.Name(name)):
                    yield from held[name]
                case ast.Call(ast.Name(name)):
                    yield name

    return {*functions_behind(as_collections)} - {*functions_behind(as_text)}


def _keys_in(value: Any) -> Iterable[Any]:
    keys, pending = set[Any](), [value]
    for inner in pending:
        if isinstance(inner, dict):
            keys.update(inner)
        items = inner.values() if isinstance(inner, dict) else inner
        if isinstance(inner, dict | list):
            pending += [item for item in items if isinstance(item, dict | list)]
    return keys
