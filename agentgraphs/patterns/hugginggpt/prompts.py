"""What HuggingGPT's planner, selector and solver are told."""

from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.plan.language import STEPS

# The experts read the user's files, so none of these prompts needs them.
PLANNER = Prompt(
    "planner",
    needs_media=False,
    system="Split the task into steps for experts, and cover every part of it. You will see no "
    "results: another model answers from them. If no expert is needed, write no steps.\n"
    f"{STEPS}\n"
    "The tools, each a kind of step:\n"
    "{tools}",
    user="{files}\nTask: {task}\n{inputs}",
)
SELECTOR = Prompt(
    "selector",
    needs_media=False,
    system="Choose the expert whose description best suits the step. Reply with its name alone.",
    user="Task: {task}\nStep: {step}\nExperts:\n{experts}",
)
SOLVER = Prompt(
    "solver",
    needs_media=False,
    system="Experts have worked on the task. Reply with 'Answer:' and your answer to the user, "
    f"from their results. Cover every part of the task, and invent nothing. {FULL_ANSWER}",
    user="Results:\n{results}\n\nTask: {task}",
    output=read_answer,
    answers=True,
)
