"""For plan_execute and babyagi. The examples ask only what read-only tools can do."""

from collections.abc import Iterator
from typing import Any

from agentgraphs.core.prompt.evidence import DATA_NOTICE, Evidence
from agentgraphs.core.prompt.template import Example, Small, fill
from agentgraphs.core.toolbox import Toolbox, find_calculator, find_search
from agentgraphs.patterns.shared.agenda.brief import EXECUTOR
from agentgraphs.patterns.small import Wording
from agentgraphs.patterns.small.episodes import Episode, as_turns
from agentgraphs.patterns.small.worked_plans import other_tools, sample_call

_NOVEL = "In which town was the author of the novel Salt Harbour born?"
_AUTHOR = ("Find the author of Salt Harbour.", "Ines Varga")
_BIRTHPLACE = ("Find where that author was born.", "Tolna")
_EXECUTOR = Small(system="Do one step of a larger job. If you cannot, answer 'FAILED:' and why.")


def _worked_lists(toolbox: Toolbox) -> list[Example]:
    return [
        {"task": task, "reply": "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))}
        for task, steps in _plans(toolbox)
    ]


def _worked_steps(toolbox: Toolbox) -> list[Example]:
    """For a ReAct executor. Its own examples are whole tasks, so it would run on past its step."""
    no_call: Episode = (
        _brief("Write the author's name in capitals.", "Put that name in capitals.", _AUTHOR),
        [],
        ("The name is given, so this step takes no tool. That completes the step.", "INES VARGA"),
    )
    return as_turns(list(_steps(toolbox)) or ([no_call] if toolbox else []), toolbox)


def _done(*outcomes: tuple[str, str]) -> str:
    return Evidence(outcomes).render(room=1000)


def _plans(toolbox: Toolbox) -> Iterator[tuple[str, list[str]]]:
    search, calculator = find_search(toolbox), find_calculator(toolbox)
    if search and not calculator and not other_tools(toolbox):
        # Shown only one plan, a small model copies it.
        yield "How high is Mount Sel?", ["Find the height of Mount Sel."]
    if search:
        yield _NOVEL, [_AUTHOR[0], _BIRTHPLACE[0]]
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
            _brief(_NOVEL, _AUTHOR[0]),
            [("I need the author.", search, "Salt Harbour author", novels)],
            ("It says that Salt Harbour is by Ines Varga. That completes the step.", "Ines Varga"),
        )
        yield (
            _brief(_NOVEL, _BIRTHPLACE[0], _AUTHOR),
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
    asked = fill(EXECUTOR.user, {"task": task, "step": step, "results": _done(*outcomes)})
    return f"{_EXECUTOR.system}\n{DATA_NOTICE}\n{asked}"


_HALF_DONE = {"task": _NOVEL, "results": _done(_AUTHOR)}
_ALL_DONE = {"task": _NOVEL, "results": _done(_AUTHOR, _BIRTHPLACE)}
_NEXT_STEP = f"1. {_BIRTHPLACE[0]}"

SMALL_PLAN_EXECUTE = Wording(
    planner=Small(
        system="Split the task into as few steps as it needs, as numbered lines. "
        "Do not carry them out.\n{executors}",
        examples=_worked_lists,
    ),
    replan=Small(
        system="Check a plan's progress. If the results answer the task, reply 'Answer:' and the "
        "answer. If the steps left will do, reply 'Continue'. Otherwise list the steps that are "
        "still needed, as numbered lines.\n{executors}",
        examples=[
            {
                "task": "Pack a map, a torch and a rope. What is in the bag?",
                "results": _done(("Pack a map.", "Packed a map.")),
                "plan": "1. Pack a torch.\n2. Pack a rope.",
                "reply": "Continue",
            },
            {
                "task": "Pack a torch and a rope. What is in the bag?",
                "results": _done(
                    ("Pack a torch.", "FAILED: The torch is broken. There is a lamp.")
                ),
                "plan": "1. Pack a rope.",
                "reply": "1. Pack a lamp.\n2. Pack a rope.",
            },
            _HALF_DONE | {"plan": _NEXT_STEP, "reply": "Continue"},
            _ALL_DONE | {"plan": "(none)", "reply": "Answer: Tolna"},
        ],
    ),
    executor=_EXECUTOR,
)
SMALL_BABYAGI = Wording(
    planner=Small(
        system="List the first few tasks that the objective needs, as numbered lines. "
        "Do not carry them out.\n{executors}",
        examples=_worked_lists,
    ),
    replan=Small(
        system="List any new tasks that the objective still needs, as numbered lines. Repeat "
        "no task that is done or waiting. If none is needed, reply 'None'.\n{executors}",
        examples=[
            _HALF_DONE | {"queue": "(none)", "reply": _NEXT_STEP},
            _HALF_DONE | {"queue": _NEXT_STEP, "reply": "None"},
            _ALL_DONE | {"queue": "(none)", "reply": "None"},
        ],
    ),
    prioritise=Small(
        examples=[
            {
                "task": "Send Ada a cake.",
                "queue": "E2: Bake the cake.\nE3: Post the cake.\nE4: Buy flour.",
                "reply": "E4, E2, E3",
            },
            {"task": "Make tea.", "queue": "E5: Boil water.\nE6: Pour the tea.", "reply": "E5, E6"},
        ]
    ),
    executor=_EXECUTOR,
)
SINGLE_STEPS: Any = Small(examples=_worked_steps)
"""The `examples` of a ReAct executor."""
