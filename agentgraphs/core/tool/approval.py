"""Pausing for a person's decision. An invalid decision pauses again, with the reason."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NotRequired, TypedDict, TypeVar

from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from agentgraphs.core.runtime.hooks import Verdict
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.state import Update
from agentgraphs.core.text import as_json, describe
from agentgraphs.core.tool.arguments import fit_arguments
from agentgraphs.core.tool.rules import always_asks, rules_ask
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.errors import AgentGraphsError, InputError, ToolError

T = TypeVar("T")

NO_RECHECK = "The data keeps changing, so it will not be read again after this approval. "
_DECISIONS = ("approve", "edit", "reject")


class Rejected(ToolError):
    """A person refused the call."""


class Approval(TypedDict):
    """A person's decision: the call as they approved it, or their `reply` or `rejection`."""

    call_id: str
    tool: str
    args: dict[str, Any]
    decision: NotRequired[dict[str, Any]]
    """The value that the caller resumed with, which the ledger records."""
    reply: NotRequired[str]
    rejection: NotRequired[str]
    verdict: NotRequired[Verdict]
    """The guards' verdict on the call, if they ran before the person was asked."""


async def needs_approval(run: Run, name: str, args: dict[str, Any]) -> bool:
    """Whether `approve_tools` has a person decide on this call.

    A rule may answer differently on resume, so call this inside a task that saves the answer.
    """
    if name not in run.turn["approve_tools"]:
        return False
    tool = run.tools.get(name)
    return always_asks(run, name) or not tool or await rules_ask(run, tool, args)


def kind_of(approval: Approval, name: str, args: dict[str, Any]) -> str:
    """Classify a decision other than a rejection as "approve", "edit" or "respond"."""
    if "reply" in approval:
        return "respond"
    return "approve" if (approval["tool"], approval["args"]) == (name, args) else "edit"


def decide(request: dict[str, Any], read: Callable[[Any], T], *, is_single: bool = True) -> T:
    """Pause until there is a decision that `read` accepts. A single action takes one decision."""
    problem: dict[str, str] = {}
    while True:
        decision = _pause(request | problem)
        try:
            is_action = is_single and "action_requests" in request
            return read(_checked(_only(decision)) if is_action else decision)
        except AgentGraphsError as error:
            problem = {"error": describe(error)}


def _pause(request: dict[str, Any]) -> Any:
    try:
        return interrupt(request)
    except GraphInterrupt as raised:
        run = enclosing_run()
        if not (run and run.pauses_singly):
            raise
        run.pauses.extend(raised.args[0])
        raise GraphInterrupt(run.pauses[:1]) from None


def _only(decision: Any) -> Any:
    """Unwrap the one decision from the `{"decisions": [...]}` that LangChain's clients send."""
    match decision:
        case {"decisions": [only], **rest}:
            return rest | only if isinstance(only, dict) else only
        case {"decisions": _}:
            raise InputError('This pause takes one decision: {"decisions": [{"type": ...}]}.')
    return decision


def _checked(decision: Any) -> Any:
    """Refuse an "approve" that carries an edit, since the unedited call would run."""
    match decision:
        case {"type": "approve", **rest} if rest.keys() & {
            "edited_action",
            "args",
            "steps",
            "plan",
        }:
            raise InputError(
                'To change it, the type is "edit". To approve it as it is, add nothing.'
            )
    return decision


def for_clients(
    name: str, args: dict[str, Any], description: str, allowed: Sequence[str]
) -> dict[str, Any]:
    """The request in LangChain's human-in-the-loop format, for which clients draw buttons."""
    return {
        "action_requests": [{"name": name, "args": args, "description": description}],
        "review_configs": [{"action_name": name, "allowed_decisions": list(allowed)}],
    }


def ask_review(request: dict[str, Any], editable: str, read: Callable[[Any], T]) -> T:
    """Pause for a review of a plan. A person may replace the request's key named `editable`."""

    def read_action(decision: Any) -> T:
        match decision:
            case {"type": "edit", "edited_action": {"args": dict(args)}} if editable in args:
                edited = args[editable]
                if isinstance(edited, str) and not isinstance(request[editable], str):
                    with suppress(ValueError):  # A web form returns the edited steps as JSON text.
                        edited = json.loads(edited)
                return read({"type": "edit", editable: edited})
        return read(decision)

    description = f"The agent asks to run this plan:\n{request['plan']}"
    action = for_clients("plan", {editable: request[editable]}, description, _DECISIONS)
    return decide({"type": "plan_review", **request, **action}, read_action)


def task_id() -> str:
    """The running task's id. It survives a crash, so a tool can use it as an idempotency key."""
    return str(getattr(get_runtime().execution_info, "task_id", ""))


def plan_rejected(decision: dict[str, Any]) -> Update:
    """The update that ends the turn when a person rejects the plan."""
    answer = f"The plan was rejected. {decision.get('message') or ''}".strip()
    return {"stop_reason": "rejected", "answer": answer}


class Question(NamedTuple):
    """A request for approval of one call, and the function that reads a decision on it."""

    request: dict[str, Any]
    read: Callable[[Any], Approval]


def ask_approval(
    run: Run, tool: Tool, args: dict[str, Any], toolbox: Toolbox, about: dict[str, Any]
) -> Approval:
    """Pause until a person has decided on a call. `about` has further keys for the request."""
    question = question_about(run, tool, args, toolbox, about, task_id())
    # Reserve the call in the budget, so that parallel calls cannot use it up during the pause.
    run.meter.take("tool_calls")
    approval = decide(*question)
    run.meter.release("tool_calls")
    return approval


def ask_together(questions: Sequence[Question]) -> list[Approval]:
    """Pause once for several calls, in the form of LangChain's `HumanInTheLoopMiddleware`."""

    def read(said: Any) -> list[Approval]:
        match said:
            case {"decisions": list(decisions), **rest} if len(decisions) == len(questions):
                each = (_checked(_only(rest | {"decisions": [one]})) for one in decisions)
                return [one.read(decision) for one, decision in zip(questions, each, strict=True)]
        raise InputError(f'Give {{"decisions": [...]}}, with {len(questions)} of them, in order.')

    keys = "action_requests", "review_configs"
    request = {key: [one.request[key][0] for one in questions] for key in keys}
    return decide(request, read, is_single=False)


def question_about(
    run: Run, tool: Tool, args: dict[str, Any], toolbox: Toolbox, about: dict[str, Any], id_: str
) -> Question:
    """What to ask a person about a call, which will have this id."""
    asked = Approval(call_id=id_, tool=tool.name, args=args)
    # An edit may not switch to an untrusted tool, because the program would treat its result as
    # this tool's.
    if trust := run.setup.trust:
        toolbox = {
            n: t for n, t in toolbox.items() if n == tool.name or n not in trust["untrusted"]
        }

    def read(decision: Any) -> Approval:
        match decision:
            case {"type": "approve"}:
                return asked
            case {"type": "edit", "edited_action": {"args": dict(edited), **action}}:
                chosen = toolbox.get(str(action.get("name", tool.name)))
                if not chosen:
                    raise InputError(f"Unknown tool. The tools are: {', '.join(toolbox)}.")
                return asked | {"tool": chosen.name, "args": fit_arguments(chosen, edited)}
            case {"type": "respond", "message": str(message)}:
                return asked | {"reply": message}
            case {"type": "reject", **rest}:
                reason = f"A person rejected this call. {rest.get('message') or ''}"
                return asked | {"rejection": reason.strip()}
        raise InputError(
            'A decision is {"type": "approve"}, {"type": "reject"}, {"type": "respond", '
            '"message": ...} or {"type": "edit", "edited_action": {"name": ..., "args": ...}}.'
        )

    given = (describe_call := run.setup.hooks.describe_call) and describe_call(run, tool, args)
    description = about.get("description") or given or f"The agent asks to call {tool.name}."
    description = NO_RECHECK * (about.get("recheck") is False) + description
    allowed = run.setup.hooks.decisions.get(tool.name, [*_DECISIONS, "respond"])
    request = {
        "type": "tool_approval",
        "tool_call_id": asked["call_id"],
        "name": tool.name,
        "args": args,
        **about,
        "description": description,
        **for_clients(tool.name, args, description, allowed),
    }
    return Question(request, lambda said: read(said) | {"decision": as_json(said)})
