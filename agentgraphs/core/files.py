"""Files that come into a thread or go out of it, as plain JSON."""

import base64
import mimetypes
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from agentgraphs.errors import InputError

MAX_FILES = 1_000
MAX_TOTAL_BYTES = 200_000_000
"""The limit on all of a thread's files together."""

_BAD_PART = re.compile(r"\.{0,2}|.{256,}|.*[\x00-\x1f\x7f-\x9f\\].*", re.DOTALL)
_KEYS = {"name", "path", "base64", "content", "mime_type", "untrusted"}
_TYPES = mimetypes.MimeTypes()  # Python's own table, so that every machine gives the same type.
_TYPES.add_type("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx")
_TYPES.add_type("text/markdown", ".md")
_USAGE = 'A file is a path, or a dict with a "name" and its "base64" or its "content".'


class File(TypedDict):
    """A file with its content."""

    name: str
    mime_type: str
    base64: str
    untrusted: NotRequired[bool]
    """Whether strangers may have written some of it."""


GivenFile = str | os.PathLike[str] | Mapping[str, Any]
"""A path, or a dict with a `path`, or with a `name` and its `base64` or `content`."""


def as_file(name: str, content: bytes, mime_type: str | None = None) -> File:
    """A file of this name and content."""
    mime_type = mime_type or _TYPES.guess_type(name)[0] or "application/octet-stream"
    return File(name=name, mime_type=mime_type, base64=base64.b64encode(content).decode())


def content_of(file: Mapping[str, Any]) -> bytes:
    """A file's bytes."""
    return base64.b64decode(file["base64"])


def size_of(file: Mapping[str, Any]) -> int:
    """A file's size in bytes."""
    return len(file["base64"]) * 3 // 4 - str(file["base64"][-2:]).count("=")


def default_name(number: int, mime_type: str) -> str:
    """A name for an attachment that has none."""
    return f"attachment-{number}{_TYPES.guess_extension(mime_type) or ''}"


def check_name(name: Any) -> str:
    """Return a file's name, or raise InputError if it could lead out of a folder."""
    if (
        not isinstance(name, str)
        or len(name) > 1_000
        or any(map(_BAD_PART.fullmatch, name.split("/")))
    ):
        raise InputError(f"{name!r:.200} cannot be a file's name. Use one such as 'orders.csv'.")
    return name


def read_given(files: Any, *, allows_paths: bool) -> list[File]:
    """The input `files`, with their contents. This blocks."""
    if not isinstance(files, list | tuple):
        raise InputError(f"files must be a list. {_USAGE}")
    found: dict[str, File] = {}
    for given in files:
        file = _read(given if isinstance(given, Mapping) else {"path": given}, allows_paths)
        if found.setdefault(file["name"], file) != file:
            raise InputError(f'Two files are named {file["name"]}. Give one another "name".')
        require_room(found.values())
    return list(found.values())


def require_room(files: Iterable[Mapping[str, Any]]) -> None:
    """Raise InputError if these are more than a thread can hold."""
    sizes = [size_of(file) for file in files]
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_TOTAL_BYTES:
        raise _too_much()


def _too_much() -> InputError:
    return InputError(
        f"A thread can hold {MAX_FILES:,} files, of {MAX_TOTAL_BYTES // 10**6} MB in all. "
        "Give fewer or smaller ones, or start a new thread."
    )


def _read(given: Mapping[str, Any], allows_paths: bool) -> File:
    if unknown := given.keys() - _KEYS:
        raise InputError(f"A file has no key {min(map(str, unknown))!r}. {_USAGE}")
    name = given.get("name")
    match given:
        case {"path": str() | os.PathLike() as path}:
            if not allows_paths:
                raise InputError('A served graph reads no path. Send {"name": ..., "base64": ...}.')
            name, content = name or Path(path).name, _read_path(Path(path).expanduser())
        case {"base64": str(text), "name": _}:
            try:
                content = base64.b64decode("".join(text.split()), validate=True)
            except ValueError:
                raise InputError(f"The base64 of {name} is not valid.") from None
        case {"content": str() | bytes() as data, "name": _}:
            content = data.encode() if isinstance(data, str) else data
        case _:
            raise InputError(_USAGE)
    file = as_file(check_name(name), content, str(given.get("mime_type") or ""))
    return file | {"untrusted": True} if given.get("untrusted") else file


def _read_path(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOTAL_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_TOTAL_BYTES:
        raise _too_much()
    return content
