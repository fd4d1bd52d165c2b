"""Hiding untrusted data from the planner, both in this turn and in the conversation.

Only what is known to be free of untrusted tools' results and files is let through.
"""

import builtins
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from agentgraphs.core.graph.record import untold_changes
from agentgraphs.core.prompt.conversation import summaries
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, Step, Update
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.core.trust import is_marked, untrusted_sources
from agentgraphs.errors import ConfigError
from agentgraphs.patterns.program.conversation import with_programs
from agentgraphs.patterns.program.state import ProgramState, functions_of, trust_of
from agentgraphs.program.replay import Round
from agentgraphs.program.report import Hidden, Report
from agentgraphs.program.session import raised_by

HIDDEN = "(Its text is hidden, since it may hold untrusted data.)"
HIDDEN_ANSWER = "(I answered. The answer is hidden, since it may hold untrusted data.)"
_TRUSTED_TURN = "trusted_turn"


def screened_run(state: ProgramState, run: Run) -> Run:
    """The run with only the user's messages, and the turns that read nothing untrusted."""
    if not (trust := trust_of(state, run)):
        return run
    messages = state["messages"]
    summarised = {message.id for message in summaries(messages)}
    if run.turn["message_id"] in summarised:
        raise ConfigError(
            "Middleware put a summary in place of the task, and it may hold untrusted data. "
            "Have it keep the latest message."
        )
    # An earlier turn is trusted only if it was checked against all of today's untrusted tools.
    marks = filter(None, (m.response_metadata.get(_TRUSTED_TURN) for m in messages))
    turns = tuple(mark["id"] for mark in marks if {*trust["untrusted"]} <= {*mark["free_of"]})
    # With no untrusted tools, nothing was untrusted before the first marked file came.
    ids, first = [m.id for m in messages], state.get("_thread_guarded_from")
    start = ids.index(first) if first and first in ids and not trust["untrusted"] else 0
    later = [one for message in messages[start:] for one in _screened_message(message, turns)]
    kept = [message for message in [*messages[:start], *later] if message.id not in summarised]
    shown: Any = {**run.state, "messages": kept}
    run = replace(run, state=shown, hides_data=True)
    return replace(run, history=untold_changes(run))


def planners_run(state: ProgramState, run: Run) -> Run:
    """Like `screened_run`, with earlier programs, and without what a nested graph retrieved."""
    run = with_programs(state, screened_run(state, run))
    shown: Any = {**run.state, "_retrieved": []}
    return replace(run, state=shown) if trust_of(state, run) else run


def mark_if_trusted(state: ProgramState, run: Run) -> Update:
    """If this turn read nothing untrusted, mark its answer, so later planners may see the turn."""
    trust = trust_of(state, run)
    if not trust or _first_untrusted(state["rounds"], state["steps"], untrusted_sources(trust)):
        return {}
    mark = {"id": run.turn["id"], "free_of": trust["untrusted"]}
    return {"response_metadata": {_TRUSTED_TURN: mark}}


def screened_report(state: ProgramState, run: Run) -> Report:
    """The report on this turn's programs, with no untrusted data."""
    record = state["rounds"], state["steps"], state["results"]
    if trust := trust_of(state, run):
        record = screened(*record, untrusted_sources(trust), run.tools)
    return Report(*record, functions_of(state, run))


def screened(
    rounds: list[Round],
    steps: list[Step],
    results: dict[str, Result],
    untrusted: list[str],
    tools: Toolbox,
) -> tuple[list[Round], list[Step], dict[str, Result]]:
    """Copies of the rounds, steps and results, with placeholders for all that may be tainted."""
    hidden = {step["id"]: step for step in steps if _is_untrusted(step, untrusted)}
    first = _first_untrusted(rounds, steps, untrusted) or len(rounds) + 1
    known = {": ".join(raised_by(r) or ()) for id_, r in results.items() if id_ not in hidden}
    return (
        [one if n < first else _screened_round(one, known) for n, one in enumerate(rounds, 1)],
        [_screened_step(s, untrusted, tools) if s["id"] in hidden else s for s in steps],
        results | {id_: _screened_result(results[id_]) for id_ in hidden},
    )


def _first_untrusted(rounds: list[Round], steps: list[Step], untrusted: list[str]) -> int | None:
    """The number of the first round that may have held untrusted data, if any did."""
    numbers = [step["round"] for step in steps if _is_untrusted(step, untrusted)]
    for number, one in enumerate(rounds, 1):
        borrowed = set[str]().union(*one.get("borrowed", {}).values())
        if one.get("opened_untrusted") or not borrowed.isdisjoint(untrusted):
            numbers.append(number)
    return min(numbers, default=None)


def _is_untrusted(step: Step, untrusted: list[str]) -> bool:
    """Whether a step's result may hold untrusted data. With no `sources`, it is assumed to."""
    tools = {step["tool"]}.union(*step.get("sources", {"": untrusted}).values())
    return not tools.isdisjoint(untrusted)


def _screened_message(message: BaseMessage, trusted_turns: tuple[str, ...]) -> list[BaseMessage]:
    is_users = message.type in ("human", "system")
    # A call's id starts with its turn's.
    turn = message.response_metadata.get(_TRUSTED_TURN, {}).get("id", str(message.id))
    if is_users or turn.startswith(trusted_turns):
        return [message]
    is_answer = isinstance(message, AIMessage) and not message.tool_calls
    return [AIMessage(HIDDEN_ANSWER, id=message.id)] if is_answer else []


def _screened_round(one: Round, trusted_errors: set[str]) -> Round:
    error = one["error"]
    if error and error not in trusted_errors and not one.keys() & {"held", "surprises"}:
        error = f"{_kind_of(error)} {HIDDEN}"
    copy = one | {"printed": one.get("shown", ""), "error": error}
    written, marks = copy.pop("files", {}).items(), one.get("marks", {})
    if trusted := {name: about for name, about in written if not is_marked(marks, name)}:
        copy["files"] = trusted
    return copy


def _screened_step(step: Step, untrusted: list[str], tools: Toolbox) -> Step:
    """Hide tainted arguments: all if a person edited them, and also names that are undeclared."""
    sources = {} if "edited" in step else step.get("sources", {})
    declared = tools[step["tool"]].parameters if step["tool"] in tools else sources
    args: dict[str, Any] = {}
    for name, value in step["args"].items():
        if set(untrusted).isdisjoint(sources.get(name, untrusted)):
            args[name] = value
        else:
            args[name if name in declared else "**"] = Hidden(type(value).__name__)
    copy = step.copy()
    copy["args"] = args
    return copy


def _screened_result(result: Result) -> Result:
    if raised := raised_by(result):
        return result | {"value": None, "error": f"{raised[0]} {HIDDEN}"}
    return result | {"value": Hidden(type(result["value"]).__name__)}


def _kind_of(error: str) -> str:
    kind = error.partition(":")[0]
    return kind if kind.endswith("Error") and hasattr(builtins, kind) else "An error"
