"""Plan-and-Solve prompting (Wang et al., 2023).

    planner -> solver                   one sample
    planner -> extract -> solver        several samples and a vote

One completion holds both the plan and its working, and there are no tools. A short second call
extracts the answer if the first does not end by stating it. The paper's baselines are styles.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Literal, Unpack

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer
from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.markers import COLON, after_marker, find_markers
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.prompt.template import Prompt, require_known
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Input, Output, State, Update
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.small.reasoning import SMALL_PLAN_AND_SOLVE

Style = Literal["plan_and_solve_plus", "plan_and_solve", "chain_of_thought", "direct"]

STYLES = {
    "plan_and_solve_plus": "First list the quantities and facts that matter, with their values, "
    "and make a short plan. Then follow the plan step by step, working out each intermediate "
    "result and taking care with arithmetic and common sense.",
    "plan_and_solve": "First work out what is asked, and make a short plan. "
    "Then follow the plan step by step.",
    "chain_of_thought": "Reason step by step.",
    "direct": "Give no reasoning.",
}

_STATEMENT = re.compile(
    rf"(?:(?<![a-z])answer(?:\*\*)?(?: is\b(?! not\b):?|{COLON})[\s*]*(?P<plain>[^\n\\]+?)"
    r"|\\boxed\{(?P<boxed>[^{}\n]+)\}[\s$\\\])]*)[\s.\u3002*]*\Z",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[$€£]?(-?\d+(?:,\d{3})*(?:\.\d+)?)")
_LAST_CHARACTERS = 200
_LONGEST_NAME = 4  # In words. Anything longer is a sentence, not a bare answer.


def stated_answer(working: str) -> str | None:
    """The bare number or name in which a working ends, if it is marked as the answer."""
    markers = find_markers(working, "answer")
    if any(marker.is_final for marker in markers) and not markers[-1].is_final:
        return None  # The final answer is a full one, with answers of its own inside.
    if not (statement := _STATEMENT.search(working[-_LAST_CHARACTERS:])):
        return None
    text = statement["plain"] or statement["boxed"]
    longest = 1 if re.search(r"\d", text) else _LONGEST_NAME
    return text if len(text.split()) <= longest and re.search(r"\w", text) else None


def read_short_answer(reply: str) -> str:
    is_full = "\n" in reply and after_marker(reply, "answer")
    return (not is_full and stated_answer(reply)) or read_answer(reply)


PLANNER = Prompt(
    "planner",
    system="Solve the task. End with 'Final answer:' and your answer, which is all that the user "
    "sees. If the task asks only for a number, a name or an option, give that alone. "
    f"{FULL_ANSWER}",
    user="{task}\n\n{method}",
)
EXTRACTOR = Prompt(
    "extractor",
    role="solver",
    system="Reply with 'Answer:' and the answer that the working reaches, without the working. "
    f"If the task asks only for a number, a name or an option, give that alone. {FULL_ANSWER}",
    user="Task: {task}\n\nWorking: {working}",
    output=read_short_answer,
)
DIRECT = Prompt(
    "solver",
    system="Reply with 'Answer:' and your answer, with no reasoning. If the task asks only for "
    f"a number, a name or an option, give that alone. {FULL_ANSWER}",
    user="{task}",
    output=read_short_answer,
)


class SolveOutput(Output):
    votes: dict[str, int]
    """How many samples reached each answer, the winner first."""


class SolveState(State, SolveOutput):
    _workings: list[str]
    _extracted: list[list[str]]
    """Pairs of a working and its answer."""


def create_plan_and_solve(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    style: Style = "plan_and_solve_plus",
    samples: int = 1,
    **options: Unpack[Options],
) -> Graph[Input, SolveOutput]:
    """Build a Plan-and-Solve graph, which plans and works out a task in one reply.

    Choose it for word problems and other reasoning that needs no tools and has a short answer.

    Example:
        ```python
        from agentgraphs import create_plan_and_solve

        graph = create_plan_and_solve("local", samples=3)
        output = graph.invoke({"task": "How many hours are there in 3 weeks?"})
        print(output["answer"], output["votes"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Ignored: this pattern calls no tools.
        style: "plan_and_solve_plus" lists the facts, plans and solves; "plan_and_solve" plans and
            solves; "chain_of_thought" only reasons; "direct" only answers.
        samples: How many times to solve the task. The commonest answer wins.
        models: Other models by role: `planner`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `extractor`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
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
        A graph whose input is `task` or `messages`. Its output has `answer`, `output`, `plan`,
        `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and `messages`, and also
        `votes` (how many samples reached each answer). `plan` holds the working.
    """
    require_known("style", style, STYLES)
    at_least(1, samples=samples)
    reasoner = replace(PLANNER, varied=samples > 1)

    async def reason(run: Run, _: int) -> str:
        return await ask(run, reasoner, method=STYLES[style])

    async def planner(state: SolveState, run: Run) -> Update:
        workings = await parallel(run, "sample", reason, range(samples))
        return {"_workings": workings, "plan": workings[0] if workings else ""}

    async def extract(state: SolveState, run: Run) -> Update:
        return {"_extracted": await parallel(run, "extract", _with_answer, state["_workings"])}

    async def solver(state: SolveState, run: Run) -> Update:
        stated = [[text, found] for text in state["_workings"] if (found := stated_answer(text))]
        if answered := state["_extracted"] or stated:
            return _vote(answered)
        if state["_workings"]:
            return await answer(run, EXTRACTOR, working=state["_workings"][0])
        said = await answer(run, DIRECT, is_last=False)
        is_sentence = "output" not in said and len(said["answer"].split()) > _LONGEST_NAME
        if is_sentence and run.meter.is_within_budget:
            return await answer(run, EXTRACTOR, working=said["answer"])
        return said

    reasons = style != "direct" or samples > 1
    prompts = SMALL_PLAN_AND_SOLVE.apply(PLANNER, EXTRACTOR, DIRECT)
    graph = Blueprint(
        "plan_and_solve",
        prompts if reasons else prompts[::-1],  # A list of `examples` goes to the first prompt.
        state=SolveState,
        model_calls=2 * samples + 10,
    )
    if reasons:
        graph.add("planner", planner, then="extract" if samples > 1 else "solver")
    if samples > 1:
        graph.add("extract", extract, then="solver")
    graph.add("solver", solver)
    return graph.compile(model, (), options)


async def _with_answer(run: Run, working: str) -> list[str]:
    return [working, stated_answer(working) or await ask(run, EXTRACTOR, working=working)]


def _vote(answered: list[list[str]]) -> Update:
    """The commonest answer, with a working that reached it. A tie goes to the earlier sample."""
    camps: dict[Decimal | str, list[list[str]]] = {}
    for sample in answered:
        camps.setdefault(_meaning(sample[1]), []).append(sample)
    ranked = sorted(camps.values(), key=len, reverse=True)
    working, winner = ranked[0][0]
    return {"answer": winner, "plan": working, "votes": {camp[0][1]: len(camp) for camp in ranked}}


def _meaning(text: str) -> Decimal | str:
    """What answers share if they differ only in form, such as "$1,200.00" and "1200"."""
    bare = " ".join(text.casefold().split()).rstrip(".").strip("\"'()*").removeprefix("the ")
    number = _NUMBER.fullmatch(bare)
    return Decimal(number[1].replace(",", "")) if number else bare
