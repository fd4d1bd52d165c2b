"""Whether a run did its whole job. The command's exit status tells that to a scheduler."""

from typing import Any

from agentgraphs.cli.reuse import steps_to_reuse
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.text import as_text
from agentgraphs.display.wording import error_text, one_line, source_lines

_ERROR_CHARACTERS = 200


def shortfalls(graph: Graph, output: dict[str, Any]) -> list[str]:
    """Why the job is not known to be done. A person's rejection is a decision, and no shortfall."""
    found = _failed_writes(output.get("changes", []))
    if output["stop_reason"] == "budget":
        return [*found, "stopped at a limit"]
    if output["stop_reason"] == "failed":
        return [*found, *(program_errors(graph, output)[-1:] or ["the run failed"])]
    return found or _skipped_writes(graph, output)


def writes_made(changes: list[Any]) -> str:
    """For a run that ended with no answer. Whoever runs it again must know what it changed."""
    endings = {"ok": "", "unknown": " (outcome unknown)"}
    return ", ".join(
        _call_of(change) + endings[change["status"]]
        for change in changes
        if change["status"] in endings
    )


def program_errors(graph: Graph, output: dict[str, Any]) -> list[str]:
    rounds = output["rounds"] if graph.get_name() == "program" else []
    return [one_line(error_text(one)) + _code_of(one) for one in rounds if one["error"]]


def _code_of(program: dict[str, Any]) -> str:
    """The line that failed, since an error such as a bare `AssertionError` says little alone."""
    lines = dict(enumerate(source_lines(program["source"]), 1))
    code = lines.get(program["line"])
    return f" (at `{one_line(code, _ERROR_CHARACTERS)}`)" if code else ""


def _call_of(change: dict[str, Any]) -> str:
    return f"{change['tool']} {one_line(as_text(change['args']), _ERROR_CHARACTERS)}"


def _failed_writes(changes: list[dict[str, Any]]) -> list[str]:
    """A refused write does not count if the same call was made later on."""
    found = []
    for place, change in enumerate(changes):
        call = change["tool"], change["args"]
        made_later = ((c["tool"], c["args"]) for c in changes[place:] if c["status"] == "ok")
        error = one_line(change["error"] or "", _ERROR_CHARACTERS)
        if change["status"] == "unknown":
            found.append(f"{_call_of(change)} may or may not have been made: {error}")
        elif change["status"] == "failed" and call not in made_later:
            found.append(f"{_call_of(change)} failed: {error}")
    return found


def _skipped_writes(graph: Graph, output: dict[str, Any]) -> list[str]:
    """Writes that never started because a step before them failed, and that no later plan made."""
    statuses = {step_id: result["status"] for step_id, result in output["results"].items()}
    is_dry_run = any(change["status"] == "planned" for change in output.get("changes", ()))
    if is_dry_run or "rejected" in statuses.values():
        return []
    latest = {step["tool"]: statuses.get(step["id"]) for step in steps_to_reuse(output)}
    tools = graph.builder.setup.tools  # type: ignore[attr-defined]
    return [
        f"{name} was skipped"
        for name, status in latest.items()
        if status == "skipped" and name in tools and not tools[name].read_only
    ]
