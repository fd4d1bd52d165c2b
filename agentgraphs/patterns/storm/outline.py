"""An outline as data, and as the Markdown headings that a model reads and writes."""

import re
from collections.abc import Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from agentgraphs.patterns.storm.article import BACK_MATTER, HEADING, without_citations

MAX_PARTS = 6
MAX_FACTS = 12

_ITEM = re.compile(r"^( *)(?:[-*+•]|\d+(\.\d+)*[.)]?|[IVX]+\.) +(.+)$", re.MULTILINE)
_FACTS = re.compile(r"^[-*_ ]*+facts[*_]*+[:\uff1a](.*)", re.IGNORECASE | re.MULTILINE)
# Headings to leave out: the article's lead already introduces and sums up.
_FRAMING = re.compile(
    "introduction|lead|summary|conclusions?|引言|导言|導言|摘要|总结|總結|结论|結論|はじめに|まとめ"
    "|서론|결론|einleitung|fazit|introducción|conclusión|введение|заключение",
    re.IGNORECASE,
)


class Heading(TypedDict):
    """A top-level section, with the headings below it."""

    title: str
    parts: list[str]
    facts: NotRequired[list[str]]
    """What the interviews found for it. A source on "Timetable" may not hold that word."""


def read_outline(text: str, topic: str) -> list[Heading]:
    """The sections in Markdown headings, or else in a list."""
    lines = [(len(found["level"]), found["title"], found) for found in HEADING.finditer(text)]
    if len(lines) < 2:
        items = (item for item in _ITEM.finditer(text) if not _FACTS.match(item[0]))
        lines += [(10 + len(item[1]) + len(item[2] or ""), item[3], item) for item in items]
    lines = [(level, _title(title), found) for level, title, found in lines]
    if len(lines) > 1 and _is_title(lines, topic):
        del lines[0]
    sections: dict[str, Heading] = {}
    top = lines[0][0] if lines else 0
    ends = [*(found.start() for _, _, found in lines), len(text)][1:]
    for (level, title, found), end in zip(lines, ends, strict=True):
        if level <= top:
            top, section = level, Heading(title=title, parts=[])
            if title and not BACK_MATTER.fullmatch(title) and not _FRAMING.fullmatch(title):
                section = sections.setdefault(title.casefold(), section)
        elif title and title not in section["parts"] and len(section["parts"]) < MAX_PARTS:
            section["parts"].append(title)
        for listed in _FACTS.findall(text, found.end(), end):
            facts = [fact.strip("*_ ") for fact in re.split("[;\uff1b]", listed)]
            section["facts"] = [*section.get("facts", []), *filter(None, facts)][:MAX_FACTS]
    if not sections:
        raise ValueError("Give each section a line of its own, such as '## History'.")
    return list(sections.values())


def write_outline(headings: Sequence[Heading]) -> str:
    return "\n".join(
        line
        for heading in headings
        for line in [f"## {heading['title']}", *(f"### {part}" for part in heading["parts"])]
    )


def _is_title(lines: list[tuple[int, str, re.Match[str]]], topic: str) -> bool:
    """Whether the first heading is that of the whole article."""
    (level, title, _), *rest = lines
    stands_alone = level == 1 and all(other > 1 for other, _, _ in rest)
    return stands_alone or title.casefold() == topic.casefold()


def _title(text: str) -> str:
    return re.sub(r"^\d{1,2}(\.\d+)*[.)] ", "", without_citations(text).strip("*_#:\uff1a "))[:100]
