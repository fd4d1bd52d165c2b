"""Reflexion: learning from failure in words (Shinn et al., 2023).

    recall -> actor -> evaluate -> solver
                ^- reflect <-'

An actor makes a whole attempt and an evaluator judges it. A failure becomes a written lesson,
and the next attempt starts afresh with nothing but the task and the latest lessons.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Unpack

from langchain_core.runnables import Runnable

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.model.citations import CITE_NOTICE
from agentgraphs.core.prompt.evidence import DATA_NOTICE, Evidence, as_data
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Input, Output, State, Step, Update
from agentgraphs.core.text import as_text, describe
from agentgraphs.core.tool.agents import delegate
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError, PlanError, ReplyError, ToolError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.react import create_react
from agentgraphs.patterns.reflexion.store import LessonStore
from agentgraphs.patterns.shared.judge import (
    JUDGE,
    Attempt,
    Evaluator,
    Verdict,
    best_attempt,
    check_evaluator,
    judge,
)
from agentgraphs.patterns.shared.lessons import REFLECTOR, latest, learn, show_lessons
from agentgraphs.patterns.small.judging import SMALL_REFLEXION
from agentgraphs.plan.references import rename_steps
from agentgraphs.plan.write import write_plan


class ReflexionOutput(Output):
    attempts: list[Attempt]
    lessons: list[str]
    """The memory: what the next attempt would be told."""


class ReflexionState(State, ReflexionOutput):
    _answer: str
    """The latest attempt's answer, or with `_error` why it has none."""
    _error: str
    _first_step: int
    """Where the latest attempt's calls start in `steps`."""


def create_reflexion(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    actor: Runnable[Any, Any] | None = None,
    evaluator: Evaluator | None = None,
    max_trials: int = 3,
    max_lessons: int = 3,
    show_last_attempt: bool = False,
    namespace: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Graph[Input, ReflexionOutput]:
    """Build a Reflexion agent, which tries a task, learns from a failure and tries again.

    Choose it when you can check an answer, as with tests. Each attempt starts afresh and may call
    the same tools again, so each tool must be read-only, in `approve_tools` or declared safe to
    repeat. The best attempt gives the answer.

    Example:
        ```python
        from agentgraphs import create_reflexion
        from agentgraphs.tools import calculator

        graph = create_reflexion("local", [calculator], max_trials=2)
        output = graph.invoke({"task": "How many hours are there in 3 weeks?"})
        print(output["answer"], output["lessons"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs, for the default actor.
        actor: The graph or runnable that makes each attempt. By default, ReAct with `tools`.
        evaluator: A function that scores an answer. By default the model judges.
        max_trials: The most attempts.
        max_lessons: How many of the latest lessons the actor is told.
        show_last_attempt: Also show the actor its last answer and the feedback on it.
        namespace: Where in the store to keep lessons, so that they last across threads.
        models: Other models by role: `reflector`, `judge`, `solver`, `actor`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `reflector`, `judge`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `reflector`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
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
        store: A LangGraph store. Lessons are kept in it only if you name a `namespace`.
        name: The graph's name, in traces and as another graph's tool.
        description: What a planner is told of this graph when it is a tool.

    Returns:
        A graph whose input is `task` or `messages`. Its output has `answer`, `output`, `plan`,
        `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and `messages`, and also
        `attempts` (each answer, with its score) and `lessons`.
    """
    at_least(1, max_trials=max_trials, max_lessons=max_lessons)
    check_evaluator(evaluator)
    if not isinstance(actor, Runnable | None):
        raise ConfigError(f"actor must be a graph, such as create_rewoo(...), not {actor!r}.")
    # Lessons can quote a user's task and results, so only the caller can say who may share them.
    lasting = None if namespace is None else LessonStore(namespace, max_lessons)

    async def recall(state: ReflexionState, run: Run) -> Update:
        return {"lessons": await lasting.read(run) if lasting else []}

    async def act(state: ReflexionState, run: Run) -> Update:
        agent = actor or run.setup.agent(create_react, "actor")
        last = _show(state["attempts"][-1]) if show_last_attempt and state["attempts"] else ""
        brief = run.history + last + show_lessons(state["lessons"]) + run.task
        fresh = {"_answer": "", "_error": "", "_first_step": len(state["steps"])}
        try:
            output = await delegate(run, agent, f"{CITE_NOTICE}\n\n{brief}" if run.cites else brief)
        except (PlanError, ReplyError, ToolError) as error:
            return fresh | {"_error": describe(error)}
        update = fresh | _renumbered(output, after=len(state["steps"]))
        if output["stop_reason"] == "rejected":
            return update | {"stop_reason": "rejected", "answer": output["answer"]}
        return update if run.meter.exhausted else update | {"_answer": as_text(output["answer"])}

    async def evaluate(state: ReflexionState, run: Run) -> Update:
        answer = state["_answer"]
        verdict = Verdict(value=0.0, passed=False, feedback=state["_error"] or "It gave no answer.")
        if answer:
            verdict = await judge(run, evaluator, answer, _latest_steps(state), state["results"])
        return {"attempts": [*state["attempts"], {"answer": answer, **verdict}]}

    async def reflect(state: ReflexionState, run: Run) -> Update:
        *earlier, failed = state["attempts"]
        seen = Evidence.of(_latest_steps(state), state["results"], run.tools)
        lesson = await learn(run, failed["answer"], failed["feedback"], seen, state["lessons"])
        if lasting:
            await lasting.add(run, lesson)
        return {
            "attempts": [*earlier, {**failed, "lesson": lesson}],
            "lessons": latest([*state["lessons"], lesson], max_lessons),
        }

    async def solver(state: ReflexionState, run: Run) -> Update:
        best = best_attempt(state["attempts"])
        # If the budget ran out before the last answer was judged, prefer it to one that scored 0.
        answer = best and (best["passed"] or best["value"] > 0) and best["answer"]
        answer = answer or state["_answer"] or (best and best["answer"])
        said = {"answer": answer} if answer else await answer_from_results(state, run)
        return said | {"plan": write_plan(state["steps"])}

    def after_evaluating(state: ReflexionState) -> Literal["reflect", "solver"]:
        has_reader = lasting or len(state["attempts"]) < max_trials
        return "reflect" if has_reader and not state["attempts"][-1]["passed"] else "solver"

    def after_reflecting(state: ReflexionState) -> Literal["actor", "solver"]:
        return "actor" if len(state["attempts"]) < max_trials else "solver"

    prompts = SMALL_REFLEXION.apply(REFLECTOR, JUDGE)
    agents = [actor] if actor else []
    graph = Blueprint(
        "reflexion",
        prompts,
        state=ReflexionState,
        roles=["actor"],
        agents=agents,
        calls_natively=True,
        repeats_calls=True,
    )
    graph.add("recall", recall, then="actor")
    graph.add("actor", act, then="evaluate")
    graph.add("evaluate", evaluate, then=after_evaluating)
    graph.add("reflect", reflect, then=after_reflecting)
    graph.add("solver", solver)
    return graph.compile(model, tools, options)


def _latest_steps(state: ReflexionState) -> list[Step]:
    return state["steps"][state["_first_step"] :]


def _show(attempt: Attempt) -> str:
    return (
        f"Your last answer failed:\n{attempt['answer']}\n"
        f"{DATA_NOTICE} The feedback:\n{as_data(attempt['feedback'])}\n\n"
    )


def _renumbered(output: dict[str, Any], after: int) -> Update:
    """An actor's calls, with ids that follow those of earlier attempts."""
    steps = [step for step in output["steps"] if step["id"] in output["results"]]
    ids = {step["id"]: f"E{number}" for number, step in enumerate(steps, after + 1)}
    return {
        "steps": [
            rename_steps(step, lambda old: ids.get(old, old))
            | {"id": ids[step["id"]], "after": [ids.get(old, old) for old in step["after"]]}
            for step in steps
        ],
        "results": {new: output["results"][old] for old, new in ids.items()},
    }
