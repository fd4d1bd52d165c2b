"""Adaptive's questions to a model."""

from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.plan.language import STEPS

PLANNER = Prompt(
    "planner",
    system="Plan all the tool calls that the task needs. Where one look-up depends on another, "
    "plan each hop, with an llm step between them to pick out what the next needs. If the task "
    f"needs no tool, reply with 'Answer:' and your answer. {FULL_ANSWER}\n"
    f"{STEPS}\n"
    "The tools:\n"
    "{tools}",
    user="Task: {task}\n{inputs}",
)
REPLANNER = Prompt(
    "replan",
    role="planner",
    system="Add steps to a plan that has partly run. They can use its results. Repeat no call "
    "that worked. If no call could help, reply with just 'Nothing left'.\n"
    f"{STEPS}\n"
    "The tools:\n"
    "{tools}",
    user="Task: {task}\n{inputs}\n{results}\n{request} Start from #E{number}.",
)
CHECKER = Prompt(
    "checker",
    role="solver",
    system="Check the results against the task. If a further call could get a fact that is "
    "lacking, or do a part that is left, reply with 'Missing:' and what that is. Otherwise "
    "reply with 'Answer:' and your answer to the user, and claim nothing that the results do "
    f"not show. {FULL_ANSWER} If you must work something out, do so first, after 'Thought:'.",
    user="Results:\n{results}\n\nTask: {task}",
    output=str,  # If the reply is of no use, the solver is asked.
    answers=True,
)
