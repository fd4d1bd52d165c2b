"""Self-Discover: composing a structure for reasoning (Zhou et al., 2024).

    select -> adapt -> planner -> solver

Three calls choose general strategies, fit them to a kind of task, and put them in order, without
solving anything. A fourth follows that structure. The structure belongs to the kind of task, so
handing it back as `saved_structure` makes N tasks cost 3 + N calls.
"""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Unpack

from langgraph.channels import EphemeralValue

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.markers import find_markers
from agentgraphs.core.prompt.replies import read_lines, read_whole, whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Input, Output, State, Update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.small.reasoning import SMALL_SELF_DISCOVER

STRATEGIES = (
    "Restate what is asked.",
    "List the facts that are given.",
    "Set aside what is irrelevant.",
    "Split it into smaller parts.",
    "Track how things change, event by event.",
    "Calculate exactly, one operation at a time.",
    "Sort things into groups.",
    "Put things in order.",
    "List the constraints.",
    "Rule out options one by one.",
    "Draw conclusions from the rules.",
    "Work backwards from the goal.",
    "Solve a simpler case first.",
    "Look for a pattern.",
    "Go through all the cases.",
    "Write it as equations.",
    "Picture the layout in space.",
    "Pin down ambiguous words.",
    "Question the assumptions.",
    "Look for a counterexample.",
    "Trace causes and effects.",
    "Compare it with a known problem.",
    "Recall the knowledge that applies.",
    "Take each person's point of view.",
    "Weigh the evidence and its sources.",
    "Weigh costs, benefits and risks.",
    "Think of several unusual approaches.",
    "Design a test that would settle it.",
    "Estimate the answer roughly.",
    "Check the result against the task.",
)
MAX_STEPS = 12

_STEP = re.compile(r"^[#* ]{0,8}(?:step )?\d{1,2}[.):](?!\d)", re.IGNORECASE | re.MULTILINE)


def final_answer(reasoning: str) -> str:
    """What follows "Answer:". If steps have answers of their own, the last is the task's."""
    on_lines = find_markers(reasoning, "answer")
    if not (markers := on_lines or find_markers(reasoning, "answer(?: is)?", at="word")):
        return reasoning
    finals = [marker for marker in on_lines if marker.is_final]
    if len(finals) == 1 and finals[0].rest:
        return finals[0].rest
    between = reasoning[markers[0].end : markers[-1].end]
    goes_on = not on_lines or _STEP.search(between) or "final answer" in between.lower()
    return markers[-1 if goes_on else 0].rest or reasoning


def read_choices(text: str, strategies: Sequence[str]) -> list[str]:
    """The strategies that a reply quotes, or else those that it gives by number."""
    quoted = [item for item in strategies if item.rstrip(".").casefold() in text.casefold()]
    numbers = dict.fromkeys(map(int, re.findall(r"\b\d{1,4}\b", text)))
    if chosen := quoted or [strategies[n - 1] for n in numbers if 1 <= n <= len(strategies)]:
        return chosen
    raise ValueError(f"Give the numbers of the strategies, from 1 to {len(strategies)}.")


SELECT = Prompt(
    "select",
    role="planner",
    system="Choose up to {count} of these strategies for solving tasks of the kind shown. Reply "
    "with their numbers alone. Do not solve anything.\n{strategies}",
    user="Example of the kind of task:\n{task}\n{samples}\nWhich strategies suit it? Numbers:",
    salvage=whole_lines,
)
ADAPT = Prompt(
    "adapt",
    role="planner",
    system="Reword each strategy so that it suits any task of the kind shown, one a line. "
    "Use no names or numbers from the example, and do not solve it.",
    user="Example of the kind of task:\n{task}\n{samples}\nStrategies to reword:\n{strategies}",
    output=read_lines,
    salvage=whole_lines,
)
IMPLEMENT = Prompt(
    "implement",
    role="planner",
    system="Arrange the strategies into a few numbered steps that would solve any task of the "
    "kind shown. Use no names or numbers from the example, and do not solve it.",
    user="Example of the kind of task:\n{task}\n{samples}\nStrategies to arrange:\n{strategies}",
    output=read_lines,
)
FOLLOW = Prompt(
    "follow",
    role="solver",
    system="Solve the task by carrying out each of the steps, and write down what each gives. "
    f"End with 'Final answer:' and your answer, which is all that the user sees. {FULL_ANSWER}",
    user="Steps:\n{structure}\n\nTask: {task}\n\nCarry out the steps, then give the answer.",
    output=read_whole,
)


class DiscoveryInput(Input, total=False):
    """A task, with a structure to follow, or with more tasks of its kind to discover one from."""

    saved_structure: Annotated[list[str], EphemeralValue]
    sample_tasks: Annotated[list[str], EphemeralValue]


class DiscoveryOutput(Output):
    selected: list[str]
    adapted: list[str]
    structure: list[str]
    reasoning: str


class DiscoveryState(State, DiscoveryOutput):
    """The shared state, with this pattern's own output."""


def create_self_discover(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    strategies: Sequence[str] = STRATEGIES,
    max_strategies: int = 4,
    **options: Unpack[Options],
) -> Graph[DiscoveryInput, DiscoveryOutput]:
    """Build a Self-Discover graph, which works out how to reason about a task, then does so.

    Choose it for many reasoning tasks of one kind: the structure that it finds for the first can be
    given to the rest, which then take one model call each.

    Example:
        ```python
        from agentgraphs import create_self_discover

        graph = create_self_discover("local")
        output = graph.invoke({"task": "How many legs do 2 hens and a goat have?"})
        print(output["answer"], output["structure"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Ignored: this pattern calls no tools.
        strategies: The general ways of reasoning to choose from, as texts.
        max_strategies: The most to choose.
        models: Other models by role: `solver`, `planner`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `follow`, `select`, `adapt`, `implement`, `solver`,
            `formatter`.
        examples: Your own worked examples: a list for `follow`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
        structured_output: Force constrained JSON on or off. By default the model's profile decides.
        middleware: LangChain's agent middleware, to run around each model and tool call.
        context_schema: The type of a run's `context`, which tools and middleware can read.
        state_schema: A TypedDict of your own keys of the state. They outlast a turn.
        checkpointer: Saves each thread, so that a run can resume and a conversation go on.
        store: A LangGraph store, for data that outlasts a thread.
        name: The graph's name, in traces and as another graph's tool.
        description: What a planner is told of this graph when it is a tool.

    Returns:
        A graph whose input is `task` or `messages`, and optionally `saved_structure` (an earlier
        output's `structure`) or `sample_tasks` (more tasks of the kind). Its output has `answer`,
        `output`, `plan`, `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and
        `messages`, and also `selected` (the strategies), `adapted` (as fitted to the task),
        `structure` (the steps to follow) and `reasoning` (the working).
    """
    at_least(1, max_strategies=max_strategies)
    if not strategies or not _is_texts(strategies):
        raise ConfigError("strategies must be a list of texts, with at least one.")

    async def select(state: DiscoveryState, run: Run) -> Update:
        prompt = SELECT.giving(partial(read_choices, strategies=strategies))
        menu = _numbered(strategies)
        chosen = await ask(
            run, prompt, samples=_samples(run), strategies=menu, count=max_strategies
        )
        return {"selected": chosen[:max_strategies]}

    async def adapt(state: DiscoveryState, run: Run) -> Update:
        lines = await ask(run, ADAPT, samples=_samples(run), strategies=_listed(state["selected"]))
        return {"adapted": lines[:MAX_STEPS]}

    async def planner(state: DiscoveryState, run: Run) -> Update:
        adapted = _listed(state["adapted"])
        steps = await ask(run, IMPLEMENT, samples=_samples(run), strategies=adapted)
        return {"structure": steps[:MAX_STEPS]}

    async def solver(state: DiscoveryState, run: Run) -> Update:
        structure = _given(run, "saved_structure") or state["structure"]
        # If the budget cut the discovery short, what it had found is better than nothing.
        plan = _numbered(structure or state["adapted"] or state["selected"] or STRATEGIES[:2])
        # The budget reserves one last model call. With a `response_format`, the formatter needs it.
        is_last = run.setup.options.get("response_format") is None
        reasoning = await ask(run, FOLLOW, final=is_last, structure=plan)
        answer = final_answer(reasoning)
        return {"answer": answer, "reasoning": reasoning, "structure": structure, "plan": plan}

    def start(state: DiscoveryState) -> Literal["select", "solver"]:
        return "select" if state["_turn"]["given"].get("saved_structure", []) == [] else "solver"

    prompts = SMALL_SELF_DISCOVER.apply(FOLLOW, SELECT, ADAPT, IMPLEMENT)
    graph = Blueprint(
        "self_discover", prompts, state=DiscoveryState, input=DiscoveryInput, start=start
    )
    graph.add("select", select, then="adapt")
    graph.add("adapt", adapt, then="planner")
    graph.add("planner", planner, then="solver")
    graph.add("solver", solver)
    return graph.compile(model, (), options)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(v, str) and v.strip() for v in value)


def _given(run: Run, key: str) -> list[str]:
    if not _is_texts(texts := run.given.get(key, [])):
        raise InputError(f"{key} must be a list of texts, none of them empty.")
    return list(texts)


def _samples(run: Run) -> str:
    return "".join(f"Another:\n{task}\n" for task in _given(run, "sample_tasks"))


def _numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _listed(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
