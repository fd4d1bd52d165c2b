"""Values as the text that a model or a person reads."""

import json
from typing import Any

_PASSAGE_KEYS = {"title", "source", "text"}


def as_text(value: Any) -> str:
    """Text stays as it is, search results become one line each, and the rest is JSON."""
    if isinstance(value, str):
        return value
    if is_passage(value):
        return f"{value['title']}: {value['text']}"
    if isinstance(value, list) and value and all(map(is_passage, value)):
        return "\n".join(map(as_text, value))
    return json.dumps(value, ensure_ascii=False, default=str)


def is_passage(value: Any) -> bool:
    """Whether this is one search result, in the shape that our search tools share."""
    return isinstance(value, dict) and value.keys() == _PASSAGE_KEYS
