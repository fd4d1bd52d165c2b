"""From the files and folders that a user names to their passages, within size limits."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from agentgraphs.errors import InputError
from agentgraphs.patterns.shared.passages import Passage
from agentgraphs.tools.formats import MAIN_READERS, OTHER_READERS, READERS
from agentgraphs.tools.formats.file import File

MAX_FILES = 50_000
MAX_TEXT_MEGABYTES = 50
MAX_PDF_MEGABYTES = 500
MAX_OTHER_MEGABYTES = 20
MAX_PASSAGES = 200_000

_KINDS = ", ".join(READERS)
_NEVER_DOCUMENTS = (".git", ".DS_Store", "~$*")  # The last is the lock of an open Office file.
_PACKAGE_FOLDERS = {"node_modules", "site-packages"}
# Data files, and the settings of programs, whose names suggest that they hold keys.
_SECRET_DATA = re.compile(
    r".*(?:credential|secret|password|service.account|mcp).*|token.*|.*(?:keys?|config|settings)"
)
# Prose may be about secrets and hold none, so a text file's name must end in such a word.
_SECRET_TEXT = re.compile(
    r"(?:.*[\W_])?(?:credential|secret|password|token|(?:api)?key|(?:recovery|backup).code)s?"
)
_SECRET_NAMES = {
    **dict.fromkeys([".json", ".csv", ".tsv", ".xlsx", ".xlsm"], _SECRET_DATA),
    **dict.fromkeys([".txt", ".text", ".jsonl", ".ndjson"], _SECRET_TEXT),
}


class Corpus:
    """The passages under some paths, and what was left out of them."""

    def __init__(self, roots: Sequence[Path], size: int, exclude: Sequence[str]) -> None:
        self.passages: list[Passage] = []
        self._size, self._exclude = size, exclude
        self._passed_over: dict[Path, str] = {}
        self._counts: dict[Path, int] = {}  # by real path, so that a file named twice is read once
        self._causes: dict[Path, str] = {}

        found = {root: self._find_files(root) for root in roots}
        files = [file for files in found.values() for file in files]
        _check_size({file.resolve() for file in files})
        for file in sorted(files, key=_is_other):  # The main kinds have the first claim on room.
            if file.resolve() not in self._counts:
                self._add(file)
        for root, files in found.items():
            if not any(self._counts[file.resolve()] for file in files):
                raise self._nothing_in(root, files)

    def left_out(self) -> list[str]:
        """A sentence for each file that could not be read, and each cause of passing some over."""
        by_cause: dict[str, list[str]] = {}
        for path, cause in self._passed_over.items():
            if path.resolve() not in self._counts:
                by_cause.setdefault(cause, []).append(str(path))
        grouped = [
            f"{first} {cause}" + (f" The same goes for {', '.join(rest)}." if rest else "")
            for cause, (first, *rest) in by_cause.items()
        ]
        return [*self._causes.values(), *grouped]

    def _nothing_in(self, root: Path, files: list[Path]) -> InputError:
        causes = [self._causes[file.resolve()] for file in files]
        causes += [f"{p} {why}" for p, why in self._passed_over.items() if p.is_relative_to(root)]
        cause = " ".join(causes[:5]) or f"Readable kinds are {_KINDS}."
        return InputError(f"{root} holds no readable documents. {cause}")

    def _find_files(self, root: Path) -> list[Path]:
        if not root.exists():
            raise InputError(f"{root} does not exist.")
        if not root.is_dir():
            return [root]
        files = list(islice(self._walk(root), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise _too_much(f"{MAX_FILES:,} files")
        return [file for file in files if self._is_document(file, root)]

    def _walk(self, root: Path) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error

        for folder, subfolders, names in os.walk(root, onerror=refuse):
            subfolders[:] = [n for n in sorted(subfolders) if self._is_seen(Path(folder, n), root)]
            yield from (p for n in sorted(names) if self._is_seen(p := Path(folder, n), root))

    def _is_seen(self, path: Path, root: Path) -> bool:
        names = path.name, path.relative_to(root).as_posix()
        if any(fnmatch(name, p) for name in names for p in (*self._exclude, *_NEVER_DOCUMENTS)):
            return False
        if path.name.startswith("."):
            self._passed_over[path] = "is hidden. Name it to have it read."
        elif path.is_symlink() and path.is_dir():
            self._passed_over[path] = "is a link to a folder. Name it to have it read."
        else:
            return True
        return False

    def _is_document(self, file: Path, root: Path) -> bool:
        kind, parts = file.suffix.lower(), file.relative_to(root).parts
        packages = next((n for n, part in enumerate(parts, 1) if part in _PACKAGE_FOLDERS), 0)
        if packages and kind not in MAIN_READERS:
            folder = root.joinpath(*parts[:packages])
            self._passed_over[folder] = "holds packages, so only its text and PDF are read."
        elif kind not in READERS:
            self._passed_over[file] = f"is not of a readable kind ({_KINDS})."
        elif kind in _SECRET_NAMES and _SECRET_NAMES[kind].fullmatch(file.stem.lower()):
            self._passed_over[file] = "may hold secrets, by its name. Name it to have it read."
        else:
            return True
        return False

    def _add(self, path: Path) -> None:
        file, room = File(path, self._size), MAX_PASSAGES - len(self.passages)
        try:
            passages = list(islice(_read(file), room + 1))
        except InputError as error:
            passages, file.gaps = [], [str(error)]
        if len(passages) > room:
            if not _is_other(path):
                raise _too_much(f"{MAX_PASSAGES:,} passages")
            passages, file.gaps = [], [f"{path} would pass the limit of {MAX_PASSAGES:,} passages."]
        if file.gaps or not passages:
            gaps = file.gaps or [f"{path} has no text."]
            named = gaps if _is_other(path) else gaps[:1]  # Lines and pages may be many.
            more = f" ({len(gaps) - 1:,} more like it.)" if gaps != named else ""
            self._causes[path.resolve()] = " ".join(named) + more
        self._counts[path.resolve()] = len(passages)
        self.passages += passages


def _is_other(path: Path) -> bool:
    return path.suffix.lower() in OTHER_READERS


def _read(file: File) -> Iterator[Passage]:
    path = file.path
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is not of a readable kind ({_KINDS}).")
    if not path.is_file():
        raise InputError(f"{path} is a broken link or not a regular file.")
    if _is_other(path) and _bytes_to_read(path) > MAX_OTHER_MEGABYTES * 1e6:
        raise InputError(f"{path} is over the limit of {MAX_OTHER_MEGABYTES} MB of text. Split it.")
    return READERS[path.suffix.lower()](file)


def _bytes_to_read(path: Path) -> int:
    """Office files are packed, and their pictures are never read."""
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as packed:
        return sum(part.file_size for part in packed.infolist() if "/media/" not in part.filename)
    return path.stat().st_size


def _check_size(files: set[Path]) -> None:
    """Sizes are known without reading, so that too much is refused at once."""

    def megabytes(suffixes: set[str]) -> float:
        chosen = (file for file in files if file.suffix.lower() in suffixes and file.is_file())
        return sum(file.stat().st_size for file in chosen) / 1e6

    if megabytes(MAIN_READERS.keys() - {".pdf"}) > MAX_TEXT_MEGABYTES:
        raise _too_much(f"{MAX_TEXT_MEGABYTES} MB of text")
    if megabytes({".pdf"}) > MAX_PDF_MEGABYTES:
        raise _too_much(f"{MAX_PDF_MEGABYTES} MB of PDF")


def _too_much(limit: str) -> InputError:
    return InputError(f"The documents exceed the limit of {limit}. Name fewer or smaller ones.")
