"""JSON Lines, JSON and notebooks."""

import json
from collections.abc import Iterator
from typing import Any

from agentgraphs.patterns.shared.passages import Passage, passage
from agentgraphs.tools.formats.file import File, labelled, without_codes
from agentgraphs.tools.formats.text import markdown_chunks

_TITLE_FIELDS = ("title", "name", "heading", "subject")
_TEXT_FIELDS = ("text", "content", "contents", "page_content", "body", "passage")


def read_json_lines(file: File) -> Iterator[Passage]:
    # Not splitlines(): JSON strings may hold the Unicode line separators that it cuts at.
    for number, line in enumerate(file.text().split("\n"), start=1):
        if not line.strip():
            continue
        try:
            title, text = _title_and_text(json.loads(line, parse_float=str))
        except (ValueError, RecursionError):
            file.gaps.append(f"{file.path}:{number} is not valid JSON. Each record needs one line.")
            continue
        yield from file.passages(title or file.path.stem, f":{number}", text or title)


def _title_and_text(row: object) -> tuple[str, str]:
    """A row with no field that is plainly its text is searched as a whole."""
    if not isinstance(row, dict):
        return "", _flatten(row)
    fields = {key.strip().lower(): text for key, value in row.items() if (text := _flatten(value))}
    title = next((fields.pop(key) for key in _TITLE_FIELDS if key in fields), "")
    return title, next((fields[key] for key in _TEXT_FIELDS if key in fields), _flatten(fields))


def _flatten(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_flatten(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_flatten, value))
    return "" if value is None else without_codes(str(value)).strip()


def read_json(file: File) -> Iterator[Passage]:
    with file.read_as("JSON file"):
        value = json.loads(file.text(), parse_float=str)  # 1.10 stays as it was written.
        yield from _records(file, value, file.path.stem, "")


def _records(file: File, value: Any, title: str, pointer: str) -> Iterator[Passage]:
    """Each record in a list is a passage, with a JSON Pointer as its place. So is a long object."""
    place = f"#{pointer}" if pointer else ""
    if not (isinstance(value, dict) or _holds_records(value)):
        yield from file.passages(title, place, _readable(value))
        return
    fields = value if isinstance(value, dict) else dict(enumerate(value))
    name = next((fields[key] for key in _TITLE_FIELDS if isinstance(fields.get(key), str)), "")
    title = f"{title} > {_flatten(name)}" if name else title
    apart = {
        key: inner
        for key, inner in fields.items()
        if isinstance(value, list)
        or _holds_records(inner)
        or (isinstance(inner, dict) and len(_flatten(inner)) > file.size // 2)
    }
    own = {key: _readable(inner) for key, inner in fields.items() if key not in apart}
    for text in labelled(list(map(str, own)), list(own.values()), file.size):
        yield passage(title, f"{file.path}{place}", text)
    for key, inner in apart.items():
        step = str(key).replace("~", "~0").replace("/", "~1")
        inner_title = f"{title} > {key}" if isinstance(key, str) else title
        yield from _records(file, inner, inner_title, f"{pointer}/{step}")


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _readable(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_readable, value))
    return _flatten(value)


def read_notebook(file: File) -> Iterator[Passage]:
    """Each cell with the text that it put out, under the last heading above it."""
    with file.read_as("notebook of format 4"):
        title = file.path.stem
        for number, cell in enumerate(json.loads(file.text())["cells"], start=1):
            place, source = f"#cell={number}", _readable("".join(cell["source"]))
            if cell["cell_type"] != "markdown":
                outputs = map(_output_text, cell.get("outputs", ()))
                yield from file.passages(title, place, "\n\n".join([source, *outputs]))
                continue
            for chunk in markdown_chunks(source, file.path.stem, file.size):
                title = chunk.title if chunk.heading else title
                yield passage(title, f"{file.path}{place}", chunk.text)


def _output_text(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return _readable(f"{output['ename']}: {output['evalue']}")
    data = output.get("data", {})
    text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
    return _readable("".join(text))
