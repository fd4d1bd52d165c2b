"""Files as text, however they were saved."""

import warnings
from pathlib import Path

import chardet

from agentgraphs.errors import InputError


def read_text(path: str | Path) -> str:
    """The text of a file, with no byte-order mark and with `\\n` ending its lines."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return decode(content, str(path))


def decode(content: bytes, source: str) -> str:
    """Bytes as text, in the encoding that chardet finds. Messages call them `source`."""
    found = chardet.detect(
        content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content) + 1
    )
    try:
        # chardet names no encoding for ASCII with control characters, such as a log in colour.
        text = content.decode(found["encoding"] or "utf-8")
    except UnicodeError:
        raise InputError(f"{source} is not text in a known encoding. Save it as UTF-8.") from None
    if content and found["confidence"] < chardet.MINIMUM_THRESHOLD:
        warnings.warn(
            f"{source} does not say its encoding, and was read as {found['encoding']}. "
            "If accented letters come out wrong, save it as UTF-8.",
            stacklevel=2,
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: str | Path, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
