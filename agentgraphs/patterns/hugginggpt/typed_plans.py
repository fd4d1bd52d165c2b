"""Plans of typed tasks: checking that each argument is of the right type."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agentgraphs.core.prompt.evidence import list_tools
from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.patterns.hugginggpt.experts import Kind
from agentgraphs.patterns.hugginggpt.workspace import fits, is_file_type, own_name, type_of
from agentgraphs.plan.error_text import brief, in_step, listed
from agentgraphs.plan.references import REFERENCE


def check_types(
    steps: list[Step], kinds: Mapping[str, Kind], files: Mapping[str, str]
) -> list[Step]:
    """The steps, if each typed argument refers to a file or a result of its type."""
    types = {f"#input.{name}": type_of(path) for name, path in files.items()}
    types |= {f"#{step['id']}": kinds[step["tool"]].gives for step in steps}
    for step in steps:
        for name, wanted in kinds[step["tool"]].takes.items():
            suitable = [ref for ref, given in types.items() if fits(given, wanted)]
            value = step["args"].get(name)
            for item in value if isinstance(value, list) else [value]:
                if _is_wrong(item, wanted, types):
                    makers = [name for name, kind in kinds.items() if fits(kind.gives, wanted)]
                    with in_step(step["id"]):
                        raise PlanError(
                            f"'{name}' must be of type {wanted}, and {brief(str(item))} is not. "
                            f"Of that type are: {listed(suitable)}. "
                            f"Tasks that give it: {listed(makers)}."
                        )
    return steps


def _is_wrong(value: Any, wanted: str, types: Mapping[str, str]) -> bool:
    """Parts and items have no declared type, so only the running step can check those."""
    if value is None or wanted == "text":
        return False
    if isinstance(value, str) and value in types:
        return not fits(types[value], wanted)
    reference = REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return is_file_type(wanted) and not (reference and not reference["input"])


def list_kinds(kinds: Mapping[str, Kind]) -> str:
    """The `{tools}` of a planner's prompt: kinds of task, and never the experts behind them."""
    shown = {}
    for name, kind in kinds.items():
        typed = {
            parameter: {"type": kind.takes[parameter]} if parameter in kind.takes else schema
            for parameter, schema in kind.tool.parameters.items()
        }
        gives = "" if kind.gives == "text" else f" Gives: {kind.gives}."
        shown[name] = replace(
            kind.tool,
            description=kind.tool.description + gives,
            schema=kind.tool.schema | {"properties": typed},
        )
    return list_tools(shown)


def list_files(files: Mapping[str, str]) -> str:
    lines = [f"#input.{name}: {type_of(path)}, {own_name(path)}" for name, path in files.items()]
    return "\n".join(["Files:", *lines]) if lines else ""
