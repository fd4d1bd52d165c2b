"""A run in an environment: a competitor built on fresh tools, its turns, and the verdict."""

import asyncio
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.text import as_json, describe
from agentgraphs.core.tool.writes import is_recorded
from agentgraphs.core.toolbox import Toolbox, ToolLike, make_toolbox, split_tools
from agentgraphs.errors import ConfigError
from agentgraphs.evaluation.attempt import Attempt
from agentgraphs.evaluation.cases import Case
from agentgraphs.evaluation.competitors import BASELINE, Competitor, build, load_models, name_in
from agentgraphs.evaluation.environment import Environment, MakeEnvironment, opened
from agentgraphs.evaluation.pauses import StandIn
from agentgraphs.evaluation.records import CHECK, Call, is_final
from agentgraphs.evaluation.watching import CallLog
from agentgraphs.models import ModelSpec
from agentgraphs.patterns import PATTERNS


class Trials:
    """What the runs of one evaluation share. `tools` are offered beside the environment's."""

    def __init__(
        self,
        make: MakeEnvironment,
        entries: Mapping[str, Competitor],
        model: ModelSpec,
        tools: Sequence[ToolLike],
        options: Mapping[str, Any],
    ) -> None:
        if not callable(make):
            raise ConfigError(
                "environment must be a function that takes a row and returns a new Environment, "
                f"so that each run starts afresh. It is a {type(make).__name__}."
            )
        self._make, self._model, self._tools = make, model, tools
        self._entries = {label: _buildable(label, entry) for label, entry in entries.items()}
        self._options = _given(options)

    async def run(
        self, case: Case, label: str, callbacks: Sequence[BaseCallbackHandler]
    ) -> dict[str, Any]:
        """The keys of a record that the run and its environment decide."""
        async with opened(self._make, case) as session:
            runnable, toolbox = await asyncio.to_thread(self._build, label, session.environment)
            conversation, person = session.conversation(), StandIn(session.decide)
            log = CallLog(toolbox, lambda: len(attempt.turns))
            attempt: Attempt = Attempt(runnable, [*callbacks, log], person)
            record: Any = await attempt.run(conversation)
            calls = log.calls
            for number, (_, turn) in enumerate(attempt.turns, start=1):
                calls += _refused(number, turn, toolbox)
            has_written = any(call["writes"] and call["status"] != "failed" for call in calls)
            ending = {key: record[key] for key in ("stop_reason", "usage", "error")}
            said = {"answer": record["answer"] or "", "replies": conversation.replies}
            record |= await session.verdict(attempt.state | ending | said, has_written)
        is_right = bool(record["passed"] and not record["error"]) if is_final(record) else None
        return {
            **record,
            "correct": is_right,
            "scores": {CHECK: None if is_right is None else float(is_right)},
            "case": case.digest,
            "needed_writes": session.environment.needed_writes,
            "calls": calls,
            "pauses": person.pauses,
            "turns": [_summary(question, output) for question, output in attempt.turns],
        }

    def _build(self, label: str, environment: Environment) -> tuple[Runnable[Any, Any], Toolbox]:
        entry = self._entries[label]
        own, provided = split_tools(environment.tools)
        tools = [*own, *provided, *self._tools]
        options = _merged(self._options, environment, name_in(entry))
        options.setdefault("checkpointer", InMemorySaver())
        try:
            runnable = build(entry, self._model, tools, options)
        except (ConfigError, TypeError) as error:
            hint = ' An option for one pattern goes under its name: {"program": {...}}.'
            hint = hint if environment.options and "keyword" in str(error) else ""
            raise ConfigError(f"{label} cannot be built. {describe(error)}{hint}") from error
        load_models(runnable)
        return runnable, make_toolbox(split_tools(tools)[0], options.get("read_only"))


def _buildable(label: str, entry: Competitor) -> Competitor:
    if name_in(entry):
        return entry
    if getattr(entry, "__module__", None) == "langchain.agents.factory":
        return BASELINE
    try:
        if not isinstance(entry, Runnable | str):
            inspect.signature(entry).bind("model", "tools")
            return entry
    except TypeError:
        pass
    raise ConfigError(
        f"{label} cannot be given an environment's tools. Give a pattern's name, or a function "
        "that builds it from (model, tools, **options)."
    )


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value not in (None, {}, Budget())}


def _merged(shared: dict[str, Any], environment: Environment, name: str | None) -> dict[str, Any]:
    """Instructions add up. Of two values for any other option, neither may win in silence."""
    rows = dict(environment.options or {})
    by_pattern = {key: rows.pop(key) for key in [*PATTERNS, BASELINE] if key in rows}
    merged: dict[str, Any] = {}
    for options in ({"read_only": environment.read_only}, rows, shared):
        for key, value in _given(options).items():
            if key == "instructions" and key in merged:
                value = f"{merged[key]}\n{value}"
            elif merged.get(key, value) != value:
                raise ConfigError(f"{key} is given twice: as {merged[key]!r} and as {value!r}.")
            merged[key] = value
    return merged | dict(by_pattern.get(name or "", {}))


def _refused(turn: int, output: dict[str, Any], toolbox: Toolbox) -> Iterator[Call]:
    """The writes that failed before they reached their tool, such as for bad arguments.

    No callback hears of these. They are a step's failed calls that are not among its `changes`.
    """
    errors = {change["id"]: change["error"] for change in output.get("changes", ())}
    for step in output.get("steps", ()) if "results" in output else ():
        result, name = output["results"].get(step["id"]), step["tool"]
        if result and name in toolbox and is_recorded(toolbox[name]):
            recorded = [errors.get(change) for change in result.get("changes", ())]
            for one in result.get("items") or [result]:
                if one["status"] == "failed" and one["error"] not in recorded:
                    yield Call(
                        tool=name,
                        args=step["args"],
                        writes=True,
                        status="failed",
                        result=one["error"],
                        turn=turn,
                    )


def _summary(question: str, output: dict[str, Any]) -> dict[str, Any]:
    kept = ("answer", "stop_reason", "plan", "rounds")
    return {"question": question} | {key: as_json(output[key]) for key in kept if key in output}
