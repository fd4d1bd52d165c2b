"""Adaptive: plan as LLMCompiler does, and pay for recovery only where a step breaks.

    planner -> tool -> solver
                ^ `-> replan <-'

A step that breaks is met with the cheapest remedy that is left: the same call again if that is
safe, then a patch from the planner, then a short ReAct run of its own, as in ADaPT (Prasad et al.,
2023). Steps that worked keep their results.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.markers import after_marker, first_marker
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome, PlanInput, State, Step, Update, pending
from agentgraphs.core.tool.agents import delegate, outcome_of_agent
from agentgraphs.core.tool.call import WORKER, call_tool
from agentgraphs.core.tool.failures import failure
from agentgraphs.core.tool.order import with_aliases
from agentgraphs.core.toolbox import LLM, ToolLike, with_llm
from agentgraphs.errors import ToolError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.adaptive.extraction import EXTRACTOR, fit_values, is_nothing
from agentgraphs.patterns.adaptive.prompts import CHECKER, PLANNER, REPLANNER
from agentgraphs.patterns.adaptive.repair import (
    EXECUTOR,
    broken_steps,
    current_evidence,
    finished_item,
    repair,
)
from agentgraphs.patterns.adaptive.sources import find_sources
from agentgraphs.patterns.adaptive.state import AdaptiveOutput, AdaptiveState
from agentgraphs.patterns.react import create_react
from agentgraphs.patterns.small.plans import SMALL_ADAPTIVE
from agentgraphs.plan.planning import (
    can_stream,
    make_plan,
    review_plan,
    scope_of,
)
from agentgraphs.plan.scheduler import run_plan
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.streaming import stream_plan
from agentgraphs.plan.superseded import mark_superseded
from agentgraphs.plan.validate import check_plan

_create_executor = partial(create_react, budget=Budget(model_calls=5))


def create_adaptive(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    max_repairs: int = 3,
    **options: Unpack[Options],
) -> Graph[PlanInput, AdaptiveOutput]:
    """Build an agent that plans, runs the steps in parallel, and repairs only those that fail.

    Choose it when the steps can be foreseen but tools may fail or find nothing. A failed step is
    retried if that is safe, then planned anew, then handed to ReAct.

    Example:
        ```python
        from agentgraphs import create_adaptive
        from agentgraphs.tools import calculator

        graph = create_adaptive("local", [calculator])
        output = graph.invoke({"task": "What is 17 * 23, plus 2 to the power 10?"})
        print(output["answer"], output["repairs"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        max_repairs: The most rounds of repair.
        models: Other models by role: `planner`, `solver`, `worker`, `executor`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `replan`, `checker`, `worker`, `extractor`,
            `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each plan or repair. Needs a checkpointer.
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
        place of planning) and `inputs` (values for `#input.NAME`). Its output has `answer`,
        `output`, `plan`, `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and
        `messages`, and also `grounds` (the steps that the answer rests on), `repairs` (rounds used
        up) and `replaced` (the id of each replaced step, with that of its replacement).
    """
    at_least(0, max_repairs=max_repairs)

    async def planner(state: AdaptiveState, run: Run) -> Update:
        return await make_plan(state, run, PLANNER, _scope(state, run))

    async def tool(state: AdaptiveState, run: Run) -> Update:
        if state["steps"]:
            run = with_aliases(run, {} if EXECUTOR in run.tools else {EXECUTOR: run.tools})
            update = await run_plan(state, run, _call, fit_values, partial(finished_item, state))
            return mark_superseded(state, run, update)
        scope = scope_of(state, run)
        update, mistake, prose = await stream_plan(
            state, run, PLANNER, scope, "rewoo", _call, fit_values
        )
        if mistake:
            return update | {"_request": f"The plan had a mistake. {mistake} Plan what is left."}
        return update | ({"answer": read_answer(prose)} if after_marker(prose, "answer") else {})

    async def solver(state: AdaptiveState, run: Run) -> Update:
        if state["answer"]:
            return {"answer": state["answer"], "grounds": find_sources(state, "")}
        if (
            state["repairs"] < max_repairs
            and not state["stop_reason"]
            and run.meter.has_room_for(model_calls=2)
        ):
            reply = await ask(run, CHECKER, results=current_evidence(state, run))
            missing = first_marker(reply, "missing")
            if missing and missing.rest and not first_marker(reply, "answer"):
                return {"_request": f"Plan how to find what is missing: {missing.rest}"}
            with suppress(ValueError):
                return {"answer": read_answer(reply), "grounds": find_sources(state, reply)}
        update = await answer_from_results(state, run)
        return update | {"grounds": find_sources(state, update["answer"])}

    def to_plan(state: AdaptiveState) -> Literal["planner", "tool"]:
        return "tool" if can_stream(state) else "planner"

    def to_run(state: AdaptiveState) -> Literal["tool", "solver"]:
        return "tool" if pending(state) else "solver"

    def after_tools(state: AdaptiveState) -> Literal["replan", "solver"]:
        has_trouble = state["_request"] or broken_steps(state)
        return "replan" if has_trouble and state["repairs"] < max_repairs else "solver"

    async def replan(state: AdaptiveState, run: Run) -> Update:
        update = await repair(state, run)
        # A round that finds nothing to try would find nothing the next time either.
        repairs = state["repairs"] + 1 if update["steps"] else max_repairs
        return mark_superseded(state, run, update) | {"repairs": repairs}

    prompts = SMALL_ADAPTIVE.apply(PLANNER, REPLANNER, CHECKER, WORKER, EXTRACTOR)
    graph = Blueprint(
        "adaptive",
        prompts,
        state=AdaptiveState,
        input=PlanInput,
        start=to_plan,
        roles=["executor"],
        calls_natively=True,
    )
    graph.add("planner", planner, then=to_run)
    graph.add("tool", tool, then=after_tools, review=_review)
    graph.add("replan", replan, then=to_run)
    graph.add("solver", solver, then="replan")
    return graph.compile(model, tools, options)


async def _call(run: Run, step: Step, args: dict[str, Any]) -> Outcome:
    """Call a step's tool, where a model that finds nothing has failed. An empty search has not."""
    if step["tool"] == EXECUTOR and EXECUTOR not in run.tools:
        output = await delegate(run, run.setup.agent(_create_executor, "executor"), args["task"])
        nothing = ToolError("Nothing found.") if is_nothing(output["answer"]) else None
        return outcome_of_agent(output, nothing)
    tools = with_llm(run.tools)
    outcome = await call_tool(run, step["tool"], args, tools, retry_any_error=True)
    if tools[step["tool"]] is LLM and outcome["status"] == "ok" and is_nothing(outcome["value"]):
        return failure(ToolError("Nothing found."))
    return outcome


def _scope(state: State, run: Run) -> Scope:
    """A saved or edited plan may hold steps that were handed to ReAct."""
    scope = scope_of(state, run)
    return replace(scope, tools={EXECUTOR: {"properties": {"task": {}}}, **scope.tools})


async def _review(state: State, run: Run) -> Update:
    return await review_plan(state, run, partial(check_plan, scope=_scope(state, run)))
