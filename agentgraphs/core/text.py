"""Values as the text that a model or a person reads."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import pydantic
import pydantic_core

from agentgraphs.errors import AgentGraphsError

MAX_VALUE_BYTES = 10_000_000
HIDDEN_KEY = "[key]"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)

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


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text, and say so."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    notice = f" [... {len(text) - head - tail} characters left out ...] "
    # A cut that saves less than its notice takes would only lose text.
    return min(text, text[:head] + notice + (text[-tail:] if tail else ""), key=len)


def as_json(value: Any) -> Any:
    """A copy made of plain JSON values, which is all that a checkpoint holds faithfully."""
    encoded = pydantic_core.to_json(
        value, fallback=str, bytes_mode="base64", inf_nan_mode="strings"
    )
    if len(encoded) > MAX_VALUE_BYTES:
        raise ValueError(f"{len(encoded):,} bytes is over the limit of {MAX_VALUE_BYTES:,}")
    return json.loads(encoded, parse_int=_storable)


def _storable(digits: str) -> int | str:
    """Checkpoints hold integers of up to 64 bits, so longer ones are kept as their digits."""
    return int(digits) if len(digits) <= 20 and abs(int(digits)) < 2**63 else digits


def describe(error: BaseException, keys: Sequence[str] = ()) -> str:
    """An error as one short text, without `keys` or any key from the environment."""
    if isinstance(error, pydantic.ValidationError):
        text = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
    elif isinstance(error, AgentGraphsError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    known = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    for secret in [*keys, *known]:
        if len(secret) >= 8:
            text = text.replace(secret, HIDDEN_KEY)
    return shorten(text, 1000)
