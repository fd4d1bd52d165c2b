"""Steps with `each`: a call and a result for every item."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from agentgraphs.core.exact import encode
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, Tasks, outcome_of, task_name
from agentgraphs.core.state import ItemResult, Outcome, Result, Status, Step
from agentgraphs.core.text import as_json, as_text, shorten
from agentgraphs.core.tool.artifacts import listed, stored
from agentgraphs.core.tool.order import writes
from agentgraphs.core.tool.steps import run_step
from agentgraphs.errors import ToolError

MAX_ITEMS = 1_000

_WORST_FIRST: list[Status] = ["unknown", "rejected", "skipped", "failed", "ok"]


async def fan_out(
    run: Run,
    step: Step,
    items: list[Any],
    call: Callable[[Run, int], Awaitable[Outcome]],
    args_for: Callable[..., dict[str, Any]],
) -> Outcome:
    """Call once for each item: all at once, or in the list's order if the tool writes.

    An item that fails does not stop the others. `call` is given the item's index.
    """
    if len(items) > MAX_ITEMS:
        raise ToolError(f"{len(items):,} items is over the limit of {MAX_ITEMS:,}.")
    place = run.place

    async def call_one(index: int, previous: Future[Record] | None, run: Run) -> Record:
        if previous and writes(run, step):
            # A pause ends the wait too, so that a person is asked about all the items together.
            # But a hook that judges each call must know what came of the one before it.
            sees_calls = run.setup.hooks.sees_calls
            await (outcome_of(run, previous) if sees_calls else run.driver.wait(previous))
        run = replace(run, place=place and place.at(index))
        return await run_step(run, step, partial(call, run, index))

    tasks, previous = Tasks(run), None
    for index, item in enumerate(items):
        work = partial(call_one, index, previous)
        previous = tasks.add(task_name(step["id"], item), work, f"item {index + 1}")
    results: list[Result] = [done["result"] for done in await tasks.finish()]
    outcome = _combined(results)
    if outcome["status"] != "ok":
        outcome["items"] = [
            ItemResult(item=encode(item)[0], status=result["status"], error=result["error"])
            | ({"args": encode(args_for(item=item))[0]} if result["status"] == "ok" else {})
            for item, result in zip(items, results, strict=True)
        ]
        troubles = [f"{as_text(i['item'])}: {i['error']}" for i in outcome["items"] if i["error"]]
        summary = f"{len(troubles)} of {len(items)} items did not work. {'; '.join(troubles)}"
        outcome["error"] = shorten(summary, 1_000)
    return outcome


def _combined(results: list[Result]) -> Outcome:
    """The items' values as one list, with None for each item that did not work."""
    statuses = {"ok", *(result["status"] for result in results)}
    values = [result["value"] if result["status"] == "ok" else None for result in results]
    status = next(status for status in _WORST_FIRST if status in statuses)
    outcome = Outcome(status=status, value=as_json(values), error=None)
    if any(types := [result.get("types") for result in results]):
        outcome["types"] = types
    if changes := [change for result in results for change in result.get("changes", ())]:
        outcome["changes"] = changes
    if held := [token for result in results for token in result.get("held", ())]:
        outcome["held"] = held
    if notes := [
        f"Item {n}: {r['overruled']}" for n, r in enumerate(results, 1) if "overruled" in r
    ]:
        outcome["overruled"] = " ".join(notes)
    outcome.update(stored(listed(results)))
    return outcome
