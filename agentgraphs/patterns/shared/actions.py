"""Reading the next action from a reply: Thought/Action text, or native tool calls."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from agentgraphs.core.model.native_calls import real_names
from agentgraphs.core.model.reply import Reply
from agentgraphs.core.prompt.fences import FENCE
from agentgraphs.core.prompt.markers import (
    COLON,
    Marker,
    after_marker,
    find_markers,
    first_marker,
    without_markers,
)
from agentgraphs.core.prompt.replies import find_json, has_leaked_call, read_whole
from agentgraphs.core.text import as_json
from agentgraphs.core.toolbox import Toolbox, reads_in
from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call

_PROTOCOL = ("thought", "action", "answer", "observation")
_FINISH = re.compile(rf"\s*+\W{{0,3}}finish *+(?:([\[(])|{COLON})", re.IGNORECASE)
_HEAD = re.compile(rf"\s*+(?:{FENCE}\n)?([^\[(\n]*+)([\[(])?")
_CLOSER = {"[": "]", "(": ")", "{": "}"}
_UNCLEAR_END = "It is not clear where the input ends. Write it in quotes, as a JSON string."


@dataclass(frozen=True)
class Action:
    """One reply: a call of `tool`, or an `answer`, or neither. `error` is a call's own fault."""

    text: str
    thought: str
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    answer: str | None = None
    error: str | None = None


def read_native(reply: Reply, toolbox: Toolbox) -> Reply:
    """The reply with its calls under their tools' own names. With no call, it is an answer."""
    names = real_names(toolbox)
    if not reply.calls and toolbox and _is_a_call(reply.text, {*names, *toolbox}):
        raise ValueError("A call that is written as text does not run. Make it a tool call.")
    if not reply.calls:
        read_whole(reply.text)
    calls = [
        call | {"name": names.get(call["name"], call["name"] or "none")} for call in reply.calls
    ]
    return replace(reply, calls=calls)


def _is_a_call(text: str, names: set[str]) -> bool:
    if text.startswith("{"):
        with suppress(ValueError):
            found = find_json(text)
            if str(found.get("name")) in names and found.keys() & {"arguments", "parameters"}:
                return True
    action = first_marker(text, "action")
    return has_leaked_call(text) or bool(action and _calls_one_of(action, names))


def read_action(reply: str, toolbox: Toolbox) -> Action:
    """Read up to the end of the first action. An observation that the model wrote is dropped."""
    marker = first_marker(reply, "action", "answer", "observation")
    before = reply[: marker.start] if marker else reply
    thought = without_markers(before, "thought")
    if not marker or marker.word == "observation":
        last_line = before.strip().rpartition("\n")[2]
        return Action(before.strip(), thought, answer=finish_in(last_line) or None)
    if marker.word == "answer":
        return _read_answer(marker, thought, toolbox)
    if _FINISH.match(marker.rest):
        return Action(reply, thought, answer=finish_in(marker.rest) or None)
    call, is_clear = _call_in(marker.rest)
    text = (reply[: marker.end] + call).strip()
    try:
        if not is_clear:
            raise PlanError(_UNCLEAR_END)
        schemas = {name: tool.schema for name, tool in toolbox.items()}
        tool, args = read_call(_in_brackets(call), schemas, reads_in(toolbox))
    except PlanError as error:
        return Action(text, thought, _head(call)[1].strip()[:64] or "none", error=str(error))
    return Action(text, thought, tool, as_json(args))


def whole_action(reply: str) -> str:
    """A cut-off reply up to the end of its first action, if it surely has one; else "".

    A reply that opens with no marker may be reasoning, whose actions are drafts.
    """
    marker = first_marker(reply, "action", "answer", "observation")
    if not marker or marker.word != "action" or after_marker(reply, *_PROTOCOL) is None:
        return ""
    head = _head(reply, marker.end)
    ends = _ends(reply, head.start(2)) if head[2] else []
    line_end = reply.find("\n", ends[-1]) if ends else -1
    return reply[:line_end] if line_end > 0 else ""


def finish_in(text: str) -> str | None:
    """The answer in `finish[...]`, if the text starts so. It is "" if its end is not clear."""
    if not (head := _FINISH.match(text)):
        return None
    if not head[1]:
        return text[head.end() :].strip()
    closer, ends = _CLOSER[head[1]], _ends(text, head.start(1))
    if not ends:  # The answer has a bracket of its own that never closes.
        is_whole = text.endswith(closer) and not first_marker(text, *_PROTOCOL)
        return text[head.end() : -1].strip() if is_whole else ""
    rest = _before_next_marker(text, ends[-1])[ends[-1] :].rstrip()
    line, _, later = rest.partition("\n")
    if later.endswith(closer) or first_marker(text[ends[0] : ends[-1]], "observation"):
        return ""
    return text[head.end() : ends[-1] + line.rfind(closer)].strip()


def _read_answer(marker: Marker, thought: str, toolbox: Toolbox) -> Action:
    """An answer runs to the reply's end. If a real action follows, neither can be taken."""
    for action in find_markers(marker.rest, "action")[:1]:
        said, finished = action.reply[: action.start], finish_in(action.rest)
        if finished and finished in said:
            return Action(marker.reply, thought, answer=finished)
        if finished is not None or _calls_one_of(action, set(toolbox)):
            return Action(marker.reply, "")
    return Action(marker.reply, thought, answer=marker.rest or None)


def _calls_one_of(action: Marker, names: set[str]) -> bool:
    head = _head(action.rest)
    is_call = head[2] or first_marker(action.rest, "action input")
    return bool(is_call) and head[1].strip("`* \r").casefold() in map(str.casefold, names)


def _call_in(text: str) -> tuple[str, bool]:
    """The call with which a text starts, and whether it is clear where that ends."""
    head = _head(text)
    if head[2]:
        if not (ends := _ends(text, head.start(2))):
            return text, True  # A bracket may be in quotes, which `read_call` knows about.
        is_bare = not re.search("[\"']", text[head.end() : ends[0]])
        call = _before_next_marker(text, ends[-1])
        runs_on = call[ends[-1] :].rstrip().endswith(_CLOSER[head[2]])
        return call.strip(), not (is_bare and (runs_on or "\n" in text[ends[0] : ends[-1]]))
    given = first_marker(text, "action input", *_PROTOCOL)
    if not given or given.word != "action input":
        return _before_next_marker(text, 0).strip(), True
    if text.startswith("{", given.end) and (ends := _ends(text, given.end)):
        return _before_next_marker(text, ends[-1]).strip(), True
    # Bare input has no end of its own. A key such as `action: deny` is part of it, and it ends
    # only where the model plays on through the protocol.
    later = [marker for marker in find_markers(text, *_PROTOCOL) if marker.is_formal]
    if not later:
        return text, True
    plays_on = len({marker.word for marker in later}) > 1 or not later[0].rest
    return text[: later[0].start].strip(), plays_on


def _in_brackets(call: str) -> str:
    """`tool[input]`, for a call whose input is on a line of its own."""
    given = None if _head(call)[2] else first_marker(call, "action input")
    return f"{call[: given.start].strip()}[{given.rest}]" if given else call


def _head(text: str, start: int = 0) -> re.Match[str]:
    """A call's name, and its opening bracket if that is on the same line."""
    head = _HEAD.match(text, start)
    assert head
    return head


def _ends(text: str, start: int) -> list[int]:
    """Where the bracket at `start` may end: after its own closer, and after any stray one."""
    opener, depth = text[start], 0
    ends: list[int] = []
    for bracket in re.compile(f"[\\{opener}\\{_CLOSER[opener]}]").finditer(text, start):
        depth += 1 if bracket[0] == opener else -1
        if depth == -len(ends) and bracket[0] != opener:
            ends.append(bracket.end())
    return ends


def _before_next_marker(text: str, start: int) -> str:
    later = (marker.start for marker in find_markers(text, *_PROTOCOL) if marker.start >= start)
    return text[: next(later, None)]
