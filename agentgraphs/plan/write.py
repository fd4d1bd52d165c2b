"""Writes steps as text that a person can read and the parsers can read back."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, Literal

from agentgraphs.core.nested import map_text
from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.formats.dialects import DOLLAR, LETTERS
from agentgraphs.plan.formats.lines import ASSIGNMENT
from agentgraphs.plan.formats.strings import encode
from agentgraphs.plan.references import REFERENCE
from agentgraphs.plan.scope import Signatures

_RUNS_ON = re.compile(r"[.,][0-9]|[\w(]")


def write_plan(
    steps: Sequence[Step],
    style: Literal["rewoo", "calls"] = "rewoo",
    tools: Signatures | None = None,
) -> str:
    """A plan in ReWOO's or LLMCompiler's notation. No steps make an empty text.

    Without `tools`, a lone text argument is taken to be its tool's only parameter.
    """
    lines = []
    to_come = {step["id"] for step in steps}
    for step in steps:
        if purpose := _as_prose(step.get("purpose", "")):
            lines.append(f"{'Plan' if style == 'rewoo' else 'Thought'}: {purpose}")
        if style == "rewoo":
            call = write_call(step["tool"], step["args"], tools)
            lines.append(f"#{step['id']} = {call}{_clauses(step)}")
        else:
            args = _keywords(_with_dollars(step["args"], to_come))
            clauses = _with_dollars(_clauses(step), to_come, in_arguments=False)
            lines.append(f"{step['id'][1:]}. {step['tool']}({args}){clauses}")
        to_come.discard(step["id"])
    return "\n".join(lines)


def write_call(tool: str, args: dict[str, Any], tools: Signatures | None = None) -> str:
    """`search[tides]` for a single text argument, otherwise `add[a=1, b=2]`."""
    if len(args) == 1:
        [(name, value)] = args.items()
        schema = (tools or {}).get(tool, {"properties": {name: {"type": "string"}}})
        if isinstance(value, str):
            is_plain = (
                value.isprintable() and "</" not in value and value.count("[") == value.count("]")
            )
            for text in [value, encode(value)] if is_plain else [encode(value)]:
                if _reads_back(f"{tool}[{text}]", args, {tool: schema}):
                    return f"{tool}[{text}]"
    return f"{tool}[{_keywords(args)}]"


def _reads_back(call: str, args: dict[str, Any], tools: Signatures) -> bool:
    """Whether the call parses to these arguments, even under the strict rules for a write."""
    try:
        return read_call(call, tools)[1] == args
    except PlanError:
        return False


def _keywords(args: dict[str, Any]) -> str:
    if not all(re.fullmatch(r"[^\W\d]\w*", name) for name in args):
        return encode(args)
    return ", ".join(f"{name}={encode(value)}" for name, value in args.items())


def _clauses(step: Step) -> str:
    each = f" for each {step['each']}" if "each" in step else ""
    after = ", ".join(f"#{need}" for need in step.get("after", ()))
    return f"{each} after {after}" if after else each


def _with_dollars(value: Any, to_come: Collection[str], in_arguments: bool = True) -> Any:
    """Write `#E1` as `$1` wherever that reads back, and keep money from reading as a step."""

    def dollar(reference: re.Match[str]) -> str:
        text, step = reference.string, reference["step"]
        unclear = (
            reference["brace"]
            or text.endswith("\\", 0, reference.start())
            or _RUNS_ON.match(text, reference.end())
        )
        if not step or step in to_come or unclear:
            return reference[0]
        # Among words, a bare $1 could be taken for money.
        return f"${{{reference[0][2:]}}}" if is_wordy(text) else f"${reference[0][2:]}"

    @cache
    def is_wordy(text: str) -> bool:
        return in_arguments and bool(LETTERS.search(text)) and not REFERENCE.fullmatch(text)

    def escape(money: re.Match[str]) -> str:
        return f"\\{money[0]}"

    return map_text(value, lambda text: REFERENCE.sub(dollar, DOLLAR.sub(escape, text)))


def _as_prose(purpose: str) -> str:
    """One line, in which nothing reads as a step."""
    line = " ".join(purpose.split())
    return ASSIGNMENT.sub(lambda assignment: assignment[0][1:], line)
