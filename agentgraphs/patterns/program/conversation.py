"""The planner's side of a thread: each program that it wrote, and what it was told of each.

A chat's `messages` show the tools' calls, for the user. The planner is shown its programs in their
place. Each prompt is the one before it with more at the end, so a provider can cache all the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from agentgraphs.core.model import code_tool
from agentgraphs.core.prompt.conversation import READY_TO_SHOW, calls_as_text
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Update
from agentgraphs.patterns.program.files import without_data_files
from agentgraphs.patterns.program.memory import at_risk, has_later_turns
from agentgraphs.patterns.program.state import Exchange, ProgramState, has_files, untrusted_of

_UNFINISHED = "This program did not run to its end."
_WITHDRAWN = " Any request for approval that it made was withdrawn, so none is waiting."
_NEVER_SENT = "agentgraphs_never_sent"  # Marks a call of `run_python` that no model made.
_EDITED = "A person replaced your program with this one."


def opening(state: ProgramState, run: Run, preface: str = "") -> Update:
    """The update that stores how a turn began. `preface` is what came before the task's words."""
    return _stored(state, run, 0, {"preface": preface})


def exchange_of(
    state: ProgramState, run: Run, report: str, surprises: Sequence[str] = ()
) -> Update:
    """The update that stores the running program, and the report on it."""
    reply, number = state.get("_reply") or {}, len(state["rounds"]) + 1
    is_edited = bool(reply) and reply["source"] != state["plan"]
    parts = {"source": state["plan"], "report": report, "surprises": list(surprises)}
    fields = {} if is_edited else reply.get("fields", {})
    return _stored(state, run, number, parts | {"fields": fields, "is_edited": is_edited})


def unfinished(state: ProgramState, run: Run, report: str = "") -> Update:
    """The update that stores the program in `plan`, for a later turn to see if it never ends."""
    stale = at_risk(state, run, state["plan"]) if has_later_turns(run) else []
    gone = f" These variables are gone, since it may have changed them: {', '.join(stale)}."
    may_pause = any(map(run.turn.get, ("approve_tools", "review_changes", "review_plan")))
    fate = _UNFINISHED + _WITHDRAWN * may_pause + gone * bool(stale)
    update = exchange_of(state, run, f"{report}\n{fate}".strip())
    for exchange in update["_thread_exchanges"].values():
        exchange["at_risk"] = stale
    return update


def with_program_noted(state: ProgramState, run: Run, planned: Update) -> Update:
    """A planner's update, with any new program stored as unfinished until its node ends."""
    if "plan" not in planned or not has_later_turns(run):
        return planned
    after: Any = {**state, "plan": planned["plan"], "_reply": planned.get("_reply")}
    noted = unfinished(after, run)["_thread_exchanges"]
    return planned | {"_thread_exchanges": planned.get("_thread_exchanges", {}) | noted}


def surprises_told(state: ProgramState) -> set[str]:
    """The surprises that the planner has already seen in this thread."""
    return {note for one in _exchanges(state).values() for note in one.get("surprises", ())}


def with_programs(state: ProgramState, run: Run) -> Run:
    """The run with each earlier turn's programs in its messages, in place of that turn's calls."""
    turns: dict[str, list[tuple[str, Exchange]]] = {}
    untrusted = set(untrusted_of(state, run))
    for key, one in _exchanges(state).items():
        # A turn that ran with fewer untrusted tools may have shown their text to the planner.
        if not key.startswith(run.turn["id"]) and untrusted <= set(one["guarded"]):
            turns.setdefault(one["message"], []).append((key, one))
    replaced = {key.partition("/")[0] for turn in turns.values() for key, _ in turn}
    messages: list[BaseMessage] = []
    for message in run.state["messages"]:
        if str(message.id).rsplit("-", 2)[0] not in replaced:  # A call's id starts with its turn's.
            messages.append(without_data_files(message) if has_files(run) else message)
        for key, one in turns.get(str(message.id), ()):
            if "preface" not in one:
                messages += _as_messages(key, one, one["report"])
            elif messages[-1].id == message.id:
                preface = {"type": "text", "text": one["preface"]}
                messages[-1] = messages[-1].model_copy(
                    update={"content": [preface, *messages[-1].content_blocks]}
                )
    shown: Any = {**run.state, "messages": messages}
    return replace(run, state=shown)


def this_turn(state: ProgramState, run: Run, reports: Sequence[str]) -> list[BaseMessage]:
    """This turn's programs, each followed by its report."""
    messages = []
    for number, (one, report) in enumerate(zip(state["rounds"], reports, strict=True), 1):
        key = f"{run.turn['id']}/{number}"
        # A turn that an earlier release began has no exchanges.
        stored: Any = _exchanges(state).get(key) or {"source": one["source"]}
        messages += _as_messages(key, stored, report)
    return messages


def in_form(messages: Sequence[BaseMessage], *, is_native: bool) -> list[BaseMessage]:
    """The messages with no native call but the model's own of `run_python`, or with none at all.

    Some providers refuse a call without the reasoning that led to it. So a program that was saved,
    edited or written as a block is always shown as a block.
    """
    converted: list[BaseMessage] = []
    is_text = False
    for message in messages:
        if isinstance(message, AIMessage):
            is_text = not is_native or _NEVER_SENT in message.response_metadata
            converted.append(code_tool.with_code_as_text(message) if is_text else message)
        else:
            is_report = isinstance(message, ToolMessage) and message.name == code_tool.NAME
            converted.append(HumanMessage(message.text) if is_report and is_text else message)
    return calls_as_text(converted, but_for=code_tool.NAME)


def _as_messages(key: str, one: Exchange, report: str) -> list[BaseMessage]:
    # Mistral requires a call's id to be exactly nine letters or digits.
    call = {"id": digest(key, length=9), "name": code_tool.NAME, "args": {"code": one["source"]}}
    made_up = {"content": "", "tool_calls": [call], "response_metadata": {_NEVER_SENT: True}}
    reply = AIMessage(**one.get("fields") or made_up)
    report = f"{_EDITED}\n{report}" if one.get("is_edited") else report
    texts = ["It ran together with the next call."] * (len(reply.tool_calls) - 1) + [report]
    about = {"name": code_tool.NAME, "response_metadata": {READY_TO_SHOW: True}}
    results = zip(reply.tool_calls, texts, strict=True)
    return [reply, *(ToolMessage(text, tool_call_id=c["id"], **about) for c, text in results)]


def _stored(state: ProgramState, run: Run, number: int, parts: dict[str, Any]) -> Update:
    about = {"message": run.turn["message_id"], "guarded": untrusted_of(state, run)}
    return {"_thread_exchanges": {f"{run.turn['id']}/{number}": parts | about}}


def _exchanges(state: ProgramState) -> dict[str, Exchange]:
    return state.get("_thread_exchanges") or {}
