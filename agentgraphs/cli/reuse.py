"""What of a run can be run again with other inputs: its steps, or its program's source."""

import ast
import warnings
from collections.abc import Mapping
from typing import Any

from agentgraphs.core.old_programs import marked_as_old
from agentgraphs.errors import InputError, PlanError
from agentgraphs.plan.files import save_plan
from agentgraphs.plan.references import known_start, references_in
from agentgraphs.program.offline.recording import had_old_values
from agentgraphs.program.templates import parse

Plan = list[Any] | str
"""Steps, or source."""


def steps_to_reuse(output: dict[str, Any]) -> list[Any]:
    """A run's steps, without those that a repair has replaced."""
    return [step for step in output["steps"] if step["id"] not in output.get("replaced", {})]


def plan_to_reuse(pattern: str, output: dict[str, Any]) -> Plan:
    """Raises PlanError unless one plan, or one program, did the whole task by itself."""
    if pattern != "program":
        for step in output["steps"]:
            if step.get("superseded") == "maybe":
                raise PlanError(f"step {step['id']} did not work, and later steps may do its job")
        return steps_to_reuse(output)
    match output["rounds"]:
        case [{"borrowed": dict(names)}]:
            raise PlanError(f"the program uses variables of an earlier turn: {', '.join(names)}")
        case [{"refused": "dry run"}]:
            return unfinished_program(output)
        case [{"answered": True, "source": str(source)} as only]:
            return marked_as_old(source) if had_old_values(only) else source
        case []:
            raise PlanError("no program ran to its end")
        case [{"error": str(error)}]:
            raise PlanError(f"the program ended in an error ({error})")
        case [_]:
            raise PlanError("the program ended without calling answer")
    raise PlanError(
        f"the run took {len(output['rounds'])} programs, and the later ones were written for "
        "what the earlier ones met"
    )


def unfinished_program(output: dict[str, Any]) -> str:
    """The source of a run that stands at its first write, in a review or at the end of a dry run.

    Raises PlanError unless that program is set to do the whole task by itself.
    """
    if any(one.get("refused") != "dry run" for one in output["rounds"]):
        raise PlanError("the run took several programs, and the later were written for that row")
    source: str = output["plan"]
    if not any(isinstance(node, ast.Name) and node.id == "answer" for node in _nodes(source)):
        raise PlanError("the program does not call answer")
    return source


def keep_plan(
    pattern: str, task: str, output: dict[str, Any], given: dict[str, Any], path: str
) -> None:
    try:
        if output["stop_reason"] == "rejected" or not (
            output["steps"] or output["stop_reason"] == "done"
        ):
            raise PlanError("the run ended with no plan to keep")
        plan = plan_to_reuse(pattern, output)
    except PlanError as error:
        raise InputError(f"{path} was not written, as {error}.") from None
    save_plan(task, plan, path)
    for misfit in misfits(task, plan, given.get("inputs", {}), f"in {path}"):
        warnings.warn(f"{misfit}. Edit it before reuse.", stacklevel=1)
    if isinstance(plan, str):  # It has handled any call that failed.
        return
    not_ok = {key for key, result in output["results"].items() if result["status"] != "ok"}
    if troubled := [step["id"] for step in plan if step["id"] in not_ok]:
        warnings.warn(f"{path} holds steps that did not work: {', '.join(troubled)}.", stacklevel=1)


def inputs_in(task: str, plan: Plan | None = None, *, optional: bool = True) -> list[str]:
    """The names in each `#input.NAME`, and those that a program reads from `inputs`.

    A name is `optional` if the program can do without it, as in `inputs.get(name)`.
    """
    is_source = isinstance(plan, str)
    names = [found["input"] for found in references_in([task, None if is_source else plan])]
    for node in _nodes(plan) if isinstance(plan, str) else ():
        match node:
            case ast.Subscript(ast.Name("inputs"), ast.Constant(str(name)), ast.Load()):
                names.append(name)
            case ast.Call(ast.Attribute(ast.Name("inputs"), "get"), [ast.Constant(str(name)), *_]):
                names += [name] if optional else []
    return list(dict.fromkeys(filter(None, names)))


def misfits(task: str, plan: Plan, inputs: Mapping[str, Any], where: str) -> list[str]:
    """Signs that a planner wrote these values into its plan, which would spoil any other run."""
    unused = sorted(inputs.keys() - {known_start(name, inputs) for name in inputs_in("", plan)})
    if not isinstance(plan, str):
        return [f"No step {where} uses #input.{name}" for name in unused]
    written: dict[Any, int] = {}
    for node in _nodes(plan):
        match node:
            case ast.keyword(None, ast.Name("inputs")):  # `**inputs` reads them all.
                unused = []
            case (
                ast.keyword(value=ast.Constant(str(text)))
                | ast.Assign(value=ast.Constant(str(text)))
            ):
                written[text] = node.lineno
            case ast.Call(ast.Name(), args):
                written |= {arg.value: arg.lineno for arg in args if isinstance(arg, ast.Constant)}
    return [f"No line {where} reads inputs[{name!r}]" for name in unused] + [
        f"Line {written[value]} {where} has {value!r} in place of inputs[{name!r}]"
        for name, value in inputs.items()
        if isinstance(value, str) and value in written and value not in task
    ]


def _nodes(source: str) -> list[ast.AST]:
    try:
        return list(ast.walk(parse(source)))
    except SyntaxError as error:
        raise PlanError(f"Line {error.lineno} of the program is not Python: {error.msg}.") from None
