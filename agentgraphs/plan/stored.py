"""Turns that release 0.2 or earlier stored part-way, whose writes are in no ledger."""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agentgraphs.core.runtime.ledger import Entry
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Outcome, Result, State, Step
from agentgraphs.core.tool.writes import call_digest, is_recorded
from agentgraphs.errors import PlanError
from agentgraphs.plan.references import items_of, substitute


async def record_stored_writes(state: State, run: Run) -> None:
    """Enter the writes of the turn's earlier plans, so that a later plan does not repeat them."""
    if not run.is_old_turn:
        return
    values = {step_id: result["value"] for step_id, result in state["results"].items()}
    for step in state["steps"]:
        result, tool = state["results"].get(step["id"]), run.tools.get(step["tool"])
        if not (result and tool and is_recorded(tool)) or "changes" in result:
            continue
        for index, (args, value) in enumerate(_calls_made(run, step, result, values)):
            plan, call = f"{run.turn['id']}/stored", call_digest(tool, args)
            if not run.ledger.at(path := f"{plan}/{step['id']}/{index}"):
                entry = Entry(
                    id=str(uuid.uuid4()),
                    turn=run.ledger.turn,
                    plan=plan,
                    path=path,
                    asked=call,
                    sent=call,
                    tool=tool.name,
                    args=args,
                    call_id="",
                    started=result["started"],
                    decision=None,
                    is_repeat=False,
                    outcome=Outcome(status="ok", value=value, error=None),
                )
                await run.ledger.append(run.driver, entry)


def _calls_made(
    run: Run, step: Step, result: Result, values: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], Any]]:
    """The arguments and the value of each call of the step that worked."""
    inputs = run.given.get("inputs", {})
    with suppress(PlanError):
        if "items" in result:
            pairs = zip(result["items"], result["value"], strict=True)
            yield from ((one["args"], value) for one, value in pairs if one["status"] == "ok")
        elif result["status"] == "ok" and "each" in step:
            made = (
                substitute(step["args"], values, inputs, i) for i in items_of(step, values, inputs)
            )
            yield from zip(made, result["value"], strict=False)
        elif result["status"] == "ok":
            yield substitute(step["args"], values, inputs), result["value"]
