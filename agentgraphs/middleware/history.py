"""The agent's conversation, as guards and the user see it, and as the model does.

Guards may count the calls in `messages`, so a program's writes are listed there as ordinary tool
calls. The model is not sent those, since the program's report tells it of them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any, cast

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agentgraphs.core.middleware.guards import NO_RESULT_YET, RESULT_CHARACTERS
from agentgraphs.core.state import Change
from agentgraphs.core.text import as_text, shorten

_LISTED = "program-write-"
_MADE_UP = "do-not-render-"
"""How Agent Chat UI starts the id of a result that it invents for a call that has none."""
_UNFINISHED = "This program did not run to its end."


def with_writes_listed(
    messages: Sequence[AnyMessage], changes: Sequence[Change], tools: Collection[str]
) -> list[Any]:
    """The update that lists these writes, just before the model's last call of these `tools`.

    They go before it so that a summary, which keeps the latest messages, keeps the report. The
    writes of a program that was cut off go before the user's new message, as its call may be gone.
    """
    place = max((n for n, one in enumerate(messages) if _calls_of(one, tools)), default=0)
    if messages[-1].type == "human":
        place = len(messages) - 1
    known = {message.id for message in messages}
    changes = [change for change in changes if _LISTED + change["id"] not in known]
    if not changes:
        return []
    calls = [{"id": one["id"], "name": one["tool"], "args": one["args"]} for one in changes]
    asking = AIMessage("", tool_calls=calls, id=f"{_LISTED}{changes[0]['id']}-call")
    listed = [asking, *map(_result_of, changes)]
    # A `RemoveMessage` would be streamed, and a chat client would blank the conversation.
    remove_all = {"type": "remove", "id": REMOVE_ALL_MESSAGES, "content": ""}
    return [remove_all, *messages[:place], *listed, *messages[place:]]


def for_the_model(
    messages: Sequence[AnyMessage], notices: Mapping[str, str], tools: Collection[str]
) -> Iterator[AnyMessage]:
    """The messages without the listed writes, and with word of each program that was cut off."""
    messages = [message for message in messages if not _is_made_up(message, tools)]
    for place, message in enumerate(messages, 1):
        if text := notices.get(str(message.id)):
            content = [{"type": "text", "text": text}, *message.content_blocks]
            yield message.model_copy(update={"content": content})
        elif not str(message.id).startswith(_LISTED):
            yield message
        for call in _calls_of(message, tools):
            results: Any = takewhile(lambda one: one.type == "tool", islice(messages, place, None))
            if all(result.tool_call_id != call["id"] for result in results):
                yield ToolMessage(_UNFINISHED, tool_call_id=call["id"], status="error")


def as_guards_see(messages: Sequence[AnyMessage], tools: Collection[str]) -> list[AnyMessage]:
    """The conversation around a running program: without its own call, but with those beside it."""
    place = max(n for n, one in enumerate(messages) if isinstance(one, AIMessage))
    calls = [c for c in cast(AIMessage, messages[place]).tool_calls if c["name"] not in tools]
    ended = {one.tool_call_id: one for one in messages[place:] if isinstance(one, ToolMessage)}
    beside = [
        AIMessage("", tool_calls=calls, id=messages[place].id),
        *(
            ended.get(str(call["id"]))
            or ToolMessage(NO_RESULT_YET, tool_call_id=call["id"], id=f"{call['id']}-result")
            for call in calls
        ),
    ]
    return [*messages[:place], *(beside if calls else ())]


def _is_made_up(message: AnyMessage, tools: Collection[str]) -> bool:
    """Whether a client, and not a program, wrote this result. It claims that the program ran."""
    return message.name in tools and str(message.id).startswith(_MADE_UP)


def _calls_of(message: AnyMessage, tools: Collection[str]) -> list[Any]:
    return [call for call in getattr(message, "tool_calls", ()) if call["name"] in tools]


def _result_of(change: Change) -> ToolMessage:
    is_made = change["status"] == "ok"
    return ToolMessage(
        shorten(as_text(change["value"] if is_made else change["error"]), RESULT_CHARACTERS),
        id=_LISTED + change["id"],
        tool_call_id=change["id"],
        name=change["tool"],
        status="success" if is_made else "error",
    )
