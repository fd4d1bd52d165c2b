"""ReWOO: reasoning without observation (Xu et al., 2023).

    planner -> tool -> solver
                ^ `-> replan

The planner writes every step before any has run. So a plan that works costs two model calls
however long it is, and its independent steps can run together. Unlike the paper's, the planner
is shown the results if a step fails, and plans the rest once more.
"""

from collections.abc import Iterable
from typing import Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Output, PlanInput, Update, pending
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.small.plans import SMALL_REWOO
from agentgraphs.plan.language import STEPS
from agentgraphs.plan.planning import make_plan, review_plan, scope_of
from agentgraphs.plan.replanning import ReplanningState, may_replan, plan_the_rest
from agentgraphs.plan.scheduler import run_plan
from agentgraphs.plan.superseded import mark_superseded

PLANNER = Prompt(
    "planner",
    system="Plan all the tool calls that the task needs. You will see no results: another model "
    "answers from them. If no tool is needed, write no steps.\n"
    f"{STEPS}\n"
    "The tools:\n"
    "{tools}",
    user="Task: {task}\n{inputs}",
)
REPLANNER = Prompt(
    "replan",
    role="planner",
    system=PLANNER.system,  # The provider has this in its cache.
    user="Task: {task}\n{inputs}\nYour plan did not all work:\n{results}\n"
    "Plan what is left, from #E{number}. Failed and skipped steps will not run again, so write "
    "anew those that are still needed, to fit what the results really hold. Repeat no call that "
    "worked: refer to its result. Do not work round a refusal. If no call can help, write "
    "no steps.",
)


def create_rewoo(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    max_replans: int = 1,
    fallback_to_worker: bool = False,
    **options: Unpack[Options],
) -> Graph[PlanInput, Output]:
    """Build a ReWOO agent, which plans every tool call first, runs them, and then answers.

    Choose it when the steps can be foreseen. Planning and answering take two model calls however
    long the plan is, and independent steps run together. If a step fails, it plans the rest again.

    Example:
        ```python
        from agentgraphs import create_rewoo
        from agentgraphs.tools import calculator

        graph = create_rewoo("local", [calculator])
        output = graph.invoke({"task": "What is 17 * 23, plus 2 to the power 10?"})
        print(output["plan"], output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        max_replans: How often the rest may be planned again after a failed step. The paper has 0.
        fallback_to_worker: Give a step whose tool does not exist to the `worker` model, instead of
            asking the planner to correct it.
        models: Other models by role: `planner`, `worker`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `replan`, `worker`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review the plan. Needs a checkpointer.
        approve_tools: Names of tools whose calls wait for a person's yes, or a dict from each name
            to a rule `(args)` that says whether a call does. Needs a checkpointer.
        read_only: Names of the tools that only read, or True for all of them. Calls of the rest
            are writes, which run in order and are listed in `changes`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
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
        A graph whose input is `task` or `messages`, and optionally `saved_plan` (steps to run in
        place of planning) and `inputs` (values for `#input.NAME`). Its output has `answer`,
        `output`, `plan`, `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and
        `messages`.
    """
    at_least(0, max_replans=max_replans)

    async def planner(state: ReplanningState, run: Run) -> Update:
        scope = scope_of(state, run, fallback=fallback_to_worker)
        return await make_plan(state, run, PLANNER, scope)

    async def tool(state: ReplanningState, run: Run) -> Update:
        return mark_superseded(state, run, await run_plan(state, run))

    async def replan(state: ReplanningState, run: Run) -> Update:
        scope = scope_of(state, run, fallback=fallback_to_worker)
        return await plan_the_rest(state, run, REPLANNER, scope)

    def after_planning(state: ReplanningState) -> Literal["tool", "solver"]:
        return "tool" if pending(state) else "solver"

    def after_tools(state: ReplanningState) -> Literal["replan", "solver"]:
        return "replan" if may_replan(state, max_replans) else "solver"

    prompts = SMALL_REWOO.apply(PLANNER, REPLANNER, WORKER)
    graph = Blueprint("rewoo", prompts, state=ReplanningState, input=PlanInput)
    graph.add("planner", planner, then=after_planning)
    graph.add("tool", tool, then=after_tools if max_replans else "solver", review=review_plan)
    if max_replans:
        graph.add("replan", replan, then=after_planning)
    graph.add("solver", answer_from_results)
    return graph.compile(model, tools, options)
