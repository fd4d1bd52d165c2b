"""Judging whether a call needs approval, by the gates of its graph and of the graphs around it."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp

from agentgraphs.core.runtime.drivers import Driver, call_function
from agentgraphs.core.runtime.gates import Gate, When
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
    """Whether any gate of a tool stops this call, or a person has already refused it."""
    for owner, gate in _gates_of(run, tool.name):
        if await gate_asks(run.driver, gate, tool, args, run.meter.step_seconds, owner):
            return True
    return _was_refused(run, tool, args)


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


def _was_refused(run: Run, tool: Tool, args: dict[str, Any]) -> bool:
    """Whether a person has refused this write in this turn. No rule may then let it pass."""
    call = digest(call_identity({tool.name: tool}, tool.name, args))
    same = (entry for entry in run.ledger.entries if call in (entry["asked"], entry["sent"]))
    return any("outcome" in entry and entry["outcome"]["status"] == "rejected" for entry in same)
