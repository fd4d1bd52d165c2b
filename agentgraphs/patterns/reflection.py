"""Reflection, after Self-Refine (Madaan et al., 2023).

    draft -> critic <-> revise
               `-> solver

A draft is criticised and revised until the critic is content. The reviser sees every earlier
draft with its critique, so it does not bring back a fault that it has fixed.
"""

from collections.abc import Iterable
from typing import Annotated, Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.replies import read_whole
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import APPENDED, Input, Output, State, Update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.shared.judge import (
    Attempt,
    Evaluator,
    best_attempt,
    check_evaluator,
    judge,
    read_score,
    whole_verdict,
)
from agentgraphs.patterns.small.judging import SMALL_REFLECTION

WRITER = Prompt(
    "writer",
    system="Do the task, in the user's language. Reply with the finished work alone, and invent "
    "no facts.",
    user="{task}",
    output=read_whole,
)
CRITIC = Prompt(
    "critic",
    system="Check the draft against everything that the task asks, and for errors and invented "
    "facts. Reply with 'Critique:' and exactly what must change, then 'Score:' from 0 to 10, "
    "then 'Verdict: pass' if nothing must change or else 'Verdict: fail'. Taste is no reason to "
    "fail it. Do not rewrite the draft.",
    user="Task: {task}\n\nDraft:\n{answer}",
    output=read_score,
    salvage=whole_verdict,
)
REVISER = Prompt(
    "reviser",
    role="writer",
    system="Rewrite the last draft so that it meets the task and every critique. "
    "Reply with the new draft alone.",
    user="Task: {task}\n\n{drafts}\n\nWrite the new draft.",
    output=read_whole,
)


class ReflectionOutput(Output):
    attempts: Annotated[list[Attempt], APPENDED]


class ReflectionState(State, ReflectionOutput):
    _draft: str
    """A draft that the critic has yet to see."""


def create_reflection(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    evaluator: Evaluator | None = None,
    max_drafts: int = 3,
    **options: Unpack[Options],
) -> Graph[Input, ReflectionOutput]:
    """Build a Reflection graph, which drafts, critiques and revises until a draft passes.

    Choose it for writing or code that must meet stated requirements and needs no tools.

    Example:
        ```python
        from agentgraphs import create_reflection

        graph = create_reflection("local", max_drafts=2)
        output = graph.invoke({"task": "Invite Ben to tea. Say where and when."})
        print(output["answer"], len(output["attempts"]))
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Ignored: this pattern calls no tools.
        evaluator: A function that scores a draft. By default the model is the critic.
        max_drafts: The most drafts, the first included.
        models: Other models by role: `writer`, `critic`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `writer`, `critic`, `reviser`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `writer`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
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
        `attempts` (each draft, with its score and critique).
    """
    at_least(1, max_drafts=max_drafts)
    check_evaluator(evaluator)

    async def draft(state: ReflectionState, run: Run) -> Update:
        return {"_draft": await ask(run, WRITER)}

    async def critic(state: ReflectionState, run: Run) -> Update:
        verdict = await judge(run, evaluator, state["_draft"], prompt=CRITIC)
        return {"attempts": [{"answer": state["_draft"], **verdict}], "_draft": ""}

    async def revise(state: ReflectionState, run: Run) -> Update:
        drafts = "\n\n".join(
            f"Draft:\n{attempt['answer']}\nCritique: {attempt['feedback'] or 'It did not pass.'}"
            for attempt in state["attempts"]
        )
        return {"_draft": await ask(run, REVISER, drafts=drafts)}

    async def solver(state: ReflectionState, run: Run) -> Update:
        # If the budget ran out before the critic saw the last draft, use it: the others all failed.
        if state["_draft"]:
            return {"answer": state["_draft"]}
        best = best_attempt(state["attempts"])
        return {"answer": best["answer"]} if best else await answer_from_results(state, run)

    def after_critic(state: ReflectionState) -> Literal["revise", "solver"]:
        attempts = state["attempts"]
        return "solver" if attempts[-1]["passed"] or len(attempts) == max_drafts else "revise"

    prompts = SMALL_REFLECTION.apply(WRITER, CRITIC, REVISER)
    graph = Blueprint("reflection", prompts, state=ReflectionState)
    graph.add("draft", draft, then="critic")
    graph.add("critic", critic, then=after_critic)
    graph.add("revise", revise, then="critic")
    graph.add("solver", solver)
    return graph.compile(model, (), options)
