"""LATS: language agent tree search (Zhou et al., 2023).

    select -> expand -> tool -> evaluate -> backup -> solver
      ^         ^---- rollout -----'          |
      `--------------- reflect <--------------'

Monte Carlo tree search over ReAct steps. Descend by UCT, sample several actions, run them and
rate what they show; follow the best to an answer; back its reward up the tree. A failed attempt
leaves a lesson that every branch sees. Abandoned branches have really called their tools.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.prompt.evidence import Evidence, show_call
from agentgraphs.core.runtime.options import Options, at_least, between
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Input, Step, Update, next_ids, pending
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import call_all, ended
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.lats import monte_carlo
from agentgraphs.patterns.lats.rating import RATER, rate
from agentgraphs.patterns.lats.sampling import SAMPLER, TEXT_SAMPLER, sample_action
from agentgraphs.patterns.shared.judge import (
    JUDGE,
    Evaluator,
    Score,
    as_verdict,
    check_evaluator,
    judge,
)
from agentgraphs.patterns.shared.lessons import REFLECTOR, latest, learn, show_lessons
from agentgraphs.patterns.shared.tree import (
    TreeNode,
    TreeOutput,
    TreeState,
    best_node,
    new_node,
    new_root,
    node_at,
    path_to,
)
from agentgraphs.patterns.small.judging import SMALL_LATS
from agentgraphs.plan.planning import review_plan
from agentgraphs.plan.write import write_plan

NO_ANSWER = "The attempt came to a dead end without an answer."


class LATSOutput(TreeOutput):
    lessons: list[str]
    rollouts: int


class LATSState(TreeState, LATSOutput):
    _leaf: str
    """The node to expand, or "" once the rollout has ended."""
    _children: list[TreeNode]
    """New nodes, not yet rated. Their `value` is the share of samples that chose their action."""
    _rewards: dict[str, float]
    """The reward of each attempt that has ended in this rollout, by the id of its last node."""


def create_lats(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    evaluator: Evaluator | None = None,
    branches: int = 3,
    max_rollouts: int = 5,
    max_depth: int = 7,
    rollout_depth: int = 4,
    exploration: float = math.sqrt(2),
    consistency: float = 0.0,
    max_lessons: int = 3,
    **options: Unpack[Options],
) -> Graph[Input, LATSOutput]:
    """Build a LATS agent, which searches a tree of tool calls for the best answer.

    Choose it for hard tasks where a better answer is worth many model calls. Branches that it
    abandons have really called their tools, so each tool must be read-only, in `approve_tools` or
    declared safe to repeat.

    Example:
        ```python
        from agentgraphs import create_lats
        from agentgraphs.tools import calculator

        graph = create_lats("local", [calculator], branches=2, max_rollouts=2)
        output = graph.invoke({"task": "What is 41 to the power 0.43?"})
        print(output["answer"], len(output["tree"]))
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        evaluator: A function that scores an answer. By default the model judges.
        branches: How many next actions are sampled at a node.
        max_rollouts: The most attempts to reach an answer. One that passes ends the search.
        max_depth: The most actions in a branch, the answer included.
        rollout_depth: The depth at which an attempt stops. A later one may go on from there.
        exploration: How much to favour little-tried branches over well-rated ones (UCT's weight).
        consistency: From 0 to 1, how much of an action's rating is how often it was sampled.
        max_lessons: How many of the latest lessons from failed attempts the model is shown.
        models: Other models by role: `agent`, `rater`, `judge`, `reflector`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `text_sampler`, `sampler`, `rater`, `judge`, `reflector`,
            `solver`, `formatter`.
        examples: Your own worked examples: a list for `text_sampler`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each set of calls. Needs a checkpointer.
        approve_tools: Names of tools whose calls wait for a person's yes, or a dict from each name
            to a rule `(args)` that says whether a call does. Needs a checkpointer.
        read_only: Names of the tools that only read, or True for all of them. Calls of the rest
            are writes, which run in order and are listed in `changes`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
        tool_calling: Force native tool calls on or off. By default the model's profile decides.
        cite: Have the answer cite the passages that were retrieved, and list them in `citations`.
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
        `tree` (every action, with its rating), `lessons` and `rollouts` (how many were made).
    """
    at_least(1, branches=branches, max_rollouts=max_rollouts, max_depth=max_depth)
    at_least(0, rollout_depth=rollout_depth, max_lessons=max_lessons)
    between(0, 1_000_000, exploration=exploration)
    between(0, 1, consistency=consistency)
    check_evaluator(evaluator)

    def next_leaf(state: LATSState) -> TreeNode | None:
        if state["rollouts"] == max_rollouts or any(node["passed"] for node in state["tree"]):
            return None
        return monte_carlo.select(state["tree"], exploration, max_depth)

    async def select(state: LATSState, run: Run) -> Update:
        leaf = next_leaf(state) or new_root(run.task) | {"visits": 0}
        return {"tree": [leaf], "_leaf": leaf["id"], "rollouts": state["rollouts"] + 1}

    async def expand(state: LATSState, run: Run) -> Update:
        leaf = node_at(state["tree"], state["_leaf"])
        steps, lessons = _steps_to(state, leaf), show_lessons(state["lessons"])

        async def sample(run: Run, _: int) -> dict[str, Any]:
            return asdict(await sample_action(run, steps, state["results"], lessons))

        actions = await parallel(run, "sample", sample, range(branches))
        return {} if run.meter.exhausted else _grow(state, leaf, actions)

    async def tool(state: LATSState, run: Run) -> Update:
        path = _steps_to(state, node_at(state["tree"], state["_leaf"]))
        return await call_all(run, pending(state), after=path)

    async def evaluate(state: LATSState, run: Run) -> Update:
        async def assess(run: Run, node: TreeNode) -> TreeNode:
            steps = _steps_to(state, node)
            if node["answer"]:
                verdict = await judge(run, evaluator, node["answer"], steps, state["results"])
            else:
                score = await rate(
                    run, Evidence.of(steps, state["results"], run.tools), state["lessons"]
                )
                value = (1 - consistency) * score.value + consistency * node["value"]
                verdict = as_verdict(Score(value, False, score.feedback))
            return {**node, **verdict, "rating": verdict["value"], "text": _text_of(state, node)}

        rated = {n["id"]: n for n in await parallel(run, "rate", assess, state["_children"])}
        children = [rated.get(node["id"], node | {"value": 0.0}) for node in state["_children"]]
        return {"tree": children, "_children": []} | roll_on(state, children)

    def roll_on(state: LATSState, children: list[TreeNode]) -> Update:
        """Follow the best child, or end the rollout there. Every answer on the way is a reward."""
        rewards = state["_rewards"] | {n["id"]: n["value"] for n in children if n["answer"]}
        best = max(children, key=lambda n: (n["passed"], n["value"], not n["answer"]), default=None)
        if not best:
            rewards[state["_leaf"]] = 0.0
        elif not best["answer"]:
            if best["depth"] < min(rollout_depth, max_depth):
                return {"_leaf": best["id"], "_rewards": rewards}
            rewards[best["id"]] = best["value"] if best["depth"] < max_depth else 0.0
        return {"_leaf": "", "_rewards": rewards}

    async def backup(state: LATSState, run: Run) -> Update:
        return {"tree": monte_carlo.back_up(state["tree"], state["_rewards"])}

    def failures(state: LATSState) -> list[TreeNode]:
        """This rollout's failed attempts, one for each answer."""
        ends = [node_at(state["tree"], node_id) for node_id in state["_rewards"]]
        failed = {n["answer"]: n for n in ends if not monte_carlo.can_expand(n, max_depth)}
        return list(failed.values())[::-1][:max_lessons]

    async def reflect(state: LATSState, run: Run) -> Update:
        async def learn_from(run: Run, node: TreeNode) -> TreeNode:
            seen = Evidence.of(_steps_to(state, node), state["results"], run.tools)
            feedback = node["feedback"] if node["answer"] else NO_ANSWER
            lesson = await learn(run, node["answer"] or "", feedback, seen, state["lessons"])
            return node | {"lesson": lesson}

        wiser = await parallel(run, "reflect", learn_from, failures(state))
        lessons = latest([*state["lessons"], *(node["lesson"] for node in wiser)], max_lessons)
        return {"tree": wiser, "lessons": lessons, "_rewards": {}}

    async def solver(state: LATSState, run: Run) -> Update:
        best = best_node(state["tree"])
        said = (
            {"answer": best["answer"]} if best["answer"] else await answer_from_results(state, run)
        )
        return said | {"plan": write_plan(_steps_to(state, best))}

    def after_expanding(state: LATSState) -> Literal["tool", "evaluate"]:
        return "tool" if pending(state) else "evaluate"

    def after_evaluating(state: LATSState) -> Literal["expand", "backup"]:
        return "expand" if state["_leaf"] else "backup"

    def after_backup(state: LATSState) -> Literal["reflect", "solver"]:
        return "reflect" if next_leaf(state) else "solver"

    prompts = SMALL_LATS.apply(TEXT_SAMPLER, SAMPLER, RATER, JUDGE, REFLECTOR)
    graph = Blueprint(
        "lats",
        prompts,
        state=LATSState,
        calls_natively=True,
        repeats_calls=True,
        call_style="sampled",
    )
    graph.add("select", select, then="expand")
    graph.add("expand", expand, then=after_expanding)
    graph.add("tool", tool, then="evaluate", review=review_plan)
    graph.add("evaluate", evaluate, then=after_evaluating)
    graph.add("backup", backup, then=after_backup)
    graph.add("reflect", reflect, then="select")
    graph.add("solver", solver)
    return graph.compile(model, tools, options)


def _steps_to(state: LATSState, node: TreeNode) -> list[Step]:
    """The calls on the way to a node, as they were made: a person may have changed them."""
    steps = {step["id"]: step for step in state["steps"] if step["id"] in state["results"]}
    ids = [item.get("step") for item in path_to(state["tree"], node)]
    return [steps[step_id] for step_id in ids if step_id in steps]


def _text_of(state: LATSState, node: TreeNode) -> str:
    made = (step for step in state["steps"] if step["id"] == node.get("step"))
    return next((show_call(step["tool"], step["args"]) for step in made), node["text"])


def _grow(state: LATSState, leaf: TreeNode, actions: list[dict[str, Any]]) -> Update:
    """A child for each distinct action, and a step for each that is a call."""

    def identity(action: dict[str, Any]) -> str:
        return json.dumps([action["tool"], action["args"], action["answer"]], sort_keys=True)

    usable = [action for action in actions if action["tool"] or action["answer"]]
    counts = Counter(map(identity, usable))
    free_ids = iter(next_ids(state["steps"], len(actions)))
    children: list[TreeNode] = []
    steps: list[Step] = []
    failed = {}
    for key, action in {identity(action): action for action in usable}.items():
        tool, args, answer = action["tool"], action["args"], action["answer"]
        text = f"Answer: {answer}" if answer else show_call(tool, args)
        child = new_node(len(state["tree"]) + len(children), leaf, text, answer)
        children.append(child | {"value": counts[key] / len(actions), "visits": 0})
        if not answer:
            step_id = children[-1]["step"] = next(free_ids)
            steps.append(
                Step(id=step_id, purpose=action["thought"], tool=tool, args=args, after=[])
            )
            if action["error"]:
                failed[step_id] = ended(steps[-1], not_made(action["error"], "failed"))["result"]
    return {
        "tree": [leaf | {"expanded": True}],
        "_children": children,
        "steps": steps,
        "results": failed,
        "plan": write_plan(steps),
    }
