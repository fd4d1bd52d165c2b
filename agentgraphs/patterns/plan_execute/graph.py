"""Plan-and-Execute (LangChain, 2023).

    planner -> tool <-> replan
                 `-> solver <-'

The planner lists steps in prose. An executor, itself an agent, carries out the first. The
replanner sees every result so far, and answers, keeps the remaining steps or replaces them.
A plan of one step that goes well needs no replanner: its executor answers the user.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from typing import Any, Literal, Unpack

from langchain_core.vectorstores import VectorStore

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.markers import first_marker
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.prompt.template import Prompt, require_known
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Output, PlanInput, Step, Update, pending
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import PlanError, ReplyError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.plan_execute.executor import default_executor, heard_in_chat, may_answer
from agentgraphs.patterns.shared.agenda.brief import EXECUTOR
from agentgraphs.patterns.shared.agenda.executors import Executors, Team
from agentgraphs.patterns.shared.agenda.memory import Memory
from agentgraphs.patterns.shared.agenda.steps import (
    Agenda,
    AgendaState,
    all_outcomes,
    meaning,
    steps_taken,
    with_agenda,
    write_steps,
)
from agentgraphs.patterns.small.agendas import SMALL_PLAN_EXECUTE
from agentgraphs.plan.planning import planner_values, saved_steps

PLANNER = Prompt(
    "planner",
    system="Plan the whole task in as few steps as it needs. Whoever does a step sees the task, "
    "and can look things up, decide and make many changes in that one step. So write a single "
    "step, unless the task has long separate parts or needs several executors. Reply with short "
    "numbered lines alone, one a step. Plan no change that the task does not ask for, and no "
    "step for the final reply.\n"
    "{executors}",
    user="Task: {task}\n{inputs}",
)
REPLANNER = Prompt(
    "replan",
    role="planner",
    system="Check a plan's progress, and reply in one of three ways.\n"
    "- If the steps left will do: 'Continue'.\n"
    "- If other steps are needed: all that are still to do, as a few numbered lines alone.\n"
    "- If the task is done, or nothing more can be: 'Answer:' and your answer to the user. "
    f"{FULL_ANSWER}\n"
    "{executors}",
    user="Task: {task}\n{inputs}Done:\n{results}\nSteps left:\n{plan}",
    answers=True,
)

# A new plan that starts with a step that has failed this often is going in circles.
_MAX_FAILURES = 2
_CONTINUES = re.compile(r"\W*(continue\b|$)", re.IGNORECASE)


class PlanExecuteOutput(Output):
    replans: int
    """How many times the remaining steps were replaced."""


class PlanExecuteState(AgendaState, PlanExecuteOutput):
    """The shared state, with this pattern's own output."""


def create_plan_execute(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    executors: Executors | None = None,
    replan: Literal["always", "on_failure", "never"] = "always",
    max_steps: int = 200,
    max_replans: int = 20,
    recall: int = 8,
    vector_store: VectorStore | None = None,
    **options: Unpack[Options],
) -> Graph[PlanInput, PlanExecuteOutput]:
    """Build a Plan-and-Execute agent, which lists steps in prose and has an agent do each.

    Choose it for long tasks whose steps each take several tool calls, or need different agents.
    Between steps it can revise the rest of the plan.

    Example:
        ```python
        from agentgraphs import create_plan_execute
        from agentgraphs.tools import calculator

        graph = create_plan_execute("local", [calculator], replan="on_failure")
        output = graph.invoke({"task": "Work out 17 * 23, then halve it."})
        print(output["plan"], output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs, for the default executor.
        executors: The agent that does the steps, or several by name. By default, ReAct.
        replan: When to reconsider the plan after a step: "always", "on_failure" or "never".
        max_steps: The most steps to run.
        max_replans: The most times that the remaining steps may be replaced.
        recall: How many earlier results an executor is shown at most.
        vector_store: Chooses those results by meaning. By default they are chosen by keyword.
        models: Other models by role: `planner`, `executor`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `replan`, `executor`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each new plan. Needs a checkpointer.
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
        A graph whose input is `task` or `messages`, and optionally `saved_plan` (steps to run in
        place of planning) and `inputs` (named values for the plan). Its output has `answer`,
        `output`, `plan`, `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and
        `messages`, and also `replans` (how many times the remaining steps were replaced).
    """
    require_known("value of replan", replan, ("always", "on_failure", "never"))
    at_least(1, max_steps=max_steps, max_replans=max_replans)
    agenda = Agenda(Team(executors, default_executor), Memory(recall, vector_store))

    async def briefing(run: Run) -> dict[str, Any]:
        inputs = planner_values(run, "rewoo")["inputs"]
        return {"executors": await agenda.team.introduce(run), "inputs": inputs and f"{inputs}\n"}

    async def planner(state: PlanExecuteState, run: Run) -> Update:
        steps = saved_steps(run, agenda.scope(state, run))
        if steps is None:
            reading = PLANNER.giving(partial(agenda.read, state, run))
            steps = await ask(run, reading, **await briefing(run))
        return with_agenda(state, steps)

    async def tool(state: PlanExecuteState, run: Run) -> Update:
        if steps_taken(state) >= max_steps:
            return {"stop_reason": "budget"}
        answers = len(state["steps"]) == 1 and await may_answer(agenda.team, run)
        with heard_in_chat(run, answers):
            return await agenda.do_next(state, run, answers=answers)

    async def replanner(state: PlanExecuteState, run: Run) -> Update:
        def read(reply: str) -> Update:
            if first_marker(reply, "answer"):
                return with_agenda(state, []) | {"answer": read_answer(reply)}
            return _revise(state, reply, agenda.read(state, run, reply))

        left = write_steps(pending(state)) or "(none)"
        results = all_outcomes(state)
        with suppress(PlanError, ReplyError):  # With no usable reply, keep the current plan.
            return await ask(
                run, REPLANNER.giving(read), results=results, plan=left, **await briefing(run)
            )
        return {}

    async def solver(state: PlanExecuteState, run: Run) -> Update:
        cut_short = state["replans"] >= max_replans and wants_replan(state)
        return await agenda.solve(state, run) | ({"stop_reason": "budget"} if cut_short else {})

    def wants_replan(state: PlanExecuteState) -> bool:
        latest = [*state["results"].values()][-1:]
        failed = any(result["status"] != "ok" for result in latest)
        return replan == "always" or (replan == "on_failure" and failed)

    def to_next_step(state: PlanExecuteState) -> Literal["tool", "solver"]:
        return "tool" if pending(state) else "solver"

    def after_step(state: PlanExecuteState) -> Literal["replan", "tool", "solver"]:
        may_replan = state["replans"] < max_replans and not state["answer"]
        return "replan" if may_replan and wants_replan(state) else to_next_step(state)

    *prompts, executor = SMALL_PLAN_EXECUTE.apply(PLANNER, REPLANNER, EXECUTOR)
    if executors is not None:  # The built-in examples suit only the default executor.
        prompts = [prompt.with_parts(examples=()) for prompt in prompts]
    graph = Blueprint(
        "plan_execute",
        [*prompts, executor],
        state=PlanExecuteState,
        input=PlanInput,
        agents=agenda.team.agents,
        model_calls=1_000,
        calls_natively=True,
    )
    graph.add("planner", planner, then=to_next_step)
    graph.add("tool", tool, to_next_step if replan == "never" else after_step, agenda.review)
    if replan != "never":
        graph.add("replan", replanner, then=to_next_step)
    graph.add("solver", solver)
    return graph.compile(model, tools, options)


def _revise(state: PlanExecuteState, reply: str, listed: list[Step]) -> Update:
    """What a replanner's reply changes. Prose is the answer only if no step is left."""
    left = [meaning(step) for step in pending(state)]
    if not listed:
        is_answer = not (left or _CONTINUES.match(reply) or reply.startswith(("{", "[")))
        return {"answer": read_answer(reply)} if is_answer else {}
    # Models often write the plan out from its start, and what has worked must not run again.
    steps = list(dropwhile(lambda s: "ok" in _tries(state, s) and meaning(s) not in left, listed))
    if not steps or [meaning(step) for step in steps] == left:
        return {}
    if _tries(state, steps[0]).count("failed") >= _MAX_FAILURES:
        return {"stop_reason": "budget"}
    return with_agenda(state, steps) | {"replans": state["replans"] + 1}


def _tries(state: PlanExecuteState, step: Step) -> list[str]:
    """How the earlier steps that said the same ended."""
    same = {earlier["id"] for earlier in state["steps"] if meaning(earlier) == meaning(step)}
    return [result["status"] for key, result in state["results"].items() if key in same]
