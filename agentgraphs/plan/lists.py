"""Lists that a model or a tool wrote as text. No item is left out, and none is made up."""

import re
from typing import Any

from agentgraphs.core.prompt.fences import FENCE
from agentgraphs.core.prompt.replies import BULLET
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief
from agentgraphs.plan.formats.literals import read_value

_COMMA = re.compile(r"[，、]|(?<!\d),|,(?!\d{3}(?!\d))")  # Not the one in 1,250.
_LONGEST_ITEM = 4  # In words. On one line, longer text is a sentence.
_LEAD_IN = re.compile(r"(?:[^:,;]* [a-z]++|\w+s): |[^：，、]++：")  # As in "They are: Chile, Peru".
_NO_ITEM = re.compile(
    r"(?:none|nothing|null|n/a|unknown|empty|etc|无|なし)[.。]?$|\W++$"
    r"|(?:no|not|nothing|sorry|error|there (?:is|are)|i) (?-i:[a-z])|没有|未找到",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"\b(?:Inc|Ltd|Co|Corp|Jr|Sr|LLC)\.?$")
_IDENTIFIER = re.compile(r"(?=.*[\d@])[!-+\--~]++")  # ASCII, with no space or comma.
_JOINED = re.compile(r" (?:and|or) |: |。")


def split_list(text: str, *, strict: bool = False) -> list[Any]:
    """The items of a text, or a PlanError that says why they are not clear.

    If `strict`, commas part only numbers, ids and email addresses: `Smith, John` may be one item.
    """
    lines = [
        line.rstrip()
        for line in text.splitlines()
        if line.strip() and not re.fullmatch(FENCE, line.strip())
    ]
    has_heading = len(lines) > 1 and lines[0].rstrip("*").endswith((":", "："))
    if has_heading and not BULLET.fullmatch(lines[0].strip()):
        del lines[0]
    if not lines:
        raise PlanError("it is empty")
    whole = "\n".join(lines).strip()
    if whole.startswith(("[", "{")):
        return _bracketed(whole)
    if any(BULLET.fullmatch(line.strip()) for line in lines):
        items = _bullets(lines)
    else:
        items = _lines(lines) if len(lines) > 1 else _split_line(whole, strict)
    for item in items:
        if _NO_ITEM.match(item.strip("()<>*_`") or item) or item.endswith((":", "：")):
            raise _unclear(item)
    return items


def _bracketed(text: str) -> list[Any]:
    try:
        items, end = read_value(text)
    except PlanError:
        raise PlanError("its JSON is broken") from None
    if end < len(text) or not isinstance(items, list):
        raise PlanError("it is not one JSON list")
    if "..." in items or "…" in items:
        raise PlanError("it leaves items out")
    return items


def _bullets(lines: list[str]) -> list[str]:
    items, margin = [], len(lines[0]) - len(lines[0].lstrip())
    for line in lines:
        bullet = BULLET.fullmatch(line.strip())
        if not bullet or len(line) - len(line.lstrip()) > margin + 1:
            raise _unclear(line)
        items.append(bullet[1])
    return items


def _lines(lines: list[str]) -> list[str]:
    items = [line.strip() for line in lines]
    sentences = [item for item in items if _is_sentence(item)]
    if 0 < len(sentences) < len(items):
        raise _unclear(sentences[0])
    return items


def _is_sentence(line: str) -> bool:
    ends_so = line.endswith((".", "!", "?")) and len(line.split()) > 2
    return (ends_so and not _SUFFIX.search(line)) or line.endswith("。")


def _split_line(line: str, strict: bool) -> list[str]:
    if lead_in := _LEAD_IN.match(line):
        rest = line[lead_in.end() :]
        if not re.search("[,;，、；]", rest):
            raise _unclear(line)
        line = rest
    if line.startswith(("'", '"')):
        return [str(item) for item in _bracketed(f"[{line.removesuffix('.')}]")]
    if re.fullmatch(r"\d{1,3}(?:,\d{3})++|\d++,\d{1,2}", line):
        raise PlanError("it may be one number or several")
    by_commas = not re.search("[;；]", line)
    parts = _COMMA.split(line) if by_commas else re.split("[;；]", line)
    items = [part.strip() for part in parts if part.strip()]
    if not items:
        raise PlanError("it is empty")
    last = items[-1].removeprefix("and ").removesuffix("。")
    # A full stop goes; the last dot of "U.S." stays.
    items[-1] = (
        last.removesuffix(".") if last.count(".") == 1 and not _SUFFIX.search(last) else last
    )
    for item in items:
        is_torn = item.count("(") != item.count(")") or _SUFFIX.match(item)
        is_long = by_commas and len(item.split()) > _LONGEST_ITEM
        if not item or is_torn or is_long or _JOINED.search(f" {item}"):
            raise _unclear(item)
    if by_commas and len({bool(re.fullmatch(r"[-+]?[\d.,]++", item)) for item in items}) > 1:
        raise PlanError("its commas may be part of a date or an address")
    is_doubtful = by_commas and len(items) > 1 and not all(map(_IDENTIFIER.fullmatch, items))
    if strict and is_doubtful and re.search("[,，]", line):
        raise PlanError("its commas may be part of one item, such as a name")
    return items


def _unclear(part: str) -> PlanError:
    return PlanError(f"'{brief(part.strip(), 40)}' is not plainly one item")
