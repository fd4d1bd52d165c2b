"""The files of one turn: those that the caller supplied, and those that steps produced.

They are all copied into one folder, and an expert is handed no file from anywhere else. So a path
in a plan, a result, a person's edit or a changed checkpoint opens nothing.
"""

import base64
import hashlib
import mimetypes
import os
import re
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentgraphs.core.text import shorten
from agentgraphs.errors import InputError, ToolError

MAX_FILES = 100

_MEDIA = ("image", "audio", "video")
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w-]+=[^;,]*)*;base64,(.*)", re.DOTALL)


def is_file_type(name: str) -> bool:
    return name in (*_MEDIA, "file") or "/" in name


def plain_type(name: str) -> str:
    """`image/png` is an `image`, and `text/csv` a `file`. Other names stay as they are."""
    medium, is_mime_type, _ = name.partition("/")
    return "file" if is_mime_type and medium not in _MEDIA else medium


def type_of(path: str | Path) -> str:
    return plain_type(mimetypes.guess_type(Path(path).name, strict=False)[0] or "file")


def fits(given: str, wanted: str) -> bool:
    return given == wanted or (wanted == "file" and is_file_type(given))


class Workspace:
    """One turn's folder. It is made when the first file arrives."""

    def __init__(self, parent: Path | None, turn_id: str) -> None:
        # Hashed, because whoever can edit a thread's state can write anything as its turn's id.
        name = f"agentgraphs-{hashlib.sha256(turn_id.encode()).hexdigest()[:24]}"
        self.folder = (parent or Path(tempfile.gettempdir())).resolve() / name

    def receive(self, files: Any, readable: Sequence[Path] | None) -> dict[str, str]:
        """Copy in the caller's files, by name. Those of a list are named image1, audio1, ..."""
        if not isinstance(files, list | dict):
            raise InputError("files must be a list of paths or data: URLs, or a dict of them.")
        if len(files) > MAX_FILES:
            raise InputError(f"{len(files):,} files is over the limit of {MAX_FILES}.")
        if readable is None:
            offered = os.environ.get("AGENTGRAPHS_FILES", "").split(os.pathsep)
            readable = [Path(place.strip()).resolve() for place in offered if place.strip()]
        received, counts = {}, Counter[str]()
        for name, file in files.items() if isinstance(files, dict) else ((None, f) for f in files):
            if name is not None and not name.isidentifier():
                raise InputError(f"A file's name must be one word, such as photo, not {name!r}.")
            path = self._receive(file, readable)
            counts[kind := type_of(path)] += 1
            received[name or f"{kind}{counts[kind]}"] = path
        return received

    def discard(self, received: dict[str, str]) -> None:
        """Delete the copies of the caller's files, and the folder if no step has made a file."""
        for path in self._own(received).values():
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def restore(
        self, received: dict[str, str], files: Any, readable: Sequence[Path] | None
    ) -> None:
        """Put discarded copies back under their old paths, for a turn that is rewound."""
        paths = self._own(received)
        if not all(path.exists() for path in paths.values()):
            for name, copy in self.receive(files, readable).items():
                Path(copy).replace(paths.get(name, copy))

    def _own(self, received: dict[str, str]) -> dict[str, Path]:
        """The paths come from the state, which can be edited, so any other is passed over."""
        return {name: Path(p) for name, p in received.items() if Path(p).parent == self.folder}

    def keep(self, file: Any, file_type: str) -> str:
        """Store what an expert made, from its bytes or its path."""
        if isinstance(file, bytes):
            path = self._new(f"{plain_type(file_type)}{_suffix(file_type)}")
            path.write_bytes(file)
            return str(path)
        if not isinstance(file, Path):
            raise ToolError(f"The expert must return bytes or a Path, not {type(file).__name__}.")
        return str(shutil.copyfile(file, self._new(file.name)))

    def admit(self, file: Any, wanted: str) -> Path:
        """The path for an expert to open, if it is one of this turn's files and of that type."""
        path = Path(file).resolve()
        if path.parent != self.folder or not path.is_file():
            raise ToolError(
                f"{shorten(str(file), 200)} is not a file that the caller supplied "
                "or a step produced."
            )
        if not fits(type_of(path), wanted):
            raise ToolError(f"{own_name(path)} is of type {type_of(path)}, not {wanted}.")
        return path

    def _receive(self, file: Any, readable: Sequence[Path]) -> str:
        if not isinstance(file, str):
            raise InputError(f"A file must be a path or a data: URL, not {type(file).__name__}.")
        try:
            if upload := _DATA_URL.fullmatch(file):
                content = base64.b64decode("".join(upload[2].split()), validate=True)
                return self.keep(content, upload[1])
            path = Path(file).expanduser().resolve()
            # This comes first, so that a caller cannot learn which other files exist.
            if not any(path.is_relative_to(place) for place in readable):
                raise InputError(
                    f"{shorten(file, 200)} may not be read. Send its content as a base64 data: "
                    "URL, or name its folder in read_from or AGENTGRAPHS_FILES."
                )
            if not path.is_file():
                raise InputError(f"{shorten(file, 200)} does not exist, or is not a file.")
            return self.keep(path, "file")
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{shorten(file, 80)!r} cannot be read: {error}") from None

    def _new(self, name: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / f"{uuid.uuid4().hex[:8]}-{name}"


def _suffix(file_type: str) -> str:
    """Python's table lacks spellings that browsers send, such as `audio/wav` and `audio/mp3`."""
    spelled = "." + file_type.partition("/")[2]
    known = spelled if spelled in mimetypes.types_map else ""
    return mimetypes.guess_extension(file_type, strict=False) or known


def own_name(path: str | Path) -> str:
    """The name that a file had before it was stored."""
    return Path(path).name.partition("-")[2]
