"""Selection and backup, the two phases of Monte Carlo tree search that need no model."""

import math

from agentgraphs.patterns.shared.tree import ROOT, Tree, TreeNode, node_at, path_to


def uct(node: TreeNode, parent: TreeNode, exploration: float) -> float:
    """`value` is a mean already. A node that no rollout has passed counts its rating as a visit."""
    visits, parent_visits = (max(item.get("visits", 0), 1) for item in (node, parent))
    return node["value"] + exploration * math.sqrt(math.log(parent_visits) / visits)


def select(tree: Tree, exploration: float, max_depth: int) -> TreeNode | None:
    """Descend by UCT to a node that can be expanded. None if there is no such node left."""
    open_children: dict[str | None, list[TreeNode]] = {}
    for node in reversed(tree):  # In reverse, a node's children are seen before it.
        if can_expand(node, max_depth) or node["id"] in open_children:
            open_children.setdefault(node["parent"], []).insert(0, node)
    if None not in open_children:
        return None
    chosen = tree[0]
    while children := open_children.get(chosen["id"]):
        scores = [uct(child, chosen, exploration) for child in children]
        chosen = children[scores.index(max(scores))]
    return chosen


def can_expand(node: TreeNode, max_depth: int) -> bool:
    return not node["expanded"] and node["answer"] is None and node["depth"] < max_depth


def back_up(tree: Tree, rewards: dict[str, float]) -> list[TreeNode]:
    """The nodes that change when each reward is added to its node and to all above it."""
    changed: dict[str, TreeNode] = {}
    for node_id, reward in rewards.items():
        for node in [node_at(tree, ROOT), *path_to(tree, node_at(tree, node_id))]:
            node = changed.setdefault(node["id"], node.copy())
            visits = node.get("visits", 0)
            node["value"] = (node["value"] * visits + reward) / (visits + 1)
            node["visits"] = visits + 1
    return list(changed.values())
