"""Turning a name that a model chose into one that is safe on the user's disk."""

import re
from pathlib import PurePosixPath

_DATA = {".csv", ".tsv", ".xlsx", ".jsonl", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp"}
_DATA |= {".docx", ".pptx", ".ods", ".ics", ".mp3", ".wav", ".mp4", ".zip"}
_DOCUMENTS = {".txt", ".md", ".json", ".xml", ".html", ".svg"}
"""Tools obey some of these, which they find by name, such as `package.json` or `AGENTS.md`."""

_SPECIAL = "/\\:*?\"<>|$`;&'"
"""Characters that have a meaning in a path or to a shell."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *\.", re.IGNORECASE)
_MOST_BYTES = 200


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
