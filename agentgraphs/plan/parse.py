"""Reads a plan from what a model wrote."""

import re
from collections.abc import Iterable
from typing import Any

from agentgraphs.core.prompt.thinking import has_thinking_tag, is_still_thinking, without_thinking
from agentgraphs.core.state import Step
from agentgraphs.core.toolbox import calculator_in, make_toolbox, reads_in, with_llm
from agentgraphs.errors import PlanError
from agentgraphs.plan.builder import PlanBuilder
from agentgraphs.plan.error_text import TWO_PLANS
from agentgraphs.plan.formats.blocks import opens_block, read_blocks
from agentgraphs.plan.formats.json_plan import read_json_plan
from agentgraphs.plan.formats.lines import ASSIGNMENT, LineReader
from agentgraphs.plan.formats.named import add_named_steps
from agentgraphs.plan.limits import MAX_CHARACTERS, TOO_LONG
from agentgraphs.plan.scope import Scope

_INPUT_NAME = re.compile(r"input\.(\w+)", re.IGNORECASE)
_CALL_OR_OBJECT = re.compile(r'\w[\[(]|\{"')
_NUMBERED_CALL = re.compile(r"^[ \t]*+\d++\. \w++\(", re.MULTILINE)


def parse_plan(text: str, tools: Iterable[Any]) -> list[Step]:
    """Read a plan in JSON, ReWOO text, LLMCompiler text or SOLVER blocks.

    `tools` are tools, plain functions or names. The steps can be given to a graph as
    `saved_plan`. Raises PlanError, naming the step and the cause, unless the plan is valid.
    """
    if not isinstance(text, str):
        raise PlanError(f"A plan to parse must be text, not {type(text).__name__}.")
    # Which inputs exist is known, and checked, only when the plan runs.
    inputs = set(_INPUT_NAME.findall(text, 0, MAX_CHARACTERS))
    reader = _read_whole(text, _scope_of(tools, inputs))
    if not reader.found_plan:
        raise PlanError("The text holds no plan. Write a step as: #E1 = tool[input]")
    return reader.builder.steps


def read_plan(text: str, scope: Scope) -> list[Step]:
    """The steps of a planner's reply, in the order written. Mere prose has none."""
    return _read_whole(text, scope).builder.steps


class PlanStream:
    """Reads a plan as it arrives, and hands over each step after those it depends on.

    Steps come early only while the reply is nothing but plan, since free prose may be reasoning
    around a draft. They stop at a tool that writes, since later text may yet qualify its step.
    The rest come from a reading of the whole reply. How it is cut into chunks changes nothing.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._size = 0
        self._lines: list[str] = []
        self._line: list[str] = []
        self._early: _Reader | None = _Reader(scope)
        self._saw_closing_tag = False
        self.steps: list[Step] = []
        """Every step handed over so far."""

    def feed(self, chunk: str) -> list[Step]:
        """Read more text; return the steps that can now start."""
        self._size += len(chunk)
        if self._size > MAX_CHARACTERS:
            raise PlanError(TOO_LONG)
        before = len(self.steps)
        *line_ends, rest = chunk.split("\n")
        for line_end in line_ends:
            self._lines.append("".join([*self._line, line_end]))
            self._line.clear()
            self._end_line(self._lines[-1])
        self._line.append(rest)
        return self.steps[before:]

    def close(self) -> list[Step]:
        """End the text; return the remaining steps."""
        text = "\n".join([*self._lines, "".join(self._line)])
        steps = {step["id"]: step for step in _read_whole(text, self._scope).builder.take_ready()}
        for step in self.steps:
            if steps.pop(step["id"], {}) | {"purpose": ""} != step | {"purpose": ""}:
                raise PlanError(f"Step {step['id']} was a draft, but has started. Write one plan.")
        self.steps += steps.values()
        return list(steps.values())

    def _end_line(self, line: str) -> None:
        lines = [line]
        if not self._saw_closing_tag and "/" in line and has_thinking_tag(line):
            self._saw_closing_tag = True  # Once only, as the check reads all the text so far.
            text = "\n".join(self._lines)
            if (reply := without_thinking(text)) != text.strip():
                can_begin = not self.steps and not is_still_thinking(text)
                self._early = _Reader(self._scope) if can_begin else None
                lines = reply.split("\n")
        for each in lines:
            self._read_early(each)

    def _read_early(self, line: str) -> None:
        if not (reader := self._early):
            return
        steps, before = reader.builder.steps, len(reader.builder.steps)
        try:
            reader.read(line)
        except PlanError:
            if self.steps:
                raise
            self._early = None  # The mistake may be a draft's.
            return
        writes = any(self._scope.writes(step["tool"]) for step in steps[before:])
        if writes or reader.lines.prose.is_free:
            self._early = None
        else:
            self.steps += reader.builder.take_ready()


class _Reader:
    """Reads a reply line by line, in whichever notation it turns out to be."""

    def __init__(self, scope: Scope) -> None:
        self.found_plan = False
        self.builder = PlanBuilder(scope)
        self.lines = LineReader(self.builder)
        self._held: list[str] = []  # Lines kept for the notations that cannot stream.
        self._in_blocks = False

    def read(self, line: str) -> None:
        line, lines = line.removesuffix("\r"), self.lines
        had_ended = lines.ended
        if not lines.started:
            self._in_blocks = self._in_blocks or opens_block(line)
        if not self._in_blocks:
            lines.read(line)
        if not lines.started:
            self._held.append(line)
        if lines.ended and not had_ended and self.builder.steps:
            lines.close()
            self.builder.finish()

    def close(self) -> None:
        held, named = "\n".join(self._held), None
        if self._in_blocks:
            named = read_blocks(held, self.builder.scope)
        elif not self.builder.steps:
            named = read_json_plan(held)
        if named is None:
            if self.lines.saw_json and ASSIGNMENT.search(held):
                raise PlanError(TWO_PLANS)
            self.lines.close()
        else:
            records, around = named
            has_json = self._in_blocks and read_json_plan(around)
            if has_json or ASSIGNMENT.search(around) or _NUMBERED_CALL.search(around):
                raise PlanError(TWO_PLANS)
            add_named_steps(records, around, self.builder)
        self.found_plan = self.lines.started or named is not None
        self.builder.finish()


def _scope_of(tools: Iterable[Any], inputs: set[str]) -> Scope:
    """A bare name says nothing of its parameters, so any are accepted."""
    tools = list(tools)
    toolbox = with_llm(make_toolbox(tool for tool in tools if not isinstance(tool, str)))
    described = Scope({name: tool.schema for name, tool in toolbox.items()})
    names = [tool for tool in tools if isinstance(tool, str) and not described.find_tool(tool)]
    schemas = {**{name: {} for name in names}, **described.tools}
    return Scope(schemas, inputs, calculator=calculator_in(toolbox), read_only=reads_in(toolbox))


def _read_whole(text: str, scope: Scope) -> _Reader:
    if len(text) > MAX_CHARACTERS:
        raise PlanError(TOO_LONG)
    if is_still_thinking(text):
        raise PlanError("The reply is cut off before its plan. Think more briefly.")
    reply = without_thinking(text)
    reasoning = text.rstrip().removesuffix(reply)
    ends_call = reply.partition("\n")[0].rstrip().endswith(("]", ")", "}"))
    if ends_call and _CALL_OR_OBJECT.search(reasoning.rpartition("\n")[2]):
        raise PlanError("A tag that ends reasoning stands inside a step. Write its < as \\u003c.")
    reader = _Reader(scope)
    for line in reply.split("\n"):
        reader.read(line)
    reader.close()
    return reader
