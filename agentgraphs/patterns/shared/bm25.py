"""Keyword ranking of texts in any language."""

import logging
import unicodedata
import warnings
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

# In Jupyter, importing bm25s would warn that its progress bars, which we never show, lack widgets.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "IProgress not found")
    import bm25s  # type: ignore[import-untyped]
    from bm25s.stopwords import STOPWORDS_EN  # type: ignore[import-untyped]

# bm25s sets its own logger to DEBUG, which would put a line in the user's log for every index.
logging.getLogger("bm25s").setLevel(logging.NOTSET)

_ASKING = ["what", "which", "who", "whom", "whose", "when", "where", "why", "how", "did", "does"]
_STOP_WORDS = {*STOPWORDS_EN, *_ASKING}
_ACCENTS = regex.compile(r"[\u0300-\u036f\N{SOFT HYPHEN}]")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# Scripts that leave no space between words, or join particles to them.
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
)


class Index:
    """BM25 over a fixed list of texts. It never changes, so threads may share it."""

    def __init__(self, texts: Iterable[str]) -> None:
        stemmer = Stemmer("english")
        self._term_ids: dict[str, int] = {}
        corpus = [
            [self._term_ids.setdefault(term, len(self._term_ids)) for term in terms]
            for terms in (stemmer.stemWords(_words(text)) for text in texts)
        ]
        self._bm25 = bm25s.BM25()
        if self._term_ids:
            self._bm25.index((corpus, self._term_ids), show_progress=False)

    def top(self, query: str, k: int) -> list[int]:
        """The positions of up to `k` texts that match, best first. Ties go to the earlier text."""
        words = _words(query)
        telling = [word for word in words if word not in _STOP_WORDS] or words
        # A stemmer keeps state, so threads cannot share one.
        terms = dict.fromkeys(Stemmer("english").stemWords(telling))
        known = [self._term_ids[term] for term in terms if term in self._term_ids]
        if not known:
            return []
        scores = self._bm25.get_scores(known)
        matches = np.flatnonzero(scores)
        return [int(i) for i in matches[np.argsort(-scores[matches], kind="stable")[:k]]]


def _words(text: str) -> list[str]:
    """Words without case or accents. Unspaced scripts give their characters, alone and in pairs."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
        text = _UNSPACED.sub(_characters_and_pairs, text)
    return _WORD.findall(text.casefold())


def _characters_and_pairs(run: regex.Match[str]) -> str:
    return " ".join(["", *run[0], *map("".join, pairwise(run[0])), ""])
