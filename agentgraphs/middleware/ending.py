"""Handing a finished program back to the agent: its report, variables and changes to the state."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agentgraphs.core.custom_state import CustomState
from agentgraphs.core.middleware.guards import READS_SHOWN
from agentgraphs.core.prompt.evidence import as_data
from agentgraphs.core.state import Update
from agentgraphs.middleware.running import Progress, Runner, state_after
from agentgraphs.middleware.state import Earlier, memory_in
from agentgraphs.patterns.program.conversation import surprises_told
from agentgraphs.patterns.program.state import ProgramState
from agentgraphs.program.recipes.file import recipe_in

_OUT_OF_BUDGET = "It was stopped at the limit of its budget."


def as_commands(
    runner: Runner, agent: Mapping[str, Any], progress: Progress, reply: ToolMessage
) -> list[Command[Any]]:
    """The tool's result: the updates to the agent's state, ending with the `reply`, filled in."""
    state: Any = state_after(agent, progress)
    if fault := state.get("_fault"):
        text = f"The program was not run. {fault}"
        return [Command(update={"messages": [_filled(reply, text, "error")]})]
    memory = memory_in(agent)
    start = {"_calls": earlier["reads"] if (earlier := memory.get("earlier")) else {}}
    calls = CustomState(runner.channels, start, changes=progress["custom"]).values["_calls"]
    remembered: Any = {
        **memory,
        "turn": state["_turn"],
        "earlier": _earlier(state, calls),
        "surprises": sorted(surprises_told(state)),
        "told": state["_told"],
        "unlisted": state["changes"],
        "ending": state.get("_question", ""),
    }
    variables = [
        one["_thread_variables"] for one in progress["updates"] if "_thread_variables" in one
    ]
    own = {"program_memory": remembered, "messages": [_filled(reply, _report(state), "success")]}
    updates = [
        *_by_tools(runner, progress),
        *({"program_variables": one} for one in variables),
        own,
    ]
    return [Command(update=update) for update in updates]


def _filled(reply: ToolMessage, text: str, status: str) -> ToolMessage:
    return reply.model_copy(update={"content": text, "status": status})


def _report(state: ProgramState) -> str:
    *_, last = state["_thread_exchanges"].values()
    parts = [last.get("report", "")]
    if state["stop_reason"] == "budget":
        parts.append(_OUT_OF_BUDGET)
    elif state["answer"]:
        parts.append(f"It ended with:\n{as_data(state['answer'])}")
    return "\n".join(filter(None, parts))


def _earlier(state: ProgramState, calls: dict[str, Any]) -> Earlier:
    reads = dict([item for item in calls.items() if item[1]["is_read"]][-READS_SHOWN:])
    if recipe_in(state["plan"]):
        return Earlier(rounds=[], steps=[], results={}, reads=reads)
    writes = [step for step in state["steps"] if step["tool"] in state["_turn"]["writes"]]
    ids = {step["id"]: f"E{number}" for number, step in enumerate(writes, 1)}
    # A round that is `lost` is never replayed. Its variables come from the agent's state instead.
    brief: Any = {"lost": True, "printed": "", "setting": None}
    rounds: Any = [one | brief for one in state["rounds"]]
    return Earlier(
        rounds=[{k: v for k, v in one.items() if k != "answered"} for one in rounds],  # type: ignore[misc]
        steps=[step | {"id": ids[step["id"]]} for step in writes],
        results={new: state["results"][old] for old, new in ids.items()},
        reads=reads,
    )


def _by_tools(runner: Runner, progress: Progress) -> list[Update]:
    """The updates of tools and guards. A key with no reducer takes only the last."""
    custom = CustomState(runner.channels)
    reduced: list[Update] = []
    latest: Update = {}
    for update in progress["custom"].values():
        for key, value in update.items():
            if key in ("_calls", "_offers"):
                continue
            if custom.has_reducer(key):
                reduced.append({key: value})
            else:
                latest[key] = value
    return [*reduced, latest]
