"""With `cite=True`, checking that each source an answer cites was really retrieved."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from agentgraphs.core.nested import map_text
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.fences import CLOSED_BLOCK
from agentgraphs.core.state import Passage, Update
from agentgraphs.core.text import as_text, is_passage, shorten

CITE_NOTICE = (
    "In the final answer, follow each claim that rests on a search result with that result's "
    "source, copied exactly, as in [source: SOURCE]. Cite nothing else."
)

KEPT_CHARACTERS = 60_000
"""A thread keeps this many characters of cited passages, and as many of retrieved ones."""
_PASSAGE_CHARACTERS = 4_000

_LABEL = r"(?:sources?|citations?)[*_]*:[*_]* ?"
_CITATION = re.compile(
    rf"{CLOSED_BLOCK}"
    rf"| ?\[{_LABEL}(?P<square>(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+)\](?:\([^()\n]*+\))?"
    rf"| ?\({_LABEL}(?P<round>(?:[^()\n]|\([^()\n]*+\))*+)\)"
    r"| ?[\[\u3010](?P<bare>[^\[\]\n\u3010\u3011]++)[\]\u3011](?!\()"
    r"| ?(?<!\])\((?P<aside>[^()\n]++)\)"
    rf"|^[*_]*+{_LABEL}(?P<line>.++)",
    re.IGNORECASE | re.MULTILINE,
)
_PLACE = re.compile(r"(?::\d+(?:-\d+)?|#.*|,? (?:lines?|pages?|pp?\.|rows?) ?\d+)$")
_KINDS = r"te?xt|rst|mdx?|markdown|pdf|docx|pptx|eml|html?|[ct]sv|xls[xm]|jsonl?|ndjson|ipynb"
_PLACE_IN_FILE = re.compile(rf"\w\.(?i:{_KINDS}){_PLACE.pattern}")


def passages_in(value: Any) -> Iterator[Passage]:
    """Every search result or document with a source, at any depth in a value."""
    match value:
        case {"source": str(source)} if source and is_passage(value):
            yield value
        case {"page_content": str(text), "metadata": {"source": str(source)} as metadata}:
            yield Passage(title=as_text(metadata.get("title", "")), source=source, text=text)
        case dict() | list():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from passages_in(inner)


def distinct(passages: Iterable[Passage]) -> list[Passage]:
    """The passages without duplicates, in order."""
    return list({as_text(passage): passage for passage in passages}.values())


def as_evidence(passages: Iterable[Passage]) -> Evidence:
    """The distinct passages, ready for a prompt."""
    return Evidence([("", as_text(passage)) for passage in distinct(passages)])


def with_citations(update: Update, state: Mapping[str, Any]) -> Update:
    """Remove the answer's citations of sources never retrieved, and list the passages cited.

    A follow-up may cite what an earlier turn found, so the thread keeps its latest passages. Those
    that were cited have room of their own, since a large search would otherwise push them out.
    """
    found = distinct(
        passages_in([state["results"], update.get("results"), state.get("_retrieved")])
    )
    kept = state.get("_thread_passages") or {"cited": [], "retrieved": []}
    checker = _Checker(found, earlier=distinct(kept["cited"] + kept["retrieved"]))
    checked = {"answer": checker.check(update["answer"])}
    if "output" in update:
        checked["output"] = checker.check(update["output"])
        if update["answer"] == as_text(update["output"]):
            checked["answer"] = as_text(checked["output"])
    cited = distinct(checker.cited)
    kept = {
        "cited": _to_keep(cited + kept["cited"]),
        "retrieved": _to_keep(found[::-1] + kept["retrieved"]),
    }
    return update | checked | {"citations": cited, "_thread_passages": kept}


def _to_keep(newest_first: list[Passage]) -> list[Passage]:
    """As many passages as fit in `KEPT_CHARACTERS`, so that a long thread costs no more."""
    kept: dict[str, Passage] = {}
    room = KEPT_CHARACTERS
    for passage in newest_first:
        if len(as_text(passage["text"])) > _PASSAGE_CHARACTERS:
            # Cut to half the limit, so that the text with its notice is never cut a second time.
            passage = passage | {
                "text": shorten(as_text(passage["text"]), _PASSAGE_CHARACTERS // 2)
            }
        if (key := json.dumps(passage, ensure_ascii=False)) not in kept and len(key) <= room:
            kept[key], room = passage, room - len(key)
    return list(kept.values())


class _Checker:
    """Rewrites citations as `[source: ...]`, drops false ones, and collects the `cited`."""

    def __init__(self, retrieved: list[Passage], earlier: list[Passage]) -> None:
        self.cited: list[Passage] = []
        self._fresh = {passage["source"] for passage in retrieved}
        self._by_source: dict[str, list[Passage]] = {}
        # List only the new text of a source that this turn retrieved again, as it may have changed.
        for passage in retrieved + [p for p in earlier if p["source"] not in self._fresh]:
            self._by_source.setdefault(passage["source"], []).append(passage)

    def check(self, value: Any) -> Any:
        return map_text(value, lambda text: _CITATION.sub(self._rewrite, text))

    def _rewrite(self, match: re.Match[str]) -> str:
        form = match.lastgroup
        if form is None or form == "code":
            return match[0]
        whole = self._resolve(match[form])
        names = re.split(rf"[;,] (?!(?:lines?|pages?|pp?\.|rows?) ?\d)(?:{_LABEL})?", match[form])
        sources = [whole] if whole else [s for name in names if (s := self._resolve(name))]
        # Brackets have other uses. Without a label such as "source:", text counts as a citation
        # only if it names a line or page of a file, or is exactly a retrieved source.
        is_sure = form in ("square", "round") or any(map(_PLACE_IN_FILE.search, names))
        is_sure |= form == "line" and "://" in match[form]
        if not is_sure and match[form] not in self._by_source:
            return match[0]
        self.cited += [passage for source in sources for passage in self._by_source[source]]
        markers = "".join(f" [source: {source}]" for source in dict.fromkeys(sources))
        return markers if match[0].startswith(" ") else markers.lstrip()

    def _resolve(self, name: str) -> str | None:
        """The only source that matches `name`, which may omit folders, a line or a page."""
        if name in self._by_source:
            return name
        wanted = _plain(name.strip(" `'\"<>*."))
        wanted = re.sub(r",? lines? ?(?=\d+$)", ":", wanted)
        wanted = re.sub(r",? (?:page|p\.) ?(?=\d+$)", "#page=", wanted)
        matches = [
            source
            for source in self._by_source
            for form in {_plain(source), _PLACE.sub("", _plain(source))}
            if f"/{form}".endswith(f"/{wanted}")
        ]
        matches = [source for source in matches if source in self._fresh] or matches
        return matches[0] if wanted and len(matches) == 1 else None


def _plain(source: str) -> str:
    return unquote(source).replace("\\", "/")
