"""ReWOO: reasoning without observation (Xu et al., 2023).

    planner -> tool -> solver

The planner writes every step before any has run, and never sees a result. So a plan costs two
model calls however long it is, and its independent steps can run together.
"""

from collections.abc import Iterable
from typing import Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Output, PlanInput, State, Update
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.small.plans import SMALL_REWOO
from agentgraphs.plan.language import STEPS
from agentgraphs.plan.planning import make_plan, review_plan, scope_of
from agentgraphs.plan.scheduler import run_plan

PLANNER = Prompt(
    "planner",
    system="Plan all the tool calls that the task needs. You will see no results: another model "
    "answers from them. If no tool is needed, write no steps.\n"
    f"{STEPS}\n"
    "The tools:\n"
    "{tools}",
    user="Task: {task}\n{inputs}",
)


def create_rewoo(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    fallback_to_worker: bool = False,
    **options: Unpack[Options],
) -> Graph[PlanInput, Output]:
    """Build a ReWOO agent, which plans every tool call first, runs them, and then answers.

    Choose it when the steps can be foreseen. Planning and answering take two model calls however
    long the plan is, and independent steps run together. It does not plan again if a step fails.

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
        prompts: Your own prompts by name: `planner`, `worker`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review the plan. Needs a checkpointer.
        approve_tools: Names of tools whose calls wait for a person's yes. Needs a checkpointer.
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

    async def planner(state: State, run: Run) -> Update:
        return await make_plan(
            state, run, PLANNER, scope_of(state, run, fallback=fallback_to_worker)
        )

    def after_planning(state: State) -> Literal["tool", "solver"]:
        return "tool" if state["steps"] else "solver"

    graph = Blueprint("rewoo", SMALL_REWOO.apply(PLANNER, WORKER), input=PlanInput)
    graph.add("planner", planner, then=after_planning)
    graph.add("tool", run_plan, then="solver", review=review_plan)
    graph.add("solver", answer_from_results)
    return graph.compile(model, tools, options)
