"""For the patterns that write a plan of tool calls: rewoo, llm_compiler and adaptive."""

from functools import partial

from agentgraphs.core.model.answer_examples import SOLVED
from agentgraphs.core.prompt.template import Example, Small
from agentgraphs.core.toolbox import Toolbox, find_search
from agentgraphs.patterns.small import Wording, one_example
from agentgraphs.patterns.small.worked_plans import worked_plans

_CALLS_FORMAT = """\
Plan the tool calls that the task needs, as numbered lines:
Thought: what the call is for
1. tool(name="value")
A later call can use the result of call 1 as $1. Calls that use no other's result run together.
Inside text, write it as ${{1}}. Write \\$1 for the plain text "$1", and #!E1 for "#E1".
Calls have no conditions: all of them run.
If no tool is needed, write no calls. The tools:
{tools}"""
_STEP = """\
Give each step two lines:
Plan: what it is for
#E1 = tool[input]
A later input can use the result as #E1. Name the arguments if there are several: tool[a=1, b=#E1]
"""
_NO_CONDITIONS = 'Steps have no conditions: all of them run. Write #!E1 for the plain text "#E1".\n'
_FOR_EACH = "To repeat a call over a list: #E2 = tool[#item] for each #E1\n"
_STEPS_FORMAT = f"{_STEP}{_FOR_EACH}{_NO_CONDITIONS}The tools:\n{{tools}}"


def _patch_examples(tools: Toolbox) -> list[Example]:
    if not (search := find_search(tools)):
        return []
    return one_example(
        task="When was the Halden Bridge opened?",
        results=f"#E1 = {search.name}[Haldenbridge opening]\n"
        "<result>FAILED: The query was not understood.</result>",
        request="Plan another way to get what #E1 was for.",
        number="2",
        reply=f"Plan: Look it up by its plain name.\n#E2 = {search.name}[Halden Bridge]",
    )


SMALL_REWOO = Wording(
    planner=Small(
        system=f"Plan the tool calls that the task needs. {_STEP}{_NO_CONDITIONS}"
        "If no tool is needed, write no steps. The tools:\n{tools}",
        examples=worked_plans,
    ),
    replan=Small(
        system="Add steps to a plan that has partly run. Repeat no call that worked. "
        f"{_STEP}{_NO_CONDITIONS}If no call could help, write no steps. The tools:\n{{tools}}",
        user="Task: {task}\n{inputs}\n{results}\nPlan another way to do what failed. "
        "Start from #E{number}.",
        examples=_patch_examples,
    ),
)
SMALL_LLM_COMPILER = Wording(
    planner=Small(system=_CALLS_FORMAT, examples=partial(worked_plans, style="calls")),
    replan=Small(
        system=_CALLS_FORMAT,
        examples=lambda tools: [
            {"user": f"Task: {example['task']}", "reply": example["reply"]}
            for example in worked_plans(tools, "calls")
        ],
    ),
    joiner=Small(
        system="Answer the task from the results. Some may be wrong, missing or beside the point. "
        "Reply with 'Thought:' and what the results show, then 'Answer:' and the answer itself. "
        "If more calls are needed first, end with 'Replan:' and what is missing instead.",
        examples=SOLVED,
    ),
)
# A question of two hops is shown with one search: with more, a small model is no more accurate.
SMALL_ADAPTIVE = Wording(
    planner=Small(
        system="Plan the tool calls that the task needs. "
        f"If it needs none, reply with 'Answer:' and the answer. {_STEPS_FORMAT}",
        examples=partial(worked_plans, search_once=True),
    ),
    replan=Small(
        system="Add steps to a plan that has partly run. Repeat no call that worked. "
        f"If no call could help, reply with just 'Nothing left'. {_STEPS_FORMAT}",
        examples=_patch_examples,
    ),
    checker=Small(
        system="Answer the task from the results. Some may be wrong or beside the point. Reply "
        "with 'Thought:' and what the results show, then 'Answer:' and the answer itself. "
        "If they lack a fact that the answer needs, end with 'Missing:' and that fact instead.",
        examples=SOLVED,
    ),
    extractor=Small(
        examples=[
            {
                "result": "<result>Salt Harbour: A 1988 novel by Ines Varga.</result>",
                "task": "In which town was the author of Salt Harbour born?",
                "call": "search[#E1 born]",
                "kind": "name",
                "reference": "#E1",
                "reply": "Ines Varga",
            },
            {
                "result": "<result>Mount Orrin: A peak of 2,140 metres, climbed in 1903.</result>",
                "task": "What is twice the height of Mount Orrin?",
                "call": "calculator[#E1 * 2]",
                "kind": "number",
                "reference": "#E1",
                "reply": "2140",
            },
        ]
    ),
)
