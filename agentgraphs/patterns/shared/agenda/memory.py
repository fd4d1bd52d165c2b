"""Recall: of many earlier results, the few that bear on the step in hand.

What is remembered is the turn's own state, so it is checkpointed with the run and no other run can
see it. BM25 or a vector store only ranks it.
"""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from agentgraphs.core.runtime.options import at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import shorten
from agentgraphs.errors import ConfigError

Entry = tuple[str, str]
"""What was done, and what came of it."""

_LEAST_ROOM = 2_000  # In characters.
_KEY = "agentgraphs_entry"
_EMBEDDED_CHARACTERS = 4_000  # Embedding models refuse long texts.


@dataclass(frozen=True)
class Memory:
    """Recalls `size` entries at most: the latest, and those that are most relevant."""

    size: int
    store: VectorStore | None = None

    def __post_init__(self) -> None:
        at_least(2, recall=self.size)
        if not isinstance(self.store, VectorStore | None):
            raise ConfigError(
                f"vector_store must be a LangChain VectorStore, not {type(self.store).__name__}."
            )

    async def recall(self, run: Run, entries: Sequence[Entry], query: str) -> list[Entry]:
        """The chosen entries, oldest first. Later calls in a turn may only have added entries."""
        if len(entries) <= self.size:
            return list(entries)
        # The latest always come: a step often says just "that number", which no search would find.
        latest = max(1, self.size // 4)
        older = ["\n".join(entry) for entry in entries[:-latest]]
        wanted = self.size - latest
        relevant = await run.driver.offload(partial(self._rank, run, older, query, wanted))
        newest_first = reversed(range(len(entries)))
        ranked = list(dict.fromkeys([*relevant, *newest_first]))[: self.size]
        chosen = {len(entries) - 1, *relevant[:2]}
        # Results differ in length, so the rest come only while the text stays as long as at first.
        room = max(_length(entries[: self.size]), _LEAST_ROOM)
        for position in [*range(len(older), len(entries)), *ranked]:
            if _length(entries[p] for p in {*chosen, position}) <= room:
                chosen.add(position)
        return [entries[position] for position in sorted(chosen)]

    async def forget(self, run: Run, entries: Sequence[Entry]) -> None:
        """Take this turn's entries out of the vector store, if it can delete."""
        if self.store is not None and len(entries) > self.size:
            await run.driver.offload(partial(_delete, self.store, _ids(run, len(entries))))

    def _rank(self, run: Run, texts: list[str], query: str, k: int) -> list[int]:
        if self.store is None:
            from agentgraphs.patterns.shared.bm25 import (
                Index,  # Slow to import, and short runs never need it.
            )

            return Index(texts).top(query, k)
        ids = _ids(run, len(texts))
        _add_missing(self.store, dict(zip(ids, texts, strict=True)))
        found = _search_among(self.store, set(ids), shorten(query, _EMBEDDED_CHARACTERS), k)
        return [ids.index(key) for key in found]


def _length(entries: Iterable[Entry]) -> int:
    return sum(len(heading) + len(text) for heading, text in entries)


def _ids(run: Run, count: int) -> list[str]:
    """The same in any process, and in no other turn. Some stores take only UUIDs."""
    return [str(uuid.uuid5(uuid.UUID(run.turn["id"]), str(position))) for position in range(count)]


def _stored(store: VectorStore, ids: list[str]) -> list[str] | None:
    """Those of the ids that the store holds, or None if it cannot say."""
    with suppress(NotImplementedError):
        return [document.metadata[_KEY] for document in store.get_by_ids(ids)]
    return None


def _add_missing(store: VectorStore, texts: Mapping[str, str]) -> None:
    """Ask the store what it lacks: after a resume in a new process, that may be everything."""
    stored = set(_stored(store, list(texts)) or ())
    missing = {
        key: Document(shorten(text, _EMBEDDED_CHARACTERS), metadata={_KEY: key})
        for key, text in texts.items()
        if key not in stored
    }
    if missing:
        store.add_documents(list(missing.values()), ids=list(missing))


def _search_among(store: VectorStore, ids: set[str], query: str, k: int) -> list[str]:
    """Stores share no syntax for filters, so widen the search until enough hits are our own."""
    breadth = k
    while True:
        hits = store.similarity_search(query, k=breadth)
        own = dict.fromkeys(hit.metadata[_KEY] for hit in hits if hit.metadata.get(_KEY) in ids)
        if len(own) >= k or len(hits) < breadth:
            return list(own)[:k]
        breadth *= 4


def _delete(store: VectorStore, ids: list[str]) -> None:
    stored = _stored(store, ids)
    if stored != []:  # To some stores, no ids means all of them.
        with suppress(NotImplementedError):
            store.delete(stored or ids)
