"""Turning the writes that the model calls directly into a program, so that a review covers them.

The agent's state holds the program in their place, and so every rule for programs applies, once.
The model is still sent the reply that it wrote, since a provider may refuse an altered one.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

from agentgraphs.core.declaration import metadata_of
from agentgraphs.core.model.code_tool import NAME as RUN_PYTHON
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.middleware.tools import ProgramTool
from agentgraphs.patterns.program.state import own_tools
from agentgraphs.program.functions import Function, Functions

_REPLACED = "agentgraphs_direct_writes"
"""The key in a reply's `response_metadata` for the calls that its program stands for."""
_TOGETHER = "The result of the {} call above also tells what came of this call."
_UNREVIEWED = "Not made, because changes are reviewed. Call {} from a program, if one can call it."


def writes_in(tools: Toolbox) -> dict[str, Function]:
    """The functions by which a program makes writes, by their tools' names."""
    functions = Functions(own_tools(tools), (), can_ask=True).given
    writes = {one.tool.name: one for one in functions if not one.tool.read_only}
    for name, one in writes.items():
        if getattr(one.tool.runnable, "return_direct", False):
            raise ConfigError(
                f"review_changes cannot cover {name}, because it has return_direct. Turn that off, "
                "or name the tool in read_only if it changes nothing."
            )
    return writes


def as_program(reply: BaseMessage, writes: Mapping[str, Function]) -> BaseMessage:
    """The reply with one call of `run_python` in place of all its writes."""
    calls = reply.tool_calls if isinstance(reply, AIMessage) else []
    if not (direct := [call for call in calls if call["name"] in writes]):
        return reply
    code = "\n".join(_line(writes[call["name"]], call["args"]) for call in direct)
    program = direct[0] | {"name": RUN_PYTHON, "args": {"code": code}}
    kept = [program if c is direct[0] else c for c in calls if c is direct[0] or c not in direct]
    metadata = reply.response_metadata | {_REPLACED: direct}
    return reply.model_copy(update={"tool_calls": kept, "response_metadata": metadata})


def as_written(messages: Iterable[AnyMessage]) -> Iterator[AnyMessage]:
    """Undo `as_program`. The program's report becomes the result of the first write."""
    replaced: dict[str | None, list[Any]] = {}
    for message in messages:
        if isinstance(message, AIMessage) and (direct := message.response_metadata.get(_REPLACED)):
            replaced = {direct[0]["id"]: direct}
            calls = [one for call in message.tool_calls for one in replaced.get(call["id"], [call])]
            yield message.model_copy(update={"tool_calls": calls})
        elif isinstance(message, ToolMessage) and message.tool_call_id in replaced:
            first, *rest = replaced.pop(message.tool_call_id)
            yield message.model_copy(update={"name": first["name"]})
            text = _TOGETHER.format(first["name"])
            yield from (ToolMessage(text, tool_call_id=c["id"], name=c["name"]) for c in rest)
        else:
            yield message


def refusal_of(request: ToolCallRequest) -> ToolMessage | None:
    """Refuse a write that `as_program` missed, because a hook added the call or its tool."""
    call = request.tool_call
    programs = {one.name: one for one in request.runtime.tools if isinstance(one, ProgramTool)}
    name, known = call["name"], programs[RUN_PYTHON].toolbox
    if name in known:
        is_free = known[name].read_only or name not in own_tools(known)
    else:
        is_free = name in programs or bool(metadata_of(request.tool).get("read_only"))
    text = _UNREVIEWED.format(name)
    return (
        None if is_free else ToolMessage(text, tool_call_id=call["id"], name=name, status="error")
    )


def _line(function: Function, args: Mapping[str, Any]) -> str:
    names = {real: name for name, real in function.parameters.items()}
    given = (f"{names[k]}={v!r}" if k in names else f"**{ {k: v}!r}" for k, v in args.items())
    return f"print({function.name}({', '.join(given)}))"
