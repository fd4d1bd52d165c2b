"""The text between steps. It gives their purposes, and must not hold what a step cannot do."""

import re

from agentgraphs.core.prompt.fences import FENCE
from agentgraphs.core.state import Step
from agentgraphs.errors import PlanError
from agentgraphs.plan.builder import PlanBuilder
from agentgraphs.plan.error_text import brief
from agentgraphs.plan.formats.brackets import TOOL_NAME
from agentgraphs.plan.formats.conditions import INSTEAD, condition_error, sets_condition
from agentgraphs.plan.formats.dialects import from_dollars
from agentgraphs.plan.order import dependencies
from agentgraphs.plan.references import references_in, step_id

LINE_START = r"[ \t>#*_`+•-]*+"
HEADING = re.compile(
    rf"{LINE_START}(?:\d{{1,4}}[.)][ *]*+)?(?P<kind>plan|thought|step|计划|思考|步骤) ?"
    r"(?P<number>\d*+)[ *_]*+(?:[:：.-]|$)(?:[*_]{1,3}(?= |$))?",
    re.IGNORECASE,
)

_STUMP = re.compile(r"[ \t>*`-]*+#(?:E\d*+)?[ *`]*+", re.IGNORECASE)
_DECORATION = re.compile(rf"[\W_]*+|\s*+{FENCE}\s*+|\W*+\d++\W*+")
_CALL = re.compile(rf"(?<![\w./-])({TOOL_NAME})[\[(]")
_MARKDOWN_HEADING = re.compile(r"\s*+#++ [^:：]*+")
_SENTENCE = re.compile(r"(?=.*\w \w|.*[^\x00-\u0dff]{4})(?:[^:：]|:(?=[\w/\\]))*+")
_BEFORE_CALL = re.compile(r"[\W\d_]*+")


class Prose:
    """Reads the lines that are no steps, and is told of each step in between."""

    def __init__(self, builder: PlanBuilder) -> None:
        self.is_free = False
        """Whether any line so far was neither under a heading nor mere decoration."""
        self._builder, self._scope = builder, builder.scope
        self._previous: Step | None = None
        self._tools_used: set[str | None] = set()
        self._condition = ""  # It may govern any later step, so it is never forgotten.
        self._aside = ""  # Nor is text between steps that is no purpose.
        self._clear()

    def read(self, line: str) -> None:
        if not line.strip():
            return
        self._ends_in_stump = bool(_STUMP.fullmatch(line))
        if heading := HEADING.match(line):
            self._under_heading = True
            self._under_plan = heading["kind"].casefold() == "plan"
            self._numbered |= self._under_plan and bool(heading["number"])
            self._purpose = self._last = line[heading.end() :].strip()
        elif _DECORATION.fullmatch(line):
            return
        else:
            self._last = line.strip()
            if self._previous and not self._is_purpose_or_heading(line):
                self._aside = self._last
            self.is_free |= not self._under_heading or bool(self._purpose)
            # Under a heading the first line says why; with none, the line nearest the step.
            if not (self._under_heading and self._purpose):
                self._purpose = self._last
        self._note(self._last)

    def take_purpose(self, step: Step) -> str:
        """The purpose of the step that follows, unless the prose says what the step does not."""
        if self._condition and self._scope.writes(step["tool"]):
            raise condition_error(self._condition)
        if self._aside and self._scope.writes(step["tool"]):
            raise PlanError(
                f"'{brief(self._aside)}' cannot stand between steps. "
                f"Give each step at most one line that says why it is there. {INSTEAD}"
            )
        self._calls.pop(self._scope.find_tool(step["tool"]), None)
        if self._previous and not self._scope.writes(step["tool"]):
            self._check_against([step, self._previous])
        else:
            self._check_against([step])
        purpose, self._previous = self._purpose, step
        self._tools_used.add(self._scope.find_tool(step["tool"]))
        self._clear()
        return purpose

    def close(self) -> None:
        """What follows the last step may speak of any step."""
        if not self._previous:
            return
        tools = (step["tool"] for step in self._builder.steps)
        if self._recent_condition and any(map(self._scope.writes, tools)):
            raise condition_error(self._recent_condition)
        self._check_against([self._previous])

    def promises_step(self, after_steps: bool) -> bool:
        """Whether a step was about to follow. A closing remark in a whole sentence is fine."""
        in_mid_sentence = not self._last.rstrip("*_`\"')").endswith((".", "!", "?", "。"))
        unfinished = after_steps and self._under_plan and in_mid_sentence
        return self._ends_in_stump or self._numbered or unfinished

    def _is_purpose_or_heading(self, line: str) -> bool:
        """A label or a lone word, in any language, may part one alternative from another."""
        if _MARKDOWN_HEADING.fullmatch(line):
            return True
        has_purpose = self._purpose and not _MARKDOWN_HEADING.fullmatch(self._purpose)
        return not has_purpose and (self._under_heading or bool(_SENTENCE.fullmatch(line)))

    def _note(self, text: str) -> None:
        opens_block = text.rstrip("*_` ").endswith((":", "：", "{"))
        if sets_condition(text, self._scope.tools):
            self._condition = self._recent_condition = text
            previous = self._previous
            follows_write = previous and self._scope.writes(previous["tool"])
            if previous and not self._under_heading and (opens_block or follows_write):
                raise condition_error(text)
        for reference in references_in(from_dollars(text)):
            if reference["step"] and (reference["path"] or not self._under_heading):
                self._results.setdefault(step_id(reference["step"]), text)
        for call in _CALL.finditer(text):
            if (tool := self._scope.find_tool(call[1])) and tool not in self._calls:
                opens_line = _BEFORE_CALL.fullmatch(text, 0, call.start())
                if opens_line and not self._under_heading and self._previous:
                    raise _stray_call(text)
                if self._previous and tool not in self._tools_used:
                    self._calls[tool] = text

    def _check_against(self, neighbours: list[Step]) -> None:
        for text in self._calls.values():
            raise _stray_call(text)
        if not self._results or not any(self._scope.writes(s["tool"]) for s in neighbours):
            return
        # In any language, a line on a result that the steps around it ignore may be a condition.
        used = {label for step in neighbours for label in (step["id"], *dependencies(step))}
        for label, text in self._results.items():
            if label not in used and self._builder.knows(label):
                raise PlanError(
                    f"'{brief(text)}' names #{label}, which the step beside it does not use. "
                    f"{INSTEAD}"
                )

    def _clear(self) -> None:
        self._purpose = self._last = self._recent_condition = ""
        self._under_heading = self._under_plan = self._ends_in_stump = False
        self._numbered: bool = False
        self._results: dict[str, str] = {}  # Each with the line that names it.
        self._calls: dict[str | None, str] = {}


def _stray_call(text: str) -> PlanError:
    return PlanError(f"The call in '{brief(text)}' has no step id. Write it like the other steps.")
