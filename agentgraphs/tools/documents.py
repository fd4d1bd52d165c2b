"""Search over the user's own files and LangChain `Document`s."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.tools import BaseTool

from agentgraphs.errors import InputError
from agentgraphs.patterns.shared.passages import (
    MAX_CHARACTERS,
    Passage,
    Ranking,
    clean_query,
    passage,
)
from agentgraphs.tools.base import check_sizes, text_tool
from agentgraphs.tools.corpus import Corpus
from agentgraphs.tools.formats.text import markdown_chunks


def document_search(
    paths: str | Path | Document | Iterable[str | Path | Document],
    *,
    k: int = 3,
    passage_chars: int = MAX_CHARACTERS,
    exclude: str | Iterable[str] = (),
    name: str = "search",
    description: str = "Searches the documents by keywords and returns the best passages.",
) -> BaseTool:
    """Make a tool that returns the `k` best passages of some documents.

    `paths` are files, folders or LangChain `Document`s, read and indexed once, now. `exclude` has
    patterns, such as `"*.json"`, for what to pass over in a folder. A path with nothing to read
    raises `InputError`; a file that is left out of a folder is named in a warning.
    """
    check_sizes(k, passage_chars)
    given = [paths] if isinstance(paths, str | Path | Document) else list(paths)
    # An empty string would mean the current folder, which is seldom what was intended.
    if not given or "" in given:
        raise InputError("document_search needs the path of a file or folder, or a Document.")

    roots = [_as_path(item) for item in given if not isinstance(item, Document)]
    corpus = Corpus(roots, passage_chars, [exclude] if isinstance(exclude, str) else list(exclude))
    passages, problems = corpus.passages, corpus.left_out()
    for number, document in enumerate((d for d in given if isinstance(d, Document)), start=1):
        source = _source(document, number)
        passages += _passages(document, source, passage_chars)
        if not document.page_content.strip():
            problems.append(f"{source} has no text.")
    if not passages:
        raise InputError(f"The documents hold nothing to search. {problems[0]}")
    for problem in problems:
        warnings.warn(f"Left out of the search: {problem}", stacklevel=2)
    ranking = Ranking(passages)

    def search(query: str) -> list[Passage]:
        return ranking.top(clean_query(query), k)

    return text_tool(search, name=name, parameter="query", role="search", description=description)


def _as_path(item: str | Path) -> Path:
    if isinstance(item, str) and item.startswith(("http://", "https://")):
        raise InputError(f"{item} is not fetched. Save it, or load it as a Document.")
    try:
        return Path(item).expanduser()
    except TypeError:
        raise InputError(f"Give paths or Documents, not {type(item).__name__}.") from None


def _source(document: Document, number: int) -> str:
    """It has no line: a loader's text need not have the lines of the file."""
    metadata = document.metadata
    source = str(metadata.get("source") or document.id or f"document {number}")
    page = metadata.get("page", metadata.get("page_number"))
    if isinstance(metadata.get("page"), int) and "total_pages" in metadata:
        page = metadata["page"] + 1  # LangChain's PDF loaders count from 0.
    return source if page is None else f"{source}#page={page}"


def _passages(document: Document, source: str, size: int) -> Iterator[Passage]:
    title = str(document.metadata.get("title") or "")
    name = title or Path(source.partition("#")[0]).stem
    for chunk in markdown_chunks(document.page_content, name, size):
        is_titled = chunk.title.startswith(title)
        yield passage(chunk.title if is_titled else f"{title} > {chunk.title}", source, chunk.text)
