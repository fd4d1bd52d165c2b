"""From what writers wrote to one article, in which every citation leads to a retrieved source.

A writer sees its own snippets as [1], [2], ... and may cite nothing else. The article numbers
sources in the order in which a reader meets them.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

from typing_extensions import TypedDict

from agentgraphs.patterns.shared.passages import Passage

HEADING = re.compile(r"^ {0,3}(?P<level>#{1,6}) +(?P<title>\S.*)$", re.MULTILINE)
BACK_MATTER = re.compile(
    "references?|sources?|citations|bibliography|(?:foot)?notes|see also|external links"
    "|further reading|[参參]考(?:文[献獻]|[资資]料|来源|來源)?|[资資]料[来來]源|注[释釋]"
    "|[参參][见見]|外部(?:链接|連結|リンク)|出典|脚注|関連項目|참고 ?(?:문헌|자료)|각주|출처"
    "|références|refer[eê]ncias|bibliogra(?:phie|f[ií]a)|fuentes|quellen|einzelnachweise"
    "|источники|примечания|список литературы|المراجع|المصادر|संदर्भ|सन्दर्भ",
    re.IGNORECASE,
)

_FEWEST_COPIED_PHRASES = 4
# In any other language, a list of references is a heading over lines that start "[1]".
_OWN_REFERENCES = re.compile(
    rf"^[#* ]*+(?:{BACK_MATTER.pattern})[*:\uff1a ]*+$"
    r"|(?<=\n)(?:#|\*\*).{1,60}(?=(?:\n++(?:- )?\[\d{1,3}\] .++)++\s*+\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_DEFINITION = re.compile(r"^ {0,3}\[[^\]\n]{1,100}\]:.*$", re.MULTILINE)
_FENCED = re.compile(r"(^```\w*\n(?s:.*?)^```$)", re.MULTILINE)
_CODE = re.compile(rf"({_FENCED.pattern[1:-1]}|(?<![`\\])`[^`\n]+`(?!`))", re.MULTILINE)
_LINK = re.compile(r"!?\[([^\[\]\n]{0,500})\]\(((?:[^()\n]|\([^()\n]{0,200}\)){0,2000})\)")
# Chinese and Japanese put no space after a URL. It ends at their punctuation, or where their
# letters run on from ours.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_NOT_IN_URL = r"\s<>()\[\]\u2018-\u201f\u3000-\u303f\uff00-\uff65\u060c\u061f\u0964"
_URL = re.compile(
    r"<?(?:[a-z]{2,20}://|(?<![a-z0-9])www\.)"
    rf"(?:(?!(?<=[a-z0-9.,])[{_UNSPACED}])[^{_NOT_IN_URL}]|\([^\s()]{{0,200}}\))+"
    r"(?<![.,;:!?*_\"'])>?",
    re.IGNORECASE,
)
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_MARKER = re.compile(
    r"( ?)[\[\u3010](?:\^|sources? )?(\d{1,4}(?: ?[-\u2013,;] ?\d{1,4}){0,30})[\]\u3011]", re.I
)
_FULL_STOPS = "\u3002\uff01\uff1f\u0964"
# The dots of "31. März", "Dr. Lee", "z. B." and "approx. 5" end no sentence.
_SURE_GAP = r"(?<!\b[\da-z]\.)(?<!\b\d\d\.)(?<!\b[A-Z][a-z]\.) ++(?![\da-z]|\[\d)"
_SENTENCE_END = re.compile(
    rf"((?<=[^\sA-Z][.!?])(?:(?: ?\[\d+\])++ +|(?: ?\[\d+\])* *$|{_SURE_GAP})"
    rf"|(?<=[{_FULL_STOPS}])(?: ?\[\d+\])* *)"
)


class Section(TypedDict):
    """A text whose citation [n] means the n-th of `sources`."""

    title: str
    text: str
    sources: list[Passage]


class Reference(TypedDict):
    """A cited source, with the snippets of it that the citing writers were shown."""

    number: int
    title: str
    source: str
    snippets: list[str]


def cited_passages(references: Sequence[Reference]) -> list[Passage]:
    return [
        Passage(title=reference["title"], source=reference["source"], text=snippet)
        for reference in references
        for snippet in reference["snippets"]
    ]


def grounded(title: str, text: str, sources: Sequence[Passage]) -> Section:
    """A writer's text, without false citations, links, HTML or a list of references of its own."""
    text = _DEFINITION.sub("", _OWN_REFERENCES.split(text)[0])
    demote = partial(HEADING.sub, lambda found: _subheading(found["title"], title))
    text = _outside_code(text, demote, _FENCED)
    text = _tidy(_cite_only(text, sources))
    text = _outside_code(text, partial(_credit_copies, sources=sources))
    return Section(title=title, text=text, sources=[*sources])


def without_citations(text: str) -> str:
    return _cite_only(text, []).strip()


def without_markers(text: str) -> str:
    """A snippet without its page's own footnote marks, which a writer would copy as citations."""
    return re.sub(r"(?<=[\s.,;)\]\"])\[\d{1,3}\]", "", text)


class Article:
    """Sections as they are added, with their citations in one numbering."""

    def __init__(self, topic: str, remove_repeats: bool) -> None:
        self._topic, self._remove_repeats = topic, remove_repeats
        self._sections: list[Section] = []
        self._seen: set[str] = set()

    def add(self, section: Section) -> None:
        if text := self._fresh(section["text"], self._seen):
            self._sections.append({**section, "text": text})

    def lead(self, section: Section) -> None:
        """A lead may repeat the sections, as it sums them up."""
        self._sections.insert(0, {**section, "text": self._fresh(section["text"], set())})

    def draft(self) -> tuple[str, list[Passage]]:
        """The text so far, and what its citations mean, for the writer of the lead."""
        text, references = self._numbered()
        return text, [
            Passage(title=cited["title"], source=cited["source"], text=cited["snippets"][0])
            for cited in references
        ]

    def finish(self) -> tuple[str, list[Reference]]:
        text, references = self._numbered()
        listed = [
            f"[{r['number']}] {_literal(r['title'])}. {_where(r['source'])}" for r in references
        ]
        ending = ["## References", *listed] if listed else ["*This article cites no source.*"]
        return text and "\n\n".join([f"# {self._topic}", text, *ending]), references

    def _numbered(self) -> tuple[str, list[Reference]]:
        references: dict[str, Reference] = {}
        blocks = []
        for section in self._sections:

            def renumber(local: int, sources: list[Passage] = section["sources"]) -> int:
                cited = sources[local - 1]
                new = Reference(
                    number=len(references) + 1,
                    title=cited["title"],
                    source=cited["source"],
                    snippets=[],
                )
                reference = references.setdefault(cited["source"], new)
                if cited["text"] not in reference["snippets"]:
                    reference["snippets"].append(cited["text"])
                return reference["number"]

            heading = f"## {section['title']}" if section["title"] else ""
            blocks += [heading, _outside_code(section["text"], lambda t: _recite(t, renumber))]
        return "\n\n".join(filter(None, blocks)), list(references.values())

    def _fresh(self, text: str, seen: set[str]) -> str:
        """With `remove_repeats`, the text without sentences that have been said word for word."""
        if not self._remove_repeats:
            return text
        lines = []
        for line in text.splitlines():
            kept = ""
            for sentence in _sentences(line):
                words = " ".join(re.findall(r"\w+", _MARKER.sub("", sentence).casefold()))
                if words not in seen or not words or line.startswith("#"):
                    kept += sentence
                seen.add(words)
            lines.append(kept.rstrip())
        return _tidy("\n".join(lines))


def _cite_only(text: str, sources: Sequence[Passage]) -> str:
    numbers = {source["source"]: f"[{n}]" for n, source in enumerate(sources, 1)}

    def unlink(link: re.Match[str]) -> str:
        label = f"[{link[1]}]" if link[1].isdigit() else link[1]
        return label + (link[2] if link[2] in numbers.values() else "")

    def clean(prose: str) -> str:
        prose = _recite(_LINK.sub(unlink, prose), lambda n: n if 1 <= n <= len(sources) else None)
        prose = re.sub(r" ?\(\s*\)|(?<=\w) +(?=[.,;](?:\s|$))", "", prose)
        # What is left must not read as a link or a tag. After a word, "[1]:" defines no link.
        prose = re.sub(r"(\w ?(?:\[\d+\])++:)|\]:", lambda found: found[1] or "] :", prose)
        return re.sub(r"<(?=[A-Za-z/!?])", "&lt;", prose.replace("](", "] ("))

    for source in sorted(numbers, key=len, reverse=True):
        if "://" in source and not source.isascii():  # `_URL` cannot tell where such a one ends.
            text = text.replace(source, numbers[source])
    # URLs go first, so a link to a source reaches `unlink` with that source's number as its target.
    return _outside_code(_URL.sub(lambda url: numbers.get(url[0].strip("<>"), ""), text), clean)


def _credit_copies(text: str, sources: Sequence[Passage]) -> str:
    """Cite the snippet that an uncited sentence was copied from. Small models often forget to."""
    snippets = [_phrases(source["text"]) for source in sources]

    def credit(sentence: str) -> str:
        own, words = _phrases(sentence), sentence.rstrip()
        shared = [len(own & snippet) for snippet in snippets]
        is_copy = max(shared, default=0) >= max(_FEWEST_COPIED_PHRASES, len(own) / 2)
        if not is_copy or not words.endswith((".", "\u3002")) or _MARKER.search(sentence):
            return sentence
        return f"{words[:-1]} [{shared.index(max(shared)) + 1}]{sentence[len(words) - 1 :]}"

    return "\n".join("".join(map(credit, _sentences(line))) for line in text.split("\n"))


def _phrases(text: str) -> set[tuple[str, str, str]]:
    """Every three words in a row."""
    words = _WORD.findall(text.casefold())
    return set(zip(words, words[1:], words[2:], strict=False))


def _recite(text: str, change: Callable[[int], int | None]) -> str:
    """Give each citation a new number, or none. [1, 3-4] is written [1][3][4]."""

    def rewrite(marker: re.Match[str]) -> str:
        spans = re.findall(r"(\d+)(?: ?[-\u2013] ?(\d+))?", marker[2])
        cited = (
            change(n) for first, last in spans for n in range(int(first), int(last or first) + 1)
        )
        written = "".join(f"[{number}]" for number in cited if number)
        is_followed = text.startswith("[", marker.end())
        return marker[1] + written if written or is_followed else ""

    return re.sub(r"(\[\d+\])(?=(?:\[\d+\])*\1)", "", _MARKER.sub(rewrite, text))


def _outside_code(text: str, change: Callable[[str], str], code: re.Pattern[str] = _CODE) -> str:
    """`items[1]` is no citation."""
    return "".join(part if n % 2 else change(part) for n, part in enumerate(code.split(text)))


def _subheading(title: str, section: str) -> str:
    """A lead has no headings, and a section does not repeat its own."""
    is_wanted = section and title.strip("*# ").casefold() != section.casefold()
    return f"\n### {title}\n" if is_wanted else ""


def _sentences(line: str) -> list[str]:
    """Each with the citations and the space that follow it."""
    parts = [*_SENTENCE_END.split(line), ""]
    return [start + end for start, end in zip(parts[::2], parts[1::2], strict=True) if start]


def whole_sentences(text: str) -> str:
    """A cut-off reply without the sentence in which it was cut."""
    before, newline, last = text.rpartition("\n")
    return (before + newline + "".join(_sentences(last)[:-1])).strip()


def until_loop(text: str) -> str:
    """The whole sentences of a cut-off reply that had begun to repeat itself, or else "".

    Such a writer has said all that it had to say. Any other was stopped with more to come.
    """
    whole = whole_sentences(text)
    said = [sentence.strip() for line in whole.splitlines() for sentence in _sentences(line)]
    return whole if said and said.count(said[-1]) > 2 else ""


def _tidy(text: str) -> str:
    """Without headings that have nothing under them, or runs of empty lines."""
    text = re.sub(r"^### .*+\s*+(?=^### |\Z)", "", text + "\n", flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<])", r"\\\1", text)


def _where(source: str) -> str:
    return f"<{source}>" if re.fullmatch(r"https?://[^\s<>]+", source) else _literal(source)
