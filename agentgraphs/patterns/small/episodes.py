"""For react, with the worked runs of thoughts and actions that other patterns also show."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from agentgraphs.core.prompt.evidence import DATA_NOTICE, as_data
from agentgraphs.core.prompt.template import Example, Small
from agentgraphs.core.toolbox import Tool, Toolbox, find_calculator, find_search
from agentgraphs.patterns.shared.react_text import write_observation
from agentgraphs.patterns.small import Wording
from agentgraphs.patterns.small.worked_plans import other_tools, sample_call
from agentgraphs.plan.write import write_call

_AGENT = Small(
    system="Work on the task with the tools. {thinking}Make independent calls together. "
    f"When you know the answer, reply with it alone. {DATA_NOTICE}"
)
_TEXT_AGENT = f"""\
Work on the task one action at a time. Reply in this form, then wait for the observation:
{{thinking}}Action: tool[input]
Name the arguments if there are several: tool[a=1, b="x"]. {DATA_NOTICE} The tools:
{{tools}}
finish[answer]: Ends the task with your answer."""

_Act = tuple[str, Tool, str | dict[str, Any], str]
Episode = tuple[str, list[_Act], tuple[str, str]]
"""A task, its actions (thought, tool, input, observation), and the last thought with the answer."""

# Shows the notation when no tool may be shown.
_NO_CALL: Episode = (
    "Write the word 'harbour' in capitals.",
    [],
    ("The task itself gives all that I need, so this one takes no tool.", "HARBOUR"),
)


def small_react(*, thoughts: bool) -> Wording:
    examples = partial(worked_episodes, thoughts=thoughts)
    return Wording(agent=_AGENT, text_agent=Small(system=_TEXT_AGENT, examples=examples))


def worked_episodes(toolbox: Toolbox, *, thoughts: bool = True) -> list[Example]:
    """Short runs as chat turns, which use only tools of the user's that only read."""
    episodes = list(_episodes(toolbox)) or ([_NO_CALL] if toolbox else [])
    return as_turns(episodes, toolbox, thoughts)


def as_turns(episodes: Iterable[Episode], toolbox: Toolbox, thoughts: bool = True) -> list[Example]:
    schemas = {name: tool.schema for name, tool in toolbox.items()}

    def reply(thought: str, action: str) -> str:
        return f"Thought: {thought}\nAction: {action}" if thoughts else f"Action: {action}"

    turns: list[Example] = []
    for task, actions, (conclusion, answer) in episodes:
        asked = f"Task: {task}"
        for thought, tool, given, seen in actions:
            args = given if isinstance(given, dict) else {tool.main_parameter: given}
            turns.append(
                {"user": asked, "reply": reply(thought, write_call(tool.name, args, schemas))}
            )
            asked = write_observation(as_data(seen), task)
        turns.append({"user": asked, "reply": reply(conclusion, f"finish[{answer}]")})
    return turns


def _episodes(toolbox: Toolbox) -> Iterator[Episode]:
    if search := find_search(toolbox):
        yield from _searches(search)
    if calculator := find_calculator(toolbox):
        yield (
            "Mia buys 4 pens at $3 each and a $6 pad. What is her change from $20?",
            [
                ("The 4 pens cost $3 each.", calculator, "4 * 3", "12"),
                ("It says that the pens cost $12. The pad adds $6.", calculator, "12 + 6", "18"),
                ("It says that she spends $18. She pays with $20.", calculator, "20 - 18", "2"),
            ],
            ("It says 2. So her change is $2.", "2"),
        )
    for tool in other_tools(toolbox):
        task, args = sample_call(tool)
        yield task, [(f"I need {tool.name}.", tool, args, "17")], ("It gave 17.", "17")


def _searches(search: Tool) -> Iterator[Episode]:
    """Queries keep the task's words, and thoughts read the result before they conclude."""
    yield (
        "Which is older, the Halden Bridge or the Marlow Tower?",
        [
            (
                "I need the age of the Halden Bridge and of the Marlow Tower.",
                search,
                "Halden Bridge",
                "Halden Bridge: A stone bridge, opened in 1871.\nHalden Road: A street in Ostby.",
            ),
            (
                "It says that the bridge opened in 1871. It says nothing of the Marlow Tower.",
                search,
                "Marlow Tower",
                "Marlow Tower: A clock tower that was built in 1902.",
            ),
        ],
        (
            "It says that the tower was built in 1902. So the older one is the bridge.",
            "the Halden Bridge",
        ),
    )
    yield (
        "In which town was the author of the 1988 novel Salt Harbour born?",
        [
            (
                "I need the author of the 1988 novel Salt Harbour.",
                search,
                "author of the 1988 novel Salt Harbour",
                "Salt Harbour: A 1988 novel by Ines Varga.\nSalt Road: A film by Tom Reeve.",
            ),
            (
                "It says that Ines Varga wrote it. It says nothing of the town where she was born.",
                search,
                "Ines Varga born",
                "Paul Varga: A chemist from Graz.\nInes Varga: A novelist, born in Tolna.",
            ),
        ],
        ("It says that Ines Varga was born in Tolna. So the town is Tolna.", "Tolna"),
    )
    yield (
        "Tom Reeve filmed Salt Road at a mill on the river Ell that has how many floors?",
        [
            (
                "I need the mill on the river Ell where Tom Reeve filmed Salt Road.",
                search,
                "Tom Reeve filmed Salt Road mill river Ell floors",
                "Salt Road: A film shot at Ostby Mill.\nOstby Mill: A mill of five floors.",
            )
        ],
        ("It says that Ostby Mill has five floors. So the number of floors is five.", "five"),
    )
