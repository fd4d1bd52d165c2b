"""Questions with their right answers."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from agentgraphs.core.runtime.options import at_least
from agentgraphs.errors import InputError
from agentgraphs.evaluation.layouts import ANSWER_HOLDERS, QUESTION_HOLDERS, unwrapped
from agentgraphs.tables.rows import Row, column_name, read_rows

T = TypeVar("T")

QUESTION_COLUMNS = ("question", "task", "input", "questions")
_ANSWER_COLUMNS = ("answer", "expected", "answers")
_ALIAS_COLUMNS = ("answer_aliases", "aliases")


@dataclass(frozen=True)
class Question:
    """`aliases` are other wordings of the answer. `id` is copied into the results."""

    question: str
    answer: str
    aliases: Sequence[str] = ()
    id: str | None = None
    place: str = field(default="", compare=False, repr=False)


Questions = str | Path | Iterable[Question | Mapping[str, Any] | tuple[str, Any]]


def read_questions(
    source: Questions, *, question_column: str | None = None, answer_column: str | None = None
) -> list[Question]:
    """Read a JSON Lines, JSON, CSV, TSV or xlsx file, or else dicts or (question, answer) pairs.

    Anything ambiguous raises `InputError`, which names the line.
    """
    columns = [
        [column_name(question_column)] if question_column else QUESTION_COLUMNS,
        [column_name(answer_column)] if answer_column else _ANSWER_COLUMNS,
    ]
    rows: Iterable[Row]
    if isinstance(source, str | Path):
        headers = [[*columns[0], *QUESTION_HOLDERS], [*columns[1], *ANSWER_HOLDERS]]
        rows, name = read_rows(Path(source).expanduser(), headers), str(source)
    else:
        rows, name = (as_row(n, item) for n, item in enumerate(source, start=1)), "The list"
    questions: dict[str, Question] = {}
    for row in rows:
        if not is_blank(row):
            _add(questions, _read_question(unwrapped(row, *columns), *columns))
    if not questions:
        raise InputError(f"{name} holds no questions.")
    return list(questions.values())


def select(questions: Sequence[T], skip: int, limit: int | None) -> Sequence[T]:
    at_least(0, skip=skip)
    at_least(1, limit=1 if limit is None else limit)
    if skip >= len(questions):
        raise InputError(f"Skipping {skip} leaves none of the {len(questions)} questions.")
    return questions[skip:][:limit]


def is_blank(row: Row) -> bool:
    return all(value is None or not str(value).strip() for _, value in row.cells)


def as_row(number: int, item: Any) -> Row:
    place = f"Question {number}"
    match item:
        case Question():
            place, item = item.place or place, {k: v for k, v in vars(item).items() if k != "place"}
        case (question, answer):
            item = {"question": question, "answer": answer}
    if not isinstance(item, Mapping):
        raise InputError(f"{place} is not a Question, a dict or a (question, answer) pair.")
    cells = [(column_name(str(key)), value) for key, value in item.items()]
    return Row(place, cells, headers=list(item))


def require_column(row: Row, names: Sequence[str], flag: str) -> None:
    if not any(name in names for name, _ in row.cells):
        present = ", ".join(name for name, _ in row.cells)
        raise InputError(
            f"{row.place} has no {names[0]!r}, only: {present}. Name the column with {flag}."
        )


def id_of(row: Row) -> str | None:
    ids = (value for name, value in row.cells if name == "id" and value not in (None, ""))
    return next((str(value).strip() for value in ids), None)


def _read_question(row: Row, asked: Sequence[str], answered: Sequence[str]) -> Question:
    require_column(row, asked, "--question-column")
    require_column(row, answered, "--answer-column")
    question, answers = texts_of(row, cell_of(row, asked)), texts_of(row, cell_of(row, answered))
    if len(question) != 1:
        raise InputError(f"{row.place} has {len(question) or 'no'} questions, and needs one.")
    if not answers and dict(row.cells).get("is_impossible"):
        raise InputError(f"{row.place} is marked is_impossible, and so has no answer. Remove it.")
    if not answers:
        raise InputError(
            f"{row.place} has no answer to {question[0][:60]!r}. Fill it in, or remove the row."
        )
    aliases = cell_of(row, _ALIAS_COLUMNS)
    others = texts_of(row, aliases.split("|") if isinstance(aliases, str) else aliases)
    return Question(question[0], answers[0], (*answers[1:], *others), id_of(row), row.place)


def cell_of(row: Row, names: Sequence[str]) -> Any:
    """The value under the first of the names that the row has."""
    present = [name for name, _ in row.cells if name in names]
    if not present:
        return None
    if names[0] not in present and len(set(present)) > 1:
        raise InputError(
            f"{row.place} has both {present[0]!r} and {present[1]!r}. "
            "Choose with --question-column or --answer-column."
        )
    chosen = min(present, key=names.index)
    if present.count(chosen) > 1:
        raise InputError(f"{row.place} has two columns named {chosen!r}. Rename one.")
    return dict(row.cells)[chosen]


def texts_of(row: Row, value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, dict | list) for item in values):
        raise InputError(f"{row.place} has {str(value)[:60]} where text is needed.")
    # Only NaN, which data frames use for an empty cell, differs from itself.
    return [
        text for item in values if item is not None and item == item and (text := str(item).strip())
    ]


def _add(questions: dict[str, Question], new: Question) -> None:
    first = questions.setdefault(new.question, new)
    if first.answer != new.answer:
        raise InputError(
            f"{new.place} repeats the question of {first.place} with another answer. "
            "Keep one row, and put other right answers in a column named 'aliases'."
        )
    if first is not new:
        warnings.warn(
            f"{new.place} repeats an earlier question, which is asked once.", stacklevel=3
        )
