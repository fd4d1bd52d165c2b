"""Worked plans for a small planner. They use only tools of the user's that only read.

A small model copies what it is shown, so a tool that is missing from the examples goes unused,
a tool that exists only in the examples gets called, and one that writes would act unasked.
"""

from collections.abc import Iterator
from typing import Any

from agentgraphs.core.prompt.template import Example
from agentgraphs.core.state import Step
from agentgraphs.core.text import as_text
from agentgraphs.core.toolbox import LLM, Tool, Toolbox, find_calculator, find_search, with_llm
from agentgraphs.plan.planning import Style
from agentgraphs.plan.write import write_plan

_Line = tuple[str, Tool, str | dict[str, Any]]
_SAMPLES = {"integer": 3, "number": 3, "boolean": True, "array": [], "object": {}}

# Shows the notation when no tool may be shown. A copy of it does no harm.
_WORDS_ONLY: tuple[str, list[_Line]] = (
    "Put 'good morning' into French, in capitals.",
    [
        ("Mere wording needs no other tool.", LLM, "Put 'good morning' into French."),
        ("Change that result.", LLM, "Write this in capitals: #E1"),
    ],
)


def worked_plans(
    toolbox: Toolbox, style: Style = "rewoo", *, search_once: bool = False
) -> list[Example]:
    """Worked plans over these tools, as a planner's `examples`.

    `search_once` suits a pattern that can come back for a fact that the first search missed.
    """
    schemas = {name: tool.schema for name, tool in with_llm(toolbox).items()}
    plans = list(_plans(toolbox, search_once))
    if toolbox and not plans and LLM.name not in toolbox:
        plans = [_WORDS_ONLY]
    return [
        {"task": task, "reply": write_plan(_as_steps(lines), style, schemas)}
        for task, lines in plans
    ]


def other_tools(toolbox: Toolbox) -> list[Tool]:
    """A few of the read-only tools that no written example suits."""
    known = (find_search(toolbox), find_calculator(toolbox))
    return [tool for tool in toolbox.values() if tool.read_only and tool not in known][:2]


def sample_call(tool: Tool) -> tuple[str, dict[str, Any]]:
    """A made-up request that shows how a tool is called, and the arguments that it asks for."""
    args = {
        name: _SAMPLES.get(str(tool.parameters.get(name, {}).get("type")), "Halden")
        for name in tool.schema.get("required", ())
    }
    given = " and ".join(f"{name} {as_text(value)}" for name, value in args.items())
    return f"What does {tool.name} give{f' for {given}' if given else ''}?", args


def _plans(toolbox: Toolbox, search_once: bool) -> Iterator[tuple[str, list[_Line]]]:
    search, calculator = find_search(toolbox), find_calculator(toolbox)
    if search:
        yield (
            "Which is older, the Halden Bridge or the Marlow Tower?",
            [
                ("Look up the Halden Bridge.", search, "Halden Bridge"),
                ("Look up the Marlow Tower.", search, "Marlow Tower"),
            ],
        )
        task = "In which town was the author of the novel Salt Harbour born?"
        hop_by_hop: list[_Line] = [
            ("Look up Salt Harbour, which the task names.", search, "Salt Harbour novel author"),
            ("Pick out the name.", LLM, "Who is the author of Salt Harbour? #E1"),
            ("Look up that person.", search, "#E2 born"),
        ]
        yield task, [("Look up the whole task.", search, task)] if search_once else hop_by_hop
    if search and calculator:
        yield (
            "What is twice the height of Mount Orrin in metres?",
            [
                ("Look up Mount Orrin.", search, "Mount Orrin height"),
                ("Pick out the number.", LLM, "How many metres high is it? Number only. #E1"),
                ("Double it.", calculator, "#E2 * 2"),
            ],
        )
    elif calculator:
        yield (
            "Ada has 14 stamps. Ben has 3 times as many. How many do they have together?",
            [
                ("Ben has 3 times Ada's 14 stamps.", calculator, "3 * 14"),
                ("Together they have Ada's 14 and Ben's.", calculator, "14 + #E1"),
            ],
        )
    if calculator:
        yield (
            "Mia buys 4 pens at $3 each and a $6 pad. What is her change from $20?",
            [
                ("The 4 pens cost $3 each.", calculator, "4 * 3"),
                ("The pad adds $6.", calculator, "#E1 + 6"),
                ("The change is $20 less the total.", calculator, "20 - #E2"),
            ],
        )
    for tool in other_tools(toolbox):
        task, args = sample_call(tool)
        yield task, [(f"Call {tool.name}.", tool, args)]


def _as_steps(lines: list[_Line]) -> list[Step]:
    return [
        Step(
            id=f"E{number}",
            purpose=purpose,
            tool=tool.name,
            args=args if isinstance(args, dict) else {tool.main_parameter: args},
            after=[],
        )
        for number, (purpose, tool, args) in enumerate(lines, 1)
    ]
