"""Telling a model what came of a program.

The model sees what the program printed. It sees the results of reads only if the program printed
nothing or went wrong, and then a large one only in part. The rest stays in the variables.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agentgraphs.core.model.code_tool import fenced
from agentgraphs.core.prompt.evidence import CUT_NOTICE, Evidence, fit, shown
from agentgraphs.core.prompt.media import labelled
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import are_passages, nearest, shorten
from agentgraphs.program import shapes
from agentgraphs.program.functions import Functions
from agentgraphs.program.replay import Round

MAX_CALLS_LISTED = 40
RESULT_CHARACTERS, RESULTS_CHARACTERS = 6_000, 24_000
"""The most that is shown of one result, and of a program's results together."""
_ARGUMENT_CHARACTERS = 80
_SAMPLE_CHARACTERS = 1_000
_RECEIPT_CHARACTERS = 150
_NOT_MADE = {"dry run": "This was a dry run.", "rejected": "A person rejected its changes."}


@dataclass(frozen=True)
class Hidden:
    """Stands in for a value that the planner must not see."""

    kind: str

    def __repr__(self) -> str:
        return f"<untrusted {self.kind}>"


@dataclass(frozen=True)
class Report:
    """The programs of a turn so far, with their calls."""

    rounds: Sequence[Round]
    steps: list[Step]
    results: Mapping[str, Result]
    functions: Functions

    def of_round(self, number: int, *, can_go_on: bool = True) -> Evidence:
        """What one program printed, its notable calls, its error and its new variables."""
        one = self.rounds[number - 1]
        printed, went_wrong = one["printed"].strip(), one["error"] or "surprises" in one
        shows_results = bool(
            went_wrong or not (printed or one.keys() & {"answered", "refused", "files"})
        )
        steps = [step for step in self.steps if step["round"] == number]
        calls, is_cut = self._calls(steps, shows_results=shows_results)
        entries = [("Calls:", calls), ("Printed:", printed)]
        if went_wrong:
            entries.append((_stopped(one, can_go_on), self._with_hints(one)))
        entries.append(("How to call these functions:", one.get("signatures", "")))
        if one.get("refused") in _NOT_MADE:
            entries.append(("It was stopped before its next change:", _NOT_MADE[one["refused"]]))
        files = (f"{name}: {about}" for name, about in one.get("files", {}).items())
        entries.append(("Files written:", "\n".join(files)))
        if is_cut or not shows_results:
            entries.append(("Variables:", listed(one.get("variables", {}))))
        dropped = ", ".join(f"{name} ({why})" for name, why in one.get("dropped", {}).items())
        entries.append(("These variables will be gone in the user's next turn:", dropped))
        entries = [entry for entry in entries if entry[1]] or [("", "It ran, with no output.")]
        heading, text = entries[0]
        return Evidence([(f"{CUT_NOTICE}\n{heading}" if is_cut else heading, text), *entries[1:]])

    def whole(self) -> Evidence:
        """Each program with what came of it, for a model that did not write them."""
        entries: list[tuple[str, str]] = []
        for number, one in enumerate(self.rounds, 1):
            (heading, text), *rest = self.of_round(number, can_go_on=False).entries
            entries += [(f"Program {number}:\n{fenced(one['source'])}\n{heading}", text), *rest]
        return Evidence(entries)

    def in_brief(self) -> str:
        """A short report for the user, for when no model can be called to write one."""
        printed = "".join(one["printed"] for one in self.rounds).strip()
        calls = (self._call(step, "done") for step in self.steps if self._is_notable(step))
        parts = {"Calls": "; ".join(calls), "Found so far": printed}
        return "".join(f"\n{name}: {shorten(text, 2000)}" for name, text in parts.items() if text)

    def _calls(self, steps: list[Step], *, shows_results: bool) -> tuple[str, bool]:
        """A line for each call that is worth showing, and whether any result was cut."""
        steps = [s for s in steps if "held" not in self.results[s["id"]]]
        steps = [step for step in steps if shows_results or self._is_notable(step)]
        # Leave out successful calls in the middle only, since one of the last may be what went
        # wrong.
        middle = steps[MAX_CALLS_LISTED - 10 : -10]
        unlisted = {s["id"] for s in middle if self.results[s["id"]]["status"] == "ok"}
        counts = Counter(self.functions.name_of(s["tool"]) for s in middle if s["id"] in unlisted)
        steps = [step for step in steps if step["id"] not in unlisted]
        values = [self._value(step) for step in steps]
        whole = [_compact(value) for value in values]
        if shows_results:
            texts = _within_limits(steps, values, whole)
        else:
            texts = [text if len(text) <= _RECEIPT_CHARACTERS else "done" for text in whole]
        lines = [self._call(step, text) for step, text in zip(steps, texts, strict=True)]
        lines += [
            f"[{count} more calls of {name} worked, and are left out.]"
            for name, count in counts.items()
        ]
        return "\n".join(lines), shows_results and (texts != whole or bool(counts))

    def _is_notable(self, step: Step) -> bool:
        """Whether a call is worth listing: any call except a successful read or a held write."""
        result, function = self.results[step["id"]], self.functions.name_of(step["tool"])
        is_read = function in self.functions and self.functions[function].kind == "read"
        return "held" not in result and not (is_read and result["status"] == "ok")

    def _value(self, step: Step) -> Any:
        result = self.results[step["id"]]
        is_plain = result["status"] == "ok" and not isinstance(result["value"], Hidden)
        return self.functions.value_of(step["tool"], result) if is_plain else result["value"]

    def _call(self, step: Step, value: str) -> str:
        result = self.results[step["id"]]
        args = (f"{k}={shorten(repr(v), _ARGUMENT_CHARACTERS)}" for k, v in step["args"].items())
        fate = value if result["status"] == "ok" else f"{result['status']}. {result['error']}"
        if "replied" in step and result["status"] == "ok":
            fate = f"not made. A person replied instead: {result['value']}"
        edited = ", as a person edited it" if "edited" in step else ""
        edited += f" ({step['why_edited']})" if "why_edited" in step else ""
        return f"{self.functions.name_of(step['tool'])}({', '.join(args)}){edited}: {fate}"

    def _with_hints(self, one: Round) -> str:
        """The error or the surprises, with the field that the program most likely meant."""
        said = one["error"] or " ".join(one["surprises"])
        missing = re.search(r"^KeyError: '?(.*?)'?$|has the key '(.*?)'\.", said)
        fields = shapes.keys_in([self._value(step) for step in self.steps]) if missing else ()
        key = missing and (missing[1] or missing[2])
        return said + (nearest(key, fields) if key and key not in fields else "")


def listed(types: Mapping[str, str]) -> str:
    """Variables with their types, a line each."""
    return shapes.once_each({name: f"{name}: {kind}" for name, kind in types.items()})


def _compact(value: Any) -> str:
    if isinstance(value, Hidden):
        return repr(value)
    if isinstance(value, str) or are_passages(value):
        return shown(value) or '""'
    try:
        return json.dumps(labelled(value), ensure_ascii=False, separators=(",", ":"), default=str)
    except TypeError:  # JSON cannot hold a key such as a Decimal.
        return shown(value)


def _within_limits(steps: list[Step], values: list[Any], whole: list[str]) -> list[str]:
    """Cut each large result to a sample. A tool's further large results get only their size."""
    texts, sampled = [], set[str]()
    for step, value, text in zip(steps, values, whole, strict=True):
        if len(text) <= RESULT_CHARACTERS:
            texts.append(text)
        elif isinstance(value, str):
            texts.append(shorten(text, RESULT_CHARACTERS))
        else:
            sample = f" {shapes.of_values([value])} {shorten(text, _SAMPLE_CHARACTERS)}"
            texts.append(f"[{len(value)} items, left out]" + sample * (step["tool"] not in sampled))
            sampled.add(step["tool"])
    return fit(texts, RESULTS_CHARACTERS)


def _stopped(one: Round, can_go_on: bool) -> str:
    lines, line = one["source"].split("\n"), one["line"]
    place = f" at line {line}, `{lines[line - 1].strip()}`" if line else ""
    if one.get("lost"):
        return f"It broke the sandbox's limits{place}, and this turn's variables are lost:"
    if not one["error"]:
        return "It ran to its end, but its output may be wrong:"
    is_held = one.get("held") or "surprises" in one
    if not can_go_on:
        return f"It was stopped before the call{place}:" if is_held else f"It stopped{place}:"
    if is_held:
        return (
            f"It was stopped before the call{place}. Its variables are kept, so carry on from that "
            "call, and leave out what is done. The reason:"
        )
    return f"It stopped{place}. Its variables are kept, so carry on from there. The error:"
