"""Which steps and sources an answer rests on, worked out without a model call."""

from typing_extensions import TypedDict

from agentgraphs.core.nested import walk
from agentgraphs.core.state import State
from agentgraphs.core.text import as_text, is_passage
from agentgraphs.plan.order import by_depth, dependencies
from agentgraphs.plan.references import references_in, step_id


class Sources(TypedDict):
    """The output's `grounds`."""

    steps: list[str]
    sources: list[dict[str, str]]


def find_sources(state: State, reply: str) -> Sources:
    """The steps that the reply cites, or else all that worked, with the steps that fed them."""
    values = {key: r["value"] for key, r in state["results"].items() if r["status"] == "ok"}
    cited = {step_id(found["step"]) for found in references_in(reply) if found["step"]}
    used = cited & values.keys() or set(values)
    for step in reversed(by_depth(state["steps"])):
        if step["id"] in used:
            used.update(dependencies(step))
    steps = [step["id"] for step in state["steps"] if step["id"] in used and step["id"] in values]

    # A search also finds unrelated passages. Keep those that the task or the reasoning names.
    said = " ".join([state["_turn"]["task"], reply]).casefold()
    sources: dict[tuple[str, str], None] = {}
    for step_key in steps:
        passages = list(filter(is_passage, walk(values[step_key])))
        named = [p for p in passages if as_text(p["title"]).partition(" (")[0].casefold() in said]
        sources |= {(as_text(p["title"]), as_text(p["source"])): None for p in named or passages}
    return {"steps": steps, "sources": [{"title": t, "source": s} for t, s in sources]}
