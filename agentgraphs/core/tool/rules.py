"""Judging whether a call needs approval, by the gates of its graph and of the graphs around it."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp

from agentgraphs.core.runtime.drivers import Driver, call_function
from agentgraphs.core.runtime.gates import Gate, When
from agentgraphs.core.runtime.ledger import Entry
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import describe
from agentgraphs.core.tool.arguments import (
    ArgumentError,
    call_identity,
    fit_arguments,
    received_arguments,
)
from agentgraphs.core.toolbox import Tool

logger = logging.getLogger("agentgraphs")


def always_asks(run: Run, name: str) -> bool:
    """Whether every call of a tool needs approval, whatever its arguments are.

    That is so if the turn began that way, and if the rule that it began with is gone.
    """
    if name not in run.turn.get("approval_rules", ()):
        return name in run.turn["approve_tools"]
    gates = [gate for _, gate in _gates_of(run, name)]
    return not gates or True in gates


async def rules_ask(run: Run, tool: Tool, args: dict[str, Any]) -> bool:
    """Whether any gate of a tool stops this call, or a person has overruled one like it."""
    for owner, gate in _gates_of(run, tool.name):
        if await gate_asks(run.driver, gate, tool, args, run.meter.step_seconds, owner):
            return True
    return _was_overruled(run, tool, args)


async def gate_asks(
    driver: Driver,
    gate: Gate,
    tool: Tool,
    args: dict[str, Any],
    seconds: float,
    owner: Run | None = None,
) -> bool:
    """Whether one gate stops a call. It does if its rule raises, times out or cannot be applied."""
    if gate is True:
        return True
    deadline = time.monotonic() + seconds

    async def check_time() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"no answer after {seconds:g} seconds")

    try:
        fitted = fit_arguments(tool, args)
        if isinstance(gate, When):
            rule = partial(gate.judge, owner, tool, fitted)
        else:
            rule = partial(gate, received_arguments(tool, fitted))
        return bool(await call_function(driver, rule, check_time))
    except GraphBubbleUp:
        raise
    except Exception as error:
        if not isinstance(error, ArgumentError):
            problem = describe(error)
            logger.warning("The rule for %s failed, so a person is asked: %s", tool.name, problem)
        return True


def _gates_of(run: Run | None, name: str) -> Iterator[tuple[Run, Gate]]:
    """A tool's gates, each with the run of the graph that has it."""
    while run:
        yield from ((run, gate) for gated, gate in run.setup.gates if gated == name)
        run = run.outer


def _was_overruled(run: Run, tool: Tool, args: dict[str, Any]) -> bool:
    """Whether this write might get around a person's decision in this turn.

    It might if they refused this very call, or if it was planned after they refused or edited any
    call of the tool. A model may ask for a small refund to make up what was cut from a large one.
    """
    call = digest(call_identity({tool.name: tool}, tool.name, args))
    for entry in run.ledger.entries:
        is_refused = "outcome" in entry and entry["outcome"]["status"] == "rejected"
        is_edited = (entry["decision"] or {}).get("type") == "edit"
        if is_refused and call in (entry["asked"], entry["sent"]):
            return True
        if (is_refused or is_edited) and entry["tool"] == tool.name and _is_earlier(run, entry):
            return True
    return False


def _is_earlier(run: Run, entry: Entry) -> bool:
    """Whether a write belongs to an earlier plan than the one that is running."""
    if run.place:
        return entry["plan"] != run.place.plan
    # A program's calls are judged before they have places. The state has the results of earlier
    # programs, and those of this one's earlier stages.
    is_stored = any(entry["id"] in one.get("changes", ()) for one in run.state["results"].values())
    return is_stored and entry["plan"] != run.state.get("_unfinished")
