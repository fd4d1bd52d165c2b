"""A file that is being read, and cutting its text and rows into passages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from agentgraphs.errors import InputError
from agentgraphs.files import read_text
from agentgraphs.patterns.shared.passages import Passage, passage, shorten, split

_ENCODED_OR_COLOUR = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=]+|\x1b(?:\[[\d;]*[mK]|\(B)")


@dataclass
class File:
    path: Path
    size: int
    """The most characters in a passage."""
    gaps: list[str] = field(default_factory=list)

    def text(self) -> str:
        return without_codes(read_text(self.path))

    def passages(self, title: str, place: str, text: str) -> Iterator[Passage]:
        """`place` follows the path in the source, as in `:7` or `#page=2`."""
        for _, chunk in split(text, self.size):
            yield passage(title, f"{self.path}{place}", chunk)

    @contextmanager
    def read_as(self, kind: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Damaged files make libraries raise errors of every kind.
            raise InputError(f"{self.path} is not a readable {kind}: {error}.") from error


def without_codes(text: str) -> str:
    """Remove embedded pictures, and colour codes, which would join the word that they precede."""
    return _ENCODED_OR_COLOUR.sub("", text)


def labelled(header: Sequence[str], cells: Sequence[str], size: int) -> Iterator[str]:
    """A row as `Port: Dravik; Fee: 12`. However it is cut, each value keeps its column's name."""
    chunk = ""
    for name, cell in zip_longest(header, cells, fillvalue=""):
        label = f"{shorten(name, size // 2)}: " if name else ""
        room = size - len(label)
        parts = [cell] if len(cell) <= room else [part for _, part in split(cell, room)]
        for part in filter(None, parts):
            if chunk and len(f"{chunk}; {label}{part}") > size:
                yield chunk
                chunk = ""
            chunk += f"{'; ' if chunk else ''}{label}{part}"
    if chunk:
        yield chunk
