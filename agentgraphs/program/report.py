"""Reports on the programs so far. They show what was printed, and leave out the calls' results."""

import re
from collections.abc import Mapping, Sequence

from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import nearest, shorten
from agentgraphs.program import shapes
from agentgraphs.program.functions import Functions
from agentgraphs.program.replay import Round

_ARGUMENT_CHARACTERS = 80


def progress(
    rounds: Sequence[Round], steps: list[Step], results: Mapping[str, Result], functions: Functions
) -> Evidence:
    """The report for a model: each program, what it printed, its notable calls and its error."""
    entries = []
    for number, one in enumerate(rounds, 1):
        program = f"Program {number}:\n```python\n{one['source']}\n```\n"
        entries.append((f"{program}It printed:", one["printed"].strip() or "(nothing)"))
        if calls := _calls([s for s in steps if s["round"] == number], results, functions):
            entries.append(("Its calls, apart from reads that worked:", "\n".join(calls)))
        if one["error"]:
            entries.append((_stopped(one), _with_hint(one["error"], results)))
    return Evidence(entries)


def so_far(
    rounds: Sequence[Round], steps: list[Step], results: Mapping[str, Result], functions: Functions
) -> str:
    """A short report for the user, for when no model can be called to write one."""
    printed = "".join(one["printed"] for one in rounds).strip()
    parts = {"Calls": "; ".join(_calls(steps, results, functions)), "Found so far": printed}
    return "".join(f"\n{name}: {shorten(text, 2000)}" for name, text in parts.items() if text)


def _with_hint(error: str, results: Mapping[str, Result]) -> str:
    """Add to a KeyError the field that the program most likely meant."""
    missing = re.fullmatch(r"KeyError: '?(.*?)'?", error)
    fields = shapes.keys_in([result["value"] for result in results.values()]) if missing else ()
    return error + (nearest(missing[1], fields) if missing and missing[1] not in fields else "")


def _calls(steps: list[Step], results: Mapping[str, Result], functions: Functions) -> list[str]:
    """A line for each call, apart from successful reads and held writes."""
    reads = {function.tool.name for function in functions.values() if function.kind == "read"}
    return [
        _call(step, result, functions)
        for step in steps
        if "held" not in (result := results[step["id"]])
        and (step["tool"] not in reads or result["status"] != "ok")
    ]


def _call(step: Step, result: Result, functions: Functions) -> str:
    name = next((n for n, f in functions.items() if f.tool.name == step["tool"]), step["tool"])
    args = ", ".join(
        f"{k}={shorten(repr(v), _ARGUMENT_CHARACTERS)}" for k, v in step["args"].items()
    )
    fate = "done" if result["status"] == "ok" else f"{result['status']}. {result['error']}"
    if "replied" in step and result["status"] == "ok":
        fate = f"not made. A person replied instead: {result['value']}"
    return f"{name}({args}){', as a person edited it' if 'edited' in step else ''}: {fate}"


def _stopped(one: Round) -> str:
    lines, line = one["source"].split("\n"), one["line"]
    place = f" at line {line}, `{lines[line - 1].strip()}`" if line else ""
    if one.get("lost"):
        return f"It broke the sandbox's limits{place}, and all variables are lost:"
    if one.get("held"):
        return (
            f"It was stopped before the call{place}. Its variables are kept, so carry on from that "
            "call, and leave out what is done. The reason:"
        )
    return f"It stopped{place}. Its variables are kept, so carry on from there. The error:"
