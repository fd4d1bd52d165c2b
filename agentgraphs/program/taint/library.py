"""How taint flows through Python's own functions and methods.

The commonest are modelled exactly. Any other is assumed to return, or call, anything it is given.
"""

import ast
import datetime
from abc import ABC, abstractmethod
from collections.abc import Hashable

from agentgraphs.program.analysis import MUTATING_METHODS
from agentgraphs.program.taint.calls import Arguments, Closure, Library, Site
from agentgraphs.program.taint.heap import KEYS, REST, Box
from agentgraphs.program.taint.memory import Memory
from agentgraphs.program.taint.values import NOTHING, CannotFollow, Value, ref, together, union

MUTATORS = MUTATING_METHODS | {
    *("symmetric_difference_update", "move_to_end", "truncate", "writelines", "readlines"),
}
"""The methods that change the object on which they are called."""
CONSUMERS = {"list", "tuple", "set", "sorted", "min", "max", "sum", "any", "all", "next", "join"}
"""The functions that have finished with a generator by the time they return."""

# Importing any other module taints everything. This is not derived from the modules that programs
# are offered, because a new one must first be checked for hidden state.
MODULES = {
    *("re", "json", "datetime", "collections", "decimal", "statistics", "math", "itertools"),
    *("functools", "csv", "io", "operator", "heapq", "calendar", "string", "textwrap", "copy"),
    *("time", "typing", "dataclasses", "random", "sys", "pprint", "__future__", "builtins"),
    *("enum", "fractions", "urllib", "uuid"),
}
# These change an argument or a hidden state, or reach variables and methods by a computed name.
_UNFOLLOWED = {
    *("getattr", "setattr", "delattr", "vars", "globals", "locals", "eval", "exec", "super"),
    *("dump", "seed", "shuffle", "setstate", "Random", "exc_info", "exception", "modules"),
    *("getcontext", "setcontext", "localcontext", "register_dialect", "__import__"),
    *("with_members", "_chance", "open"),
}
# `_FRESH` functions return a new collection, and `_PLAIN` ones text, a number or a date.
_FRESH = {"split", "rsplit", "splitlines", "findall", "loads"}
_PLAIN = {
    *("len", "str", "int", "float", "bool", "repr", "round", "abs", "any", "all", "isinstance"),
    *("ord", "chr", "range", "dumps", "sub", "escape", "search", "match", "fullmatch", "group"),
    *("datetime", "timedelta", "ceil", "floor"),
    *(name for kind in (str, datetime.datetime, datetime.timedelta) for name in dir(kind)),
} - {"min", "max", "maketrans"}
_DEFAULTDICT = Library("collections.defaultdict")


def library(name: str) -> Value:
    """The value of a dotted name such as `builtins.len`. Raises if it cannot be followed."""
    module, last = name.partition(".")[0], name.rpartition(".")[2]
    is_mutator = last in MUTATORS and module != "operator"
    if module not in MODULES or last in _UNFOLLOWED or is_mutator:
        raise CannotFollow
    return ref(Library(name))


class LibraryCalls(Memory, ABC):
    """Follows calls of builtins, of modules' functions and of methods."""

    def __init__(self) -> None:
        super().__init__()
        self._called_back: dict[Hashable, Box] = {}

    @abstractmethod
    def call(self, node: ast.AST, function: Value, given: Arguments) -> Value:
        """The result of calling any value."""

    def call_library(self, node: ast.AST, function: Library, given: Arguments) -> Value:
        """The result of calling a builtin or a module's function."""
        name = function.name.removeprefix("builtins.")
        if name == "type" and (given.is_spread or len(given.positional) != 1):
            raise CannotFollow  # With three arguments, `type` makes a class.
        if name.endswith(("dataclasses.replace", "copy.replace")):  # These are not `str.replace`.
            return self.call_unknown(node, given.all)
        found = None if given.is_spread else self._builtin(node, name, given)
        return found or self._by_name(node, name.rpartition(".")[2], ref(function), given)

    def call_method(
        self, node: ast.AST, holder: Value, name: str, given: Arguments, key: object
    ) -> Value:
        """The result of calling a method. `key` is the first argument, if that is a literal."""
        found = NOTHING
        if self.functions_in(ref(*(box for box in holder.each(Box) if box.kind == "opaque"))):
            # The "method" may be a function that is stored in one of the object's attributes.
            found = self.call_unknown(node, holder | given.all)
        if known := None if given.is_spread else self._method(node, holder, name, given, key):
            return found | known
        if name in MUTATORS or name == "close":
            found |= self.call_unknown(node, given.all)
            # Also store an opaque object's own taint, since a CSV writer puts its field names into
            # its buffer.
            is_opaque = any(box.kind == "opaque" for box in holder.each(Box))
            self.store(holder, found | (self.text(holder) if is_opaque else NOTHING), found)
            return found | self.call_unknown(node, holder, place="taken")
        return found | self._by_name(node, name, holder, given)

    def call_unknown(self, node: ast.AST, given: Value, place: str = "") -> Value:
        """Assume the worst of a call: it keeps its arguments, and calls any function in them."""
        box = self.box((node, place), "opaque", given)
        self.look_up(self.any_part(given), given)
        if functions := self.functions_in(given):
            self.lazy(box, functions, lambda: union(self._back(node, f, box) for f in functions))
        return self.any_part(ref(box))

    def look_up(self, holder: Value, key: Value) -> None:
        """Apply a look-up's side effect: a `defaultdict` stores each key that it is asked for."""
        for box in holder.each(Box):
            if box.kind == "opaque" and _DEFAULTDICT in self.reach(ref(box), fill=False).refs:
                self.store(ref(box), key)

    def _back(self, node: ast.AST, function: Hashable, box: Box) -> Value:
        if running := self._called_back.get(function):  # The callback is already being followed.
            self.put(running, REST, ref(box))
            return ref(running)
        self._called_back[function] = box
        anything = self.any_part(ref(box))
        found = self.call(node, ref(function), Arguments(starred=anything, mapping=anything))
        del self._called_back[function]
        return found

    def functions_in(self, value: Value) -> frozenset[Hashable]:
        """The program's functions and the tools that a value holds, at any depth."""
        return frozenset(r for r in self.reach(value).refs if isinstance(r, Closure | Site))

    def _by_name(self, node: ast.AST, name: str, holder: Value, given: Arguments) -> Value:
        whole = together([holder, given.all])
        if name not in _PLAIN and name not in _FRESH:
            return self.call_unknown(node, whole)
        if name in ("sub", "dumps", "loads") and self.functions_in(whole):
            return self.call_unknown(node, whole)
        if name == "format_map":
            self.look_up(given.all, holder)
        text = self.text(whole).computed(node)
        return text | self.new(node, "opaque") if name in _FRESH else text

    def _builtin(self, node: ast.AST, name: str, given: Arguments) -> Value | None:
        match name, given.positional, dict(given.named):
            case (("list" | "tuple" | "set" | "frozenset" | "sorted"), ([] | [_]) as lists, named):
                items = self.items(union(lists))
                order = self._order(node, items, named) if name == "sorted" else NOTHING
                return self.new(node, "list", items | order.as_condition)
            case (("min" | "max"), [_, *others] as lists, named):
                items = union(lists) if others else self.items(lists[0])
                default = named.pop("default", NOTHING)
                return items | default | self._order(node, items, named)
            case "next", [items, *default], _:
                # `next` changes the iterator, so its conditions also choose the later items.
                self.store(items, NOTHING)
                return self.items(items) | union(default)
            case "dict", ([] | [_]) as originals, named:
                box = self.box(node, "dict")
                original = union(originals)  # The argument is a mapping, or a sequence of pairs.
                if any(one.kind in ("dict", "opaque") for one in original.each(Box)):
                    self.copy_entries(box, original)
                pairs = self.items(original)
                self.store(ref(box), self.items(pairs, 1), self.items(pairs, 0))
                for key, value in named.items():
                    self.put(box, key, value)
                return ref(box)
            case (("iter" | "reversed"), [items], _):
                return self.lazy(self.box(node, "list"), given, lambda: self.items(items))
            case "enumerate", [items, *start], named:
                count = items.plain | self.text(union([*start, *named.values()]))
                return self._rows(node, count, items)
            case "zip", lists, _:
                return self._rows(node, *lists)
            case (("map" | "filter"), [function, *lists], _):

                def make() -> Value:
                    items = tuple(map(self.items, lists))
                    made = self.call(node, function, Arguments(items))
                    if name == "map":
                        return made | union(items).as_condition
                    return union(items) | self.text(made).as_condition

                return self.lazy(self.box((node, name), "list"), given, make)
        return None

    def _method(
        self, node: ast.AST, holder: Value, name: str, given: Arguments, key: object
    ) -> Value | None:
        match name, given.positional, dict(given.named):
            case "get", [index, *default], _:
                return self.item(holder, key) | self.text(index) | union(default)
            case "setdefault", [index, *default], _:
                self.store(holder, union(default), index, key)
                return self.item(holder, key)
            case (("append" | "appendleft" | "add"), [item], _):
                self.store(holder, item)
            case "extend", [items], _:
                self.store(holder, self.items(items))
            case "sort", [], named:
                self.store(holder, self._order(node, self.items(holder), named).as_condition)
            case (("pop" | "popleft"), arguments, _):
                index = self.text(union(arguments[:1]))
                self.store(holder, NOTHING, index.as_condition)
                return self.item(holder, key) | index | union(arguments[1:])
            case (("keys" | "values"), [], _):
                read = self.items if name == "keys" else self.item
                return self.lazy(self.box(node, "list"), holder, lambda: read(holder))
            case "items", [], _:

                def pair() -> Value:
                    keys = self.items(holder)
                    row = self.new_sequence(node, "tuple", keys, self.item(holder))
                    return row | keys.as_condition

                return self.lazy(self.box(node, "list"), holder, pair)
            case _:
                return None
        return NOTHING

    def _rows(self, node: ast.AST, *columns: Value) -> Value:
        def row() -> Value:
            return self.new_sequence(node, "tuple", *map(self.items, columns))

        return self.lazy(self.box(node, "list"), columns, row)

    def _order(self, node: ast.AST, items: Value, options: dict[str, Value]) -> Value:
        """The taint of what a sort compares: the results of its `key`, or else the items."""
        keys = self.box((node, KEYS), "list", union(options.values()).plain)
        if (key := options.get("key", NOTHING)).refs:
            self.repeat(lambda: self.put(keys, REST, self.call(node, key, Arguments((items,)))))
        return self.text(ref(keys)) | (NOTHING if key.refs else self.text(items))
