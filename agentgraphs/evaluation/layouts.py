"""Rows as other tools lay them out: LangSmith's examples, promptfoo's tests, SQuAD's answers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from agentgraphs.errors import InputError
from agentgraphs.specs import read_value
from agentgraphs.tables.rows import ASSERTION, Row, column_name

QUESTION_HOLDERS = ("inputs", "vars", "input_question")
ANSWER_HOLDERS = ("outputs", "assert", "output_answer", ASSERTION)

_ONE_TEXT = ("equals", "contains", "icontains")
_ANY_TEXT = ("contains-any", "icontains-any")
_CHECK = re.compile(
    r"(?P<kind>[a-z][a-z0-9-]*)(?:\([\d.]+\))?:(?P<value>.*)"
    r"|(?:not-)?(?:is|contains)-[a-z-]+|[a-z-]+\([\d.]+\)|answer-relevance|moderation",
    re.DOTALL,
)


def unwrapped(row: Row, asked: Sequence[str], answered: Sequence[str]) -> Row:
    """The row with plain cells, where it has none, for the question and answer that it holds."""
    cells = list(row.cells)
    for names, holders in ((asked, QUESTION_HOLDERS), (answered, ANSWER_HOLDERS)):
        if not any(name in names and name not in holders for name, _ in row.cells):
            chosen = [name for name in holders if name in names] or holders
            held = [(name, value) for name, value in row.cells if name in chosen]
            cells = [cell for cell in cells if cell[0] not in chosen]
            cells += _held(row, held, names) or held
    return Row(row.place, [(n, _spans(v) if n in answered else v) for n, v in cells])


def _held(row: Row, held: list[tuple[str, Any]], names: Sequence[str]) -> list[tuple[str, Any]]:
    match held:
        case [("assert", list(checks)), *_]:
            return [(names[0], _asserted(row, checks))]
        case [(name, _), *_] if name == ASSERTION:
            return [(names[0], _asserted(row, [_check(text) for _, text in held if text]))]
        case [("input_question" | "output_answer", value)]:
            return [(names[0], value)] if len(names) > 1 else []
        case [(_, value)]:
            inner = read_value(value) if isinstance(value, str) else value  # JSON, in a CSV's cell.
            if not isinstance(inner, Mapping):
                return [(names[0], value)]
            # A lone field is the one, whatever its name, unless the user has named another.
            if len(inner) == 1 and len(names) > 1:
                return [(names[0], cell) for cell in inner.values()]
            return [(column_name(key), cell) for key, cell in inner.items()]
    return []


def _check(text: Any) -> dict[str, Any]:
    if not (check := _CHECK.fullmatch(str(text).strip())):
        return {"type": "equals", "value": text}
    return {"type": check["kind"] or check[0], "value": check["value"]}


def _asserted(row: Row, checks: list[Any]) -> Any:
    """The right answers that promptfoo's assertions name. Most kinds name none."""
    match checks:
        case []:
            return None
        case [{"type": kind, "value": value}] if kind in _ONE_TEXT + _ANY_TEXT:
            if not str(value).startswith("file://") and "{{" not in str(value):
                return value.split(",") if kind in _ANY_TEXT and isinstance(value, str) else value
            cause = f"an assertion of {str(value)[:60]!r}, which promptfoo would fill in"
        case [{"type": kind}]:
            cause = f"the assertion {kind!r}, which names no right answer"
        case _:
            cause = f"{len(checks)} assertions, and needs one with a type"
    raise InputError(
        f"{row.place} has {cause}. Write equals:TEXT, contains:TEXT or contains-any:A,B, "
        "and choose how it is scored with --scorer."
    )


def _spans(answer: Any) -> Any:
    """SQuAD gives each answer with its place in a passage."""
    match answer:
        case {"text": text, "answer_start": _}:
            return text
        case [{"text": _, "answer_start": _}, *_]:
            return list(map(_spans, answer))
    return answer
