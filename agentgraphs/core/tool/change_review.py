"""The pause in which a person reviews a whole list of changes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from langchain_core.runnables import RunnableLambda
from typing_extensions import TypedDict

from agentgraphs.core.text import as_json
from agentgraphs.core.tool.approval import NO_RECHECK, decide
from agentgraphs.core.tool.arguments import ArgumentError, received_arguments
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import InputError

_USAGE = (
    'A decision is {"type": "approve"}, with any "skip": [ids of changes to leave out], or '
    '{"type": "reject"}. As {"decisions": [...]}, give one such type for all, or one for each.'
)
_CHANGED = "The data changed during the last review, and nothing of it was made. "
MAX_FAILED_RECHECKS = 2
"""After this many in a row, an approval is final. A read such as a live price would fail all."""
_PARTIAL = "More changes may follow, and will be reviewed too. "


class Reviewed(TypedDict):
    """A person's decision on a list of changes."""

    decision: dict[str, Any]
    """Its `type` and the caller's own keys, which the ledger records with each change."""
    skip: list[str]


def ask_about_changes(
    changes: Sequence[Mapping[str, Any]], complete: bool, *, failed_rechecks: int
) -> Reviewed:
    """Pause until a person has decided. `failed_rechecks` counts the lists that this replaces."""
    ids, names = [change["id"] for change in changes], dict.fromkeys(c["tool"] for c in changes)
    has_changed, is_final = failed_rechecks > 0, failed_rechecks >= MAX_FAILED_RECHECKS
    note = _CHANGED * has_changed + NO_RECHECK * is_final + _PARTIAL * (not complete)
    request = {
        "type": "change_review",
        "complete": complete,
        "changed": has_changed,
        "recheck": not is_final,
        "changes": changes,
        "description": note + _summary(changes),
        # Chat clients draw their buttons from these two.
        "action_requests": [
            {"name": change["tool"], "args": change["args"], "description": note + _about(change)}
            for change in changes
        ],
        "review_configs": [
            {"action_name": name, "allowed_decisions": ["approve", "reject"]} for name in names
        ],
    }
    return decide(request, lambda said: _read(_as_one(said, ids), ids), is_single=False)


def for_rule(tools: Toolbox, changes: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Copies of changes for a user's rule, whose arguments have their tools' types and defaults."""
    copies = [deepcopy(dict(change)) for change in changes]
    for change in copies:
        with suppress(ArgumentError):  # A placeholder may stand where no text fits.
            if tool := tools.get(change["tool"]):
                change["args"] = received_arguments(tool, change["args"])
    return copies


def always_asking(rule: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """A rule that refuses what `rule` refuses, and has a person decide on everything else."""

    async def asks(changes: list[Any]) -> bool:
        await RunnableLambda(rule).ainvoke(changes)
        return True

    return asks


def tally(changes: Iterable[Mapping[str, Any]]) -> str:
    """How many calls of each tool there are, as in "refund (3), send_mail (1)"."""
    counts = Counter(change["tool"] for change in changes)
    return ", ".join(f"{tool} ({count:,})" for tool, count in counts.items()) or "nothing"


def _summary(changes: Sequence[Mapping[str, Any]]) -> str:
    """The whole list in brief, for a client that shows one change at a time."""
    numbers = defaultdict[str, list[str]](list)
    for number, change in enumerate(changes, 1):
        numbers[_warnings(change)].append(str(number))
    warnings = [f"Change {', '.join(some)}:{text}" for text, some in numbers.items() if text]
    return "\n\n".join([f"The agent asks to make these changes: {tally(changes)}.", *warnings])


def _about(change: Mapping[str, Any]) -> str:
    return f"Change {change['id']}.{_warnings(change)}"


def _warnings(change: Mapping[str, Any]) -> str:
    tainted = ", ".join(change.get("untrusted", ()))
    doubt = " The same call was tried before, and may have been made." * ("in_doubt" in change)
    news = " It is new or different since the last review." * ("changed" in change)
    return news + doubt + (f" Untrusted data may be in: {tainted}." if tainted else "")


def _as_one(said: Any, ids: list[str]) -> Any:
    """LangChain's list of decisions as one of ours. A change that is rejected alone is left out."""
    match said:
        case {"decisions": [{**only}], **rest}:
            return rest | only
        case {"decisions": [*each], **rest} if len(each) == len(ids):
            kinds = [
                one.get("type")
                if isinstance(one, dict) and "args" not in one and "edited_action" not in one
                else None
                for one in each
            ]
            if all(kind == "reject" for kind in kinds):
                return rest | each[0]
            if all(kind in ("approve", "reject") for kind in kinds):
                pairs = zip(ids, each, strict=True)
                left_out = {i: one.get("message") for i, one in pairs if one["type"] == "reject"}
                reasons = {id_: reason for id_, reason in left_out.items() if reason}
                decision = rest | {"type": "approve", "skip": [*left_out]}
                return decision | {"reasons": reasons} if reasons else decision
    return said


def _read(said: Any, ids: list[str]) -> Reviewed:
    is_plain = isinstance(said, dict) and said.keys().isdisjoint(
        {"decisions", "args", "edited_action", "changes"}
    )
    if not (is_plain and said.get("type") in ("approve", "reject")):
        raise InputError(_USAGE)
    skip = said.get("skip") or []
    if not isinstance(skip, list | tuple) or not isinstance(said.get("recheck", True), bool):
        raise InputError('"skip" is a list of the ids of changes, and "recheck" is true or false.')
    if not isinstance(said.get("reasons", {}), dict):
        raise InputError('"reasons" maps the ids of changes that are left out to text.')
    known = set(ids)
    if unknown := [id_ for id_ in skip if not isinstance(id_, str) or id_ not in known]:
        raise InputError(f"No change in this review has the id {unknown[0]!r}.")
    # Other keys are only recorded, so a misspelt "skip" would approve what it meant to leave out.
    for key, value in said.items():
        if key != "skip" and isinstance(value, list | tuple) and known & {*map(str, value)}:
            raise InputError(f'{key!r} lists changes, and only "skip" can leave them out.')
    return Reviewed(decision=as_json({k: v for k, v in said.items() if k != "skip"}), skip=[*skip])
