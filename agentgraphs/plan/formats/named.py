"""Steps that come whole and may go by any name, as in JSON and in SOLVER blocks."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.plan.builder import PlanBuilder
from agentgraphs.plan.error_text import brief, in_step
from agentgraphs.plan.formats.arguments import arguments_for
from agentgraphs.plan.formats.conditions import condition_error, sets_condition
from agentgraphs.plan.formats.dialects import (
    check_dollars,
    check_placeholders,
    from_dollars,
    from_names,
)
from agentgraphs.plan.limits import MAX_STEPS, TOO_MANY_STEPS
from agentgraphs.plan.references import STEP_NUMBER, step_id
from agentgraphs.plan.validate import JsonCopier, as_step

_NUMBERED = re.compile(rf"[#$]?E?{STEP_NUMBER}", re.IGNORECASE)


def add_named_steps(records: Sequence[dict[str, Any]], around: str, builder: PlanBuilder) -> None:
    """Give the builder records with a step's keys, whose `args` may still be text.

    `around` is the rest of the reply.
    """
    if len(records) > MAX_STEPS:
        raise PlanError(TOO_MANY_STEPS)
    names = ["" if record.get("id") is None else str(record["id"]) for record in records]
    labels = _labels(names, builder.next_number())
    by_name = {
        name.casefold(): label
        for name, label in zip(names, labels, strict=True)
        if name and not _NUMBERED.fullmatch(name)
    }
    copier = JsonCopier()
    condition = next(
        (line for line in around.splitlines() if sets_condition(line, builder.scope.tools)), ""
    )
    for record, name, label in zip(records, names, labels, strict=True):
        shown = name if name.casefold() in by_name else label
        with in_step(shown):
            args = record.get("args")
            if isinstance(args, str) and isinstance(record.get("tool"), str):
                args = arguments_for(record["tool"], args, builder.scope)
            uses = {"args": args, "each": record.get("each")}
            if name.lstrip("$").isdigit():
                check_dollars(args, str(record.get("tool")), builder.scope, builder.knows)
                uses = from_dollars(uses, builder.knows)
            if by_name:
                uses = from_names(uses, by_name)
            after = _after(record.get("after"), by_name)
            step = as_step({**record, **uses, "id": label, "after": after}, copier)
            check_placeholders(step["args"], step["tool"], builder.scope, builder.knows)
            if sets_condition(step["purpose"]):
                condition = step["purpose"]
            if condition and builder.scope.writes(step["tool"]):
                raise condition_error(condition)
        builder.add(step, shown)


def _labels(names: list[str], first_free: int) -> list[str]:
    """A number stays; any other name gets the next free one, and the same one if repeated."""
    labels = {name.casefold(): step_id(name) for name in names if _NUMBERED.fullmatch(name)}
    used = set(labels.values())
    free = (label for number in count(first_free) if (label := f"E{number}") not in used)
    keys = [name.casefold() or f" {position}" for position, name in enumerate(names)]
    for key in keys:
        if key not in labels:
            labels[key] = next(free)
    return [labels[key] for key in keys]


def _after(needs: Any, by_name: dict[str, str]) -> list[str]:
    if needs is None or needs == "":
        return []
    labels = []
    for need in map(str, needs if isinstance(needs, list) else [needs]):
        if _NUMBERED.fullmatch(need):
            labels.append(step_id(need))
        elif label := by_name.get(need.strip("#{}").casefold()):
            labels.append(label)
        else:
            raise PlanError(f"It depends on '{brief(need)}', but no such step exists.")
    return labels
