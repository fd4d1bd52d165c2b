"""What may follow a call on its line: `for each #E1` and `after #E1, #E2`."""

import re

from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.dialects import from_dollars
from agentgraphs.plan.references import REFERENCE, STEP_NUMBER, references_in, step_id

_GAP = r"[\s*`,(]*+"
_EACH = re.compile(
    rf"{_GAP}for[ _]?(?:each|every)\b{_GAP}(?:#?\w++ (?:in|of) {_GAP})?(?=#)", re.IGNORECASE
)
_LABEL = re.compile(rf"#E{STEP_NUMBER}\b", re.IGNORECASE)
_AFTER = re.compile(rf"{_GAP}after((?:{_GAP}(?:and )?{_LABEL.pattern})++)", re.IGNORECASE)
_BEGUN_EACH = re.compile(rf"{_GAP}(?:fo?$|for\b)", re.IGNORECASE)


def read_clauses(tail: str, step: Step) -> None:
    """Set a step's `each` and `after` from the text after its call. Other text is comment."""
    tail = from_dollars(tail, lambda label: True)
    position = 0
    while True:
        if (each := _EACH.match(tail, position)) and (source := REFERENCE.match(tail, each.end())):
            step["each"], position = source[0], source.end()
        elif after := _AFTER.match(tail, position):
            step["after"] += map(step_id, _LABEL.findall(after[1]))
            position = after.end()
        else:
            break
    uses_item = any(reference["item"] for reference in references_in(step["args"]))
    if uses_item and "each" not in step and _BEGUN_EACH.match(tail, position):
        raise PlanError("'for each' is cut off, or names no list. Write: for each #E1")
