"""Plans with a call on each line: ReWOO's `#E1 = tool[x]` and LLMCompiler's `1. tool(x)`."""

import re
from typing import NamedTuple

from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan.builder import PlanBuilder
from agentgraphs.plan.error_text import TWO_PLANS, brief, in_step
from agentgraphs.plan.formats.arguments import arguments_for
from agentgraphs.plan.formats.blocks import opens_block
from agentgraphs.plan.formats.brackets import MARKUP, OPENER, TOOL_NAME, OpenCall
from agentgraphs.plan.formats.clauses import read_clauses
from agentgraphs.plan.formats.comments import Comments
from agentgraphs.plan.formats.conditions import INSTEAD, sets_condition
from agentgraphs.plan.formats.dialects import check_dollars, check_placeholders, from_dollars
from agentgraphs.plan.formats.prose import HEADING, LINE_START, Prose
from agentgraphs.plan.references import STEP_NUMBER, step_id

ASSIGNMENT = re.compile(rf"#E({STEP_NUMBER}){MARKUP}[=＝](?!=)", re.IGNORECASE)

_LEADING_LABEL = re.compile(
    rf"{LINE_START}(?:\d{{1,4}}[.)]{MARKUP})?E({STEP_NUMBER}){MARKUP}(?:([=＝])|[:：])",
    re.IGNORECASE,
)
_LEADING_NUMBER = re.compile(
    rf"{LINE_START}(?:step |\$)?({STEP_NUMBER}){MARKUP}(?:[.):=](?!\d)|[．）：、]|$)", re.IGNORECASE
)
_CALL = re.compile(rf"{MARKUP}({TOOL_NAME}(?: {TOOL_NAME}){{0,3}})([*`]{{0,4}} ?)({OPENER})")
_CODE_LIKE = re.compile(r"""["'“$#)）]|\w{1,64}=""")
_ARITHMETIC = re.compile(rf"#E({STEP_NUMBER}) ?=((?:#E|[-+*/^%().\d ]){{3,200}}+)(?<=[\d)%])")
_LINK = re.compile(r"\[[^\]]*+\]\(http")
_JOIN = re.compile(rf"{LINE_START}(?:\d{{1,4}}[.)]{MARKUP}join{MARKUP}$|join\(\))", re.IGNORECASE)
_END = re.compile(rf"{LINE_START}<END_OF_PLAN>", re.IGNORECASE)
_JSON_KEY = re.compile(r"""(?:^|[{,])\s*+["'](?:steps|tool|purpose|args|id)["']\s*+:""")
_JSON_STEP = re.compile(r"""["']tool["']\s*+:""")
_WIDE_HASH = re.compile(r"＃(?=E\d|item|input\.)")
_WIDE_LABEL = re.compile(rf"{LINE_START}＃E\d")
# Where the next step's purpose, or the plan's end, begins on the line of a call.
_AFTER_STEP = re.compile(r"<END_OF_PLAN>|(?:\b|(?<=。))(?:plan|thought) ?\d{0,4}\**+[:：]", re.I)
_LEAD_IN = re.compile(
    r"[\W\d_]*+(?:(?:action|call|evidence|execution|tool|then|next|first|finally)[\W\d_]*+)?", re.I
)


class _Head(NamedTuple):
    """The start of a step, up to its opening bracket."""

    label: str
    numbered: bool
    start: int
    call: re.Match[str]


class LineReader:
    """Reads lines, and gives each step to the builder when its call closes."""

    def __init__(self, builder: PlanBuilder) -> None:
        self.started = False
        self.ended = False
        self._builder = builder
        self.prose = Prose(builder)
        self._comments = Comments(builder.scope)
        self._joined = False
        self._open: tuple[_Head, OpenCall] | None = None
        self._numbered: bool | None = None
        self._written: dict[str, Step] = {}
        self._announced: dict[str, None] = {}  # Labels that began a step with no call in it.
        self._bare_call = ""  # A call with no step id, before any step.
        self.saw_json = False
        self._saw_json_step = False

    def read(self, line: str) -> None:
        """Read one whole line."""
        if _WIDE_LABEL.match(line):
            line = _WIDE_HASH.sub("#", line)
        if self.ended:
            self._read_after_end(line)
            return
        if self._open:
            if self._leading_head(line):
                raise self._unclosed(*self._open)
            head = self._continue_call(*self._open, line, 0)
        elif line.strip():
            line = self._as_calculation(line)
            head = self._leading_head(line) or self._read_up_to_head(line)
            if head:
                self._comments.check(
                    head.label, head.call[1], line[: head.start or head.call.start()]
                )
        else:
            return
        self._saw_json_step |= not head and not self.started and bool(_JSON_STEP.search(line))
        while head and not self.ended:
            if self._saw_json_step:
                raise PlanError(TWO_PLANS)
            if not self.started and self._bare_call not in line:
                raise PlanError(f"A tool call has no step id. {self._hint(head.label)}")
            self.started = True
            self._numbered = head.numbered
            self._open = head, OpenCall(head.call[1], head.call[3])
            head = self._continue_call(*self._open, line, head.call.end())

    def close(self) -> None:
        """Refuse a plan that stops short, or that tried to write a step and did not."""
        if self._open:
            raise self._unclosed(*self._open)
        for label in self._announced:
            if not self._builder.defines(label):
                raise self._no_call(label)
        if not self.ended and self.prose.promises_step(self.started):
            raise PlanError("The plan is cut off: its last part has no step. Write it whole.")
        if self._bare_call and not self.started:
            raise PlanError(f"A tool call has no step id. {self._hint('E1')}")
        self.prose.close()

    def _end(self, line: str) -> None:
        self.started = self.ended = True
        self._joined = "<END_OF_PLAN>" not in line.upper()

    def _read_after_end(self, line: str) -> None:
        """Past `<END_OF_PLAN>` a model may ramble. Past `join()`, a step would be lost."""
        head = self._joined and self._leading_head(line)
        if head and self._builder.scope.find_tool(head.call[1]):
            raise PlanError(f"Step {head.label}: It follows join(), which must come last.")
        if _END.match(line):
            self._joined = False
        elif sets_condition(line, self._builder.scope.tools):
            self.prose.read(line)

    def _as_calculation(self, line: str) -> str:
        """Small models write `#E3 = #E2 + 1`, which can mean only one thing."""
        bare = _ARITHMETIC.fullmatch(line)
        if not bare or not re.search(r"[\d)] ?[-+*/^%]", bare[2]):
            return line
        tool = self._builder.scope.calculator
        is_new = not self._builder.defines(step_id(bare[1]))
        return f"#E{bare[1]} = {tool}[{bare[2].strip()}]" if tool and is_new else line

    def _read_up_to_head(self, line: str) -> _Head | None:
        """Read a line that does not begin with a step, though it may hold one further on."""
        is_other_notation = opens_block(line) or _JSON_STEP.search(line)
        if self.started and is_other_notation and not ASSIGNMENT.search(line):
            raise PlanError(TWO_PLANS)
        if not self.started and (key := _JSON_KEY.search(line)):
            self.saw_json |= not ASSIGNMENT.search(line, 0, key.end())
        if self.saw_json and not self.started:
            return None  # Whatever looks like a step here is inside a JSON string.
        if head := self._later_head(line, 0):
            self._read_lead_in(line[: head.start], head)
        else:
            self._read_other_line(line)
        return head

    def _read_lead_in(self, text: str, head: _Head) -> None:
        """Before a step on its line may stand a purpose, but no clause such as "If so,"."""
        is_purpose = HEADING.match(text) or text.rstrip(" *`").endswith((".", "。"))
        is_harmless = not self._builder.scope.writes(head.call[1]) and not sets_condition(text)
        if not (is_purpose or is_harmless or _LEAD_IN.fullmatch(text)):
            raise PlanError(
                f"Step {head.label}: '{brief(text.strip())}' cannot come before it. "
                f"Begin its line with #{head.label}. {INSTEAD}"
            )
        self.prose.read(text)

    def _leading_head(self, line: str) -> _Head | None:
        label = _LEADING_LABEL.match(line)
        call = label and self._call_at(line, label.end())
        if label and call and (label[2] or _is_code(call)):
            return _Head(step_id(label[1]), False, 0, call)
        # Beside "#E1 =" steps, a numbered list is commentary.
        number = self._numbered is not False and _LEADING_NUMBER.match(line)
        call = self._call_at(line, number.end()) if number else None
        if number and call and _is_code(call):
            return _Head(step_id(number[1]), True, 0, call)
        return None

    def _later_head(self, line: str, start: int) -> _Head | None:
        for label in ASSIGNMENT.finditer(line, start):
            if call := self._call_at(line, label.end()):
                return _Head(step_id(label[1]), False, label.start(), call)
            if not self._builder.knows(step_id(label[1])):
                self._announced[step_id(label[1])] = None
        return None

    def _call_at(self, line: str, position: int) -> re.Match[str] | None:
        call = _CALL.match(line, position)
        if call and not self._builder.scope.find_tool(call[1]):
            is_aside = not call[3].isascii() and not _CODE_LIKE.match(line, call.end())
            if is_aside or " " in call[1] + call[2]:
                return None  # Words before a bracket.
        return call

    def _continue_call(self, head: _Head, call: OpenCall, line: str, start: int) -> _Head | None:
        """Read input from a line; return the head of a further step on that line, if any."""
        end = call.read(line, start)
        if end is None:
            return None
        self._open = None
        following = self._later_head(line, end)
        tail = call.reclaim(line[end : following.start if following else len(line)])
        if following:
            self._comments.check(following.label, following.call[1], tail.lstrip("; "))
        split = beyond.start() if (beyond := _AFTER_STEP.search(tail)) else len(tail)
        if self._is_join(call):
            self._end(tail)
            self._read_after_end(tail)
            return None
        self._add(head, call, tail[:split])
        if _END.match(tail, split):
            self._end(tail)
            self._read_after_end(tail[split + len("<END_OF_PLAN>") :])
        else:
            self.prose.read(tail[split:])
        return following

    def _is_join(self, call: OpenCall) -> bool:
        is_own_tool = call.input.strip() and self._builder.scope.find_tool(call.tool)
        return call.tool.casefold() == "join" and not is_own_tool

    def _add(self, head: _Head, call: OpenCall, tail: str) -> None:
        builder = self._builder
        with in_step(head.label):
            args = arguments_for(call.tool, call.input, builder.scope, call.in_parentheses)
            step: Step = {
                "id": head.label,
                "purpose": "",
                "tool": call.tool,
                "args": args,
                "after": [],
            }
            read_clauses(tail, step, builder.scope)
            if head.numbered or call.in_parentheses:
                args = from_dollars(args, builder.knows)
            check_placeholders(args, call.tool, builder.scope, builder.knows)
            purpose = self.prose.take_purpose({**step, "args": args})
            if self._written.get(head.label) == step:
                return  # Models often restate their plan word for word.
            if head.numbered or call.in_parentheses:
                check_dollars(step["args"], call.tool, builder.scope, builder.knows)
        self._written[head.label] = step
        builder.add({**step, "purpose": purpose, "args": args})

    def _read_other_line(self, line: str) -> None:
        self._comments.read(line)
        if _END.match(line) or _JOIN.match(line):
            self._end(line)
            return
        if label := _LEADING_LABEL.match(line):
            if self._builder.defines(step_id(label[1])) and not sets_condition(line):
                return  # After its step, "#E1 = 12" is a result that the model made up.
            if label[2]:
                raise self._no_call(step_id(label[1]))
            if self.started:
                self._announced[step_id(label[1])] = None
        if self._numbered and (number := _LEADING_NUMBER.match(line)):
            self._announced[step_id(number[1])] = None
        call = _CALL.match(line.lstrip("-+> \t"))
        if call and not call[2] and self._builder.scope.find_tool(call[1]):
            self._bare_call = line.strip(" \t-+>*`")
        self.prose.read(line)

    def _unclosed(self, head: _Head, call: OpenCall) -> PlanError:
        return PlanError(
            f"Step {head.label}: It is cut off, or its closing '{call.closer}' is missing."
        )

    def _no_call(self, label: str) -> PlanError:
        return PlanError(f"Step {label}: It is cut off, or calls no tool. {self._hint(label)}")

    def _hint(self, label: str) -> str:
        form = f'{label[1:]}. tool(name="value")' if self._numbered else f"#{label} = tool[input]"
        return f"Write a step as: {form}"


def _is_code(call: re.Match[str]) -> bool:
    """Tell a call from prose, such as "Search (the web)" or a Markdown link."""
    line = call.string
    if call[2].endswith(" "):
        return bool(_CODE_LIKE.match(line, call.end()))
    return not _LINK.match(line, call.end() - 1)
