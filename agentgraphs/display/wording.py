"""The words and figures that the views share."""

import re
from collections.abc import Mapping
from typing import Any

from agentgraphs.core.prompt.evidence import observation, show_call
from agentgraphs.core.state import Step, Usage
from agentgraphs.core.text import as_text
from agentgraphs.display.trace import StepTrace, Trace

MARKS = {
    "waiting": "○",
    "running": "●",
    "paused": "‖",
    "ok": "✓",
    "failed": "✗",
    "unknown": "!",
    "skipped": "-",
    "rejected": "⊘",
    "planned": "○",
    "undone": "↶",
}

MOST_APPROVALS_IN_FULL = 5
"""Above this, the calls that wait for approval are rows of a table."""

SEEN_CUT = "a model saw only part of this"

# Control codes drive a terminal, direction overrides disguise text, and lone surrogates crash.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Text that can only be read: control characters are spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object, limit: int = 160) -> str:
    line = " ".join(printable(str(text)[: limit * 20]).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def source_lines(source: str) -> list[str]:
    """Split where Python does, so that the numbers of lines agree with a call's or an error's."""
    return [printable(line).expandtabs() for line in re.split(r"\r\n?|\n", source.rstrip())]


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def file_size(size: int) -> str:
    if size < 1_000:
        return counted(size, "byte")
    return f"{size / 1e3:.1f} kB" if size < 999_950 else f"{size / 1e6:.1f} MB"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.2f}" if cost >= 0.1 or not cost else f"${cost:.5f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def usage_parts(usage: Usage, seconds: float = 0.0) -> list[str]:
    parts = [
        counted(usage["model_calls"], "model call"),
        counted(usage["tool_calls"], "tool call"),
        counted(usage["input_tokens"] + usage["output_tokens"], "token"),
        dollars(usage["cost_usd"]) if usage["cost_usd"] else "",
        duration(seconds) if seconds else "",
    ]
    return list(filter(None, parts))


def call_text(step: Step) -> str:
    each = f" for each {step['each']}" if "each" in step else ""
    return show_call(step["tool"], step["args"]) + each


def origin_text(call: Mapping[str, Any], argument: str) -> str:
    """Where an argument of a program's step or approval came from, if that was worked out."""
    if "sources" not in call:
        return ""
    asked = call.get("asked", call)["args"]
    if argument not in asked or asked[argument] != call["args"][argument]:
        return "from a person's edit"
    if (tools := call["sources"].get(argument)) is None:
        return ""
    origin = f"may come from {', '.join(tools)}" if tools else "from no tool's result"
    return f"UNTRUSTED: {origin}" if argument in call.get("untrusted", ()) else origin


def outcome_text(traced: StepTrace) -> str:
    """A step's result, or else what its agent is doing."""
    if traced.result:
        flag = f"({SEEN_CUT}) " if traced.result.get("truncated") else ""
        if traced.status == "unknown":  # The error says so too, but a view may cut off its end.
            flag += "(may have been made) "
        return flag + (traced.result["error"] or observation(traced.result))
    return f"calling {call_text(traced.inner_calls[-1])}" if traced.inner_calls else ""


def item_texts(traced: StepTrace) -> list[tuple[str, str]]:
    """The status of each item of a fan-out that only partly worked, and what came of it."""
    if not traced.result or "items" not in traced.result:
        return []
    return [
        (
            item["status"],
            f"{one_line(as_text(item['item']), 60)}: {one_line(item['error'] or as_text(value))}",
        )
        for item, value in zip(traced.result["items"], traced.result["value"], strict=True)
    ]


def some_items(traced: StepTrace, most: int = 6) -> list[tuple[str, str]]:
    """If they are too many to list, those that did not work come first."""
    if len(items := item_texts(traced)) <= most:
        return items
    items.sort(key=lambda item: item[0] == "ok")
    return [*items[:most], ("", f"… and {counted(len(items) - most, 'more item')}")]


def error_text(program: Mapping[str, Any]) -> str:
    """The error that a round of `program` ended in."""
    return (f"line {program['line']}: " if program["line"] else "") + str(program["error"])


def status_text(trace: Trace) -> str:
    """What the run is doing, or why it ended if that was not in the usual way."""
    if trace.running:
        return trace.visits[-1].node if trace.visits else "starting"
    if trace.error:
        return trace.error
    if trace.pauses:
        return "Paused for a decision."
    if trace.last_round.get("refused") == "rejected":
        return "The review was rejected, so none of its changes was made."
    ends = {"budget": "Stopped early, at a limit.", "failed": "The program ended in an error."}
    return ends.get(trace.state.get("stop_reason") or "", "")


def missing_text(trace: Trace) -> str:
    """Which of a program's calls the views cannot show."""
    if trace.pauses and not trace.visits:
        return "The calls of a paused program are listed, and counted, once it has ended."
    if trace.requests("change_review") or "refused" in trace.last_round:
        return "The reads that were made only to find the planned changes are not listed."
    return ""


def verdict(judged: Mapping[str, Any]) -> str:
    score = "" if judged.get("value") is None else f" ({judged['value']:.2g})"
    return ("passed" if judged.get("passed") else "did not pass") + score


def sources_text(trace: Trace) -> str:
    grounds = trace.state.get("grounds") or {}
    sources = [f"{item['title']} ({item['source']})" for item in grounds.get("sources", ())]
    return "; ".join(filter(None, [", ".join(grounds.get("steps", ())), *sources]))
