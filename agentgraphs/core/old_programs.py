"""Recognising old programs, which were written to get every value as plain JSON.

A comment in the source identifies such a program, so it is still recognised after it is saved
again, sent to a server or stored in a thread.
"""

import re

_MARK = "# agentgraphs program 2: results are plain JSON, so a Decimal is text."
_SIGN = re.compile(r"^[ \t]*#[ \t]*agentgraphs[ \t]+(recipe[ \t]+1|program[ \t]+2)\b", re.MULTILINE)


def is_old_program(source: str) -> bool:
    """Whether the source is a version 1 recipe, or has come from a version 2 plan file."""
    return bool(_SIGN.search(source))


def marked_as_old(source: str) -> str:
    """The source with the `_MARK` comment as its last line, so that line numbers do not change."""
    return source if is_old_program(source) else f"{source}\n{_MARK}"
