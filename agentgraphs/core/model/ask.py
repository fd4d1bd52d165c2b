"""Asking a model: write the prompt, read the reply, and repair it if need be."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from agentgraphs.core.model.complete import PromptTooLong, complete, model_for
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.native_calls import as_record
from agentgraphs.core.model.profiles import room_for_evidence
from agentgraphs.core.model.reply import CUT_OFF, Reply
from agentgraphs.core.prompt.conversation import calls_as_text
from agentgraphs.core.prompt.evidence import noting_cuts
from agentgraphs.core.prompt.media import attach
from agentgraphs.core.prompt.replies import (
    Schema,
    is_schema,
    read_whole,
    reader_for,
)
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.prompt.unfinished import answer_so_far
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import describe, shorten
from agentgraphs.errors import PlanError, ReplyError

T = TypeVar("T")

REPAIRS = 2
LEAST_ROOM = 1_000

Writer = Callable[[int], Awaitable[list[BaseMessage]]]
"""A function that builds a prompt's messages, given how many characters evidence may take."""


async def ask(run: Run, prompt: Prompt[T], /, *, final: bool = False, **values: Any) -> T:
    """Ask a model. `values` fill the placeholders; `{task}` and `{tools}` fill themselves.

    A `final` call may use the call that the budget keeps back for the answer.
    """
    schema = cast(Schema, prompt.output) if is_schema(prompt.output) else None
    read: Any = reader_for(schema) if schema else prompt.output or read_whole
    if schema:
        prompt = replace(prompt, partial=False, salvage=None, answers=False)
    write = partial(write_messages, run, prompt, values, schema=schema)
    found = await converse(
        run, prompt, write, lambda reply: read(reply.text), schema=schema, final=final
    )
    return cast(T, found)


async def converse(
    run: Run, prompt: Prompt[Any], write: Writer, read: Callable[[Reply], T], **how: Any
) -> T:
    """Call a model until `read` accepts its reply, sending each error back for a repair.

    A cut-off reply is read only as far as the prompt allows. `how` is passed to `complete`.
    """
    repair: list[BaseMessage] = []
    if prompt.answers and run.answer_stream and run.answer_stream.is_heard and _is_last_word(run):
        is_marked = prompt.output is not None or not how.get("final")
        so_far = prompt.so_far or partial(answer_so_far, is_marked=is_marked)
        how["listener"] = partial(run.answer_stream.listen, prompt.role, so_far)
    for repairs_left in range(REPAIRS, -1, -1):
        reply = await send(run, prompt, write, repair, **how)
        if reply.is_refused:
            raise ReplyError(f"The {prompt.role} gave no usable reply: {reply.fault}")
        try:
            # Parsing may block, as when a program is checked in the sandbox.
            return await run.driver.offload(partial(read, _whole_part(reply, prompt)))
        except (ValueError, PlanError) as error:
            problem = reply.fault or describe(error).removeprefix("ValueError: ")
            if not repairs_left:
                kind = PlanError if isinstance(error, PlanError) else ReplyError
                raise kind(f"The {prompt.role} gave no usable reply: {problem}") from None
            # An error's notes are help for the model, and are not shortened as its message is.
            problem = "\n".join([problem, *getattr(error, "__notes__", ())])
        if run.answer_stream and "listener" in how:
            run.answer_stream.say("")
        # Vary the retry: at temperature 0, a small model tends to repeat its mistake exactly.
        prompt = replace(prompt, varied=True)
        if reply.fault == CUT_OFF:
            # A cut-off reply is usually a repetition loop, so do not show it for the model to copy.
            repair = [HumanMessage("\nYour last reply was cut off. Keep it shorter.")]
        else:
            complaint = f"That cannot be used. {problem}\nWrite the whole reply again, corrected."
            repair += _refusing(reply, complaint, has_tools=bool(how.get("runs_code")))
    raise AssertionError


def _refusing(reply: Reply, complaint: str, *, has_tools: bool) -> list[BaseMessage]:
    """A reply that cannot be used, followed by the complaint about it."""
    if not (has_tools and reply.calls):
        return [AIMessage(shorten(reply.text, 4000) or "(empty)"), HumanMessage(complaint)]
    said = AIMessage(**as_record(reply.message, [uuid.uuid4().hex[:9] for _ in reply.calls]))
    return [said, *(ToolMessage(complaint, tool_call_id=call["id"]) for call in said.tool_calls)]


def _is_last_word(run: Run) -> bool:
    """Whether a reply is safe to stream: it is not one of several, and nothing will edit it."""
    hooks = run.setup.hooks
    return not (run.in_task or run.cites or hooks.may_change_replies or hooks.may_change_answer)


def _whole_part(reply: Reply, prompt: Prompt[Any]) -> Reply:
    """The part of a reply that may be read. Raises ValueError if there is none."""
    if not reply.fault or reply.calls:
        return reply
    if reply.fault == CUT_OFF:
        if prompt.partial:
            return reply
        if prompt.salvage and (text := prompt.salvage(reply.text)):
            return replace(reply, text=text)
    raise ValueError(reply.fault)


async def send(
    run: Run, prompt: Prompt[Any], write: Writer, repair: Sequence[BaseMessage] = (), **how: Any
) -> Reply:
    """Get one reply. If the prompt overflows the context, halve its evidence and try again."""
    model = await model_for(run, prompt.role)
    room = await room_for_evidence(run, prompt.role)
    with noting_cuts(run.seen_cut):
        messages = await write(room)
        while True:
            has_tools = how.get("tools") or how.get("runs_code")
            sent = messages if has_tools else calls_as_text(messages)
            sent = attach(sent, model.profile or {}, prompt.role)
            # Some providers refuse a user's message right after a tool's, so insert an AI message.
            follows_tool = repair and (sent[-1].type, repair[0].type) == ("tool", "human")
            gap = [AIMessage("(cut off)")] if follows_tool else []
            try:
                return await complete(run, prompt, [*sent, *gap, *repair], **how)
            except PromptTooLong:
                size = _size(messages)
                while _size(messages) >= size:
                    room = min(room, size) // 2
                    if room < LEAST_ROOM:
                        raise
                    messages = await write(room)


def _size(messages: Sequence[BaseMessage]) -> int:
    return sum(len(message.text) for message in messages)
