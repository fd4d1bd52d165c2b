"""Files as text, however they were saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from agentgraphs.errors import InputError

# Given a free choice, the detector takes short Western text for one of many look-alike code pages.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: str | Path) -> str:
    """The text of a file, with no byte-order mark and with `\\n` ending its lines."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return decode(content, str(path))


def decode(content: bytes, source: str) -> str:
    text = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"{source} is not text in a known encoding. Save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: str | Path, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
