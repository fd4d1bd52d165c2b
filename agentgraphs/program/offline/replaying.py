"""`replay`: run a stored run again, as it was or with a change."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from agentgraphs.core.old_programs import is_old_program
from agentgraphs.core.tool.values import plain_inputs
from agentgraphs.core.toolbox import ToolLike, make_toolbox, split_tools
from agentgraphs.errors import InputError
from agentgraphs.program.check import check_program
from agentgraphs.program.offline.comparison import Replay
from agentgraphs.program.offline.playback import Playback
from agentgraphs.program.offline.recording import NEEDS_STATE, Recording
from agentgraphs.program.programs import Programs
from agentgraphs.program.recipes.file import Recipe, read_recipe, recipe_call_in

_RANDOM = re.compile(r"^\s*(import|from)\b.*\b(random|uuid)\b", re.MULTILINE)


def replay(
    run: Any,
    program: str | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    inputs: Mapping[str, Any] | None = None,
    tools: Iterable[ToolLike] = (),
) -> Replay:
    """Run a stored run of `program` again on its recorded results, and compare the writes.

    No tool and no model is called. The clock, the random numbers and people's replies and decisions
    are the run's. This blocks.

    Example:
        ```python
        from agentgraphs import create_program, replay
        from agentgraphs.tools import calculator

        given = {"task": "Multiply.", "saved_plan": "answer(calculator('6 * 7'))"}
        output = create_program(tools=[calculator]).invoke(given)
        replay(output).assert_same()
        print(replay(output, "answer(calculator('6 * 7') + 1)"))
        ```

    Args:
        run: The run's output, or its state from `get_state` or `get_state_history`. Either may have
            been stored as JSON.
        program: Source to run in place of all of the run's programs.
        recipe: The file of a recipe to run in their place.
        inputs: Values that replace some of the run's `inputs`, or of its recipe's arguments.
        tools: Tools that the run does not describe. They are read for their signatures, not called.

    Raises:
        InputError: The run is not of the pattern `program`, has not ended or is incomplete.
        PlanError: The program or the recipe cannot run with these tools.
    """
    if not isinstance(program, str | None) or (program is not None and recipe is not None):
        raise InputError("Give either a program's source, as text, or a recipe's file.")
    if not isinstance(inputs, Mapping | None):
        raise InputError(f"inputs must be a dict of names and values, not {type(inputs).__name__}.")
    recording, given = Recording(run, make_toolbox(split_tools(tools)[0])), dict(inputs or {})
    _require_whole(recording)
    own_recipe, args = recipe_call_in(recording.rounds[0]["source"]) or (None, recording.inputs)
    if recipe is not None:
        program = _call_of(read_recipe(Path(recipe).expanduser()), args, given)
    elif own_recipe and given and program is None:
        program = _call_of(own_recipe, args, given)
    if program is None or [program] == [one["source"] for one in recording.rounds]:
        playback = Playback(recording, _as_given(given, recording)).play_own()
        if not given:
            return Replay(playback)
    else:
        functions = recording.functions_for(old_values=is_old_program(program))
        programs = Programs.after({} if recipe else recording.variables, [program], functions)
        check_program(programs)
        playback = Playback(recording, _as_given(given, recording)).play(programs)
    # The stored answer may be a model's or middleware's, so the program's own is worked out again.
    has_answer = "answered" in recording.rounds[-1]
    return Replay(playback, Playback(recording).play_own() if has_answer else None)


def _call_of(recipe: Recipe, recorded: Mapping[str, Any], given: dict[str, Any]) -> str:
    """The program that calls a recipe with the run's arguments, apart from those `given`."""
    kept = {name: value for name, value in recorded.items() if name in recipe.tool.parameters}
    return recipe.program(kept | given)


def _as_given(inputs: dict[str, Any], recording: Recording) -> dict[str, Any]:
    """The inputs as a graph would give them to a program."""
    try:
        return recording.functions.inputs_from(*plain_inputs(inputs))
    except ValueError as error:
        raise InputError(f"The inputs cannot be used: {error}") from None


def _require_whole(recording: Recording) -> None:
    """Raise if the programs depend on something that only the thread's state holds."""
    borrowed = {name for one in recording.rounds for name in one.get("borrowed", ())}
    if lacking := ", ".join(sorted(borrowed - recording.variables.keys())):
        raise InputError(f"This run used variables of earlier turns: {lacking}. {NEEDS_STATE}")
    if not recording.seed and any(_RANDOM.search(one["source"]) for one in recording.rounds):
        raise InputError(f"This run used random numbers, and lacks their seed. {NEEDS_STATE}")
