"""A search tree as plain data: a list of nodes, each after its parent, with the root first."""

from collections.abc import Sequence
from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from agentgraphs.core.state import MERGED_BY_ID, Output, State
from agentgraphs.core.text import shorten

ROOT = "N0"


class TreeNode(TypedDict):
    """One thought or action. If it ends an attempt it has an `answer`, and is never expanded."""

    id: str
    parent: str | None
    depth: int
    text: str
    value: float
    answer: str | None
    passed: bool
    feedback: str
    expanded: bool
    pruned: NotRequired[bool]
    """Tree of Thoughts: whether it was given up."""
    visits: NotRequired[int]
    """LATS: how many rewards `value` is the mean of. Until the first, `value` is `rating`."""
    rating: NotRequired[float]
    step: NotRequired[str]
    lesson: NotRequired[str]


Tree = Sequence[TreeNode]


class TreeOutput(Output):
    tree: Annotated[list[TreeNode], MERGED_BY_ID]


class TreeState(State, TreeOutput):
    """A node of the graph returns only the nodes of the tree that it adds or changes."""


def new_node(
    number: int, parent: TreeNode | None, text: str, answer: str | None = None
) -> TreeNode:
    return TreeNode(
        id=f"N{number}",
        parent=parent["id"] if parent else None,
        depth=parent["depth"] + 1 if parent else 0,
        text=text,
        value=0.0,
        answer=answer,
        passed=False,
        feedback="",
        expanded=False,
    )


def new_root(task: str) -> TreeNode:
    return new_node(0, None, shorten(task, 500))


def node_at(tree: Tree, node_id: str) -> TreeNode:
    return tree[int(node_id[1:])]


def path_to(tree: Tree, node: TreeNode) -> list[TreeNode]:
    """The nodes from the root's child down to this one."""
    path = []
    while node["parent"]:
        path.append(node)
        node = node_at(tree, node["parent"])
    return path[::-1]


def best_node(tree: Tree) -> TreeNode:
    """The best answer, a tie going to the better way there. Failing that, the best open node."""

    def merit(node: TreeNode) -> tuple[float, ...]:
        if node["answer"] is None:
            return False, not node.get("pruned"), node["depth"], node["value"]
        return True, node["passed"], node["value"], node_at(tree, node["parent"] or ROOT)["value"]

    return max(tree, key=merit)
