"""Tools with `return_direct`, whose result is the answer with no further model call."""

from collections.abc import Callable, Iterable
from operator import itemgetter

from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Step, Update
from agentgraphs.core.text import as_text

Needs = Callable[[Step], Iterable[str]]
"""A function that gives the ids of the steps on which a step depends."""


def with_direct_answer(
    run: Run, steps: Iterable[Step], update: Update, needs: Needs = itemgetter("after")
) -> Update:
    """End the turn if every step succeeded and all the final ones have `return_direct`."""
    direct = {n for n, tool in run.tools.items() if getattr(tool.runnable, "return_direct", False)}
    if not direct:
        return update
    results = update["results"]
    as_edited = {step["id"]: step for step in [*steps, *update.get("steps", ())]}
    ran = [step for step in as_edited.values() if step["id"] in results]
    needed = {earlier for step in ran for earlier in needs(step)}
    last = [step for step in ran if step["id"] not in needed]
    is_whole = all(result["status"] == "ok" for result in results.values())
    if not (last and is_whole and all(step["tool"] in direct for step in last)):
        return update
    answer = "\n".join(as_text(results[step["id"]]["value"]) for step in last)
    return update | {"stop_reason": "done", "answer": answer}
