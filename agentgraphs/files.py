"""Files as text, however they were saved."""

import warnings
from pathlib import Path

import chardet

from agentgraphs.errors import InputError

_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
"""Excel on a Mac still saves CSV files as Mac Roman."""


def read_text(path: str | Path, *, feeds_tools: bool = False) -> str:
    """The text of a file, with no byte-order mark and with `\\n` ending its lines.

    If the text `feeds_tools`, a misread name could end up in a write, so a weak guess is refused.
    """
    return decode(read_bytes(path), str(path), feeds_tools=feeds_tools)


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def decode(content: bytes, source: str, *, feeds_tools: bool = False) -> str:
    """Bytes as text, in the encoding that chardet finds. Messages call them `source`."""
    found = chardet.detect(content, encoding_era=_ERAS, max_bytes=len(content) + 1)
    try:
        # chardet names no encoding for ASCII with control characters, such as a log in colour.
        text = content.decode(found["encoding"] or "utf-8")
    except UnicodeError:
        raise InputError(f"{source} is not text in a known encoding. Save it as UTF-8.") from None
    # A short list of names fits several code pages. Windows-1252 is by far the commonest of them.
    is_weak = found["confidence"] < chardet.MINIMUM_THRESHOLD
    if is_weak and text != content.decode("cp1252", "replace"):
        doubt = (
            f"{source} does not say its encoding. It may be {found['encoding']} or Windows-1252."
        )
        if feeds_tools:
            raise InputError(f'{doubt} Save it as UTF-8, which Excel calls "CSV UTF-8".')
        warnings.warn(
            f"{doubt} It was read as the first. If that is wrong, save it as UTF-8.", stacklevel=2
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: str | Path, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
