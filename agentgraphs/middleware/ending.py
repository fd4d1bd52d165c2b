"""Handing a finished program back to the agent: its report, variables and changes to the state."""

from collections.abc import Mapping
from typing import Any

from agentgraphs.core.custom_state import CustomState, write_to_state
from agentgraphs.core.middleware.guards import READS_SHOWN
from agentgraphs.core.middleware.offers import GuardState
from agentgraphs.core.prompt.evidence import as_data
from agentgraphs.core.state import Update
from agentgraphs.middleware.running import Progress, Runner, state_after
from agentgraphs.middleware.state import Earlier, memory_in
from agentgraphs.patterns.program.conversation import surprises_told
from agentgraphs.patterns.program.state import ProgramState
from agentgraphs.program.recipes.file import recipe_in

_OUT_OF_BUDGET = "It was stopped at the limit of its budget."


def hand_back(runner: Runner, agent: Mapping[str, Any], progress: Progress) -> str:
    """Update the agent's state, and return the report.

    The updates are not returned as a `Command`, which can hold only one for each key.
    """
    state: Any = state_after(agent, progress)
    memory = memory_in(agent)
    start = {"_calls": earlier["reads"] if (earlier := memory.get("earlier")) else {}}
    calls = CustomState(runner.channels, start, changes=progress["custom"]).values["_calls"]
    remembered = {
        **memory,
        "programs": memory["programs"] + 1,
        "earlier": _earlier(state, calls),
        "surprises": sorted(surprises_told(state)),
        "told": state["_told"],
        "unlisted": [one for update in progress["updates"] for one in update.get("changes", ())],
        "ending": state.get("_question", ""),
    }
    variables = {
        key: value
        for update in progress["updates"]
        for key, value in update.get("_thread_variables", {}).items()
    }
    # A hook may have run the program again after an error, which then no longer counts.
    own: Update = {"program_memory": remembered, "program_error": None}
    own |= {"program_variables": variables} if variables else {}
    write_to_state([*_by_tools(runner, progress), *own.items()])
    return _report(state)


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
    listed = [{"id": one["id"], "status": one["status"]} for one in state["changes"]]
    if recipe_in(state["plan"]):
        return Earlier(rounds=[], steps=[], results={}, changes=listed, reads=reads)
    writes = [step for step in state["steps"] if step["tool"] in state["_turn"]["writes"]]
    ids = {step["id"]: f"E{number}" for number, step in enumerate(writes, 1)}
    # A round that is `lost` is never replayed. Its variables come from the agent's state instead.
    brief: Any = {"lost": True, "printed": "", "setting": None}
    rounds: Any = [one | brief for one in state["rounds"]]
    return Earlier(
        rounds=[{k: v for k, v in one.items() if k != "answered"} for one in rounds],  # type: ignore[misc]
        steps=[step | {"id": ids[step["id"]]} for step in writes],
        results={new: state["results"][old] for old, new in ids.items()},
        changes=listed,
        reads=reads,
    )


def _by_tools(runner: Runner, progress: Progress) -> list[tuple[str, Any]]:
    """The updates of tools and guards. A key with no reducer takes only the last."""
    has_reducer = CustomState(runner.channels).has_reducer
    writes = [write for update in progress["custom"].values() for write in update.items()]
    writes = [write for write in writes if write[0] not in GuardState.__annotations__]
    latest = {key: value for key, value in writes if not has_reducer(key)}
    return [*(write for write in writes if write[0] not in latest), *latest.items()]
