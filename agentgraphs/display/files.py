"""Offering the files that a turn wrote, under names that are safe on the user's disk."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from agentgraphs.core.files import size_of
from agentgraphs.display.trace import Trace

_DATA = {".csv", ".tsv", ".xlsx", ".jsonl", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp"}
_DATA |= {".docx", ".pptx", ".ods", ".ics", ".mp3", ".wav", ".mp4", ".zip"}
_DOCUMENTS = {".txt", ".md", ".json", ".xml", ".html", ".svg"}
"""Tools obey some of these, which they find by name, such as `package.json` or `AGENTS.md`."""

_SPECIAL = "/\\:*?\"<>|$`;&'"
"""Characters that have a meaning in a path or to a shell."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *\.", re.IGNORECASE)
_MOST_BYTES = 200


@dataclass(frozen=True)
class Download:
    """A file that a page lists."""

    name: str
    saved_as: str
    size: int
    is_untrusted: bool
    address: str | None
    """The content as a `data:` URL, or None if the page has no room for it."""


def downloads(trace: Trace, room: float = math.inf) -> list[Download]:
    """The files that a turn of `program` wrote, with the content of those that fit `room` bytes."""
    found = []
    for file in trace.listed("files") if trace.is_program and not trace.running else ():
        if not (isinstance(file, dict) and file.keys() >= {"name", "base64"}):
            continue  # The user's own state may have a key named `files`.
        name, size, address = file["name"], size_of(file), None
        if size <= room:
            room -= size
            # A browser only saves this type. With the true one, it could run an HTML or SVG file.
            address = f"data:application/octet-stream;base64,{file['base64']}"
        saved_as = safe_file_name(name, trace.task)
        found.append(Download(name, saved_as, size, bool(file.get("untrusted")), address))
    return found


def safe_file_name(name: str, task: str = "") -> str:
    """A name with no folder in it, which no shell or tool would pick up by itself.

    Data keeps its name, and so does a document that the user's `task` names. Any other name gets
    `out-` in front, and an unknown type, which may be code or settings, gets `.txt` at the end.
    """
    plain = "".join(c if c.isprintable() and c not in _SPECIAL else "_" for c in name)
    suffix = PurePosixPath(plain).suffix
    kind, stem = suffix.lower(), plain.removesuffix(suffix)
    is_asked_for = re.search(rf"(?<![\w.-]){re.escape(plain)}(?![\w-]|\.\w)", task)
    is_harmless = kind in _DATA or (kind in _DOCUMENTS and is_asked_for)
    if kind not in _DATA | _DOCUMENTS:
        stem, suffix = plain, ".txt"
    if not (is_harmless and stem[:1].isalnum()) or _WINDOWS_DEVICE.match(plain):
        stem = f"out-{stem}"
    return stem.encode()[:_MOST_BYTES].decode(errors="ignore") + suffix
