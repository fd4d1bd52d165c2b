"""HuggingGPT: a language model that directs experts (Shen et al., 2023).

    planner -> tool (select an expert, then call it) -> solver

The plan names kinds of task, not tools. Where a kind has several experts, a call of its own picks
one by description. Files pass between steps by reference, and the language model never sees them.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

from langgraph.channels import EphemeralValue

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.graph.builder import Builder
from agentgraphs.core.model.answer import answer
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import outcome_of, task_name
from agentgraphs.core.state import Outcome, Output, PlanInput, State, Step, Update, pending
from agentgraphs.core.tool.call import WORKER, call_tool
from agentgraphs.core.tool.direct import with_direct_answer
from agentgraphs.core.tool.order import with_aliases
from agentgraphs.core.tool.steps import as_update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.hugginggpt.experts import Kind, kinds_and_experts, kinds_of, working_in
from agentgraphs.patterns.hugginggpt.prompts import PLANNER, SELECTOR, SOLVER
from agentgraphs.patterns.hugginggpt.selection import chosen, select
from agentgraphs.patterns.hugginggpt.typed_plans import check_types, list_files, list_kinds
from agentgraphs.patterns.hugginggpt.workspace import Workspace, is_file_type
from agentgraphs.patterns.small import typed_plans
from agentgraphs.plan.order import by_depth, dependencies
from agentgraphs.plan.parse import read_plan
from agentgraphs.plan.planning import (
    order_notice,
    plan_update,
    planner_values,
    review_plan,
    scope_of,
)
from agentgraphs.plan.scheduler import Schedule
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan


class FilesInput(PlanInput, total=False):
    """A task, with the files that it is about: paths or base64 `data:` URLs."""

    files: Annotated[list[str] | dict[str, str], EphemeralValue]


class ExpertOutput(Output):
    experts: dict[str, str]
    """The expert that was chosen for each step."""
    made_files: list[str]


class ExpertState(State, ExpertOutput):
    _files: dict[str, str]
    """Where each of the caller's files is kept, by its name in `#input.NAME`."""


def create_hugginggpt(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    read_from: Sequence[str | os.PathLike[str]] | None = None,
    work_folder: str | os.PathLike[str] | None = None,
    shortlist: int = 10,
    **options: Unpack[Options],
) -> Graph[FilesInput, ExpertOutput]:
    """Build a HuggingGPT agent, which splits a task among experts and passes files between them.

    Choose it for work on images, audio or other files, or when several tools do the same kind of
    job and the model should pick one.

    Example:
        ```python
        from agentgraphs import create_hugginggpt
        from agentgraphs.tools import calculator

        graph = create_hugginggpt("local", [calculator])
        output = graph.invoke({"task": "What is 17 * 23?"})
        print(output["answer"], output["experts"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: `Expert`s, such as those of `vision_experts()`, and plain tools.
        read_from: The folders or files that the input's `files` may name. By default, those in the
            environment variable AGENTGRAPHS_FILES.
        work_folder: Where each turn makes a folder for its files. By default, the temporary one.
        shortlist: How many experts of one kind are considered, in the order given.
        models: Other models by role: `planner`, `selector`, `solver`, `worker`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `selector`, `solver`, `worker`, `formatter`.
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
        A graph whose input is `task` or `messages`, and optionally `files` (paths or `data:` URLs),
        `saved_plan` (steps to run in place of planning) and `inputs` (values for `#input.NAME`).
        Its output has `answer`, `output`, `plan`, `steps`, `results`, `changes` (the writes),
        `usage`, `stop_reason` and `messages`, and also `experts` (the one chosen for each step) and
        `made_files` (their paths).
    """
    at_least(1, shortlist=shortlist)
    places = [read_from] if isinstance(read_from, str | os.PathLike) else read_from
    readable = None if places is None else [_existing("read_from", place) for place in places]
    parent = None if work_folder is None else _existing("work_folder", work_folder)

    async def workspace(run: Run) -> Workspace:
        return await run.driver.offload(partial(Workspace, parent, run.turn["id"]))

    async def discard(run: Run, files: dict[str, str]) -> None:
        await run.driver.offload(partial((await workspace(run)).discard, files))

    async def planner(state: ExpertState, run: Run) -> Update:
        receive = partial((await workspace(run)).receive, _given_files(state, run), readable)
        files = await run.driver.offload(receive)
        try:
            return await plan(state, run, files)
        except Exception:
            await discard(run, files)
            raise

    async def plan(state: ExpertState, run: Run, files: dict[str, str]) -> Update:
        if both := files.keys() & scope_of(state, run).inputs:
            raise InputError(f"{min(both)!r} names both a file and an input.")
        kinds = kinds_of(run.tools)
        scope = _scope(state, run, kinds, files)
        if "saved_plan" in run.given:
            steps = _check(state, run, files, run.given["saved_plan"])
        else:
            reading = PLANNER.giving(lambda text: check_types(read_plan(text, scope), kinds, files))
            values = planner_values(run, "rewoo")
            values.update(
                tools=list_kinds(kinds) + order_notice(run, "rewoo"), files=list_files(files)
            )
            steps = await ask(run, reading, **values)
        return plan_update(steps, scope, "rewoo") | {"_files": files}

    async def review(state: ExpertState, run: Run) -> Update:
        update = await review_plan(state, run, partial(_check, state, run, state["_files"]))
        if update.get("stop_reason"):
            await discard(run, state["_files"])
        return update

    async def tool(state: ExpertState, run: Run) -> Update:
        space, files = await workspace(run), state["_files"]
        await run.driver.offload(partial(space.restore, files, _given_files(state, run), readable))
        toolbox = working_in(space, run.tools)
        kinds, steps = kinds_and_experts(run.tools), by_depth(pending(state))
        offered = {step["id"]: kinds[step["tool"]].experts[:shortlist] for step in steps}

        async def call(run: Run, step: Step, args: dict[str, Any]) -> Outcome:
            name = offered[step["id"]][0].name
            if step["id"] in choices:
                name = chosen(await outcome_of(run, choices[step["id"]]))
            return await call_tool(run, name, args, toolbox)

        # Every selection starts at once, and a step waits only for its own.
        behind = {name: [expert.name for expert in kind.experts] for name, kind in kinds.items()}
        schedule = Schedule(with_aliases(_with_files(run, files), behind), state, call)
        choices = {
            step["id"]: schedule.tasks.add(
                task_name("select", step), partial(select, step, offered[step["id"]])
            )
            for step in steps
            if len(offered[step["id"]]) > 1
        }
        schedule.add_all(pending(state))
        records = await schedule.finish()
        await discard(run, files)
        update = as_update(steps, records[len(choices) :])
        experts = {id_: some[0].name for id_, some in offered.items() if id_ not in choices}
        experts |= {made["step"]: made["expert"] for made in records if "expert" in made}
        experts |= {edited["id"]: edited["tool"] for edited in update.get("steps", ())}
        return with_direct_answer(run, steps, update, dependencies) | {"experts": experts}

    async def solver(state: ExpertState, run: Run) -> Update:
        await discard(run, state["_files"])  # They are still there if no step ran.
        return await _reply(state, run)

    def after_planning(state: ExpertState) -> Literal["tool", "solver"]:
        return "tool" if state["steps"] else "solver"

    prompts = typed_plans.SMALL_HUGGINGGPT.apply(PLANNER, SELECTOR, SOLVER, WORKER)
    blueprint = Blueprint("hugginggpt", prompts, state=ExpertState, input=FilesInput)
    blueprint.add("planner", planner, then=after_planning)
    blueprint.add("tool", tool, then="solver", review=review)
    blueprint.add("solver", solver)
    setup = blueprint.set_up(model, tools, options)
    kinds_of(setup.tools)  # Experts that do not fit together are refused now, not in a run.
    return Builder(blueprint, setup).build()


async def _reply(state: ExpertState, run: Run) -> Update:
    """The model is told that a file was made. Its path is added here, as a model may garble it."""
    kinds, results = kinds_and_experts(run.tools), dict(state["results"])
    made: list[str] = []
    for step in state["steps"]:
        result, gives = results.get(step["id"]), kinds[step["tool"]].gives
        if result and result["status"] == "ok" and is_file_type(gives):
            made += result["value"] if "each" in step else [result["value"]]
            results[step["id"]] = {**result, "value": f"Done. The {gives} is attached."}
    update = await answer(run, SOLVER, results=Evidence.of(state["steps"], results, run.tools))
    if made and "output" not in update:
        update["answer"] += "\n\nFiles:\n" + "\n".join(f"- {path}" for path in made)
    return update | {"made_files": made}


def _check(state: State, run: Run, files: dict[str, str], steps: Any) -> list[Step]:
    kinds = kinds_and_experts(run.tools)
    return check_types(check_plan(steps, _scope(state, run, kinds, files)), kinds, files)


def _scope(state: State, run: Run, kinds: dict[str, Kind], files: dict[str, str]) -> Scope:
    schemas = {name: kind.tool.schema for name, kind in kinds.items()}
    reads = [name for name, kind in kinds.items() if all(e.read_only for e in kind.experts)]
    return replace(scope_of(state, _with_files(run, files)), tools=schemas, read_only=reads)


def _with_files(run: Run, files: dict[str, str]) -> Run:
    """The run, with the files among the inputs that a plan can refer to."""
    given = run.given | {"inputs": run.given.get("inputs", {}) | files}
    return replace(run, turn={**run.turn, "given": given})


def _given_files(state: State, run: Run) -> Any:
    """The input's `files`, or those embedded in the task's message. Links are never fetched."""
    return run.given.get("files") or [
        f"data:{block.get('mime_type')};base64,{block.get('base64')}"
        for message in state["messages"]
        if message.id == run.turn["message_id"]
        for block in message.content_blocks
        if block.get("base64")
    ]


def _existing(setting: str, place: Any) -> Path:
    if (
        not place
        or not isinstance(place, str | os.PathLike)
        or not Path(place).expanduser().exists()
    ):
        raise ConfigError(f"{setting} must name an existing path, not {place!r}.")
    return Path(place).expanduser().resolve()
