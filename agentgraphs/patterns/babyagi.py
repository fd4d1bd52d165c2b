"""BabyAGI: a task queue that extends itself (Nakajima, 2023).

    planner -> tool -> replan -> prioritise -> tool ...
                          `-> solver

Each round carries out the first task, creates new tasks from its result and reorders the queue.
Unlike the original, it never loses a task, stops after `max_rounds` and ends with an answer.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Literal, Unpack

from langchain_core.vectorstores import VectorStore

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.replies import whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Input, Output, Step, Update, pending
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError, PlanError, ReplyError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.plan_execute import default_executor
from agentgraphs.patterns.shared.agenda.brief import EXECUTOR
from agentgraphs.patterns.shared.agenda.executors import Agent, Team
from agentgraphs.patterns.shared.agenda.memory import Memory
from agentgraphs.patterns.shared.agenda.steps import (
    Agenda,
    AgendaState,
    all_outcomes,
    meaning,
    steps_taken,
    text_of,
    with_agenda,
    write_steps,
)
from agentgraphs.patterns.small.agendas import SMALL_BABYAGI

PLANNER = Prompt(
    "planner",
    system="List the first tasks that the objective needs, as few as you can. Whoever does a task "
    "sees the objective, and can look things up, decide and make many changes in that one task. "
    "Reply with short numbered lines alone, one a task. Plan no change that the objective does "
    "not ask for, and no task for the final reply.\n"
    "{executors}",
    user="Objective: {task}",
)
CREATOR = Prompt(
    "replan",
    role="planner",
    system="List any new tasks that the objective still needs, as numbered lines alone. Repeat "
    "no task that is done or waiting, and add none that goes beyond the objective or only "
    "writes the final reply. If none is needed, reply 'None'.\n"
    "{executors}",
    user="Objective: {task}\nDone:\n{results}\nWaiting:\n{queue}",
)
PRIORITISER = Prompt(
    "prioritise",
    role="planner",
    system="Put the tasks in the order in which they should be done. Reply with their ids alone.",
    user="Objective: {task}\n{queue}",
    salvage=whole_lines,
)


def create_babyagi(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    executor: Agent | None = None,
    first_task: str | None = None,
    max_rounds: int = 10,
    recall: int = 5,
    vector_store: VectorStore | None = None,
    **options: Unpack[Options],
) -> Graph[Input, Output]:
    """Build a BabyAGI agent, which works through a queue of tasks and adds to it as it goes.

    Choose it for an open-ended goal, where each result suggests what to do next. It answers when
    the queue is empty or the rounds are used up.

    Example:
        ```python
        from agentgraphs import create_babyagi
        from agentgraphs.tools import calculator

        graph = create_babyagi("local", [calculator], max_rounds=3)
        output = graph.invoke({"task": "Budget a picnic for 12 people at $7 each."})
        print(output["plan"], output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs, for the default executor.
        executor: The graph or runnable that does each task. By default, ReAct with `tools`.
        first_task: The task to start with. By default the planner lists the first few.
        max_rounds: The most tasks to carry out.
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
        prompts: Your own prompts by name: `planner`, `replan`, `prioritise`, `executor`, `solver`,
            `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each changed queue. Needs a checkpointer.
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
        `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and `messages`.
    """
    at_least(1, max_rounds=max_rounds)
    if first_task is not None and not (isinstance(first_task, str) and first_task.strip()):
        raise ConfigError(f"first_task must be some text, not {first_task!r}.")
    agenda = Agenda(Team(executor, default_executor), Memory(recall, vector_store))

    async def planner(state: AgendaState, run: Run) -> Update:
        read = partial(agenda.read, state, run)
        if first_task:
            return _enqueue(state, read(f"1. {' '.join(first_task.split())}"))
        tasks = await ask(run, PLANNER.giving(read), executors=await agenda.team.introduce(run))
        return _enqueue(state, tasks)

    async def create_tasks(state: AgendaState, run: Run) -> Update:
        tasks: list[Step] = []
        # When a failed write has emptied the queue, the model must see it and every skipped task.
        was_emptied = any(r["status"] == "skipped" for r in [*state["results"].values()][-1:])
        results = all_outcomes(state) if was_emptied else await agenda.recall(state, run, run.task)
        with suppress(PlanError, ReplyError):  # With no usable reply, the queue goes on as it is.
            tasks = await ask(
                run,
                CREATOR.giving(partial(agenda.read, state, run)),
                executors=await agenda.team.introduce(run),
                results=results,
                queue=write_steps(pending(state)) or "(none)",
            )
        update = _enqueue(state, tasks)
        is_cut_short = steps_taken(state) >= max_rounds and (update or pending(state))
        return update | ({"stop_reason": "budget"} if is_cut_short else {})

    async def prioritise(state: AgendaState, run: Run) -> Update:
        queue = pending(state)
        lines = "\n".join(f"{task['id']}: {text_of(task)}" for task in queue)
        ranked = await ask(run, PRIORITISER.giving(partial(_rank, queue)), queue=lines)
        return {} if ranked == queue else with_agenda(state, ranked)

    def after_planning(state: AgendaState) -> Literal["tool", "solver"]:
        return "tool" if pending(state) else "solver"

    def after_creating(state: AgendaState) -> Literal["prioritise", "tool", "solver"]:
        return "prioritise" if len(pending(state)) > 1 else after_planning(state)

    prompts = SMALL_BABYAGI.apply(PLANNER, CREATOR, PRIORITISER, EXECUTOR)
    graph = Blueprint(
        "babyagi",
        prompts,
        state=AgendaState,
        agents=agenda.team.agents,
        model_calls=30 * max_rounds,
        calls_natively=True,
    )
    graph.add("planner", planner, then=after_planning)
    graph.add("tool", agenda.do_next, then="replan", review=agenda.review)
    graph.add("replan", create_tasks, then=after_creating)
    graph.add("prioritise", prioritise, then="tool")
    graph.add("solver", agenda.solve)
    return graph.compile(model, tools, options)


def _enqueue(state: AgendaState, tasks: list[Step]) -> Update:
    """Add to the queue those tasks that are neither done nor waiting."""
    skipped = {key for key, result in state["results"].items() if result["status"] == "skipped"}
    known = {meaning(task): task for task in state["steps"] if task["id"] not in skipped}
    new = [task for task in tasks if known.setdefault(meaning(task), task) is task]
    return with_agenda(state, pending(state) + new) if new else {}


def _rank(queue: list[Step], reply: str) -> list[Step]:
    """The same tasks, in the order in which the reply names them. Those left out go last."""
    if not re.search(r"[^\W\d]", reply):
        reply = re.sub(r"\d+", r"E\g<0>", reply)

    def place(task: Step) -> int:
        by_id = re.search(rf"\b{task['id']}\b", reply, re.IGNORECASE)
        by_text = rf"(?<!\w){re.escape(meaning(task)[1])}\W*$"
        mention = by_id or re.search(by_text, reply, re.IGNORECASE | re.MULTILINE)
        return mention.start() if mention else len(reply)

    return sorted(queue, key=place)
