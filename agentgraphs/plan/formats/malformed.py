"""Finds input that was meant as arguments or as code, but would reach a tool as plain text.

Only the input of a write is checked, since a misread query does no harm.
"""

import re
from collections.abc import Collection
from itertools import pairwise

from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, listed
from agentgraphs.plan.formats.conditions import INSTEAD, sets_condition
from agentgraphs.plan.formats.literals import KEYWORD, QUOTES, Argument, split_arguments
from agentgraphs.plan.formats.strings import QUOTED, STRING

_RESULT = re.compile(r"#\{?(?:E\d|item|input\.)|\$\{?\d|\{\w++\.", re.IGNORECASE)
_QUOTED_VALUE = re.compile(rf"(?<![\w\\])r?(?:{STRING})", re.DOTALL)
_JOINS_TEXT = re.compile(r'""\s*+(?:\+|%|\.\w++\()|\+\s*+""')
_FUNCTION = re.compile(r"[\w.]++\(")
_PREFIXED_STRING = re.compile(r"""[rfbu]{1,2}["']""", re.IGNORECASE)
_COLON_KEY = re.compile(r"""["']?(\w++)["']?\s*+(?:[:：](?![/\\])|=>)\s*+(?P<quote>["'“])?""")
_TIGHT_KEYWORD = re.compile(r"""\w++=["'“#$]""")
_NAME_OR_PATH = re.compile(r"(?=\S*?(?:\d|[./@]\w))\S++")
_DIGIT_GROUP = re.compile(r"\d{3}(?:\.\d++)?")


def refuse_code(text: str, values: list[Argument]) -> None:
    """`A1 if #E1.due`, `"Dear " + $1`, `str($1)` and `f"{$1}"` are never worked out."""
    if QUOTED.fullmatch(text):
        return
    bare = _QUOTED_VALUE.sub('""', text)
    is_conditional = _RESULT.search(bare) and sets_condition(bare)
    is_joined = _RESULT.search(text) and _JOINS_TEXT.search(bare)
    is_expression = any(
        _PREFIXED_STRING.match(source) or (_FUNCTION.match(source) and _RESULT.search(source))
        for source in _unquoted(values)
    )
    if is_conditional or is_joined or is_expression:
        raise PlanError(
            f"The input '{brief(text)}' is not worked out. If it is all text for the tool, put it "
            'in one pair of plain quotes, as in "Total: #E1.total".'
            + (f" {INSTEAD}" if is_conditional else "")
        )


def refuse_broken_list(
    text: str, values: list[Argument], params: Collection[str], is_one_text: bool
) -> None:
    """Refuse arguments that would run together as one text, or fall apart at a wrong comma."""
    if (
        _has_colon_key(values, params)
        or _splits_number(text, values)
        or (is_one_text and _is_list(text, values, params))
    ):
        raise PlanError(
            f"'{brief(text)}' does not fit the tool's arguments: {listed(params)}. Write each as "
            'name="text" or name=1250, and one call for each item. '
            "If it is all one text, put it in one pair of quotes."
        )


def values_in(text: str) -> list[Argument]:
    """The arguments in a text, or the text as one if it cannot be split."""
    try:
        return split_arguments(text)
    except PlanError:
        return [Argument(None, text, text)]


def _unquoted(values: list[Argument]) -> list[str]:
    return [value.source for value in values if value.value == value.source]


def _has_colon_key(values: list[Argument], params: Collection[str]) -> bool:
    """As in `order_id: A1` and `id: "A1"`."""
    names = {name.casefold() for name in params}
    keys = (_COLON_KEY.match(value.source) for value in values if not value.name)
    return any(
        key and (key[1].casefold() in names or (key["quote"] and key[1].islower())) for key in keys
    )


def _splits_number(text: str, values: list[Argument]) -> bool:
    """As in `A1, 1,250`."""
    has_groups = any(
        type(left.value) is int and not right.name and _DIGIT_GROUP.fullmatch(right.source)
        for left, right in pairwise(values)
    )
    is_tight = re.search(r"\d,\d{3}(?!\d)", _QUOTED_VALUE.sub('""', text))
    return bool(has_groups and is_tight)


def _is_list(text: str, values: list[Argument], params: Collection[str]) -> bool:
    head, *rest = values
    if _TIGHT_KEYWORD.match(text) or any(value.name in params for value in values):
        return True
    if rest and (QUOTED.fullmatch(head.source) or len(params) > 1):
        return True
    return bool(
        KEYWORD.match(text)
        or text.startswith(QUOTES)
        or (not rest and isinstance(head.value, list | dict))
        or (rest and all(_NAME_OR_PATH.fullmatch(value.source) for value in values))
    )
