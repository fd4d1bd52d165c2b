"""The conversation around a task, as a prompt shows it."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from agentgraphs.core.prompt.evidence import as_data, fit, show_call, shown
from agentgraphs.core.prompt.media import Block, label, media_in
from agentgraphs.core.state import Turn
from agentgraphs.core.text import as_text, shorten

LEFT_OUT = "[... earlier messages left out ...]"
HEADING = "The conversation so far:"
READY_TO_SHOW = "agentgraphs_ready"
"""A `response_metadata` key, set on a tool's message that is already in `<result>` tags."""

_SPEAKERS = {"human": "User", "ai": "Assistant"}
_ARGUMENT_CHARACTERS = 2_000
_HANDED_MESSAGES = 200


def task_in(message: BaseMessage) -> str:
    """A message's text as the task, or a stock task if it has only an image or a file."""
    return str(message.text) if message.text.strip() else "Respond to what is attached."


def system_text(messages: Sequence[BaseMessage]) -> str:
    """The text of all system messages, without the repeats that a client sends each turn."""
    texts = [str(message.text) for message in messages if message.type == "system"]
    return "\n".join([*dict.fromkeys(reversed(texts))][::-1])


def date_line(turn: Turn) -> str:
    """The line of a prompt that gives the turn's date."""
    now = datetime.fromisoformat(turn["now"])
    return f"Today is {now:%A}, {now.date()}.\n"


def earlier(messages: Sequence[BaseMessage], turn: Turn) -> list[BaseMessage]:
    """The earlier conversation, without system messages, summaries or this turn's messages."""
    return [
        message
        for message in messages
        if message.type != "system"
        and not _is_summary(message)
        and message.id != turn["message_id"]
        and not str(message.id).startswith(turn["id"])
    ]


def summaries(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The summaries that middleware wrote of old turns. Prompts always show them in full."""
    return [message for message in messages if _is_summary(message)]


def _is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def attachments(messages: Sequence[BaseMessage], turn: Turn) -> list[Block]:
    """The images and files that go with the task. Earlier ones stay in their own turns."""
    return [block for one in messages if one.id == turn["message_id"] for block in media_in(one)]


def hand_over(messages: Sequence[BaseMessage], turn: Turn, task: str) -> list[BaseMessage]:
    """The messages for an executor: the conversation, then its task with any attachments.

    The list is empty if there is nothing to pass on but the task.
    """
    system = [message for message in messages if message.type == "system"]
    talk = [*summaries(messages), *_paired(earlier(messages, turn)[-_HANDED_MESSAGES:])]
    media = attachments(messages, turn)
    asked = HumanMessage([{"type": "text", "text": task}, *media] if media else task)
    return [*system, *talk, asked] if system or talk or media else []


def as_brief(messages: Sequence[BaseMessage]) -> str:
    """The messages from `hand_over` as one text, for an agent that takes only text."""
    return "\n".join(
        f"{_SPEAKERS.get(message.type, 'System')}: {message.text}"
        for message in calls_as_text(messages)
    )


def window(
    messages: Sequence[BaseMessage],
    turn: Turn,
    room: int,
    answer_marker: str = "",
    result_room: int | None = None,
) -> list[BaseMessage]:
    """The latest whole turns that fit in `room` characters, as messages that any provider takes."""
    talk = [_plain(message, result_room) for message in _paired(earlier(messages, turn))]
    talk = [
        message for message in talk if message.text or _calls(message) or message.type == "tool"
    ]
    sizes = [len(message.text) + len(as_text(_calls(message))) for message in talk]
    # Drop old turns a quarter of the room at a time, so that the cached prefix rarely changes.
    stride = max(room // 4, 1)
    excess = -((room - sum(sizes)) // stride) * stride
    start = passed = 0
    for index, message in enumerate(talk):
        if message.type == "human" and excess > 0:
            start = index
            if passed >= excess:
                break
        passed += sizes[index]
    kept = talk[start:]
    result: list[BaseMessage] = [HumanMessage(LEFT_OUT if start else HEADING)]
    for message, text in zip(kept, fit([m.text for m in kept], room), strict=True):
        if message.type == "tool":
            is_ready = READY_TO_SHOW in message.response_metadata and text == message.text
            text = text if is_ready else as_data(text)
        elif message.type == "ai" and not _calls(message):
            text = answer_marker + text
        elif message.type == "human" and result[-1].type == "tool":
            # Some providers refuse a user's message right after a tool's, so insert an AI message.
            result.append(AIMessage("(no answer)"))
        result.append(message.model_copy(update={"content": text}))
    if result[-1].type == "tool":
        result.append(AIMessage("(no answer)"))
    return [*(HumanMessage(one.text) for one in summaries(messages)), *(result if kept else ())]


def is_abridged(messages: Sequence[BaseMessage], shown: Sequence[BaseMessage]) -> bool:
    """Whether a prompt's `shown` messages lack earlier turns, which were dropped or summarised."""
    return bool(summaries(messages)) or any(message.text == LEFT_OUT for message in shown)


def calls_as_text(messages: Sequence[BaseMessage], but_for: str = "") -> list[BaseMessage]:
    """Rewrite tool calls and their results as text, except those of the tool `but_for`.

    Providers refuse a call of a tool that is not bound to the model.
    """
    calls: dict[str, Any] = {}
    result: list[BaseMessage] = []
    for message in messages:
        if _calls(message) and any(call["name"] != but_for for call in _calls(message)):
            calls = {call["id"]: call for call in _calls(message)}
        elif isinstance(message, ToolMessage) and (call := calls.get(message.tool_call_id)):
            made = show_call(call["name"], call["args"])
            # Use a user message. In an AI message, this would teach the model to invent results.
            result.append(HumanMessage(f"You called {made}, which gave:\n{message.text}"))
        else:
            calls = {}
            result.append(message)
    return result


def _calls(message: BaseMessage) -> list[Any]:
    return message.tool_calls if isinstance(message, AIMessage) else []


def _paired(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages without unanswered tool calls or orphaned results, which providers refuse."""
    runs = [list(run) for _, run in groupby(messages, lambda message: message.type == "tool")]
    paired: list[BaseMessage] = []
    for run, following in zip(runs, [*runs[1:], []], strict=False):
        for message in run if run[0].type != "tool" else ():
            after: list[Any] = following if message is run[-1] else []
            results = {result.tool_call_id: result for result in after}
            if calls := [call for call in _calls(message) if call["id"] in results]:
                paired.append(AIMessage(message.text, tool_calls=calls))
                paired += [results[call["id"]] for call in calls]
            else:
                paired.append(AIMessage(message.text) if _calls(message) else message)
    return paired


def _plain(message: BaseMessage, result_room: int | None) -> BaseMessage:
    """A message's text and calls only. Its other blocks may be specific to another provider."""
    if READY_TO_SHOW in message.response_metadata:
        return message
    if isinstance(message, ToolMessage):
        blocks = message.content_blocks
        text = "\n".join(shown(b["text"] if b["type"] == "text" else b) for b in blocks)
        text = shorten(text, result_room or len(text))
        return ToolMessage(text, tool_call_id=message.tool_call_id, name=message.name)
    if message.type != "ai":
        return HumanMessage("\n".join([message.text, *map(label, media_in(message))]).strip())
    calls = [
        call | {"args": {name: _brief(name, value) for name, value in call["args"].items()}}
        for call in _calls(message)
    ]
    return AIMessage(message.text, tool_calls=calls)


def _brief(name: str, value: Any) -> Any:
    """An argument, cut if it is long. A program stays whole, since later ones build on it."""
    is_short = name == "code" or len(as_text(value)) <= _ARGUMENT_CHARACTERS
    return value if is_short else shorten(shown(value), _ARGUMENT_CHARACTERS)
