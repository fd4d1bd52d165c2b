"""Recognising a change in a later rehearsal, after new data has altered some of its arguments."""

import json
from collections import Counter
from collections.abc import Sequence

from agentgraphs.program.rehearsal import Planned


def successors(ids: set[str], earlier: Sequence[Planned], later: Sequence[Planned]) -> set[str]:
    """The ids of the changes in `later` that take the place of those with `ids` in `earlier`.

    A change's id depends on its arguments, so a refund whose amount has moved gets a new one. It is
    recognised by an argument that singles it out in both lists, such as its order's number.
    """
    before, after = _singled_out(earlier), _singled_out(later)
    gone, known = ids - {change["id"] for change in later}, {change["id"] for change in earlier}
    return {id_ for argument, id_ in after.items() if before.get(argument) in gone} - known


def _singled_out(changes: Sequence[Planned]) -> dict[str, str]:
    """Each argument that only one call of a tool on a line has, with the id of that change."""
    pairs = [
        (json.dumps([change["tool"], change["line"], argument], sort_keys=True), change["id"])
        for change in changes
        for argument in change["args"].items()
    ]
    counts = Counter(argument for argument, _ in pairs)
    return {argument: id_ for argument, id_ in pairs if counts[argument] == 1}
