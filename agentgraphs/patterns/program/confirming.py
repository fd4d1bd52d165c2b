"""Making sure that neither a chosen recipe nor a small model's program changes the wrong thing."""

import re
from typing import Any

from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.profiles import is_small
from agentgraphs.core.prompt.replies import read_whole
from agentgraphs.core.prompt.template import Prompt, Small
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Update
from agentgraphs.core.tool.rules import always_asks
from agentgraphs.patterns.program.memory import programs_of
from agentgraphs.patterns.program.prompts import PLANNER
from agentgraphs.patterns.program.state import ProgramState, own_tools
from agentgraphs.program.check import writers_in
from agentgraphs.program.recipes.comparing import is_worded_like, nearest_example
from agentgraphs.program.recipes.file import Recipe
from agentgraphs.program.recipes.folder import Recipes

_WORKED = [
    (
        "Water Sam's dry beds",
        "Some of Sam's beds look parched, could you give those a soak?",
        "yes",
    ),
    ("Water Sam's dry beds", "Weed Sam's dry beds", "no"),
    ("Print Kim's finished essays", "Print Kim's long essays", "no"),
    ("Print Kim's finished essays", "I need whatever Kim has completed printed out.", "yes"),
    ("Wash Lee's muddy vans", "Wash Lee's muddy vans and fill them up", "no"),
    ("Wash Lee's muddy vans", "Which of Lee's vans are muddy?", "no"),
    ("Wash Lee's muddy vans", "Look at Lee's vans and clean any that have mud on them.", "yes"),
]
CONFIRM = Prompt(
    "confirm",
    role="chooser",
    system="Say whether two requests ask for just the same thing, in other words. Reply yes or no.",
    user="A: {usual}\nB: {task}\nDo A and B ask for the same thing?",
    needs_media=False,
    small=Small(examples=[{"usual": a, "task": b, "reply": reply} for a, b, reply in _WORKED]),
)


async def confirm(
    recipe: Recipe, args: dict[str, Any], task: str, state: ProgramState, run: Run
) -> None:
    """Raises ValueError if a chosen recipe may change something that the task does not ask for."""
    if not (writes := _writes_in(recipe.program(args), state, run)):
        return
    others = {name for name, tool in own_tools(run.tools).items() if not tool.read_only} - writes
    if is_worded_like(recipe, args, task, others):
        return
    usual = nearest_example(recipe, args, task)
    if not await ask(run, CONFIRM.giving(_is_yes), usual=usual, task=task):
        raise ValueError(f"The chooser says that the task differs from: {usual}")


async def unless_unsafe(
    planned: Update, recipes: Recipes | None, state: ProgramState, run: Run
) -> Update:
    """The planner's update, or the end of the turn if a small model would write with nobody asked.

    A task that no recipe fits is harder than choosing one, and a small model makes up its ids.
    """
    is_seen = (
        run.turn["review_plan"] or run.setup.review_changes is True or run.given.get("dry_run")
    )
    if not recipes or "plan" not in planned or is_seen:
        return planned
    unasked = {n for n in _writes_in(planned["plan"], state, run) if not always_asks(run, n)}
    if not (unasked and await is_small(run, PLANNER.role)):
        return planned
    if state["rounds"]:  # Calls have been made, so the solver must report them.
        return {"stop_reason": "failed"}
    text = (
        "Nothing was changed. No recipe surely does this task, and a small model may not call "
        f"{', '.join(sorted(unasked))} without approval. Word the task as a recipe's example does, "
        "name the recipe, or use a larger model."
    )
    return {"answer": text, "stop_reason": "failed"}


def _is_yes(reply: str) -> bool:
    if not (word := re.match(r"\W*(yes|no)\b", read_whole(reply), re.IGNORECASE)):
        raise ValueError("Reply yes or no.")
    return word[1].lower() == "yes"


def _writes_in(source: str, state: ProgramState, run: Run) -> set[str]:
    return set(writers_in(programs_of(state, run, source)))
