"""Worked plans in prose. Like those in calls, they ask only for what the user's tools can do."""

from collections.abc import Iterator

from agentgraphs.core.prompts import Example
from agentgraphs.core.toolbox import Toolbox, find_calculator, find_search
from agentgraphs.plan.examples import other_tools, sample_call

NOVEL = "In which town was the author of the novel Salt Harbour born?"


def worked_lists(toolbox: Toolbox) -> list[Example]:
    return [
        {"task": task, "reply": "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))}
        for task, steps in _plans(toolbox)
    ]


def _plans(toolbox: Toolbox) -> Iterator[tuple[str, list[str]]]:
    search, calculator = find_search(toolbox), find_calculator(toolbox)
    if search:
        yield NOVEL, ["Find the author of Salt Harbour.", "Find where that author was born."]
    if search and calculator:
        yield (
            "How much higher is Mount Orrin than Mount Sel?",
            [
                "Find the height of Mount Orrin.",
                "Find the height of Mount Sel.",
                "Calculate the first height minus the second.",
            ],
        )
    elif calculator or not toolbox:
        yield (
            "Mia buys 4 pens at $3 each. What is her change from $20?",
            ["Calculate the cost of 4 pens at $3 each.", "Calculate $20 minus that cost."],
        )
    for tool in other_tools(toolbox)[:1]:
        task, args = sample_call(tool)
        given = " and ".join(map(str, args.values()))
        yield task, [f"Use {tool.name}{f' for {given}' if given else ''}."]
