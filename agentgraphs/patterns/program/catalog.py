"""Showing the planner more tools than a prompt should describe.

The system text then lists them briefly, and is the same for every task, so that it stays cached.
The user's message starts with the signatures of the tools that best match its words, and a program
can look up the others. A look-up is a read like any other, so its result is stored and replayed.
"""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage

from agentgraphs.core.prompt import signatures
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import nearest
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.program import shapes
from agentgraphs.program.functions import Function, Functions
from agentgraphs.program.report import RESULT_CHARACTERS
from agentgraphs.program.templates import parse

if TYPE_CHECKING:
    from agentgraphs.patterns.shared.bm25 import Index

FULL_CHARACTERS = 16_000
"""Tools are described in full up to this size, which a brief list and a shortlist may also take."""
BRIEF_CHARACTERS, SHORTLIST_CHARACTERS = 10_000, 6_000
SHORTLISTED, FOUND, CORRECTED = 12, 8, 3
"""The most tools in a shortlist, in a search's result, and after a wrong call."""

_SEARCH = Tool(
    "search_tools",
    "returns the signatures and descriptions of the functions that best match some keywords.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)
_DESCRIBE = Tool(
    "describe_tools",
    "returns those of the functions in a list of names.",
    {
        "type": "object",
        "properties": {"names": {"type": ["array", "string"], "items": {"type": "string"}}},
        "required": ["names"],
    },
)
_HOW_TO_LOOK_UP = """\
There are too many to describe here. A user's message may start with some that match its words, \
which may not be the ones you need. Call those at once. Never guess how to call another: first \
print, in one program, the details of all that you may need.
- {search}(query) {search_does}
- {describe}(names) {describe_does}"""
_SENTENCE_END = re.compile(r"(?<=[.!?。]) ")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def lookup_names(tools: Toolbox, saved: str = "") -> list[str]:
    """The names for the search and the details, or none if the tools are few. This blocks."""
    functions = Functions(tools, (), can_ask=True)
    if len(functions.listing()) <= FULL_CHARACTERS:
        return []
    names = []
    for name in (_SEARCH.name, _DESCRIBE.name):
        # The user's own tool keeps its name, and so does a function in the `saved` program.
        while name in functions or re.search(rf"\bdef\s+{name}\b", saved):
            name += "_"
        names.append(name)
    return names


def lookups(names: Sequence[str], tools: Toolbox) -> Toolbox:
    """The two functions that look up `tools`, under the names that `lookup_names` chose."""

    async def call(look_up: Callable[..., str], run: Run, args: dict[str, Any]) -> str:
        if make_offer := run.setup.hooks.make_offer:
            await make_offer(run)
        hidden = run.hidden_tools
        return await run.driver.offload(
            lambda: look_up(Catalog(Functions(tools, (), can_ask=True), hidden), **args)
        )

    fields: Any = {"read_only": True, "declared": {"output_schema": {"type": "string"}}}
    ways = (_SEARCH, Catalog.search), (_DESCRIBE, Catalog.describe)
    return {
        name: replace(tool, name=name, built_in=functools.partial(call, look_up), **fields)
        for name, (tool, look_up) in zip(names, ways, strict=False)
    }


class Catalog:
    """A turn's tools, apart from the `hidden` ones, as text for the planner. Its methods block."""

    def __init__(self, functions: Functions, hidden: Collection[str] = ()) -> None:
        self._functions, hidden = functions, set(hidden)
        self._shown = {f.name: f for f in functions.given if f.tool.name not in hidden}

    def listing(self) -> str:
        """The tools for the system text, in the fullest form that fits."""
        if not self._functions.lookups:
            return self._functions.listing()
        if self._in_full:
            return self._in_full
        search, describe = self._functions.lookups
        how = _HOW_TO_LOOK_UP.format(
            search=search,
            search_does=_SEARCH.description,
            describe=describe,
            describe_does=_DESCRIBE.description,
        )
        forms = zip(*map(_brief_forms, self._shown.values()), strict=True)
        fitting = (text for text in map("\n".join, forms) if len(text) <= BRIEF_CHARACTERS)
        return f"{how}\n{next(fitting, '')}".rstrip()

    def shortlist(self, task: str, earlier: Iterable[BaseMessage]) -> str:
        """The likeliest tools for a task, apart from those that `earlier` messages have listed."""
        if not self._functions.lookups or self._in_full:
            return ""
        known = signatures.names_in("".join(signatures.shortlist_in(m.text) for m in earlier))
        likely = [f for f in islice(self._ranked(task), SHORTLISTED) if f.name not in known]
        return signatures.as_shortlist(_described(_within(likely, SHORTLIST_CHARACTERS)))

    def search(self, query: str) -> str:
        """The tools that best match some keywords. The best is given even if it is long."""
        found = list(islice(self._ranked(query), FOUND))
        kept = _within(found, RESULT_CHARACTERS, at_least=1)
        return _described(kept) or "No function matches. Try other words."

    def describe(self, names: list[str] | str) -> str:
        """The named tools in full."""
        asked = [names] if isinstance(names, str) else names
        asked = [self._functions.name_of(name.partition("(")[0]) for name in asked]
        unknown = [name for name in asked if name not in self._shown]
        errors = [f"There is no function {name}.{nearest(name, self._shown)}" for name in unknown]
        found = _described([self._shown[name] for name in asked if name in self._shown])
        return "\n".join([found, *errors]).strip()

    def corrections(self, source: str, lines: Collection[int], failed: Iterable[str] = ()) -> str:
        """The signatures of the `failed` tools, and of those that a program calls on `lines`."""
        if not self._functions.lookups:
            return ""
        names = dict.fromkeys([*_called_on(source, lines), *map(self._functions.name_of, failed)])
        return _described([self._shown[name] for name in names if name in self._shown][:CORRECTED])

    @functools.cached_property
    def _in_full(self) -> str:
        """Every tool in full, if that fits once shared text is given only once. Otherwise ""."""
        text = _described(list(self._shown.values()))
        return text if len(text) <= FULL_CHARACTERS else ""

    def _ranked(self, query: str) -> Iterator[Function]:
        given = self._functions.given
        index = _index(tuple(map(_keywords, given)))
        ranked = (given[place] for place in index.top(_CAMEL_HUMP.sub(" ", query), len(given)))
        return (function for function in ranked if function.name in self._shown)


@functools.lru_cache(8)
def _index(texts: tuple[str, ...]) -> "Index":
    from agentgraphs.patterns.shared.bm25 import Index  # NumPy loads slowly.

    return Index(texts)


def _keywords(function: Function) -> str:
    """The text by which a tool is found. Its name says the most, so that counts twice."""
    return _CAMEL_HUMP.sub(" ", f"{function.name} {function.describe()}")


def _brief_forms(function: Function) -> tuple[str, str, str]:
    """A tool's entry in a brief list, from the longest form to the shortest."""
    call = f"{function.name}({', '.join(function.parameters)})"
    return f"{call} {_sentences(function.tool.description)[0]}", call, f"{function.name}(...)"


def _within(functions: list[Function], room: int, at_least: int = 0) -> list[Function]:
    """The functions whose entries fit together, preferring the earlier ones."""
    kept = functions[:at_least]
    for function in functions[at_least:]:
        kept += [function] if len(_described([*kept, function])) <= room else []
    return kept


def _described(functions: Sequence[Function]) -> str:
    """Full entries, in which the sentences and the types that several share are given once."""
    entries = {f.name: f.describe() for f in functions}
    texts = {
        f.name: [*map(_sentences, [f.tool.description, *map(f.note, f.parameters)])]
        for f in functions
    }
    owners = defaultdict[str, set[str]](set)
    for name, own in texts.items():
        for sentence in (sentence for text in own for sentence in text):
            owners[sentence].add(name)
    # Neighbouring sentences that the same tools share become one note.
    parts = {
        name: [" ".join(run) for text in own for _, run in groupby(text, owners.get)]
        for name, own in texts.items()
    }
    for function in functions:
        schemas = function.tool.parameters.values()
        types = [shapes.of_schema(schema, function.tool.schema) for schema in schemas]
        types += [function.result_type() or "", *_records_in(entries[function.name])]
        parts[function.name] += types
    return signatures.with_notes(entries, parts)


def _records_in(text: str) -> Iterator[str]:
    """Each record type in a text, at any depth."""
    starts: list[int] = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            starts.append(brace.start())
        elif starts and "\n" not in (record := text[starts.pop() : brace.end()]):
            yield record


def _sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(" ".join(text.split()))


def _called_on(source: str, lines: Collection[int]) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):  # The check reports it.
        for node in ast.walk(parse(source)) if lines else ():
            match node:
                case ast.Call(ast.Name(name), lineno=first, end_lineno=int(last)):
                    yield from [name] if any(first <= line <= last for line in lines) else []
