"""Applying middleware's guards to every tool call, as `create_agent` would.

There, each call is part of a model's reply: `wrap_model_call` decides which tools the model has,
and `after_model` can stop a call. A plan or a program is only text, and its arguments are not known
until it runs. So each of its calls is shown to `after_model` as a reply of its own.
"""

import copy
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agentgraphs.core.middleware.hooks import run_hooks
from agentgraphs.core.middleware.offers import latest_offers
from agentgraphs.core.middleware.tool_calls import tool_in_place_of
from agentgraphs.core.prompt.evidence import observation
from agentgraphs.core.runtime.hooks import Verdict
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Outcome
from agentgraphs.core.text import as_json, shorten
from agentgraphs.core.tool.arguments import ArgumentError, call_identity, fit_arguments
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import ConfigError

READS_SHOWN = 100
"""A hook is shown all of a turn's earlier writes, and this many of its latest reads."""
RESULT_CHARACTERS = 2_000
NO_RESULT_YET = "(It has no result yet.)"

_REFUSED = "The application refused this call."


async def check_call(
    run: Run, tool: Tool, args: dict[str, Any], *, will_pause: bool = False
) -> Verdict:
    """Run the guards on a call, before a person is asked about it and before it is made."""
    gated = run.turn["approve_tools"]
    # A hook may turn any write into a call of a gated tool.
    may_pause = will_pause or tool.name in gated or (gated and not tool.read_only)
    if not (run.setup.hooks.sees_calls and may_pause):
        return await _check_alone(run, tool, args)

    async def check(run: Run) -> Record:
        return {"verdict": await _check_alone(run, tool, args)}

    # Save the verdict as a task, since a hook that ran again on resume might change the call after
    # it was approved.
    tasks = Tasks(replace(run, has_asked=False))
    record = await tasks.run(task_name("guards", tool.name, args), check)
    return cast(Verdict, record["verdict"])


async def make_offer(run: Run) -> None:
    """Make sure that the turn has an offer, from which `run.hidden_tools` is read."""
    async with run.holding(run.guard_lock):
        with run.custom.at_once():
            await latest_offers(run, _conversation(run))


def note_result(run: Run, verdict: Verdict, outcome: Outcome) -> None:
    """Record a call's result, so that `after_model` hooks see it when they check later calls."""
    _note(run, verdict, shorten(observation(cast(Any, outcome)), RESULT_CHARACTERS), outcome)


def refusals_in(messages: Sequence[BaseMessage]) -> dict[str, str]:
    """By call id, the text of each `ToolMessage` with which a hook refused a call."""
    return {m.tool_call_id: m.text or _REFUSED for m in messages if isinstance(m, ToolMessage)}


async def _check_alone(run: Run, tool: Tool, args: dict[str, Any]) -> Verdict:
    """Check a call under a lock, so that a hook which counts calls misses no parallel one."""
    async with run.holding(run.guard_lock):
        with run.custom.at_once():
            verdict = await _check(run, Verdict(id=uuid.uuid4().hex, tool=tool.name, args=args))
            if run.setup.hooks.sees_calls:
                _note(run, verdict, NO_RESULT_YET)
            return verdict


def _conversation(run: Run) -> list[BaseMessage]:
    # Leave out this turn's calls, which `_earlier_calls` lists in full. A chat's messages have only
    # the calls of finished nodes.
    return [m for m in run.state["messages"] if not str(m.id).startswith(run.turn["id"])]


async def _check(run: Run, asked: Verdict) -> Verdict:
    talk = _conversation(run)
    offers = await latest_offers(run, talk)
    identity = call_identity(run.tools, asked["tool"], asked["args"])
    native = next((offer for offer in reversed(offers) if identity in offer["seen"]), None)
    if asked["tool"] in (native or offers[-1])["hidden"]:
        return asked | {"refusal": f"The tool {asked['tool']} is not available."}
    if native:
        refusal = native["seen"][identity]
        return asked | {"refusal": refusal} if refusal else asked
    return await _show_to_hooks(run, asked, talk) if run.setup.hooks.sees_calls else asked


async def _show_to_hooks(run: Run, asked: Verdict, talk: Sequence[BaseMessage]) -> Verdict:
    earlier = [*(message.model_copy() for message in talk), *_earlier_calls(run)]
    state: dict[str, Any] = {"messages": [*earlier, _as_reply(asked["id"], asked)]}
    hooks = run.setup.hooks.stack.after_model
    state = await run_hooks(run, hooks, "after_model", state, are_copies=True)
    added = state["messages"][len(earlier) :]
    if state["messages"][: len(earlier)] != earlier:  # A hook has changed the history too.
        known = {message.id for message in earlier}
        added = [message for message in state["messages"] if message.id not in known]
    reply = next((m for m in reversed(added) if isinstance(m, AIMessage)), AIMessage(""))
    refusals = refusals_in(added)
    if (jump := state.get("jump_to")) == "end":
        run.meter.end_with(reply.text or _REFUSED)
    calls = reply.tool_calls if jump in (None, "tools") else []
    match [call for call in calls if call["id"] not in refusals]:
        case []:
            return asked | {"refusal": next(iter(refusals.values()), reply.text or _REFUSED)}
        case [call]:
            tool = tool_in_place_of(run.tools[asked["tool"]], call["name"], run.tools)
            try:
                return asked | {
                    "tool": tool.name,
                    "args": fit_arguments(tool, as_json(call["args"])),
                }
            except ArgumentError as error:
                return asked | {"refusal": str(error)}
    raise ConfigError("An after_model hook can change or remove a plan's call, but not add one.")


def _note(run: Run, verdict: Verdict, text: str, outcome: Outcome | None = None) -> None:
    call: dict[str, Any] = {"tool": verdict["tool"], "args": verdict["args"], "text": text}
    call["status"] = "error" if outcome and outcome["status"] != "ok" else "success"
    call["is_read"] = verdict["tool"] not in run.turn.get("writes", ())
    run.custom.change({"_calls": {verdict["id"]: call}}, "Middleware")


def _earlier_calls(run: Run) -> Iterator[BaseMessage]:
    calls = dict(run.custom.values.get("_calls", {}))
    for key in [key for key, call in calls.items() if call["is_read"]][:-READS_SHOWN]:
        del calls[key]
    # Keep the messages of finished calls, since each check shows thousands of them again.
    shown = run.shown_calls.copy()
    for key in calls.keys() - shown.keys():
        call = calls[key]
        about = {"name": call["tool"], "status": call["status"], "id": f"{key}-result"}
        shown[key] = [_as_reply(key, call), ToolMessage(call["text"], tool_call_id=key, **about)]
        if call["text"] != NO_RESULT_YET:
            run.shown_calls[key] = shown[key]
    return chain.from_iterable(map(shown.__getitem__, calls))


def _as_reply(call_id: str, call: Any) -> AIMessage:
    return AIMessage(
        "",
        id=call_id,
        tool_calls=[{"id": call_id, "name": call["tool"], "args": copy.deepcopy(call["args"])}],
        usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
    )
