"""Values as the text that a model or a person reads."""

import base64
import difflib
import json
import keyword
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import pydantic
import pydantic_core

from agentgraphs.core.exact import encode
from agentgraphs.errors import AgentGraphsError

MAX_VALUE_BYTES = 10_000_000
HIDDEN_KEY = "[key]"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)

_PASSAGE_KEYS = {"title", "source", "text"}


def nearest(name: str, known: Collection[str]) -> str:
    """A "Did you mean ...?" hint for an error message, or "" if no known name is close."""
    holding = [one for one in known if len(name) > 1 and name in one.split("_")]
    near = difflib.get_close_matches(name, known, n=1, cutoff=0.7) or holding
    return f" Did you mean {near[0]}?" if near else ""


def as_text(value: Any) -> str:
    """A value as text: strings unchanged, search results one a line, and the rest as JSON."""
    if isinstance(value, str):
        return value
    if is_passage(value):
        source = f" (source: {value['source']})" if value["source"] else ""
        return f"{value['title']}: {value['text']}{source}"
    if are_passages(value):
        return "\n".join(map(as_text, value))
    # Try this first, since most values are plain JSON and need no `encode`.
    with suppress(TypeError, ValueError):
        return json.dumps(value, ensure_ascii=False)
    plain, _ = encode(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False, default=str)


def parse_json(value: Any) -> Any:
    """The object or array that a text holds as JSON. Any other text or value stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            # Read NaN as None, since Python's `json.dumps` writes a table's empty cell as NaN.
            parsed = json.loads(value, parse_constant=lambda c: None if c == "NaN" else float(c))
            pydantic_core.to_json(parsed)  # Raises for a lone surrogate, which cannot be stored.
            return parsed
    return value


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for `json` that raises ValueError if a key has two values.

    A person would read the first of the two, and `json` would silently take the second.
    """
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise ValueError(f"{shorten(key, 80)!r} has two values. Keep one.")
    return found


def is_passage(value: Any) -> bool:
    """Whether this is one search result, in the shape that our search tools share."""
    return isinstance(value, dict) and value.keys() == _PASSAGE_KEYS


def are_passages(value: Any) -> bool:
    """Whether this is a non-empty list of search results."""
    return isinstance(value, list) and bool(value) and all(map(is_passage, value))


def encodable(text: str) -> str:
    """Escape lone surrogates, which cannot be encoded as UTF-8 for a request or a file."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text, and say so."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    notice = f" [... {len(text) - head - tail} characters left out ...] "
    # Keep the original if the notice would be longer than the text that it replaces.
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
    """An error as one short text, with `keys` and the environment's secrets masked."""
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
    text = encodable(text)
    # Mask the longest secret first, since one may be a prefix of another.
    for secret in sorted(map(encodable, {*keys, *known}), key=len, reverse=True):
        if len(secret) >= 8:
            text = re.sub(_spellings_of(secret), HIDDEN_KEY, text)
    return shorten(text, 1000)


def _spellings_of(secret: str) -> str:
    """A regex that matches a secret as it is, escaped for a URL or JSON, or inside base64."""
    spellings = ["".join(map(_escapes_of, secret))]
    data = secret.encode()
    # Base64 encodes three bytes at a time, and the secret may start at any of the three.
    for skipped in range(3):
        whole = data[skipped : len(data) - (len(data) - skipped) % 3]
        for to_base64 in (base64.b64encode, base64.urlsafe_b64encode):
            middle = "".join(map(_escapes_of, to_base64(whole).decode()))
            spellings.append(rf"[\w+/-]{{0,3}}{middle}[\w+/-]{{0,3}}")
    return "|".join(dict.fromkeys(spellings))


def _escapes_of(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    in_json = json.dumps(character)[1:-1]
    plain = {character, in_json, "+" if character == " " else f"\\{character}"}
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
    literals = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
    return rf"(?:(?i:{in_url}|\\u{ord(character):04x})|{literals})"


def python_names(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """Map a unique Python identifier to each name: `gh_list` to `gh/list`, `from_` to `from`."""
    names = list(names)
    taken = {*reserved}
    given = set(names)
    chosen: dict[str, str] = {}
    for real in names:
        letters = unicodedata.normalize("NFKC", real)
        name = "".join(char if f"_{char}".isidentifier() else "_" for char in letters)
        name = name if name.isidentifier() else f"tool_{name}"
        while keyword.iskeyword(name) or name in taken or (name != real and name in given):
            name += "_"
        taken.add(name)
        chosen[name] = real
    return chosen
