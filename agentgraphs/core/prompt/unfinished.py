"""Reading the answer in a reply that is still being written."""

import re

from agentgraphs.core.prompt.markers import after_marker, first_marker
from agentgraphs.core.prompt.thinking import without_thinking

MARK_ANSWER = "Start your reply to the user with 'Answer:'. "
"""An instruction that lets a chat stream the answer.

Without the marker, a reply's text could be only a remark that comes before a call.
"""

UNSETTLED = len("\n**Thought:")
"""How many trailing characters are held back, as they may be the start of a marker or a tag."""
_FINISH = re.compile(r"finish\[", re.IGNORECASE)


def unmarked(reply: str) -> str:
    """The reply without its leading "Answer:", if it has one."""
    return after_marker(reply, "answer") or reply


def answer_so_far(reply: str, *, is_marked: bool) -> str:
    """The part of the answer that is safe to stream, or "" if none is yet."""
    text = without_thinking(reply)
    if is_marked:
        text = _after_answer_marker(text)
    return text[:-UNSETTLED].rstrip()


def _after_answer_marker(text: str) -> str:
    if after_marker(text, "thought", "answer", "action") is None:
        # The reply does not open with a marker, so it may be reasoning that has no <think> tags.
        # A later "Answer:" could be only a draft, so nothing is streamed.
        return ""
    marker = first_marker(text, "answer", "action", "replan", "missing", at="sentence")
    if marker and marker.word == "answer":
        return marker.rest.partition("\nThought:")[0] if not marker.start else marker.rest
    if marker and marker.word == "action" and (opening := _FINISH.match(marker.rest)):
        said, depth = marker.rest[opening.end() :], 1
        for bracket in re.finditer(r"[\[\]]", said):
            depth += 1 if bracket[0] == "[" else -1
            if not depth:
                return said[: bracket.start()].lstrip()
        return said.lstrip()
    return ""
