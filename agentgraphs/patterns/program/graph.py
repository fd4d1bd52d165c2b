"""Program: the plan is plain Python, in which tools are functions.

    planner -> tool -> solver
                ^ `-> replan

The planner writes one sequential program, with whatever conditions and loops the task needs. It
runs in a sandbox, and reads start ahead of it. If it ends with `answer`, that one model call was
all. If it prints, fails or meets a surprise instead, the planner sees that and writes more. The
variables last through the thread.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.graph.builder import Builder
from agentgraphs.core.model.answer import answer
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Change, Update
from agentgraphs.core.tool.approval import ask_review, plan_rejected
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.core.trust import checked_trust
from agentgraphs.errors import ConfigError, InputError, PlanError, ReplyError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.program.catalog import lookup_names
from agentgraphs.patterns.program.choosing import CHOOSER, recipe_for
from agentgraphs.patterns.program.confirming import CONFIRM, unless_unsafe
from agentgraphs.patterns.program.conversation import opening, with_program_noted, with_programs
from agentgraphs.patterns.program.files import take_files, written_files
from agentgraphs.patterns.program.memory import as_turn_starts, programs_of, without_stale_variables
from agentgraphs.patterns.program.planning import checked, write_program
from agentgraphs.patterns.program.prompts import PLANNER, REPLANNER, SOLVER
from agentgraphs.patterns.program.running import is_overruled, run_program, what_was_done
from agentgraphs.patterns.program.screen import (
    mark_if_trusted,
    planners_run,
    screened_run,
)
from agentgraphs.patterns.program.state import (
    MODEL_CALLS,
    ProgramInput,
    ProgramOutput,
    ProgramState,
    early_reads,
    functions_of,
    is_saved,
    own_tools,
    trust_to_start_with,
)
from agentgraphs.program.check import writers_in
from agentgraphs.program.functions import Functions
from agentgraphs.program.recipes.folder import Folder, Recipes
from agentgraphs.program.report import Report


def create_program(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    max_rounds: int = 8,
    review_changes: bool | Callable[[list[Change]], Any] = False,
    recipes: Folder | None = None,
    untrusted: Sequence[str] | None = None,
    allow_untrusted: Mapping[str, Sequence[str]] | None = None,
    **options: Unpack[Options],
) -> Graph[ProgramInput, ProgramOutput]:
    """Build an agent whose plan is a Python program, run in a sandbox with tools as functions.

    Choose it for work with conditions, loops, large results or tools that write. Most tasks take
    one model call. Writes are made in the program's order, and reads start as early as they can.

    Example:
        ```python
        from agentgraphs import create_program
        from agentgraphs.tools import calculator

        graph = create_program("local", [calculator])
        output = graph.invoke({"task": "What is the sum of the squares of 1 to 20?"})
        print(output["plan"], output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        max_rounds: How many programs may run in one turn.
        review_changes: Pause once, before a program's first write, for a person to review all of
            its writes. Or a rule that gets those, and returns whether a person must decide, or
            raises `ToolError` to refuse them. Needs a checkpointer.
        recipes: A folder of recipes. One that fits the task is run in place of planning.
        untrusted: Names of tools whose results strangers can write, such as mail. The planner
            never sees those, and a write whose arguments come from them waits for a person's yes.
        allow_untrusted: The arguments that may come from them unasked: `{"send_email": ["body"]}`.
        models: Other models by role: `planner`, `chooser`, `worker`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `replan`, `chooser`, `confirm`, `worker`,
            `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each program. Needs a checkpointer.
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
        A graph whose input is `task` or `messages`, and optionally `saved_plan` (source to run in
        place of planning) or `recipe` (the name of one to run), `inputs` (a dict for either) and
        `dry_run` (list the writes, and make none) and `files` (paths or uploads for its programs).
        Its output has `answer`, `output`, `plan`, `steps`, `results`, `changes` (the writes),
        `usage`, `stop_reason`, `messages`, `rounds` and `files` (those that it wrote).
    """
    at_least(1, max_rounds=max_rounds)
    on_offer = None if recipes is None else Recipes(recipes)

    async def planner(state: ProgramState, run: Run) -> Update:
        now = run.turn.get("now") or datetime.now().astimezone().isoformat()
        trust = trust_to_start_with(state, run)
        fixed: Update = {"_now": now, "_reads": early_reads(run), "_trust": trust}
        tools, saved = own_tools(run.tools), str(run.given.get("saved_plan", ""))
        fixed["_lookups"] = await run.driver.offload(lambda: lookup_names(tools, saved))
        state = {**state, **fixed}  # type: ignore[typeddict-item]
        fixed |= as_turn_starts(state, run) | opening(state, run)
        state = without_stale_variables(state)
        planned: Update
        if program := await recipe_for(on_offer, state, planners_run(state, run)):
            planned = {"plan": program}
        elif "saved_plan" in run.given:
            source = run.given["saved_plan"]
            planned = {"plan": await run.driver.offload(lambda: checked(source, state, run))}
        else:
            planned = await unless_unsafe(await write_program(state, run), on_offer, state, run)
        return with_program_noted(state, run, fixed | planned)

    async def replan(state: ProgramState, run: Run) -> Update:
        try:
            planned = await unless_unsafe(await write_program(state, run), on_offer, state, run)
            return with_program_noted(state, run, planned)
        except (PlanError, ReplyError):  # Calls have been made, and the user must hear of them.
            return {"stop_reason": "failed"}

    def after_planning(state: ProgramState) -> Literal["tool", "solver"]:
        return "solver" if state["answer"] else "tool"

    def after_running(state: ProgramState) -> Literal["tool", "replan", "solver"]:
        if state.get("_unfinished"):
            return "tool"
        # A saved program is never rewritten, and no program works around a person's "no".
        is_over = _has_answer(state) or is_saved(state) or _was_rejected(state)
        return "solver" if is_over or len(state["rounds"]) >= max_rounds else "replan"

    worker = WORKER.with_parts(examples=())
    prompts = [PLANNER, REPLANNER, CHOOSER, CONFIRM, worker, SOLVER]
    graph = Blueprint(
        "program",
        prompts,
        state=ProgramState,
        input=ProgramInput,
        model_calls=MODEL_CALLS,
        call_style="code",
    )
    graph.take_files = take_files
    graph.add("planner", planner, then=after_planning)
    graph.add("tool", run_program, then=after_running, review=_review)
    graph.add("replan", replan, then=after_planning)
    graph.add("solver", _solve)
    setup = graph.set_up(model, tools, options)
    if on_offer:
        functions = Functions(own_tools(setup.tools), (), can_ask=True)
        functions.has_files = "files" not in setup.custom_hints
        on_offer.usable(functions)
    if not (isinstance(review_changes, bool) or callable(review_changes)):
        raise ConfigError("review_changes must be True, False or a function of the changes.")
    setup.review_changes = review_changes
    setup.trust = checked_trust(untrusted, allow_untrusted, setup.tools)
    return Builder(graph, setup).build()


async def _solve(state: ProgramState, run: Run) -> Update:
    return await _answer(state, run) | mark_if_trusted(state, run) | written_files(state, run)


async def _answer(state: ProgramState, run: Run) -> Update:
    """Pass on the program's answer, or have the solver write one from the report of the run."""
    last = [step for step in state["steps"] if step["round"] == len(state["rounds"])]
    if state["answer"] or (_has_answer(state) and not is_overruled(last, state["results"])):
        output = {} if state["output"] is None else {"output": state["output"]}
        return {"answer": state["answer"]} | output
    has_failed = any(one["error"] for one in state["rounds"])
    is_plain = _has_answer(state) or _is_reviewed(state) or has_failed
    # A saved program may run where there is no model, so it needs one only to word what it printed.
    if "recipe" in run.given or (is_saved(state) and is_plain):
        return _answer_without_model(state, run)
    try:
        solvers_run = with_programs(state, screened_run(state, run))
        update = await answer(solvers_run, SOLVER, progress=_report(state, run).whole())
    except BudgetExceeded:
        text = f"The budget ran out before there was an answer.{_report(state, run).in_brief()}"
        return {"answer": text, "stop_reason": "budget"}
    if state["stop_reason"] or _has_answer(state):
        return update
    if not (is_saved(state) or _was_rejected(state)):
        return update | {"stop_reason": "budget"}
    return update | ({"stop_reason": "failed"} if state["rounds"][-1]["error"] else {})


def _answer_without_model(state: ProgramState, run: Run) -> Update:
    """Say what was done, for a recipe or a saved program whose own answer is missing or stale."""
    name = run.given.get("recipe", "The program")
    error = state["rounds"][-1]["error"] if state["rounds"] else None
    found = _report(state, run).in_brief()
    if _is_reviewed(state) and not error:
        return {"answer": f"{name} ran, with some changes left out. {what_was_done(run)}"}
    if _has_answer(state):
        return {"answer": f"{name} ran, and a person changed a call.{found}"}
    text = f"{name} did not finish. {error or ''}".rstrip() + found
    return {"answer": text, "stop_reason": state["stop_reason"] or "failed"}


def _report(state: ProgramState, run: Run) -> Report:
    return Report(state["rounds"], state["steps"], state["results"], functions_of(state, run))


def _has_answer(state: ProgramState) -> bool:
    return bool(state["answer"]) or any("answered" in one for one in state["rounds"])


def _is_reviewed(state: ProgramState) -> bool:
    """Whether a review has left out a write, or refused the rest."""
    is_refused = any("refused" in one for one in state["rounds"][-1:])
    return is_refused or any("placeholder" in result for result in state["results"].values())


def _was_rejected(state: ProgramState) -> bool:
    return any(result["status"] == "rejected" for result in state["results"].values())


async def _review(state: ProgramState, run: Run) -> Update:
    def read(decision: Any) -> Update:
        match decision:
            case {"type": "approve"}:
                return {}
            case {"type": "edit", "plan": source}:
                return {"plan": checked(source, state, run)}
            case {"type": "reject"}:
                return plan_rejected(decision)
        raise InputError(
            'A decision is {"type": "approve"}, {"type": "edit", "plan": source} '
            'or {"type": "reject"}.'
        )

    if state.get("_unfinished"):  # This program was reviewed before its first stage.
        return {}
    writes = writers_in(programs_of(state, run, state["plan"]))
    request = {"plan": state["plan"], "writes": writes}
    # Checking an edited program blocks, so it is kept off the event loop.
    return await run.driver.offload(lambda: ask_review(request, "plan", read))
