"""The files that a program reaches with `open` and `pathlib`. They are in memory, and its own.

Each sandbox has a copy, so a rehearsal or a lookahead changes no file of the real run.
"""

import errno
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import MemoryFile, OSAccess
from pydantic_monty.os_access import path_from_arg

from agentgraphs import tables
from agentgraphs.core.files import MAX_FILES, MAX_TOTAL_BYTES, check_name
from agentgraphs.errors import InputError
from agentgraphs.files import decode

_LARGE_TABLE_BYTES = 1_000_000
_ROOT = PurePosixPath("/")
_CREATING = ("open", "Path.create_exclusive", "Path.write_text", "Path.write_bytes", "Path.mkdir")


class Disk(OSAccess):
    """Monty's file system in memory, with our limits, encodings and tables."""

    def __init__(self, contents: Mapping[str, bytes], folders: tuple[str, ...] = ()) -> None:
        files = [MemoryFile(name, content) for name, content in contents.items()]
        super().__init__(files, max_total_file_bytes=MAX_TOTAL_BYTES)
        for folder in folders:
            self.path_mkdir(_ROOT / folder, parents=True, exist_ok=True)
        self._entries = len(files) + len(folders)
        self._rows: list[Any] = []
        """The rows of the table that is on its way into the sandbox, or out of it."""
        self._appended: dict[PurePosixPath, bytearray] = {}
        """Writes that are not yet applied. Applying each would copy the whole file every time."""

    def answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Carry out one of Monty's calls of the operating system, or of `_table_`."""
        try:
            if function == "_table_":
                self._flush()
                return self._table(*args)
            if function in ("Path.append_text", "Path.append_bytes"):
                return self._append_later(path_from_arg(args[0]), args[1])
            self._flush()
            if function in _CREATING or function == "Path.rename":
                self._admit(path_from_arg(args[function == "Path.rename"]))
            return self.dispatch(function, args, kwargs)
        except InputError as error:
            raise ValueError(str(error)) from None

    def is_costly(self, function: str, args: tuple[Any, ...]) -> bool:
        """Whether a call writes a table, or reads one too large to be worth reading twice."""
        if function != "_table_":
            return False
        action, source, _ = args
        if action == "read" and isinstance(source, str) and self.path_is_file(_path(source)):
            source = self.path_read_bytes(_path(source))
        return action in ("add", "write") or len(source) > _LARGE_TABLE_BYTES

    def contents(self) -> dict[str, bytes]:
        """Every file, by its name."""
        self._flush()
        return {
            _name(path): self.path_read_bytes(path)
            for path in self._walk()
            if self.path_is_file(path)
        }

    def copy(self) -> "Disk":
        """An independent copy."""
        folders = tuple(_name(path) for path in self._walk() if self.path_is_dir(path))
        return Disk(self.contents(), folders)

    def path_read_text(self, path: Any) -> str:
        """A file's text, in whichever encoding it was saved."""
        content = self.path_read_bytes(path)
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            return decode(content, _name(path_from_arg(path)), feeds_tools=True)

    def _table(self, action: str, source: Any, options: dict[str, Any]) -> Any:
        """One step of `preludes/tables.py`, which passes a table's rows a part at a time."""
        match action:
            case "read":
                # A tool's result has no name. Excel's format is a ZIP file.
                name = "table.xlsx" if source[:2] == b"PK" else "table.csv"
                if isinstance(source, str):
                    name, source = _name(_path(source)), self.path_read_bytes(_path(source))
                self._rows = tables.read_table(name, source, **options)
                return len(self._rows)
            case "take":
                taken, self._rows[: options["most"]] = self._rows[: options["most"]], []
                return taken
            case "add":
                self._rows[options["start"] :] = options["rows"]
            case "write":
                rows, self._rows = self._rows[: options["count"]], []
                self._admit(path := _path(source))
                self.path_write_bytes(path, tables.write_table(_name(path), rows))
        return None

    def _admit(self, path: PurePosixPath) -> None:
        if not self.path_exists(path):
            check_name(_name(path))
            self._entries = (
                self._entries + 1 if self._entries < MAX_FILES else len([*self._walk()]) + 1
            )
            if self._entries > MAX_FILES:
                raise OSError(errno.ENOSPC, f"A thread can have {MAX_FILES:,} files and folders")

    def _append_later(self, path: PurePosixPath, data: str | bytes) -> int:
        if path not in self._appended:
            self._flush()
            self._admit(path)
            self.path_append_bytes(path, b"")
            self._appended[path] = bytearray()
        self._appended[path] += data.encode() if isinstance(data, str) else data
        if len(self._appended[path]) > MAX_TOTAL_BYTES // 100:
            self._flush()
        return len(data)

    def _flush(self) -> None:
        appended, self._appended = self._appended, {}
        for path, data in appended.items():
            self.path_append_bytes(path, bytes(data))

    def _walk(self, folder: PurePosixPath = _ROOT) -> Iterator[PurePosixPath]:
        for path in self.path_iterdir(folder):
            yield path
            yield from self._walk(path) if self.path_is_dir(path) else ()


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(_ROOT / name))


def _name(path: PurePosixPath) -> str:
    return str(path).removeprefix("/")
