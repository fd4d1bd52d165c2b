"""A plan in a file, to be read by a person and run many times."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from agentgraphs.core.nested import map_text
from agentgraphs.core.old_programs import marked_as_old
from agentgraphs.core.state import Step
from agentgraphs.core.text import unique_keys
from agentgraphs.errors import PlanError
from agentgraphs.files import read_text, write_text
from agentgraphs.plan.error_text import brief, in_step, listed
from agentgraphs.plan.references import ESCAPE
from agentgraphs.plan.superseded import is_superseded
from agentgraphs.plan.validate import JsonCopier, as_step

VERSION = 4

_KEYS = ("version", "task", "steps")
_LINE_END = re.compile(r"\r\n?|\n")


def save_plan(task: str, steps: Sequence[Mapping[str, Any]] | str, path: str | Path) -> None:
    """Write a task as JSON, with `steps` from a run or `parse_plan`, or a program's source."""
    content: dict[str, Any] = {"version": VERSION, "task": _check_task(task)}
    if isinstance(steps, str):
        content["source"] = _LINE_END.split(steps)
        _check_source(content["source"])
    else:
        # What is empty is left out, so that there is less to review.
        content["steps"] = [{k: v for k, v in step.items() if v} for step in _check_steps(steps)]
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def load_plan(path: str | Path) -> dict[str, Any]:
    """A plan file as a graph's input: `{"task": ..., "saved_plan": steps or source}`.

    The graph checks the plan against its own tools before any of it runs.
    """
    try:
        return _read(json.loads(read_text(path, feeds_tools=True), object_pairs_hook=unique_keys))
    except json.JSONDecodeError as error:
        raise PlanError(f"{path}, line {error.lineno} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise PlanError(f"{path} is nested too deeply.") from None
    except (PlanError, ValueError) as error:
        raise PlanError(f"{path}: {error}") from None


def _read(content: Any) -> dict[str, Any]:
    if not isinstance(content, dict) or "version" not in content:
        raise PlanError(f"This is not a plan file, which is an object with: {listed(_KEYS)}.")
    version = str(content["version"])
    if version not in map(str, range(1, VERSION + 1)):
        raise PlanError(
            f"Its version is {brief(repr(content['version']))}, and this release of agentgraphs "
            f"reads versions 1 to {VERSION}."
        )
    task = _check_task(content.get("task"))
    # Versions 1 and 3 hold steps, version 2 holds a program, and later versions hold either.
    if version in ("1", "3") or (version != "2" and "source" not in content):
        steps = _check_steps(content.get("steps"))
        return {"task": task, "saved_plan": _from_version_1(steps) if version == "1" else steps}
    if "steps" in content:
        raise PlanError('A program\'s file holds its "source", and no "steps".')
    source = _check_source(content.get("source"))
    return {"task": task, "saved_plan": marked_as_old(source) if version == "2" else source}


def _from_version_1(steps: list[Step]) -> list[Step]:
    """What looks like an escape there is plain text."""
    escape = partial(ESCAPE.sub, "#!!")
    return [{**step, "args": map_text(step["args"], escape)} for step in steps]


def _check_task(task: object) -> str:
    if not isinstance(task, str) or not task.strip():
        raise PlanError('"task" must be the text of the task.')
    return task


def _check_source(lines: object) -> str:
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise PlanError('"source" must be a list of the program\'s lines, each a text.')
    for number, line in enumerate(lines, 1):
        if _LINE_END.search(line):  # What follows it would look like part of a comment.
            raise PlanError(f'Line {number} of "source" holds a line break. Make it two lines.')
    if not (source := "\n".join(lines)).strip():
        raise PlanError('"source" is empty.')
    return source


def _check_steps(steps: object) -> list[Step]:
    if not isinstance(steps, list | tuple):
        raise PlanError('"steps" must be a list of steps.')
    copier, checked = JsonCopier(), []
    for position, step in enumerate(steps, 1):
        if isinstance(step, Mapping) and "line" in step:
            raise PlanError('These are the calls of a program. Save its source, output["plan"].')
        with in_step(str(position)):
            if not is_superseded(step):
                checked.append(as_step(step, copier))
    return checked
