"""Turning a good run of `program` into a recipe."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from agentgraphs.core.graph.blueprint import Blueprint
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence, observation
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update
from agentgraphs.core.text import shorten
from agentgraphs.errors import InputError, PlanError, ReplyError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.program.catalog import Catalog
from agentgraphs.patterns.program.prompts import FILES
from agentgraphs.patterns.program.screen import screened
from agentgraphs.program.analysis import loaded
from agentgraphs.program.check import MODULES, check_program
from agentgraphs.program.offline.comparison import Replay
from agentgraphs.program.offline.playback import Call, Playback
from agentgraphs.program.offline.recording import Recording
from agentgraphs.program.programs import Programs
from agentgraphs.program.recipes.file import (
    Example,
    Recipe,
    header,
    parse,
    parse_recipe,
    read_recipe,
    with_example,
)
from agentgraphs.program.recipes.folder import Folder, recipe_files
from agentgraphs.program.recipes.generality import hard_coded_values, ineffective_parameters
from agentgraphs.program.recipes.wording import as_worded, with_inputs
from agentgraphs.program.surprises import WRONG_KIND

_RESULT_CHARACTERS = 1_500
_BLOCK = re.compile(r"^```(?:py\w*)?[ \t]*\n(.*)^```", re.MULTILINE | re.DOTALL)
_OWN_HEADER = re.compile(r"^[ \t]*#[ \t]*agentgraphs\b.*\n", re.MULTILINE)
_SAME_FILES = "- The call must write the same files as the run did, with the same content."

LEARNER = Prompt(
    "learner",
    system=f"""\
A program has done a task well. Turn it into a recipe: one Python function that does any task of \
that kind, on any day, with no model to guide it. Reply with one ```python block that holds any \
imports, the function, and as its last line the call that does this task.
- Name the function for the job. Its docstring says in a sentence or two what it changes and under \
which conditions, with any fixed figures, so that it is not mistaken for a similar job. Put no \
example in it.
- Make a typed parameter of each thing that the task names and the next task may name otherwise, \
and of nothing else. A small model will fill them in by copying from the task, so take each value \
just as the task words it: a first name and not an address, "March 3" and not a timestamp, 2 for \
"2 weeks" and not 14. The function converts, ignores case, and takes the other usual wordings.
- The types are str, int, float, bool, lists of these, and Literal[...] where the tools fix a few \
choices.
- Look up again whatever the run looked up. Write in no id, address or figure from a result, and \
no date: use datetime.now(), without its time of day unless the run's calls have that.
- Keep all of the task's conditions, and write the branches that this run did not take. Where a \
tool caps its results and all of them matter, go on to the next page whenever one is full.
- Keep the program's asserts, and catch no error: a result that is not as expected must stop the \
recipe. Read a field with [], and test with `in` for one that a record may lack.
- Change nothing on a guess: if a name matches nothing, or several things where one is meant, \
return a reply that says so.
- Return the reply to the user, built from the results. Do not print or call answer.
- Helpers go inside the function. You can import {MODULES}.
The call will be replayed on the run's results. It must make the same writes in the same order. \
It may leave out reads, but a read with other arguments than the run's has no result.
These functions exist already, as do llm(prompt, schema=None) and ask_user(question):
{{tools}}""",
    user="{run}\n\n{naming}Task: {task}",
)


def learn(
    output: Mapping[str, Any],
    model: ModelSpec = None,
    *,
    into: Folder,
    name: str | None = None,
    overwrite: bool = False,
    instructions: str | None = None,
) -> Path:
    """Have a model turn a good run of `program` into a recipe, and write it as a file to review.

    The recipe is kept only if, replayed on the run's recorded results, it makes the same writes.
    No tool is called. If the run had `untrusted` tools, the model is shown nothing from them.

    Args:
        output: What the run returned, or the thread's state if the run was given files.
        model: A chat model, or its name. Choose one that writes Python well.
        into: The folder of recipes. It is made if need be.
        name: The recipe's name. By default the model chooses it.
        overwrite: Replace a recipe of the same name.
        instructions: Text to add to the prompt, such as which values should be parameters.

    Returns:
        The path of the recipe's file.

    Raises:
        InputError: The run did not go well, or the name is taken.
        PlanError: The model wrote no recipe that passes, in three attempts.
    """
    recording, folder = Recording(output), Path(into).expanduser()
    if flaw := _why_unlearnable(recording):
        raise InputError(f"No recipe can be learned from this run: {flaw}.")
    uses_files = recording.uses_files([one["source"] for one in recording.rounds])
    task = with_inputs(recording.task, recording.inputs)
    if name is not None and (not name.isidentifier() or name.startswith("_")):
        raise InputError(f"{name!r} cannot name a recipe. Use letters, digits and underscores.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")

    async def write(_: State, run: Run) -> Update:
        values: dict[str, Any] = {
            "tools": _tools_for(recording) + (f"\n{FILES}{_SAME_FILES}" if uses_files else ""),
            "run": _show(recording),
            "naming": f"Name the function {name}.\n" if name else "",
        }
        prompt = LEARNER.giving(partial(_verified, recording, name))
        return {"answer": (await ask(run, prompt, **values)).source}

    graph = Blueprint("learn", [LEARNER])
    graph.add("solver", write)
    options = Options(today=recording.now, instructions=instructions)
    try:
        source = graph.compile(model, (), options).invoke({"task": task})["answer"]
    except (PlanError, ReplyError) as error:
        raise PlanError(f"No recipe was kept. {error}") from None
    return _keep(parse_recipe(source), folder, overwrite)


def _tools_for(recording: Recording) -> str:
    """All of the run's tools or, if those are many, the ones that its programs name."""
    functions = recording.functions
    if not functions.lookups:
        return functions.listing()
    named = {name for one in recording.rounds for name in loaded(parse(one["source"]))}
    return Catalog(functions).describe([f.name for f in functions.given if f.name in named])


def _why_unlearnable(recording: Recording) -> str | None:
    rounds, steps = recording.rounds, recording.steps
    if (stop_reason := recording.run["stop_reason"]) != "done":
        return f"its stop_reason is {stop_reason!r}"
    if recording.is_dry_run:
        return "it was a dry run"
    if not (steps or recording.written_files):
        return "it made no call"
    if any(result["status"] == "rejected" for result in recording.results.values()):
        return "a person rejected one of its calls"
    if any(step.keys() & {"edited", "replied"} for step in steps):
        return "a person changed one of its calls, or replied in its place"
    if any("borrowed" in one for one in rounds):
        return "it used the variables of an earlier turn"
    for note in (note for one in rounds for note in one.get("surprises", ())):
        if note.endswith(WRONG_KIND):
            return f"{note} A recipe would be stopped there, so correct that type first"
    return "its last program ended in an error" if rounds[-1]["error"] else None


def _show(recording: Recording) -> Evidence:
    """The run as the learner sees it. It writes a plan, so untrusted data is hidden from it."""
    record = recording.rounds, recording.steps, recording.results
    rounds, steps, results = screened(*record, recording.untrusted, recording.functions.toolbox)
    entries, writes = [], {step["id"] for step in recording.writes}
    for number, one in enumerate(rounds, 1):
        ending = f"{one['printed'].strip()}\n{one['error'] or ''}".strip() or "(nothing)"
        entries.append((f"Program {number}:\n```python\n{one['source']}\n```\nIt printed:", ending))
        for step in (step for step in steps if step["round"] == number):
            call = recording.show(step["tool"], step["args"])
            result = shorten(observation(results[step["id"]]), _RESULT_CHARACTERS)
            entries.append((f"{'Write' if step['id'] in writes else 'Call'}: {call}", result))
        entries += [(f"File written: {name}", text) for name, text in one.get("files", {}).items()]
    return Evidence(entries)


def _verified(recording: Recording, name: str | None, reply: str) -> Recipe:
    """The reply's recipe, if it replays the run. Otherwise an error tells the model what to fix."""
    recipe, args = _read(reply, header(old_values=recording.functions.old_values))
    if recipe.name != (name or recipe.name.lstrip("_")):
        raise ValueError(f"Name the function {name or recipe.name.lstrip('_')}.")
    check_program(programs := Programs([recipe.program(args)], recording.functions))
    playback = Playback(recording).play(programs)
    if fault := _fault_in(Replay(playback), recording):
        raise ValueError(f"The replay differs from the run. {fault}")
    if not (playback.calls or playback.files) or playback.answer is None:
        raise ValueError("It must look things up as the run did, and return the reply to the user.")
    faults = [
        *hard_coded_values(recipe, recording),
        *ineffective_parameters(recipe, args, recording),
    ]
    if faults:
        raise ValueError("\n".join(list(dict.fromkeys(faults))[:5]))
    task = with_inputs(recording.task, recording.inputs)
    recipe = with_example(recipe, Example(task, args))
    as_worded(recipe, args, task)  # A recipe that fails this could never be chosen.
    return recipe


def _fault_in(replay: Replay, recording: Recording) -> str | None:
    """One way in which a replay differs from the run. It quotes no untrusted data."""
    hides = any(step["tool"] in recording.untrusted for step in recording.steps)
    hides |= any("opened_untrusted" in one for one in recording.rounds)

    def quote(call: Call) -> str:
        shown = recording.show(call["tool"], {} if hides else call["args"])
        return f"{shown[:-1]}...)" if hides else shown

    if replay.changed:
        old, new = replay.changed[0]
        return f"Line {new['line']} calls {quote(new)}, where the run called {quote(old)}."
    if replay.added:
        return f"Line {replay.added[0]['line']} calls {quote(replay.added[0])}. The run did not."
    if replay.reordered:
        return "It makes the writes in another order."
    if call := next(iter(replay.assumed), replay.unrecorded):
        return (
            f"Line {call['line']} calls {quote(call)}. "
            "The run did not make that call at that point, so it has no result."
        )
    if replay.error:
        is_safe = not hides or "surprises" in replay.rounds[-1]
        return f"It stops at line {replay.line or 1}{f': {replay.error}' if is_safe else '.'}"
    if replay.changed_files and not replay.missing:
        names = "" if hides else f": {', '.join(replay.changed_files)}"
        return f"It does not write the same files as the run{names}."
    return f"It never calls {quote(replay.missing[0])}." if replay.missing else None


def _read(reply: str, first_line: str) -> tuple[Recipe, dict[str, Any]]:
    """The recipe and its call's arguments. `first_line` is the header with the format version."""
    block = _BLOCK.search(reply.replace("\r\n", "\n"))
    code = _OWN_HEADER.sub("", block[1] if block else reply).strip()
    lines = [first_line, *code.split("\n")]
    match parse("\n".join(lines)).body:
        case [*_, ast.Expr(ast.Call() as call) as last]:
            recipe = parse_recipe("\n".join(lines[: last.lineno - 1]).rstrip() + "\n")
            return recipe, recipe.arguments_in(ast.unparse(call))
    raise ValueError("End the code block with the call that does this task.")


def _keep(recipe: Recipe, folder: Path, overwrite: bool) -> Path:
    kept: dict[Path, Recipe] = {}
    for path in recipe_files(folder):
        with suppress(InputError):  # A broken file is named when the folder is next loaded.
            kept[path] = read_recipe(path)
    same_name = (path for path, old in kept.items() if old.name == recipe.name)
    path = next(same_name, folder / f"{recipe.name}.py")
    if kept.get(path) == recipe:
        return path
    if kept.get(path, recipe).name != recipe.name:
        raise InputError(f"{path} holds the recipe {kept[path].name}. Give this one another name.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(recipe.source)
    except FileExistsError:
        raise InputError(
            f"{path} exists already, and was left as it is. Give another name, or ask to overwrite."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    return path
