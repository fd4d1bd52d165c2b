"""The one shape of a search result, and cutting text to fit it."""

from collections.abc import Iterator, Sequence

from agentgraphs.core.state import Passage as Passage
from agentgraphs.errors import ToolError

MAX_CHARACTERS = 600
_MAX_TITLE_CHARACTERS = 200
# From the best place to cut to the worst: paragraphs, sentences, lines, words, anywhere.
_BREAKS = [r"\n\s*\n", r"(?<=[^\sA-Z][.!?])\s|(?<=。)", r"\n", r"\s", ""]


def passage(title: str, source: str, text: str) -> Passage:
    return Passage(
        title=_one_line(title)[:_MAX_TITLE_CHARACTERS], source=source, text=_one_line(text)
    )


def split(text: str, size: int = MAX_CHARACTERS) -> Iterator[tuple[int, str]]:
    """Chunks that each fit a passage, with the number of line ends that come before each."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(
        _BREAKS,
        is_separator_regex=True,
        keep_separator="end",
        chunk_size=size,
        chunk_overlap=0,
    )
    start = end = lines = 0
    for chunk in splitter.split_text(text):
        previous, start = start, text.index(chunk, end)
        end = start + len(chunk)
        lines += text.count("\n", previous, start)
        yield lines, chunk


class Ranking:
    """Passages, ready to be ranked against a query."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        from agentgraphs.patterns.shared.bm25 import Index

        self._passages = passages
        # A word in the title counts twice: it says what the whole passage is about.
        self._index = Index(f"{p['title']} {p['title']} {p['text']}" for p in passages)

    def top(self, query: str, k: int) -> list[Passage]:
        return [self._passages[position].copy() for position in self._index.top(query, k)]


def excerpt(text: str, query: str, size: int = MAX_CHARACTERS) -> str:
    """The chunk of a long text that best fits the query. A scraped page often opens with menus."""
    if len(text) <= size:
        return text
    from agentgraphs.patterns.shared.bm25 import Index

    chunks = [chunk for _, chunk in split(text, size)]
    best = Index(chunks).top(query, 1)
    return chunks[best[0]] if best else shorten(_one_line(text), size)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, ending between words if the text has spaces."""
    return text if len(text) <= limit else text[: limit + 1].rsplit(" ", 1)[0][:limit]


def clean_query(query: str) -> str:
    if not query.strip():
        raise ToolError("The query is empty. Give some words to search for.")
    return _one_line(query)


def _one_line(text: str) -> str:
    # JSON and PDF can hold half of a surrogate pair, which no prompt or checkpoint could encode.
    return " ".join(text.split()).encode(errors="replace").decode()
