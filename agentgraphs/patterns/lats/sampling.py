"""Sampling one action that could follow a branch of calls, in a model call of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agentgraphs.core.model.ask import converse
from agentgraphs.core.model.complete import has_tool_calls
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.native_calls import declare
from agentgraphs.core.model.profiles import FULL_ANSWER, is_small
from agentgraphs.core.model.reply import Reply
from agentgraphs.core.prompt.evidence import DATA_NOTICE, Evidence, one_by_one
from agentgraphs.core.prompt.replies import has_leaked_call
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, Step
from agentgraphs.patterns.shared.actions import Action, read_action, read_native, whole_action
from agentgraphs.patterns.shared.react_text import STOP, write_observation
from agentgraphs.plan.write import write_call

SAMPLER = Prompt(
    "sampler",
    role="agent",
    system="Take the next step on the task: say in a sentence what you know and need, and call "
    f"one tool. If you have all that you need, reply to the user instead. {FULL_ANSWER}",
    user="{lessons}Task: {task}\nCalls so far:\n{results}",
    varied=True,
    answers=True,
)
TEXT_SAMPLER = Prompt(
    "text_sampler",
    role="agent",
    system=f"""\
Take the next step on the task, and then stop. Write two lines:
Thought: what you know and need
Action: tool[input]
Name the arguments if there are several: tool[a=1, b="x"]. If you have all that you need, write \
'Answer:' and your answer to the user in place of an action. {FULL_ANSWER} {DATA_NOTICE} The tools:
{{tools}}""",
    user="{lessons}Task: {task}",
    stop=STOP,
    salvage=whole_action,
    varied=True,
    answers=True,
)


async def sample_action(
    run: Run, steps: Sequence[Step], results: Mapping[str, Result], lessons: str
) -> Action:
    """A call or an answer. A reply that is neither is taken as an answer, to be judged."""
    if not run.tools or await has_tool_calls(run, "agent"):
        values = {"lessons": lessons, "results": Evidence.of(steps, results, run.tools)}
        write = partial(write_messages, run, SAMPLER, values)
        return await converse(run, SAMPLER, write, partial(_native, run), tools=declare(run.tools))

    reminder = run.task if await is_small(run, "agent") else None

    async def write_turns(room: int) -> list[BaseMessage]:
        messages = await write_messages(run, TEXT_SAMPLER, {"lessons": lessons}, room)
        seen = one_by_one({step["id"]: results[step["id"]] for step in steps}, room)
        for step in steps:
            call = write_call(step["tool"], step["args"])
            messages.append(AIMessage(f"Thought: {step['purpose']}\nAction: {call}"))
            messages.append(HumanMessage(write_observation(seen[step["id"]], reminder)))
        return messages

    return await converse(run, TEXT_SAMPLER, write_turns, partial(_written, run))


def _native(run: Run, reply: Reply) -> Action:
    if not (calls := read_native(reply, run.tools).calls):
        return Action(reply.text, "", answer=reply.text)
    call = calls[0]
    return Action(reply.text, reply.text, call["name"], call["args"], error=call.get("error"))


def _written(run: Run, reply: Reply) -> Action:
    action = read_action(reply.text, run.tools)
    if action.tool or action.answer:
        return action
    if has_leaked_call(action.thought):
        raise ValueError("Write the call as 'Action: tool[input]'.")
    return replace(action, answer=action.thought or None)
