"""Finds steps that their author commented out or struck through, and so did not mean to run."""

import re

from agentgraphs.errors import PlanError
from agentgraphs.plan.scope import Scope

_COMMENT = re.compile(
    r"(?<![^\s`*>])(?:#(?:\s|(?=#E\d))|//|/\*|<!--|~~)|^\s*+(?:--(?!-)|[;%])", re.IGNORECASE
)
_MARKDOWN_HEADING = re.compile(r"\s*+##++\s")
_BLOCK_EDGE = re.compile(r"^\s*+(?P<open>/\*|<!--)|\*/|-->")


class Comments:
    """Is told of the text around each step."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._in_block = False
        self._has_plain_step = False
        self._write_as_heading = ""

    def read(self, line: str) -> None:
        """Follow comments that span lines."""
        for edge in _BLOCK_EDGE.finditer(line):
            self._in_block = bool(edge["open"])

    def check(self, label: str, tool: str, before: str) -> None:
        """Refuse a step if what stands before it on its line may switch it off."""
        if self._in_block or _COMMENT.search(before):
            raise commented_out(label)
        # "## " makes a heading where every step has it. On only some, it may be a comment.
        if not _MARKDOWN_HEADING.match(before):
            self._has_plain_step = True
        elif self._scope.writes(tool):
            self._write_as_heading = label
        if self._has_plain_step and self._write_as_heading:
            raise commented_out(self._write_as_heading)


def commented_out(label: str) -> PlanError:
    return PlanError(
        f"Step {label}: It looks commented out. Leave it out, or write it with no mark before it."
    )
