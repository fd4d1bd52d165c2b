"""The text between steps, which gives their purposes and shows where a reply was cut off."""

import re

LINE_START = r"[ \t>#*_`+•-]*+"

_HEADING = re.compile(
    rf"{LINE_START}(?:\d{{1,4}}[.)][ *]*+)?(?P<kind>plan|thought|step) ?(?P<number>\d*+)[ *_]*+"
    r"(?:[:.-]|$)(?:[*_]{1,3}(?= |$))?",
    re.IGNORECASE,
)
_STUMP = re.compile(r"[ \t>*`-]*+#(?:E\d*+)?[ *`]*+", re.IGNORECASE)
_DECORATION = re.compile(r"[\W_]*+|\s*+```.*|\W*+\d++\W*+")


class Prose:
    """What has been written since the last step."""

    def __init__(self) -> None:
        self._clear()

    def read(self, line: str) -> None:
        if not line.strip():
            return
        self._ends_in_stump = bool(_STUMP.fullmatch(line))
        if heading := _HEADING.match(line):
            self._under_heading = True
            self._under_plan = heading["kind"].casefold() == "plan"
            self._numbered |= self._under_plan and bool(heading["number"])
            self._purpose = self._last = line[heading.end() :].strip()
        elif not _DECORATION.fullmatch(line):
            self._last = line.strip()
            # Under a heading the first line says why; with none, the line nearest the step.
            if not (self._under_heading and self._purpose):
                self._purpose = self._last

    def take_purpose(self) -> str:
        purpose = self._purpose
        self._clear()
        return purpose

    def promises_step(self, after_steps: bool) -> bool:
        """Whether a step was about to follow. A closing remark in a whole sentence is fine."""
        in_mid_sentence = not self._last.rstrip("*_`\"')").endswith((".", "!", "?", "。"))
        unfinished = after_steps and self._under_plan and in_mid_sentence
        return self._ends_in_stump or self._numbered or unfinished

    def _clear(self) -> None:
        self._purpose = self._last = ""
        self._under_heading = self._under_plan = self._ends_in_stump = False
        self._numbered: bool = False
