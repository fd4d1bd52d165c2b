"""Plain text and Markdown, which other kinds are turned into."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from agentgraphs.core.prompt.fences import BLOCK
from agentgraphs.patterns.shared.passages import Passage, passage, split
from agentgraphs.tools.formats.file import File, labelled

# Code fences match too, so that what is inside one is not taken for a heading or a table.
_FENCE_OR_HEADING = re.compile(
    rf"{BLOCK}|^ {{0,3}}(?P<level>#{{1,6}})[ \t]+(?P<heading>\S.*)", re.MULTILINE
)
_ROW = r"[^|\n]*+\|.*+"
_FENCE_OR_TABLE = re.compile(
    rf"{BLOCK}|^(?P<header>{_ROW})\n(?=.*-)[ \t:|-]++(?P<rows>(?:\n{_ROW})++)", re.MULTILINE
)


class Chunk(NamedTuple):
    title: str
    heading: str
    line: int
    text: str


def read_plain(file: File) -> Iterator[Passage]:
    for lines_before, text in split(file.text(), file.size):
        yield passage(file.path.stem, f"{file.path}:{1 + lines_before}", text)


def read_markdown(file: File) -> Iterator[Passage]:
    for chunk in markdown_chunks(file.text(), file.path.stem, file.size):
        yield passage(chunk.title, f"{file.path}:{chunk.line}", chunk.text)


def markdown_chunks(text: str, name: str, size: int) -> Iterator[Chunk]:
    """Each section is titled with the headings above it, as in `Handbook > Leave`."""
    headings = [match for match in _FENCE_OR_HEADING.finditer(text) if match["heading"]]
    starts = [heading.start() for heading in headings] + [len(text)]
    levels = [len(heading["level"]) for heading in headings] + [0]
    for lines_before, chunk in _split_section(text[: starts[0]], size):
        yield Chunk(name, "", 1 + lines_before, chunk)

    line = 1 + text.count("\n", 0, starts[0])
    # A lone top heading is the document's title. Several are chapters, which do not name it.
    trail = {0 if levels.count(1) > 1 else 1: name}
    for i, heading in enumerate(headings):
        trail = {level: above for level, above in trail.items() if level < levels[i]}
        trail[levels[i]] = re.sub(r"\s#+$", "", heading["heading"].strip())
        body = text[heading.end() : starts[i + 1]]
        # A heading with nothing under it would otherwise appear in no passage.
        is_alone = not body.strip() and levels[i + 1] <= levels[i]
        for lines_before, chunk in _split_section(heading["heading"] if is_alone else body, size):
            yield Chunk(" > ".join(trail.values()), trail[levels[i]], line + lines_before, chunk)
        line += body.count("\n")


def _split_section(text: str, size: int) -> Iterator[tuple[int, str]]:
    """Like `split`, but a table that it would cut is given row by row, with its header."""
    chunks = list(split(text, size))
    cuts = [line for line, _ in chunks]
    done = done_lines = seen = first = 0
    for table in _FENCE_OR_TABLE.finditer(text):
        first, seen = first + text.count("\n", seen, table.start()), table.start()
        last = first + table[0].count("\n")
        is_whole = len(table[0]) <= size and bisect(cuts, first) == bisect(cuts, last)
        if not table["header"] or is_whole:
            continue
        yield from ((done_lines + n, part) for n, part in split(text[done : table.start()], size))
        header = _cells(table["header"])
        for line, row in enumerate(table["rows"].split("\n")[1:], start=first + 2):
            yield from ((line, part) for part in labelled(header, _cells(row), size))
        done, done_lines = table.end(), last
    yield from (
        (done_lines + n, part) for n, part in (split(text[done:], size) if done else chunks)
    )


def _cells(row: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", row.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
