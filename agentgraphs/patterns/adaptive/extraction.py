"""Fitting evidence to its use: a passage that goes where a number or a name is wanted."""

import re
from typing import Any

from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence, show_call, shown
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Step
from agentgraphs.core.text import are_passages
from agentgraphs.core.tool.arguments import types_in
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import ToolError
from agentgraphs.plan.references import references_in, step_id

EXTRACTOR = Prompt(
    "extractor",
    role="worker",
    system="Pick out of the result the one value that the next call needs. "
    "Reply with that value alone, or with 'not found'.",
    user="{result}\nTask: {task}\nNext call: {call}\nWhich {kind} should replace {reference}?",
)

_NUMBER = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?")
_DIGITS = re.compile(
    r"(?:(?<!\w)[-\u2212])?\d+(?:(?:[.,'/:]|[ \xa0\u202f](?=\d{3}\b))\d+)*(?:e[-+]?\d+)?"
)
# After a number, these make it part of a larger one, or of a name such as an address.
_GOES_ON = re.compile(
    r"[ \xa0-]?(?:(?i:hundred|thousand|dozen|lakh|crore|[a-z]*illi(?:on|ard)|mio|mrd|[bm]n|k)s?\b"
    r"|[MB]\b|[万億亿千百]|[A-Z][a-z]{2})"
)
_NOT_FOUND = re.compile(r"(?!.*\[\s*\])\W*+(not found|unknown|n/a|)\W*", re.IGNORECASE | re.DOTALL)
_NARROW_TEXT = {"enum", "format", "pattern"}


def is_nothing(value: Any) -> bool:
    """Whether a model replied that it found nothing. An empty list is a finding."""
    return isinstance(value, str) and bool(_NOT_FOUND.fullmatch(value))


async def fit_values(run: Run, step: Step, values: dict[str, Any]) -> dict[str, Any]:
    """Replace each value that its argument cannot take with the part of it that is wanted."""
    wanted = _kinds_wanted(run.tools.get(step["tool"]), step, values)

    async def extract(run: Run, need: str) -> str:
        return await ask(
            run,
            EXTRACTOR,
            result=Evidence([("", shown(values[need]))], [need]),
            call=f"{show_call(step['tool'], step['args'], run.tools)} {step['purpose']}".strip(),
            kind=wanted[need],
            reference=f"#{need}",
        )

    found = await parallel(run, "extract", extract, wanted) if wanted else []
    if len(found) < len(wanted):
        raise BudgetExceeded("The budget ran out.")
    fitted = dict(values)
    for (need, kind), text in zip(wanted.items(), found, strict=True):
        if is_nothing(text):
            raise ToolError(f"#{need} holds no {kind} that this step can use.")
        fitted[need] = _number(text, need, shown(values[need])) if kind == "number" else text
    return fitted


def _number(reply: str, need: str, source: str) -> str:
    """The reply's one number, unless it is a piece of something longer there or in the source.

    One that the source does not have, such as 5 for "five", must be the whole reply.
    """
    said = list(_DIGITS.finditer(reply))
    if len(said) == 1 and _stands_alone(said[0]) and "%" not in reply:
        number = said[0][0].replace(",", "")
        places = [place for place in _DIGITS.finditer(source) if _is_part(number, place[0])]
        is_bare = reply.strip().rstrip(".") == said[0][0]
        if any(_stands_alone(p) and _same(number, p[0]) for p in places) if places else is_bare:
            return number
    raise ToolError(f"#{need} holds no number that this step can be sure of: {reply!r}.")


def _stands_alone(digits: re.Match[str]) -> bool:
    return bool(_NUMBER.fullmatch(digits[0])) and not _GOES_ON.match(digits.string, digits.end())


def _is_part(number: str, digits: str) -> bool:
    """Whether the number is these digits, or some of their groups."""
    part, whole = (re.sub(r"\D+", " ", f" {text} ") for text in (number, digits))
    return part in whole or _same(number, digits)


def _same(number: str, digits: str) -> bool:
    both = _NUMBER.fullmatch(number) and _NUMBER.fullmatch(digits)
    return bool(both) and float(number) == float(digits.replace(",", ""))


def _kinds_wanted(tool: Tool | None, step: Step, values: dict[str, Any]) -> dict[str, str]:
    """The results to pick from, each with the kind of value to pick."""
    kinds: dict[str, set[str | None]] = {}
    for name, argument in step["args"].items():
        whole = _whole_results_in(argument)
        for need in {step_id(r["step"]) for r in references_in(argument) if r["step"]}:
            kind = _kind_wanted(tool, name, values[need]) if tool and need in whole else None
            kinds.setdefault(need, set()).add(kind)
    for need, uses in kinds.items():
        if len(uses) > 1:
            raise ToolError(f"#{need} is put to different uses. Pick out each in an llm step.")
        if any(uses) and values[need] == []:
            raise ToolError(f"#{need} found nothing, so this step has nothing to work on.")
    return {need: kind for need, [kind] in kinds.items() if kind}


def _whole_results_in(argument: Any) -> list[str]:
    references = list(references_in(argument))
    in_parts = {reference["step"] for reference in references if reference["path"].strip(".")}
    return [step_id(r["step"]) for r in references if r["step"] and r["step"] not in in_parts]


def _kind_wanted(tool: Tool, parameter: str, value: Any) -> str | None:
    """Free text takes a result whole. Only a schema or a declared role asks for less."""
    schema = tool.parameters.get(parameter, {})
    types, is_main = types_in(schema) - {"null"}, parameter == tool.main_parameter
    is_found = value == [] or are_passages(value)
    if (types and types <= {"integer", "number"}) or (is_main and tool.role == "calculator"):
        is_prose = isinstance(value, str) and bool(re.search(r"[^\W\d_e]", value))
        return "number" if is_found or is_prose else None
    is_narrow = any(option.keys() & _NARROW_TEXT for option in schema.get("anyOf", [schema]))
    if is_found and types == {"string"} and (is_narrow or (is_main and tool.role == "search")):
        return "name"
    return None
