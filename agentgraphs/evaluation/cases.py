"""The rows that an environment is made from. Each needs only its question."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentgraphs.errors import InputError
from agentgraphs.evaluation.questions import (
    QUESTION_COLUMNS,
    Question,
    as_row,
    cell_of,
    id_of,
    is_blank,
    require_column,
    texts_of,
)
from agentgraphs.specs import read_value
from agentgraphs.tables.rows import Row, column_name, read_rows


@dataclass(frozen=True)
class Case(Question):
    """One question may be put to several states, so a case is known by a digest of its row."""

    turns: tuple[str, ...] = ()
    row: dict[str, Any] = field(default_factory=dict)
    digest: str = ""


def read_cases(source: str | Path | Iterable[Any], column: str | None = None) -> list[Case]:
    names = [column_name(column)] if column else list(QUESTION_COLUMNS)
    found: Iterable[Case | Row]
    if isinstance(source, str | Path):
        found, name = read_rows(Path(source).expanduser(), [names], numbers=True), str(source)
    else:
        numbered = enumerate(source, start=1)
        found, name = (c if isinstance(c, Case) else as_row(n, c) for n, c in numbered), "The list"
    cases: dict[str, Case] = {}
    for item in found:
        if isinstance(item, Case):
            _add(cases, item)
        elif not is_blank(item):
            _add(cases, _read_case(item, names))
    if not cases:
        raise InputError(f"{name} holds no questions.")
    return list(cases.values())


def _read_case(row: Row, names: list[str]) -> Case:
    require_column(row, names, "--question-column")
    asked = cell_of(row, names)
    if isinstance(asked, str) and re.match(r'\s*\[\s*"', asked):  # A list, in a table's cell.
        asked = read_value(asked)
        if isinstance(asked, str):
            raise InputError(f'{row.place} starts a list of turns, but is not like ["A", "B"].')
    turns = texts_of(row, asked)
    if not turns or (isinstance(asked, list) and len(turns) < len(asked)):
        raise InputError(f"{row.place} has an empty question. Fill it in, or remove the row.")
    whole = _as_written(row)
    text = json.dumps(_comparable(whole), sort_keys=True)
    return Case(
        question="\n".join(turns),
        answer="",
        id=id_of(row),
        place=row.place,
        turns=tuple(turns),
        row=whole,
        digest=hashlib.sha256(text.encode()).hexdigest()[:12],
    )


def _as_written(row: Row) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for header, (_, value) in zip(row.headers, row.cells, strict=True):
        if header in whole:
            raise InputError(f"{row.place} has two columns named {header!r}. Rename one.")
        if header != "":
            whole[header] = value
    return whole


def _comparable(value: Any) -> Any:
    """JSON that is the same in every process, for a row that may hold any object."""
    match value:
        case Mapping():
            return {str(key): _comparable(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_comparable, value))
        case set() | frozenset():
            return sorted(map(repr, value))
        case str() | int() | float() | None:
            return value
    return re.sub(r" at 0x\w+", "", repr(value))


def _add(cases: dict[str, Case], new: Case) -> None:
    while first := cases.get(new.digest):
        if first.row == new.row:
            warnings.warn(f"{new.place} repeats an earlier row, which is run once.", stacklevel=4)
            return
        new = replace(new, digest=f"{new.digest}+")  # They differ in objects that look alike.
    cases[new.digest] = new
