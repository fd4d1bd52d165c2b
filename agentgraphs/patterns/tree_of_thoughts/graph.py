"""Tree of Thoughts: deliberate search over partial solutions (Yao et al., 2023).

    propose <-> rate -> solver

A state is a path of thoughts. Each round extends some states and rates what comes of it. Beam
search keeps the best few of each depth; depth-first search follows the best child, and backs out
of states that are rated hopeless. The prompts are in `thoughts.py`.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from statistics import fmean
from typing import Any, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.options import Options, at_least, between
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Input, Update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.shared.judge import JUDGE, Evaluator, accepts, check_evaluator, judge
from agentgraphs.patterns.shared.tree import (
    Tree,
    TreeNode,
    TreeOutput,
    TreeState,
    best_node,
    new_node,
    new_root,
    node_at,
    path_to,
)
from agentgraphs.patterns.small.judging import SMALL_TREE_OF_THOUGHTS
from agentgraphs.patterns.tree_of_thoughts import thoughts
from agentgraphs.patterns.tree_of_thoughts.thoughts import Proposer, Rater

HOPELESS = 0.01


class ThoughtState(TreeState):
    _proposed: list[TreeNode]
    """Nodes that join the tree once they are rated."""


def same_words(path: list[str]) -> Hashable:
    return tuple(" ".join(thought.split()) for thought in path)


def create_tree_of_thoughts(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    search: Literal["beam", "depth_first"] = "beam",
    beam: int = 3,
    branches: int = 3,
    max_depth: int = 4,
    max_expansions: int = 100,
    proposer: Proposer = "list",
    rater: Rater = "value",
    ratings: int = 1,
    prune_below: float | None = None,
    evaluator: Evaluator | None = None,
    state_key: Callable[[list[str]], Hashable] = same_words,
    **options: Unpack[Options],
) -> Graph[Input, TreeOutput]:
    """Build a Tree of Thoughts graph, which tries several lines of reasoning and keeps the best.

    Choose it for puzzles in which a first idea is often wrong and a partial solution can be rated.
    A state is the thoughts so far. A search takes many model calls.

    Example:
        ```python
        from agentgraphs import create_tree_of_thoughts

        graph = create_tree_of_thoughts("local", beam=2, max_depth=3)
        output = graph.invoke({"task": "Which two primes add up to 24 and differ by 2?"})
        print(output["plan"], output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Ignored: this pattern calls no tools.
        search: "beam" goes depth by depth; "depth_first" follows the best state and backtracks.
        beam: How many states a beam search keeps at each depth.
        branches: How many next thoughts are proposed for a state.
        max_depth: The most thoughts in a path, the answer included.
        max_expansions: The most states that a depth-first search extends.
        proposer: "list" (one call lists the next thoughts), "sample" (a call for each), or a
            function of (task, thoughts).
        rater: "value" (rate each state), "vote" (compare them), or a function of (task, thoughts).
        ratings: How many ratings or votes are averaged.
        prune_below: Drop states rated below this. By default, 0.01 in a depth-first search that
            does not vote, and otherwise no limit.
        evaluator: A function that scores an answer; a pass ends the search. By default a `rater`
            function does, or else the model.
        state_key: A function of the thoughts. Paths of one depth and key count as one state.
        models: Other models by role: `proposer`, `solver`, `rater`, `judge`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `proposer`, `sampler`, `finisher`, `rater`, `voter`,
            `judge`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `proposer`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
        structured_output: Force constrained JSON on or off. By default the model's profile decides.
        middleware: LangChain's agent middleware, to run around each model and tool call.
        context_schema: The type of a run's `context`, which tools and middleware can read.
        state_schema: A TypedDict of your own keys of the state. They outlast a turn.
        checkpointer: Saves each thread, so that a run can resume and a conversation go on.
        store: A LangGraph store, for data that outlasts a thread.
        name: The graph's name, in traces and as another graph's tool.
        description: What a planner is told of this graph when it is a tool.

    Returns:
        A graph whose input is `task` or `messages`. Its output has `answer`, `output`, `plan`,
        `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and `messages`, and also
        `tree` (every thought, with its rating). `plan` holds the best path.
    """
    require_known("search", search, ("beam", "depth_first"))
    at_least(1, beam=beam, branches=branches, ratings=ratings)
    at_least(1, max_depth=max_depth, max_expansions=max_expansions)
    _check_ways(proposer, rater, state_key)
    check_evaluator(evaluator)
    if prune_below is None:
        prune_below = HOPELESS if search == "depth_first" and rater != "vote" else -math.inf
    between(-math.inf, math.inf, prune_below=prune_below)
    floor, repeats = prune_below, 1 if callable(rater) else ratings

    def frontier(tree: Tree) -> list[TreeNode]:
        """The states to extend next."""
        waiting = [node for node in tree if _is_open(node)]
        if any(node["passed"] for node in tree):
            return []
        if search == "beam":
            return waiting
        if sum(node["expanded"] for node in tree) >= max_expansions:
            return []
        return sorted(waiting, key=lambda node: (-node["depth"], -node["value"]))[:1]

    def identity(tree: Tree, node: TreeNode) -> Hashable:
        return node["answer"] or (node["depth"], state_key(_thoughts(tree, node)))

    async def propose(state: ThoughtState, run: Run) -> Update:
        # With functions as proposer and rater no model is called, so nothing else checks the time.
        if not run.meter.is_within_budget:
            return {"stop_reason": "budget"}
        tree = state["tree"] or [new_root(run.task)]
        parents = frontier(tree)

        async def extend(run: Run, parent_id: str) -> list[list[str]]:
            path = _thoughts(tree, node_at(tree, parent_id))
            is_last = len(path) + 1 == max_depth
            found = await thoughts.propose(run, proposer, path, branches, is_last=is_last)
            return [[parent_id, thought] for thought in found]

        samples = branches if proposer == "sample" else 1
        jobs = [parent["id"] for parent in parents for _ in range(samples)]
        seen = {identity(tree, node) for node in tree[1:]}
        proposed: list[TreeNode] = []
        for batch in await parallel(run, "propose", extend, jobs):
            for parent_id, thought in batch:
                parent = node_at(tree, parent_id)
                is_last = parent["depth"] + 1 == max_depth
                said = thoughts.answer_in(thought) or (thought if is_last else None)
                node = new_node(len(tree) + len(proposed), parent, thought, said)
                if (key := identity(tree, node)) not in seen:
                    seen.add(key)
                    proposed.append(node)
        return {"tree": [node | {"expanded": True} for node in parents], "_proposed": proposed}

    def is_judged(node: TreeNode) -> bool:
        """With no evaluator, a rater of the user's has the last word on answers too."""
        return node["answer"] is not None and (evaluator is not None or not callable(rater))

    async def rate(state: ThoughtState, run: Run) -> Update:
        tree, new = state["tree"], {node["id"]: node for node in state["_proposed"]}
        judged = [node_id for node_id, node in new.items() if is_judged(node)]
        paths = {key: _thoughts(tree, node) for key, node in new.items() if key not in judged}

        async def assess(run: Run, node_id: str | None) -> dict[str, Any]:
            """Verdicts by node id. A vote, which has no node of its own, is about all of them."""
            if node_id is None:
                index = await thoughts.vote(run, list(paths.values()), varied=repeats > 1)
                return {key: {"value": float(n == index)} for n, key in enumerate(paths)}
            if node_id in paths:
                return {
                    node_id: await thoughts.rate(run, rater, paths[node_id], varied=repeats > 1)
                }
            return {node_id: await judge(run, evaluator, new[node_id]["answer"] or "")}

        one_round: list[str | None] = [None] if rater == "vote" and paths else [*paths]
        verdicts = await parallel(run, "rate", assess, [*judged, *one_round * repeats])
        rated = [_with_verdicts(node, verdicts) for node in new.values()]
        hopeful = [node for node in rated if _is_open(node) and node["value"] >= floor]
        hopeful.sort(key=lambda node: -node["value"])
        kept = {node["id"] for node in (hopeful[:beam] if search == "beam" else hopeful)}
        marked = [node | {"pruned": _is_open(node) and node["id"] not in kept} for node in rated]
        return {"tree": marked, "_proposed": []}

    async def solver(state: ThoughtState, run: Run) -> Update:
        tree = [*state["tree"], *state["_proposed"]] or [new_root(run.task)]
        best = best_node(tree)
        path = _thoughts(tree, best)
        plan = {"plan": "\n".join(path)}
        if best["answer"]:
            return plan | {"answer": best["answer"]}
        return plan | await answer(run, thoughts.FINISHER, thoughts=thoughts.show(path))

    def after_rating(state: ThoughtState) -> Literal["propose", "solver"]:
        return "propose" if frontier(state["tree"]) else "solver"

    prompts = SMALL_TREE_OF_THOUGHTS.apply(*thoughts.PROMPTS, JUDGE)
    graph = Blueprint("tree_of_thoughts", prompts, state=ThoughtState)
    graph.add("propose", propose, then="rate")
    graph.add("rate", rate, then=after_rating)
    graph.add("solver", solver)
    return graph.compile(model, (), options)


def _is_open(node: TreeNode) -> bool:
    return node["answer"] is None and not node["expanded"] and not node.get("pruned")


def _thoughts(tree: Tree, node: TreeNode) -> list[str]:
    return [step["text"] for step in path_to(tree, node)]


def _with_verdicts(node: TreeNode, verdicts: list[dict[str, Any]]) -> TreeNode:
    """The node with the mean of its ratings. One that a rater has passed is an answer."""
    own = [verdict[node["id"]] for verdict in verdicts if node["id"] in verdict]
    if not own:
        return node
    passed = any(verdict.get("passed") for verdict in own)
    return {
        **node,
        "value": fmean(verdict["value"] for verdict in own),
        "passed": passed,
        "feedback": own[0].get("feedback", ""),
        "answer": node["answer"] or (node["text"] if passed else None),
    }


def _check_ways(proposer: Any, rater: Any, state_key: Any) -> None:
    ways = [("proposer", proposer, ("list", "sample")), ("rater", rater, ("value", "vote"))]
    for name, way, known in ways:
        if way not in known and not accepts(way, 2):
            raise ConfigError(
                f"{name} must be {known[0]!r}, {known[1]!r} or a function of (task, thoughts), "
                f"not {way!r}."
            )
    if not callable(state_key):
        raise ConfigError(f"state_key must be a function of the thoughts, not {state_key!r}.")
