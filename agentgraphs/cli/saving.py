"""Saving the files that a turn of `program` wrote."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentgraphs.core.files import content_of, size_of
from agentgraphs.display.files import safe_file_name
from agentgraphs.display.wording import file_size, printable


def save_files(
    output: dict[str, Any], task: str, args: argparse.Namespace, label: str = ""
) -> list[str]:
    """Save the output's files, print where, and return the reason for each that was not saved.

    In `output`, a saved file's `path` and `size` replace its content, which keeps `--json` short.
    """
    folder, files, failures = Path(args.save_files or ".").expanduser(), [], []
    for file in output.get("files") or ():
        name = file["name"]
        try:
            path = _write_new(folder, safe_file_name(name, task), content_of(file))
        except OSError as error:
            failures.append(f"{name} could not be saved in {folder}: {error.strerror}")
            files.append(file)
            continue
        renamed = "" if path.name == name else f", which the program named {name!r}"
        print(printable(f"{label}Saved {path} ({file_size(size_of(file))}){renamed}"))
        files.append(_without_content(file) | {"size": size_of(file), "path": str(path.absolute())})
    if files:
        output["files"] = files
    return failures


def _without_content(file: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in file.items() if key != "base64"}


def _write_new(folder: Path, name: str, content: bytes) -> Path:
    """Write under this name or, if it is taken, under the first free one such as `totals-2.csv`."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = path = folder / name
    number = 1
    while True:
        try:
            file = path.open("xb")  # The mode "x" neither replaces a file nor follows a link.
            break
        except FileExistsError:
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()  # Half of a table could be mistaken for all of it.
        raise
    return path
