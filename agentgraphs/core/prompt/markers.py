"""Finding the markers that structure a reply, such as "Thought:" and "Answer:".

A marker counts in any letter case, in Markdown, with a number, and with a full-width colon. The
text after a marker may itself quote markers, so parsers act on the first decisive one.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

COLON = "[:\uff1a]"

Place = Literal["line", "sentence", "word"]
"""Where a marker may appear: at the start of a line, of a sentence or of any word."""

_LINE = r"^(?:[ \t>#]|[-*+•] ){0,12}"
_STARTS = {
    "line": _LINE,
    "sentence": rf"{_LINE}|(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])",
    "word": "(?<![a-z0-9])",
}


@dataclass(frozen=True)
class Marker:
    """One marker found in a reply, with its position."""

    word: str
    """The marker's word in lower case. For "Final answer" it is "answer"."""
    start: int
    end: int
    reply: str
    unclosed: str
    """The `**` or the like that is not closed until after the colon, as in `**Answer: 4**`."""

    @property
    def rest(self) -> str:
        """All that follows the marker."""
        line, newline, later = self.reply[self.end :].partition("\n")
        if self.unclosed:
            line = "".join(line.rsplit(self.unclosed, 1))
        return (line + newline + later).strip()

    @property
    def is_final(self) -> bool:
        """Whether the word has "Final" before it, as in "Final answer:"."""
        return "final" in self.reply[self.start : self.end].lower()

    @property
    def is_formal(self) -> bool:
        """Whether the marker is capitalised as in our prompts, unlike `action:` in YAML."""
        return self.reply[self.start : self.end].lstrip("*_#").removeprefix(" ")[0].isupper()


def find_markers(reply: str, *words: str, at: Place = "line") -> list[Marker]:
    """Every marker with one of these words, in order."""
    return [
        Marker(
            found["word"].lower(),
            found.start(),
            found.end(),
            reply,
            "" if found["closed"] else found["emphasis"],
        )
        for found in _pattern(words, at).finditer(reply)
    ]


def first_marker(reply: str, *words: str, at: Place = "line") -> Marker | None:
    """The first marker that starts a line, or failing that the first that `at` allows."""
    found = find_markers(reply, *words) or find_markers(reply, *words, at=at)
    return found[0] if found else None


def after_marker(reply: str, *words: str) -> str | None:
    """The text after the marker that opens the reply, or None if it does not open with one."""
    marker = first_marker(reply.lstrip(), *words)
    return marker.rest if marker and not marker.start else None


def without_markers(reply: str, *words: str) -> str:
    """The reply without those of these markers that start a line. Their text stays."""
    return _pattern(words, "line").sub("", reply).strip()


@cache
def _pattern(words: tuple[str, ...], at: Place) -> re.Pattern[str]:
    return re.compile(
        rf"(?:{_STARTS[at]})(?P<emphasis>[*_`]{{0,3}})"
        rf"(?:final )?(?P<word>{'|'.join(words)})(?: \d+)?"
        rf"(?:(?P<closed>(?P=emphasis) ?{COLON}| ?{COLON}(?P=emphasis))| ?{COLON})[ \t]*",
        re.IGNORECASE | re.MULTILINE,
    )
