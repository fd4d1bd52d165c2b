"""Choosing a recipe for the task, in one short call that comes before any planning."""

import json
import logging
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from agentgraphs.core.model.ask import converse
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.profiles import is_small
from agentgraphs.core.model.reply import Reply
from agentgraphs.core.prompt.replies import find_json, one_of, record
from agentgraphs.core.prompt.template import Prompt, Small
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import shorten
from agentgraphs.errors import InputError, PlanError, ReplyError
from agentgraphs.patterns.program.confirming import confirm
from agentgraphs.patterns.program.planning import checked
from agentgraphs.patterns.program.state import ProgramState, functions_of, inputs_of
from agentgraphs.program import shapes
from agentgraphs.program.recipes.file import NO_RECIPE, Recipe
from agentgraphs.program.recipes.folder import Recipes
from agentgraphs.program.recipes.wording import about, as_worded, with_inputs

SHOWN, SHOWN_TO_SMALL = 12, 3
_EXAMPLE_CHARACTERS = 600

Choice = tuple[Recipe, dict[str, Any]]

_log = logging.getLogger("agentgraphs.recipes")

_WORKED = """\
water_bed(bed: str, minutes: int): Water one garden bed.
  Task: Give the rose bed 10 minutes of water
  Arguments: {"bed": "rose", "minutes": 10}
order_seeds(plant: str): Order a packet of seeds.
  Task: We need more leek seeds
  Arguments: {"plant": "leek"}"""

CHOOSER = Prompt(
    "chooser",
    system="Choose the recipe that does just what the task asks: the same action, on the same "
    "things, under the same conditions. Copy each argument from the task, word for word. Reply "
    'with JSON: {"call": {"recipe": NAME, "arguments": {...}}}. If every recipe would do '
    'something else, more or less, reply {"call": {"recipe": "none"}}.',
    user="Recipes:\n{recipes}\n\nNew task: {task}",
    needs_media=False,
    small=Small(
        examples=[
            {
                "recipes": _WORKED,
                "task": "Can you water the herb bed for 5 minutes?",
                "reply": '{"call": {"recipe": "water_bed", "arguments": '
                '{"bed": "herb", "minutes": 5}}}',
            },
            {
                "recipes": _WORKED,
                "task": "Cancel my order of kale seeds",
                "reply": '{"call": {"recipe": "none"}}',
            },
        ]
    ),
)


async def recipe_for(recipes: Recipes | None, state: ProgramState, run: Run) -> str | None:
    """A program that runs the recipe which the caller named, or one that surely fits, or None."""
    if "recipe" in run.given:
        if "saved_plan" in run.given:
            raise InputError("Give either a recipe or a saved_plan, not both.")
        if not recipes:
            raise InputError("This graph has no recipes. Build it with recipes=FOLDER.")
        named = recipes.named(run.given["recipe"])
        return await run.driver.offload(partial(_program, named, inputs_of(run), state, run))
    if not recipes or "saved_plan" in run.given:
        return None
    usable = await run.driver.offload(partial(recipes.usable, functions_of(state, run)))
    if not (usable and (choice := await _choose(usable, state, run))):
        return None
    try:
        return await run.driver.offload(partial(_program, *choice, state, run))
    except PlanError as error:
        warnings.warn(f"{error}\nThe task is planned afresh.", stacklevel=1)
        return None


def _program(recipe: Recipe, args: dict[str, Any], state: ProgramState, run: Run) -> str:
    try:
        return checked(recipe.program(args), state, run)
    except PlanError as error:
        raise PlanError(f"The recipe {recipe.name} cannot run. {error}") from None


async def _choose(recipes: Sequence[Recipe], state: ProgramState, run: Run) -> Choice | None:
    task = with_inputs(run.task, inputs_of(run))
    most = SHOWN_TO_SMALL if await is_small(run, CHOOSER.role) else SHOWN
    shown = await run.driver.offload(partial(likeliest, recipes, task, most))
    if not shown:
        return None
    by_name = {recipe.name: recipe for recipe in shown}
    # The schema is left out of the prompt, since the list of recipes says the same.
    write = partial(write_messages, run, CHOOSER, {"recipes": "\n".join(map(show_recipe, shown))})
    try:
        recipe, args = await converse(
            run, CHOOSER, write, partial(_read_choice, by_name), schema=_schema(shown)
        )
    except ReplyError as error:
        _log.info("No recipe is run. %s", error)
        return None
    if not recipe:
        return None
    # A failed check is not sent back for a repair: the model would bend the task to fit.
    try:
        args = as_worded(recipe, args, task)
        await confirm(recipe, args, task, state, run)
    except (ValueError, ReplyError) as doubt:
        _log.info("%s was chosen, and is not run. %s", recipe.call(args), doubt)
        return None
    return recipe, args


def likeliest(recipes: Sequence[Recipe], task: str, most: int) -> list[Recipe]:
    """Up to `most` recipes, best match first. If all fit, even those that do not match stay."""
    if len(recipes) < 2:
        return list(recipes)
    from agentgraphs.patterns.shared.bm25 import Index  # NumPy loads slowly.

    best = Index(map(about, recipes)).top(task, most)
    others = range(len(recipes)) if len(recipes) <= most else ()
    return [recipes[place] for place in dict.fromkeys([*best, *others])]


def show_recipe(recipe: Recipe) -> str:
    """A recipe's signature, description and examples, for a prompt."""
    parameters = ", ".join(
        f"{name}: {shapes.of_schema(schema)}"
        + (f" = {json.dumps(schema['default'], ensure_ascii=False)}" if "default" in schema else "")
        for name, schema in recipe.tool.parameters.items()
    )
    lines = [f"{recipe.name}({parameters}): {recipe.tool.description}"]
    for example in recipe.examples:
        parts = {"Task": example.task, "Arguments": json.dumps(example.args, ensure_ascii=False)}
        lines += [f"  {part}: {shorten(text, _EXAMPLE_CHARACTERS)}" for part, text in parts.items()]
    return "\n".join(lines)


def _schema(recipes: Sequence[Recipe]) -> dict[str, Any]:
    """The reply's schema. Providers need an object at the top, so the choice is one level down."""
    calls = [record(recipe=one_of(one.name), arguments=one.tool.schema) for one in recipes]
    return record(call={"anyOf": [*calls, record(recipe=one_of(NO_RECIPE))]})


def _read_choice(recipes: dict[str, Recipe], reply: Reply) -> tuple[Recipe | None, dict[str, Any]]:
    match find_json(reply.text):
        case {"call": {"recipe": str(name)} as call} | ({"recipe": str(name)} as call):
            args = call.get("arguments", {})
        case _:
            raise ValueError('Reply with {"call": {"recipe": NAME, "arguments": {...}}}.')
    if name == NO_RECIPE:
        return None, {}
    if name not in recipes or not isinstance(args, dict):
        names = ", ".join([*recipes, NO_RECIPE])
        raise ValueError(f"The recipe must be one of {names}, and its arguments an object.")
    try:
        return recipes[name], recipes[name].fit(args)
    except InputError as error:
        raise ValueError(str(error)) from None
