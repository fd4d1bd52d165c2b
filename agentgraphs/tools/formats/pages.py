"""PDF, Word and HTML. Only a PDF has fixed pages, so the others are cited by their headings."""

import fnmatch
import io
import re
import zipfile
from collections.abc import Iterator

from agentgraphs.errors import InputError
from agentgraphs.patterns.shared.passages import Passage, passage, shorten
from agentgraphs.tools.formats.file import File
from agentgraphs.tools.formats.text import markdown_chunks

_NOT_SHOWN = "script, style, template, svg, title, [hidden]"
_WORD_TEXT_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")


def read_pdf(file: File) -> Iterator[Passage]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    with file.read_as("PDF"):
        try:
            for number, page in enumerate(PdfReader(file.path).pages, start=1):
                place, text = f"#page={number}", page.extract_text()
                if not text.strip() and page.images:
                    file.gaps.append(f"{file.path}{place} is a scan, with no text. Run OCR on it.")
                yield from file.passages(file.path.stem, place, text)
        except FileNotDecryptedError as error:
            raise InputError(f"{file.path} needs a password. Save a copy without one.") from error


def read_word(file: File) -> Iterator[Passage]:
    import mammoth  # type: ignore[import-untyped]

    with file.read_as("Word file"):
        converted = mammoth.convert_to_html(
            _simplified(file), convert_image=lambda image: [], include_embedded_style_map=False
        )
        yield from _by_heading(file, converted.value)
        for margin in ("header", "footer"):
            yield from file.passages(file.path.stem, f"#{margin}", _in_margin(file, margin))


def _in_margin(file: File, margin: str) -> str:
    """The distinct lines of a Word file's page headers or footers, which mammoth does not read."""
    from lxml import etree  # type: ignore[import-untyped]

    lines: list[str] = []
    with zipfile.ZipFile(file.path) as parts:
        for name in fnmatch.filter(parts.namelist(), f"word/{margin}*.xml"):
            xml = _with_plain_runs(file, parts.read(name))
            root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
            lines += [mark.get("string", "") for mark in root.iter("{*}textpath")]  # Watermarks.
            for paragraph in root.iter("{*}p"):
                pieces = paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br")
                lines.append("".join(piece.text or " " for piece in pieces).strip())
    return "\n".join(filter(None, dict.fromkeys(lines)))


def _simplified(file: File) -> io.BytesIO:
    """A copy of a Word file in which mammoth finds the text that it would otherwise drop."""
    simple = io.BytesIO()
    with zipfile.ZipFile(file.path) as original, zipfile.ZipFile(simple, "w") as packed:
        for name in original.namelist():
            part = b"" if "/media/" in name else original.read(name)
            is_text = _WORD_TEXT_PARTS.fullmatch(name)
            packed.writestr(name, _with_plain_runs(file, part) if is_text else part)
    return simple


def _with_plain_runs(file: File, xml: bytes) -> bytes:
    """Turn equations, and fields such as a caption's number, into ordinary text."""
    from lxml import etree

    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    word = f"{{{etree.QName(root).namespace}}}"
    for equation in list(root.iter("{*}oMath")):
        is_linear = len(equation.findall("{*}r")) == len(equation)
        text = "".join(equation.itertext("{*}t", with_tail=False))
        equation.clear()
        equation.tag = f"{word}r"
        etree.SubElement(equation, f"{word}t").text = text if is_linear else _lost_equation(file)
    etree.strip_tags(root, "{*}oMathPara", "{*}fldSimple", "{*}dir", "{*}bdo")
    if root.find(".//{*}altChunk") is not None:
        file.gaps.append(f"{file.path} embeds another document. Open it in Word and save it.")
    return bytes(etree.tostring(root))


def _lost_equation(file: File) -> str:
    """Note an equation that is not read, since run together a half would be 12. Give its mark."""
    gap = f"{file.path} has equations with fractions, powers or the like. Write them as text."
    if gap not in file.gaps:
        file.gaps.append(gap)
    return "[equation left out]"


def read_html(file: File) -> Iterator[Passage]:
    with file.read_as("HTML file"):
        yield from _by_heading(file, file.text())


def _by_heading(file: File, html: str) -> Iterator[Passage]:
    for chunk in markdown_chunks(as_markdown(file, html), file.path.stem, file.size):
        place = f"#section={shorten(chunk.heading, 80)}" if chunk.heading else ""
        yield passage(chunk.title, f"{file.path}{place}", chunk.text)


def as_markdown(file: File, html: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    from agentgraphs.tools.formats.html_tables import tidy_table

    # Python's own parser would nest the cells of a table that leaves out its end tags.
    page = BeautifulSoup(html, "lxml")
    for element in page.select(_NOT_SHOWN):
        element.extract()
    for equation in page.select("math"):
        tex = equation.select_one("annotation")
        is_linear = not equation.select_one(":not(mrow, mi, mn, mo, mtext)")
        text = tex.text if tex else equation.text if is_linear else equation.get("alttext")
        equation.replace_with(str(text or _lost_equation(file)))
    for table in page.select("table"):
        tidy_table(table)
    return MarkdownConverter(
        heading_style="atx",
        table_infer_header=True,
        strip=["a", "img", "b", "strong", "i", "em"],
        sup_symbol="^",  # Or 10 cubed would be 103.
        escape_asterisks=False,
        escape_underscores=False,
    ).convert_soup(page)
