"""A search tree, in the order that it is read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentgraphs.display.wording import counted


class Branch(NamedTuple):
    node: dict[str, Any]
    depth: int
    status: str
    """In the words of a step: "ok" on the way to the answer, "skipped" if pruned."""

    @property
    def rating(self) -> str:
        if not self.depth or self.node.get("value") is None:
            return ""
        visits = f" ({counted(self.node['visits'], 'visit')})" if self.node.get("visits") else ""
        return f"{self.node['value']:.2f}{visits}"


def branches(tree: Sequence[dict[str, Any]], answer: str) -> list[Branch]:
    """Each node after its parent, and before its parent's later children."""
    children = defaultdict(list)
    for node in tree:
        children[node["parent"]].append(node)
    chosen = _way_to(answer, tree)
    rows, waiting = [], [(node, 0) for node in reversed(children[None])]
    while waiting:
        node, depth = waiting.pop()
        status = "ok" if node["id"] in chosen else "skipped" if node.get("pruned") else "waiting"
        rows.append(Branch(node, depth, status))
        waiting += [(child, depth + 1) for child in reversed(children[node["id"]])]
    return rows


def _way_to(answer: str, tree: Sequence[dict[str, Any]]) -> set[str]:
    parents = {node["id"]: node["parent"] for node in tree}
    ends = [node for node in tree if answer and node.get("answer") == answer]
    ends.sort(key=lambda node: (not node.get("passed"), -node["value"]))
    way, current = set(), ends[0]["id"] if ends else None
    while current:
        way.add(current)
        current = parents[current]
    return way
