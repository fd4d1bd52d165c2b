"""Running the taint analysis on a turn's programs, and what it finds."""

import ast
import builtins
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agentgraphs.core.trust import ANY_FILE, FILE, Marks
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.taint.calls import Arguments, Library, Site
from agentgraphs.program.taint.files import FILE_FUNCTIONS, Files, ways_to_files
from agentgraphs.program.taint.values import NOTHING, CannotFollow, Value, ref, union
from agentgraphs.program.templates import parse

OTHERS = "*"
"""The key in `Flows.calls` for those arguments of a call that have no entry of their own."""

_EXITS = re.compile(r"\b(exit|quit|SystemExit)\b")

Sources = frozenset[str]
"""The names of the tools whose results may flow into a value, and `FILE` for a marked file."""


@dataclass
class Flows:
    """The tools that may taint each call and variable. An unlisted call gets `everything`."""

    everything: Sources
    calls: dict[Site, dict[str | int, Sources]] = field(default_factory=dict)
    """The sources of each call's arguments, by name. Those of `print` are by position."""
    variables: dict[str, Sources] = field(default_factory=dict)
    written: dict[str, Sources] = field(default_factory=dict)
    """The sources of what may be written to each file. `ANY_FILE` is for unknown names."""
    read: Sources = frozenset()
    """The sources of the files that may be opened."""
    is_followed: bool = True

    def into(self, request: Request) -> dict[str, list[str]]:
        """For each argument, the tools whose results may flow into it."""
        known = self.calls.get(Site(request.tool, request.line), {OTHERS: self.everything})
        return {name: sorted(known.get(name, known[OTHERS])) for name in request.args}


def trace(
    sources: Sequence[str],
    failed: Sequence[bool],
    functions: Functions,
    kept: Mapping[str, Sources] | None = None,
    marks: Marks | None = None,
) -> Flows:
    """Analyse the last program, after the earlier ones. `failed` says which ended in an error.

    `kept` has the sources of the variables that earlier turns left, and `marks` says which
    files were untrusted before the first program.
    """
    trees = [parse(source) for source in sources]
    names = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    everything = frozenset(f.tool.name for f in functions.given if f.name in names)
    everything = everything.union(*(kept or {}).values())
    marks, ways = marks or {}, ways_to_files(trees) if functions.has_files else set()
    everything |= {FILE} if ways and any(marks.values()) else set()
    tracer = _Tracer(functions, names, marks)
    for name, tools in (kept or {}).items():
        tracer.bind(name, tracer.touch(Value(tools) | tracer.new(name, "opaque")))
    try:
        for source, tree, stopped in zip(sources, trees, [*failed, True], strict=True):
            tracer.follow(tree, may_stop=stopped or bool(_EXITS.search(source)))
        calls = {site: dict(arguments) for site, arguments in tracer.calls.items()}
        return Flows(everything, calls, tracer.globals(), tracer.written(), tracer.read.sources)
    except (CannotFollow, RecursionError):
        written = {ANY_FILE: everything} if ways - {"read_table"} else {}
        read = everything if ways else frozenset()
        return Flows(everything, written=written, read=read, is_followed=False)


class _Tracer(Files):
    """Completes the interpreter with tools and `print`, and records what reaches their calls."""

    def __init__(self, functions: Functions, names: set[str], marks: Marks) -> None:
        super().__init__(marks)
        self.calls: dict[Site, dict[str | int, Sources]] = {}
        self._functions = functions
        self._tools = {function.tool.name for function in functions.given}
        for name in names:
            if name in functions or name == "print" or name in FILE_FUNCTIONS:
                self.bind(name, ref(Site(name)))
            elif hasattr(builtins, name) or name in ("exit", "quit"):
                self.bind(name, ref(Library(f"builtins.{name}")))
        self.bind("inputs", self.new("inputs", "opaque"))

    def follow(self, tree: ast.Module, *, may_stop: bool) -> None:
        """Follow one program. If it may stop early, its variables may hold any earlier value."""
        self.calls, self.steps = {}, 0
        with self.attempt() as program:
            self.block(tree.body)
        if may_stop:
            self.variables = program.variables

    def globals(self) -> dict[str, Sources]:
        """Each global variable's sources, including those of its contents and of its choices."""
        own = [(name, v) for (scope, name), v in self.variables.items() if scope is self.scope]
        return {
            name: self.text(self.reach(value, fill=False).accumulated).sources
            for name, value in own
        }

    def call_site(self, node: ast.AST, site: Site, given: Arguments) -> Value:
        """Record the sources of a call's arguments, and return the value of its result."""
        whole = self.text(given.all)
        if site.name == "print":
            self._note(site, self._printed(given))
            self.store(self.argument(given, None, "file"), whole)
            return NOTHING
        if site.name not in self._functions:
            return self.call_on_file(node, site, given)
        function = self._functions[site.name]
        passed: dict[str | int, Value] = {OTHERS: whole}
        for place, (name, real) in enumerate(function.parameters.items()):
            passed[real] = self.argument(given, place, name) | self.argument(given, None, real)
        self._note(Site(function.tool.name, site.line), passed)
        # The result's sources include the arguments', since a result or an error may repeat them.
        own = Value(frozenset({function.tool.name} & self._tools))
        return self.touch(whole | own | self.new((node, site), "opaque"))

    def _printed(self, given: Arguments) -> dict[str | int, Value]:
        options = [value for _, value in given.named]
        shared = union([*options, given.mapping or NOTHING, self.repeated_condition()])
        places: dict[str | int, Value] = dict(enumerate(v | shared for v in given.positional))
        places[OTHERS] = shared | (given.starred or NOTHING)
        # Printed values add up to one text, so the conditions that chose them taint it.
        return {place: self.text(value).accumulated for place, value in places.items()}

    def _note(self, site: Site, passed: dict[str | int, Value]) -> None:
        """Record a call's sources. Calls on one line look alike at run time, so they are merged."""
        new = {name: self.text(value).sources for name, value in passed.items()}
        old = self.calls.get(site, new)
        self.calls[site] = {
            name: old.get(name, old[OTHERS]) | new.get(name, new[OTHERS]) for name in old | new
        }
