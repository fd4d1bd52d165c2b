"""References such as `#E1.field`, `#input.city` and `#item`, and the values they stand for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from agentgraphs.core.nested import map_text, texts_in
from agentgraphs.core.prompt.fences import unfenced
from agentgraphs.core.state import Step
from agentgraphs.core.text import as_text, parse_json
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, listed
from agentgraphs.plan.lists import split_list

# Four digits at most, so that a colour such as #E10600 is not taken for a step.
STEP_NUMBER = r"[0-9]{1,4}"
PATH = r"""(?:\.[^\W\d]\w*+|\[-?[0-9]{1,9}\]|\["[^"\n]{1,200}"\]|\['[^'\n]{1,200}'\]){0,32}"""
REFERENCE = re.compile(
    rf"#(?P<brace>\{{)?(?:(?P<step>E{STEP_NUMBER})|input\.(?P<input>\w++)|(?P<item>item))"
    rf"(?![A-Za-z0-9])(?(item)(?!_))(?P<path>{PATH})(?(brace)\}})",
    re.IGNORECASE,
)
# `#!E12` is the text "#E12", and `#!!E12` the text "#!E12". A backslash would clash with paths.
ESCAPE = re.compile(r"#!(?=!*+\{?(?:E[0-9]|input\.|item))", re.IGNORECASE)
REFERENCE_OR_ESCAPE = re.compile(
    rf"{REFERENCE.pattern}|(?P<escape>{ESCAPE.pattern})", re.IGNORECASE
)

_PART = re.compile(r"""\.(\w+)|\[(-?\d+)\]|\["([^"]+)"\]|\['([^']+)'\]""")
_DOT_INDEX = re.compile(r"\.[0-9]")
_POWER = re.compile(r" ?(?:\^|\*\*)")
# In these scripts a name runs on into the next word, as in "#input.city的天气".
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_NAME_END = re.compile(rf"(?<![{_UNSPACED}])(?=[{_UNSPACED}])|(?=[的の의])")
_FILE_ENDING = re.compile(
    r"\.(?:txt|md|csv|tsv|json|ya?ml|xml|html?|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|mp[34]|wav"
    r"|zip|tar|gz|log|bak|py|js|com|org|io)(?!\w)"
)
_NO_ITEM: Any = object()


def substitute(
    args: dict[str, Any],
    values: Mapping[str, Any],
    inputs: Mapping[str, Any],
    item: Any = _NO_ITEM,
    allow_null: bool = False,
) -> dict[str, Any]:
    """Replace references in one pass: what is put in is never scanned.

    A null inside text would make a path such as `data/null`, so it fails unless `allow_null`.
    """

    def is_plain_text(reference: re.Match[str]) -> bool:
        return bool(reference["item"]) and item is _NO_ITEM

    def resolve(reference: re.Match[str], in_text: bool) -> tuple[Any, str]:
        if name := reference["input"]:
            known = input_named(name, inputs)
            if known != name:
                return inputs[known], name[len(known) :] + reference["path"]
            return _follow(inputs[name], reference, in_text)
        if reference["item"]:
            return _follow(item, reference, in_text)
        if (step := step_id(reference["step"])) not in values:
            raise PlanError(f"#{step} has no result.")
        return _follow(values[step], reference, in_text)

    def in_words(value: Any, reference: re.Match[str]) -> str:
        if value is None and not allow_null:
            raise PlanError(f"{brief(reference[0])} is null, so it cannot be part of a text.")
        return as_text(value)

    def render(reference: re.Match[str]) -> str:
        if reference["escape"]:
            return "#"
        if is_plain_text(reference):
            return reference[0]
        value, rest = resolve(reference, True)
        runs_on = not reference["brace"] and _DOT_INDEX.match(reference.string, reference.end())
        if runs_on and not rest and isinstance(_structured(value), list | Mapping):
            raise PlanError(f"To take an item of {reference[0]}, write {reference[0]}[0].")
        text = in_words(value, reference) + rest
        # The square of -3 must not become -3^2, which is -9.
        is_base = text.startswith("-") and _POWER.match(reference.string, reference.end())
        return f"({text})" if is_base else text

    def fill(text: str) -> Any:
        whole = REFERENCE.fullmatch(text)
        if whole and not is_plain_text(whole):
            value, rest = resolve(whole, False)
            # A copy, which a tool is free to change.
            return in_words(value, whole) + rest if rest else map_text(value, str)
        return REFERENCE_OR_ESCAPE.sub(render, text)

    return {name: map_text(value, fill) for name, value in args.items()}


def items_of(
    step: Step, values: Mapping[str, Any], inputs: Mapping[str, Any], *, strict: bool = False
) -> list[Any]:
    """The items that a step with `each` runs over. `strict` is as in `split_list`."""
    value = _structured(substitute({"each": step["each"]}, values, inputs)["each"])
    cause = ""
    try:
        items = split_list(value, strict=strict) if isinstance(value, str) else value
    except PlanError as error:
        items, cause = None, f" ({error})"
    if not isinstance(items, list | tuple):
        raise PlanError(
            f"'for each' needs a list, but {step['each']} is: {brief(as_text(value))}{cause}. "
            "Ask for a JSON list."
        )
    return list(items)


def input_named(written: str, inputs: Collection[str]) -> str:
    """The input that the name in `#input.NAME` is, or begins with."""
    if name := known_start(written, inputs):
        return name
    raise PlanError(f"Unknown input '{brief(written)}'. The inputs are: {listed(inputs)}.")


def references_in(value: Any) -> Iterator[re.Match[str]]:
    """Every reference in a value, at any depth."""
    return (reference for text in texts_in(value) for reference in REFERENCE.finditer(text))


def rename_steps(value: Any, rename: Callable[[str], str]) -> Any:
    """A copy of a value whose references point to other steps."""

    def renamed(reference: re.Match[str]) -> str:
        written = reference["step"]
        return (
            reference[0].replace(written, rename(step_id(written)), 1) if written else reference[0]
        )

    return map_text(value, lambda text: REFERENCE.sub(renamed, text))


def step_id(written: str) -> str:
    """The one spelling of an id: `e01`, `#E1` and `1` are all `E1`."""
    return f"E{int(written.lstrip('#$Ee'))}"


def known_start(written: str, names: Collection[str]) -> str | None:
    """The name that this is or, in a script without spaces, begins with."""
    ends = [len(written), *reversed([end.start() for end in _NAME_END.finditer(written, 1, 200)])]
    return next((written[:end] for end in ends if written[:end] in names), None)


def _follow(value: Any, reference: re.Match[str], in_text: bool) -> tuple[Any, str]:
    """The value at a reference's path, and what is only text: a file's ending, or a sentence."""
    path = reference["path"]
    for part in _PART.finditer(path):
        field, index = part[1] or part[3] or part[4], part[2]
        holder, rest = _structured(value), path[part.start() :]
        is_plain = not isinstance(holder, Mapping | list | tuple)
        if is_plain and index in ("0", "-1") and not _lists_several(holder):
            continue  # A lone value is its own first and last item; never one letter of it.
        try:
            value = _part_of(holder, field or int(index))
        except LookupError:
            if part[1] and not reference["brace"]:
                if isinstance(holder, Mapping):
                    if known := known_start(field, holder):
                        return holder[known], rest[1 + len(known) :]
                elif in_text and (field.istitle() or (is_plain and _FILE_ENDING.match(rest))):
                    return value, rest
            raise PlanError(f"{brief(reference[0])} does not exist: {_describe(holder)}") from None
    return value, ""


def _lists_several(value: Any) -> bool:
    try:
        return isinstance(value, str) and len(split_list(value)) > 1
    except PlanError:
        return False


def _part_of(holder: Any, key: str | int) -> Any:
    if isinstance(holder, list | tuple) and isinstance(key, int):
        return holder[key]
    if not isinstance(holder, Mapping):
        raise LookupError(key)
    if key in holder:
        return holder[key]
    alike = [name for name in holder if str(name).casefold() == str(key).casefold()]
    if len(alike) != 1:
        raise LookupError(key)
    return holder[alike[0]]


def _describe(holder: Any) -> str:
    if isinstance(holder, Mapping):
        return f"the fields present are {listed(holder)}."
    if isinstance(holder, list | tuple):
        fields = dict.fromkeys(key for item in holder if isinstance(item, Mapping) for key in item)
        of_items = f" Its items have the fields {listed(fields)}." if fields else ""
        return f"the value is a list of length {len(holder)}, counted from [0].{of_items}"
    return f"the value has no fields or items. It is: {brief(as_text(holder))}"


def _structured(value: Any) -> Any:
    """The object or list that a text holds as JSON; any other value as it is."""
    if not isinstance(value, str):
        return value
    held = parse_json(unfenced(value))
    return held if isinstance(held, dict | list) else value
