"""A small model's worked plans and steps in prose. They ask only what read-only tools can do."""

from collections.abc import Iterator

from agentgraphs.core.prompt.evidence import DATA_NOTICE, Evidence
from agentgraphs.core.prompt.template import Example, fill
from agentgraphs.core.toolbox import Toolbox, find_calculator, find_search
from agentgraphs.patterns.shared.agenda.steps import EXECUTOR
from agentgraphs.patterns.shared.react_text import Episode, as_turns
from agentgraphs.plan.examples import other_tools, sample_call

NOVEL = "In which town was the author of the novel Salt Harbour born?"
AUTHOR = ("Find the author of Salt Harbour.", "Ines Varga")
BIRTHPLACE = ("Find where that author was born.", "Tolna")


def worked_lists(toolbox: Toolbox) -> list[Example]:
    return [
        {"task": task, "reply": "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))}
        for task, steps in _plans(toolbox)
    ]


def worked_steps(toolbox: Toolbox) -> list[Example]:
    """For a ReAct executor. Its own examples are whole tasks, so it would run on past its step."""
    no_call: Episode = (
        _brief("Write the author's name in capitals.", "Put that name in capitals.", AUTHOR),
        [],
        ("The name is given, so this step takes no tool. That completes the step.", "INES VARGA"),
    )
    return as_turns(list(_steps(toolbox)) or ([no_call] if toolbox else []), toolbox)


def done(*outcomes: tuple[str, str]) -> str:
    return Evidence(outcomes).render(room=1000)


def _plans(toolbox: Toolbox) -> Iterator[tuple[str, list[str]]]:
    search, calculator = find_search(toolbox), find_calculator(toolbox)
    if search and not calculator and not other_tools(toolbox):
        # Shown only one plan, a small model copies it.
        yield "How high is Mount Sel?", ["Find the height of Mount Sel."]
    if search:
        yield NOVEL, [AUTHOR[0], BIRTHPLACE[0]]
    if search and calculator:
        yield (
            "What is half the height of the highest peak of Tolna?",
            [
                "Find the highest peak of Tolna.",
                "Find the height of that peak.",
                "Calculate that height divided by 2.",
            ],
        )
        yield (
            "How much higher is Mount Orrin than Mount Sel?",
            [
                "Find the height of Mount Orrin.",
                "Find the height of Mount Sel.",
                "Calculate the first height minus the second.",
            ],
        )
    elif calculator or not (search or other_tools(toolbox)):
        yield (
            "Mia buys 4 pens at $3 each. What is her change from $20?",
            ["Calculate the cost of 4 pens at $3 each.", "Calculate $20 minus that cost."],
        )
    for tool in other_tools(toolbox)[:1]:
        task, args = sample_call(tool)
        given = " and ".join(map(str, args.values()))
        yield task, [f"Use {tool.name}{f' for {given}' if given else ''}."]


def _steps(toolbox: Toolbox) -> Iterator[Episode]:
    if search := find_search(toolbox):
        novels = "Salt Harbour: A novel by Ines Varga.\nGrey Sails: A novel by Tom Reed."
        yield (
            _brief(NOVEL, AUTHOR[0]),
            [("I need the author.", search, "Salt Harbour author", novels)],
            (
                "It says that Salt Harbour is by Ines Varga. That completes the step.",
                "Ines Varga",
            ),
        )
        yield (
            _brief(NOVEL, BIRTHPLACE[0], AUTHOR),
            [("That author is Ines Varga.", search, "Ines Varga", "Ines Varga: Born in Tolna.")],
            ("It says that Ines Varga was born in Tolna. That completes the step.", "Tolna"),
        )
    if calculator := find_calculator(toolbox):
        height = ("Find the height of Mount Sel.", "820 m")
        yield (
            _brief("What is a quarter of Mount Sel's height?", "Divide that height by 4.", height),
            [("That height is 820.", calculator, "820 / 4", "205")],
            ("It says 205. That completes the step.", "205"),
        )
    for tool in other_tools(toolbox):
        task, args = sample_call(tool)
        yield (
            _brief(task, f"Use {tool.name}."),
            [(f"I need {tool.name}.", tool, args, "Ready.")],
            ("It says 'Ready.' That completes the step.", "Ready."),
        )


def _brief(task: str, step: str, *outcomes: tuple[str, str]) -> str:
    prompt = EXECUTOR.for_small()
    asked = fill(prompt.user, {"task": task, "step": step, "results": done(*outcomes)})
    return f"{prompt.system}\n{DATA_NOTICE}\n{asked}"
