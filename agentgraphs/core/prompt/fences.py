"""Markdown's code fences, which models put around code, JSON and plans."""

import re

FENCE = r"```\w*+"
"""A pattern for one fence, with any name of a language."""

_OPENED = r"^ {0,3}(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?P<code>(?s:.*?))"
_CLOSING = r"^ {0,3}(?P=fence)"
CLOSED_BLOCK = rf"{_OPENED}{_CLOSING}"
"""A pattern for a block of code, which is its group `code`. It needs `re.MULTILINE`."""
BLOCK = rf"{_OPENED}(?:{_CLOSING}|\Z)"
"""Like `CLOSED_BLOCK`, but a block that is never closed runs to the end of the text."""

_ALL_FENCED = re.compile(rf"(\s*){FENCE}(\n.*)```\s*", re.DOTALL)


def unfenced(text: str) -> str:
    """The text without a pair of fences that encloses all of it. Its lines keep their numbers."""
    return fenced.expand(r"\1\2") if (fenced := _ALL_FENCED.fullmatch(text)) else text
