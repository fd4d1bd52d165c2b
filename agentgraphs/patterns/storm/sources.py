"""Searching with whatever tools there are, and finding the snippets that suit a heading."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from agentgraphs.core.prompt.evidence import Evidence, observation, show_call
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Step, Update, next_number
from agentgraphs.core.text import as_text
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.patterns.shared.bm25 import Index
from agentgraphs.patterns.shared.passages import Passage, excerpt, passage, split
from agentgraphs.patterns.storm.article import without_markers
from agentgraphs.patterns.storm.state import StormState

_TEXT_FIELDS = ("text", "content", "page_content", "snippet", "body")
_SOURCE_FIELDS = ("url", "link", "href", "source")


def searches_in(toolbox: Toolbox, names: Sequence[str] | None) -> list[Tool]:
    """The named tools; else the declared searches; else the one tool that only reads."""
    if isinstance(names, str):
        names = [names]
    for name in names or ():
        require_known("tool in search_tools:", name, toolbox)
    named = [toolbox[name] for name in dict.fromkeys(names or ())]
    chosen = named or _unnamed_searches(toolbox)
    for tool in chosen:
        if not tool.main_parameter or len(tool.schema.get("required", ())) > 1:
            raise ConfigError(f"{tool.name} cannot be a search tool: it must need just a query.")
    return chosen


def _unnamed_searches(toolbox: Toolbox) -> list[Tool]:
    declared = [tool for tool in toolbox.values() if tool.role == "search"]
    others = [tool for tool in toolbox.values() if not tool.role]
    advice = 'List the searches in search_tools, or use declare(tool, role="search").'
    if declared:
        if unused := [tool.name for tool in others if tool.declared.get("read_only", True)]:
            warnings.warn(f"storm does not search with {', '.join(unused)}. {advice}", stacklevel=2)
        return declared
    # A tool that declares nothing may write, and a search is called often and is not recorded.
    if len(reads := [tool for tool in others if tool.read_only]) == 1:
        return reads
    if listed := ", ".join(tool.name for tool in reads or others):
        raise ConfigError(f"storm cannot tell whether to search with {listed}. {advice}")
    raise ConfigError(
        f"storm needs a search tool, such as document_search(folder) or web_search. {advice}"
    )


def plan_searches(
    state: StormState, searches: Sequence[Tool], queries: Sequence[str], purpose: str
) -> Update:
    """A step for each query and tool. A query that has been answered is not put again."""
    answered = {step["id"] for step in _succeeded(state)}
    steps: list[Step] = []
    searched: dict[str, list[str]] = {}
    for query in queries:
        key = query.casefold()
        if key in searched or answered.intersection(state["_searched"].get(key, ())):
            continue
        for tool in searches:
            step_id = f"E{next_number(state['steps']) + len(steps)}"
            args = {tool.main_parameter: query}
            steps.append(Step(id=step_id, purpose=purpose, tool=tool.name, args=args, after=[]))
            searched.setdefault(key, []).append(step_id)
    return {"steps": steps, "_searched": searched}


def snippets_for(
    state: StormState, queries: Sequence[str] | None = None, *, limit: int
) -> list[Passage]:
    """What these queries found, or all of them did: each snippet once."""
    wanted = {
        id_ for query in queries or () for id_ in state["_searched"].get(query.casefold(), ())
    }
    steps = [step for step in _succeeded(state) if queries is None or step["id"] in wanted]
    found = [hit for step in steps for hit in _snippets(state, step, limit)]
    return list({(hit["source"], hit["text"]): hit for hit in found}.values())


def has_results(state: StormState) -> bool:
    return any(_hits(state["results"][step["id"]]["value"]) for step in _succeeded(state))


class Library:
    """The snippets that the interviews collected. Failing those, the ones from the survey."""

    def __init__(self, state: StormState, limit: int) -> None:
        exchanges = [exchange for one in state["interviews"] for exchange in one["exchanges"]]
        asked = [query for exchange in exchanges for query in exchange["queries"]]
        self._snippets = snippets_for(state, asked, limit=limit) or snippets_for(state, limit=limit)
        self._topic = state["topic"]
        self._index = Index(map(_titled, self._snippets))

    def about(self, headings: Sequence[str], each: int) -> list[Passage]:
        """The best for each heading, filled up with the best on the topic, or the first found."""
        best = dict.fromkeys(n for heading in headings for n in self._index.top(heading, each))
        for position in [*self._index.top(self._topic, each), *range(len(self._snippets))]:
            if len(best) < each:
                best.setdefault(position)
        return [self._snippets[position] for position in best]


def as_evidence(snippets: Sequence[Passage]) -> Evidence:
    return Evidence([(f"[{n}]", _titled(snippet)) for n, snippet in enumerate(snippets, 1)])


def _titled(snippet: Passage) -> str:
    """Without its source: the model cites by number, and the references are made from that."""
    return f"{snippet['title']}: {snippet['text']}"


def why_no_article(state: StormState, run: Run) -> str:
    if state["stop_reason"] or run.meter.exhausted:
        return "The budget ran out before an article could be written."
    if has_results(state):
        return "The model wrote no text from the sources, so there is no article."
    failed = [observation(r) for r in state["results"].values() if r["status"] != "ok"]
    cause = f" {len(failed)} of them did not work. The first: {failed[0]}" if failed else ""
    return f"The searches found nothing on {state['topic']}, so no article was written.{cause}"


def _succeeded(state: StormState) -> list[Step]:
    ok = {step_id for step_id, result in state["results"].items() if result["status"] == "ok"}
    return [step for step in state["steps"] if step["id"] in ok]


def _snippets(state: StormState, step: Step, limit: int) -> Iterator[Passage]:
    """A hit that does not say where it is from has the search itself as its source."""
    query = " ".join(map(as_text, step["args"].values()))
    hits = _hits(state["results"][step["id"]]["value"])
    if len(hits) == 1 and hits[0].keys() == {"text"}:  # One text may hold several hits.
        chunks = [chunk for _, chunk in split(hits[0]["text"])]
        ranked = dict.fromkeys([*Index(chunks).top(query, limit), *range(len(chunks))])
        hits = [{"text": chunks[position]} for position in ranked]
    for hit in hits[:limit]:
        source = _field(hit, _SOURCE_FIELDS) or show_call(step["tool"], step["args"])
        title = _field(hit, ["title"]) or "Search result"
        text = without_markers(excerpt(hit["text"], query))
        yield passage(title, " ".join(source.split()), text)


def _hits(value: Any) -> list[dict[str, Any]]:
    """Any result as records with a "text": our passages, Documents, a service's JSON or text."""
    match value:
        case {"results": list(items)} | list(items):
            return [hit for item in items for hit in _hits(item)]
        case dict() if value.keys() & _TEXT_FIELDS:
            metadata = value.get("metadata")
            fields = (metadata if isinstance(metadata, dict) else {}) | value
            hit = fields | {"text": _field(value, _TEXT_FIELDS)}
        case dict():
            hit = value | {"text": as_text(value) if value else ""}
        case _:
            hit = {"text": as_text(value) if value else ""}
    return [hit] if hit["text"].strip() else []


def _field(hit: dict[str, Any], names: Sequence[str]) -> str:
    return next((as_text(hit[name]) for name in names if hit.get(name)), "")
