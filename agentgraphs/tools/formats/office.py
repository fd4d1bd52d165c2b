"""PowerPoint slides and saved email."""

import email
import email.policy
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any

from agentgraphs.patterns.shared.passages import Passage
from agentgraphs.tools.formats.file import File, labelled
from agentgraphs.tools.formats.pages import as_markdown


def read_slides(file: File) -> Iterator[Passage]:
    from lxml import etree  # type: ignore[import-untyped]

    with file.read_as("PowerPoint file"), zipfile.ZipFile(file.path) as parts:

        def xml(name: str) -> Any:
            path = posixpath.normpath(posixpath.join("/ppt", name)).lstrip("/")
            return etree.fromstring(parts.read(path), etree.XMLParser(resolve_entities=False))

        targets = {
            link.get("Id"): link.get("Target") for link in xml("_rels/presentation.xml.rels")
        }
        # The names of the slides' files need not be in the order of the slides.
        links = xml("presentation.xml").xpath("*/*[local-name()='sldId']/@*[name()='r:id']")
        for number, link in enumerate(links, start=1):
            slide, place = xml(targets[link]), f"#slide={number}"
            if slide.get("show") in ("0", "false"):
                file.gaps.append(f"{file.path}{place} is hidden.")
                continue
            rows = []
            for table in list(slide.iter("{*}tbl")):
                header, *body = ([*map(_text, row.iter("{*}tc"))] for row in table.iter("{*}tr"))
                rows += [text for cells in body for text in labelled(header, cells, file.size)]
                if body:
                    table.clear()
            yield from file.passages(file.path.stem, place, "\n\n".join([_text(slide), *rows]))


def _text(element: Any) -> str:
    """The paragraphs in part of a slide. They seldom end in a full stop, so a bar parts them."""
    paragraphs = (
        "".join(piece.text or " " for piece in paragraph.iter("{*}t", "{*}br")).strip()
        for paragraph in element.iter("{*}p")
    )
    return " | ".join(filter(None, paragraphs))


def read_email(file: File) -> Iterator[Passage]:
    with file.read_as("email"):
        message = email.message_from_bytes(file.path.read_bytes(), policy=email.policy.default)
        for attached in filter(None, (part.get_filename() for part in message.walk())):
            file.gaps.append(f"{file.path} has the attachment {attached}. Save it to have it read.")
        if body := message.get_body(("plain", "html")):
            text = body.get_content()
            if body.get_content_subtype() == "html":
                text = as_markdown(file, text)
            # Every passage must say who wrote it and when, so that goes in the title.
            about = [message["subject"] or file.path.stem, message["from"], message["date"]]
            yield from file.passages(", ".join(filter(None, about)), "", text)
