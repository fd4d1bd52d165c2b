"""LLMCompiler: parallel function calling (Kim et al., 2024).

    planner -> tool -> solver -> replan -> tool -> solver ...

The planner writes numbered calls, and each starts as soon as its line ends and its inputs are
ready. The solver, which the paper calls the joiner, answers or asks for another round.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.model.ask import REPAIRS, ask
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.markers import find_markers, first_marker
from agentgraphs.core.prompt.replies import read_answer, read_whole
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Output, PlanInput, State, Update, next_number
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import PlanError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.shared.actions import finish_in
from agentgraphs.patterns.small.plans import SMALL_LLM_COMPILER
from agentgraphs.plan.language import CALLS
from agentgraphs.plan.planning import can_stream, make_plan, review_plan, scope_of
from agentgraphs.plan.scheduler import run_plan
from agentgraphs.plan.streaming import stream_plan
from agentgraphs.plan.superseded import mark_superseded

PLANNER = Prompt(
    "planner",
    system="Plan the tool calls that the task needs. Calls that use no other's result run "
    "together. If what to do next depends on a result, stop there: you can plan again once it "
    "is in. If no tool is needed, write no calls.\n"
    f"{CALLS}\n"
    "The tools:\n"
    "{tools}",
    user="Task: {task}\n{inputs}",
)
REPLANNER = Prompt(
    "replan",
    role="planner",
    system=PLANNER.system,
    user="Task: {task}\n{inputs}\nCalls made so far:\n{results}\n{feedback}\n"
    "Plan only the calls that are still needed, numbered from {number}.",
)


# The paper's own wording, besides our "Replan:".
_REPLAN = re.compile(r"^[ *_`]{0,8}replan ?[(*]", re.IGNORECASE | re.MULTILINE)


def read_verdict(text: str) -> tuple[bool, str]:
    """Whether the joiner wants another round, with its reasoning; or else its answer."""
    for marker in find_markers(text, "answer", "replan", "action"):
        line = text[marker.end : marker.end + 20]
        if marker.word == "answer":
            if _REPLAN.search(text, 0, marker.start):
                return True, text
            if any(later.is_formal for later in find_markers(marker.rest, "replan")):
                raise ValueError("End with 'Answer:' or with 'Replan:', not with both.")
            return False, read_answer(text)
        if marker.word == "replan" or _REPLAN.match(line) or first_marker(line, "replan"):
            return True, text
        if finish_in(line) is not None:
            return False, read_whole(finish_in(marker.rest) or "")
    return (True, text) if _REPLAN.search(text) else (False, read_answer(text))


JOINER = Prompt(
    "joiner",
    role="solver",
    system="Check the results against the task. If more calls are needed to finish it, reply "
    "with 'Replan:' and what is left to do. Otherwise reply with 'Answer:' and your answer to "
    f"the user, and claim nothing that the results do not show. {FULL_ANSWER} If you must work "
    "something out, do so first, after 'Thought:'.",
    user="Results:\n{results}\n\nTask: {task}",
    output=read_verdict,
    answers=True,
)


class CompilerOutput(Output):
    rounds: int


class CompilerState(State, CompilerOutput):
    _feedback: str
    """Why there is to be another plan: the joiner's reasoning, or a mistake in the last one."""
    _mistakes: int


def create_llm_compiler(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    max_rounds: int = 3,
    stream: bool = True,
    **options: Unpack[Options],
) -> Graph[PlanInput, CompilerOutput]:
    """Build an LLMCompiler agent, which starts tool calls while it is still writing the plan.

    Choose it when a task needs many independent calls and time matters. Once it has seen the
    results, it answers or plans another round.

    Example:
        ```python
        from agentgraphs import create_llm_compiler
        from agentgraphs.tools import calculator

        graph = create_llm_compiler("local", [calculator])
        output = graph.invoke({"task": "Which is larger, 17 * 23 or 19 * 21?"})
        print(output["answer"], output["rounds"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        max_rounds: The most plans to run. The last round must answer.
        stream: Let steps start before the plan is whole. A reviewed or saved plan never does.
        models: Other models by role: `planner`, `solver`, `worker`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `replan`, `joiner`, `worker`, `solver`,
            `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each plan. Needs a checkpointer.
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
        `messages`, and also `rounds` (how many plans ran).
    """
    at_least(1, max_rounds=max_rounds)

    def streams(state: CompilerState) -> bool:
        return stream and can_stream(state)

    async def planner(state: CompilerState, run: Run) -> Update:
        prompt, values = _brief(state, run)
        return await make_plan(state, run, prompt, None, "calls", **values)

    async def tool(state: CompilerState, run: Run) -> Update:
        if not streams(state):
            update = mark_superseded(state, run, await run_plan(state, run))
            return update | {"rounds": state["rounds"] + 1, "_feedback": ""}
        # Planning happens in this node, so that a step can start while the rest is being written.
        prompt, values = _brief(state, run)
        update, mistake, _ = await stream_plan(
            state, run, prompt, scope_of(state, run), "calls", **values
        )
        update = mark_superseded(state, run, update)
        if not mistake:
            return update | {"rounds": state["rounds"] + 1, "_feedback": "", "_mistakes": 0}
        if state["_mistakes"] == REPAIRS and not (state["results"] or update["results"]):
            raise PlanError(f"The planner gave no usable reply: {mistake}")
        feedback = f"The rest of your last plan cannot be used. {mistake}"
        return update | {"_feedback": feedback, "_mistakes": state["_mistakes"] + 1}

    async def solver(state: CompilerState, run: Run) -> Update:
        # Another round needs two model calls, the joiner's and the planner's. The budget keeps
        # one more in reserve for the answer.
        is_last = (
            state["rounds"] >= max_rounds
            or state["_mistakes"]
            or not run.meter.has_room_for(model_calls=2)
        )
        if is_last or state["stop_reason"]:
            return await answer_from_results(state, run)
        again, text = await ask(
            run, JOINER, results=Evidence.of(state["steps"], state["results"], run.tools)
        )
        return {"_feedback": text} if again else {"answer": text}

    def to_plan(state: CompilerState) -> Literal["planner", "tool"]:
        return "tool" if streams(state) else "planner"

    def after_tools(state: CompilerState) -> Literal["tool", "solver"]:
        return "tool" if 0 < state["_mistakes"] <= REPAIRS else "solver"

    def to_replan(state: CompilerState) -> Literal["replan", "tool"]:
        return "tool" if streams(state) else "replan"

    prompts = SMALL_LLM_COMPILER.apply(PLANNER, REPLANNER, JOINER, WORKER)
    graph = Blueprint("llm_compiler", prompts, state=CompilerState, input=PlanInput, start=to_plan)
    graph.add("planner", planner, then="tool")
    graph.add("tool", tool, then=after_tools, review=partial(review_plan, style="calls"))
    graph.add("solver", solver, then=to_replan)
    graph.add("replan", planner, then="tool")
    return graph.compile(model, tools, options)


def _brief(state: CompilerState, run: Run) -> tuple[Prompt[str], dict[str, Any]]:
    """The first plan is made from the task alone; a later one sees each call with its result."""
    if not state["_feedback"]:
        return PLANNER, {}
    return REPLANNER, {
        "results": Evidence.of(state["steps"], state["results"], run.tools),
        "feedback": state["_feedback"],
        "number": next_number(state["steps"]),
    }
