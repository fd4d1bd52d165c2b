"""ReAct: reasoning and acting in turns (Yao et al., 2022).

    agent <-> tool
      `-> solver

The model thinks, acts and sees the result, and each turn's prompt holds all the turns before it.
It acts through native tool calls if it has them, and otherwise in Thought/Action text.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from typing_extensions import TypedDict

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer_from_results
from agentgraphs.core.model.ask import converse
from agentgraphs.core.model.complete import has_tool_calls
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.native_calls import as_record, declare
from agentgraphs.core.model.profiles import FULL_ANSWER, is_small
from agentgraphs.core.model.reply import Reply
from agentgraphs.core.prompt.evidence import DATA_NOTICE, observation, one_by_one
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.prompt.unfinished import MARK_ANSWER, unmarked
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import APPENDED, Input, Output, State, Step, Update, next_ids, pending
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.failures import not_made
from agentgraphs.core.tool.steps import call_all, ended
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.shared.actions import read_action, read_native, whole_action
from agentgraphs.patterns.shared.react_text import STOP, write_observation
from agentgraphs.patterns.small.episodes import small_react
from agentgraphs.plan.planning import review_plan
from agentgraphs.plan.write import write_plan

AGENT = Prompt(
    "agent",
    system="Do the task with the tools, and change only what it asks for. {thinking}Make "
    f"independent calls together. When you are done, reply to the user. {FULL_ANSWER} "
    f"{DATA_NOTICE}",
    user="{task}",
    grows=True,
    answers=True,
)
TEXT_AGENT = Prompt(
    "text_agent",
    role="agent",
    system=f"""\
Do the task one action at a time, and change only what it asks for. Reply in this form, then wait \
for the observation:
{{thinking}}Action: tool[input]
Name the arguments if there are several: tool[a=1, b="x"]. When you are done, write 'Answer:' and \
your answer to the user in place of an action. {FULL_ANSWER} {DATA_NOTICE} The tools:
{{tools}}""",
    user="Task: {task}",
    stop=STOP,
    grows=True,
    salvage=whole_action,
    answers=True,
)
NO_ACTION = "That holds no action. Write 'Action: tool[input]' or 'Action: finish[answer]'."
REPEATED = "\nYou made this call before, with the same result. Try another, or give your answer."


class Exchange(TypedDict):
    """One of the model's replies, as the fields of its message, and the steps that it asked for."""

    reply: dict[str, Any]
    step_ids: list[str]


class ReActState(State):
    _exchanges: Annotated[list[Exchange], APPENDED]


def create_react(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    act_only: bool = False,
    max_repeats: int = 3,
    **options: Unpack[Options],
) -> Graph[Input, Output]:
    """Build a ReAct agent, which thinks, calls a tool and reads the result until it can answer.

    Choose it when each step depends on what the last one found. Every turn costs a model call.

    Example:
        ```python
        from agentgraphs import create_react
        from agentgraphs.tools import calculator

        graph = create_react("local", [calculator])
        output = graph.invoke({"task": "What is 41 to the power 0.43?"})
        print(output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Functions, LangChain or MCP tools, or other graphs.
        act_only: Ask for actions alone, with no thoughts.
        max_repeats: Stop after this many turns in a row that only repeat calls and results.
        models: Other models by role: `agent`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `text_agent`, `agent`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `text_agent`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        review_plan: Pause for a person to review each turn's calls. Needs a checkpointer.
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
    at_least(1, max_repeats=max_repeats)

    async def agent(state: ReActState, run: Run) -> Update:
        repeats = _repeated_steps(state)
        latest = [exchange["step_ids"] for exchange in state["_exchanges"][-max_repeats:]]
        if len(latest) == max_repeats and all(repeats.issuperset(ids) for ids in latest):
            return {"stop_reason": "budget"}
        native = not run.tools or await has_tool_calls(run, "agent")
        return await (_act_natively if native else _act_in_text)(state, run, repeats, act_only)

    async def tool(state: ReActState, run: Run) -> Update:
        return await call_all(run, pending(state), after=state["steps"])

    async def solver(state: ReActState, run: Run) -> Update:
        said = (
            {"answer": state["answer"]}
            if state["answer"]
            else await answer_from_results(state, run)
        )
        return said | {"plan": write_plan(state["steps"])}

    def after_agent(state: ReActState) -> Literal["tool", "agent", "solver"]:
        idle = [not exchange["step_ids"] for exchange in state["_exchanges"][-2:]]
        if state["answer"] or idle == [True, True]:
            return "solver"
        return "agent" if idle[-1] else "tool"

    prompts = small_react(thoughts=not act_only).apply(TEXT_AGENT, AGENT)
    graph = Blueprint("react", prompts, state=ReActState, model_calls=25, calls_natively=True)
    graph.add("agent", agent, then=after_agent)
    graph.add("tool", tool, then="agent", review=review_plan)
    graph.add("solver", solver)
    return graph.compile(model, tools, options)


async def _act_natively(state: ReActState, run: Run, repeats: set[str], act_only: bool) -> Update:
    thinking = (
        "" if act_only else "Before you call a tool, say in a sentence what you know and need. "
    )
    thinking += MARK_ANSWER if run.answer_stream else ""
    write = partial(_messages, state, run, repeats, AGENT, thinking)
    read = partial(read_native, toolbox=run.tools)
    reply: Reply = await converse(run, AGENT, write, read, tools=declare(run.tools))
    if not reply.calls:
        return {"answer": unmarked(reply.text) if run.answer_stream else reply.text}
    ids = next_ids(state["steps"], len(reply.calls))
    return _record_turn(state, as_record(reply.message, ids), reply.text, reply.calls)


async def _act_in_text(state: ReActState, run: Run, repeats: set[str], act_only: bool) -> Update:
    thinking = "" if act_only else "Thought: what you know and need\n"
    write = partial(_messages, state, run, repeats, TEXT_AGENT, thinking)
    # After a repeated call, sample: temperature 0 would repeat it again.
    is_looping = any(repeats.intersection(last["step_ids"]) for last in state["_exchanges"][-1:])
    prompt = replace(TEXT_AGENT, varied=is_looping)
    action = await converse(run, prompt, write, lambda reply: read_action(reply.text, run.tools))
    if action.answer:
        return {"answer": action.answer}
    calls = (
        [{"name": action.tool, "args": action.args, "error": action.error}] if action.tool else []
    )
    return _record_turn(state, {"content": action.text or "(empty)"}, action.thought, calls)


def _record_turn(
    state: ReActState, reply: dict[str, Any], thought: str, calls: list[dict[str, Any]]
) -> Update:
    """Put a reply on record. A call that cannot be read fails at once, for the model to see."""
    ids = next_ids(state["steps"], len(calls))
    steps = [
        Step(id=step_id, purpose=thought, tool=call["name"], args=call["args"], after=[])
        for step_id, call in zip(ids, calls, strict=True)
    ]
    failed = {
        step["id"]: ended(step, not_made(call["error"], "failed"))["result"]
        for step, call in zip(steps, calls, strict=True)
        if call.get("error")
    }
    return {"steps": steps, "results": failed, "_exchanges": [Exchange(reply=reply, step_ids=ids)]}


async def _messages(
    state: ReActState, run: Run, repeats: set[str], prompt: Prompt[str], thinking: str, room: int
) -> list[BaseMessage]:
    """The prompt and the turns so far: each reply, followed by what really came of it."""
    seen = {
        step_id: text + (REPEATED if step_id in repeats else "")
        for step_id, text in one_by_one(state["results"], room, steady=True).items()
    }
    messages = await write_messages(run, prompt, {"thinking": thinking}, room)
    reminder = run.task if await is_small(run, prompt.role) else None
    for exchange in state["_exchanges"]:
        reply = AIMessage(**exchange["reply"])
        outcomes = [
            seen.get(step_id, "A person removed this call.") for step_id in exchange["step_ids"]
        ]
        messages.append(reply)
        if reply.tool_calls:
            pairs = zip(reply.tool_calls, outcomes, strict=True)
            messages += [ToolMessage(text, tool_call_id=call["id"]) for call, text in pairs]
        else:
            said = write_observation(outcomes[0], reminder) if outcomes else NO_ACTION
            messages.append(HumanMessage(said))
    return messages


def _repeated_steps(state: ReActState) -> set[str]:
    """The steps that made an earlier step's call and got its result."""
    first: dict[tuple[str, str], str] = {}
    for step in state["steps"]:
        call = as_text([step["tool"], step["args"]])
        first.setdefault((call, observation(state["results"][step["id"]])), step["id"])
    return state["results"].keys() - first.values()
