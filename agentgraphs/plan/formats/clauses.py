"""What may follow a call on its line: `for each #E1`, `after #E1, #E2` and a comment."""

import re

from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief
from agentgraphs.plan.formats.conditions import INSTEAD, sets_condition
from agentgraphs.plan.formats.dialects import from_dollars
from agentgraphs.plan.references import REFERENCE, STEP_NUMBER, step_id
from agentgraphs.plan.scope import Scope

_GAP = r"[\s*`,(，（]*+"
_EACH = re.compile(
    rf"{_GAP}for[ _]?(?:each|every)\b{_GAP}(?:#?\w++ (?:in|of) {_GAP})?(?=#)", re.IGNORECASE
)
_LABEL = re.compile(rf"#E{STEP_NUMBER}\b", re.IGNORECASE)
_AFTER = re.compile(rf"{_GAP}after((?:{_GAP}(?:and )?{_LABEL.pattern})++)", re.IGNORECASE)
_BEGUN_EACH = re.compile(rf"{_GAP}(?:fo?$|for\b)", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\s*`.,;)。，；）]*+")
_COMMENT = re.compile(r"(?:#|//)\s")
_REMARK = re.compile(r"[\w\s(),.'’:–—-]*+")
_RESULT_OR_CALL = re.compile(r"#(?:\{|item|input)|\bE\d|\$\{?\d|\bstep \d|\w[\[(]", re.IGNORECASE)


def read_clauses(tail: str, step: Step, scope: Scope) -> None:
    """Set a step's `each` and `after` from the text after its call."""
    tail = from_dollars(tail)
    position = 0
    while True:
        each = "each" not in step and _EACH.match(tail, position)
        if each and (source := REFERENCE.match(tail, each.end())):
            step["each"], position = source[0], source.end()
        elif after := _AFTER.match(tail, position):
            step["after"] += map(step_id, _LABEL.findall(after[1]))
            position = after.end()
        else:
            break
    if "each" not in step and _BEGUN_EACH.match(tail, position):
        raise PlanError(f"'for each' is cut off, or names no list. {INSTEAD}")
    if not is_comment(rest := tail[position:], step["tool"], scope):
        raise PlanError(
            f"'{brief(rest.strip())}' cannot follow the call. "
            f"Only 'for each #E1' and 'after #E1' can. {INSTEAD}"
        )


def is_comment(tail: str, tool: str, scope: Scope) -> bool:
    """Whether text after a call can be left unread. After a write, only punctuation can."""
    words = tail.lstrip(" \t*`")
    if _PUNCTUATION.fullmatch(words):
        return True
    if scope.writes(tool) or _RESULT_OR_CALL.search(words) or sets_condition(words):
        return False
    if _COMMENT.match(words):
        return True
    return tail[0] in " `*" and bool(_REMARK.fullmatch(words))
