"""Checks that a learned recipe generalises, beyond replaying the one run that it came from."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from agentgraphs.core.exact import encode
from agentgraphs.core.text import as_text
from agentgraphs.program.offline.playback import Playback
from agentgraphs.program.offline.recording import Recording
from agentgraphs.program.programs import Programs
from agentgraphs.program.recipes.file import Recipe, function_in
from agentgraphs.program.recipes.wording import choices, leaves, phrase
from agentgraphs.program.templates import parse

_IDENTIFIES = re.compile(r"[\d@]")  # Ids, dates and addresses match this. A status does not.
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_NEAR_DAYS = 366


def hard_coded_values(recipe: Recipe, recording: Recording) -> Iterator[str]:
    """An error for each literal that the run had looked up, or worked out from that day's date."""
    code = _code_of(recipe)
    constants = [node for node in code if isinstance(node, ast.Constant)]
    for value in _looked_up(recording, {node.value for node in constants}):
        for node in constants:
            if _holds(node.value, value):
                yield f"Line {node.lineno} has {value!r}, which the run looked up. Do so too."
    for line, day in _dates_in(code):
        if abs((day - recording.now.date()).days) <= _NEAR_DAYS and str(day) not in recording.task:
            yield f"Line {line} has the date {day}. Work it out from datetime.now()."


def ineffective_parameters(
    recipe: Recipe, args: dict[str, Any], recording: Recording
) -> Iterator[str]:
    """An error for each parameter that is only echoed in the answer, or changes no call."""
    code = _code_of(recipe)
    echoes = {part for node in code for part in _only_said(node)}
    names = (node for node in code if isinstance(node, ast.Name) and node not in echoes)
    used = {node.id for node in names if isinstance(node.ctx, ast.Load)}

    def calls_with(args: dict[str, Any]) -> list[str]:
        return Playback(recording).play(Programs([recipe.program(args)], recording.functions)).calls

    calls = calls_with(args)
    for name, schema in recipe.tool.parameters.items():
        value = args.get(name)
        steps = recording.steps if isinstance(value, str | list) else recording.writes
        sent = leaves([step["args"] for step in steps if recording.identity(step) in calls])
        is_sent = any(_holds(argument, part) for argument in sent for part in leaves(value))
        others = _other_values(value, schema) if is_sent else []
        is_idle = others and all(calls_with(args | {name: other}) == calls for other in others)
        if name not in used or is_idle:
            yield f"The parameter {name} does not change what is done. Use it, or leave it out."


def _looked_up(recording: Recording, constants: set[Any]) -> Iterator[Any]:
    """The `constants` that the run could have got only from a result, and went on to use."""
    tools = [[f.tool.description, f.tool.schema] for f in recording.functions.given]
    told = as_text([recording.inputs, tools]) + recording.task
    first, *later = (_constants_in(one["source"]) for one in recording.rounds)
    passed_on, found = set[Any](), Counter[Any]()
    for step in recording.steps:
        for argument in leaves(step["args"]):
            passed_on.update(found.keys() & _parts_of(argument))
        found.update(leaves(encode(recording.value_of(step))[0]))
    copied = set().union(*later)
    texts = " ".join(text for text in constants if isinstance(text, str))
    for value in found:
        if value in (0, 1, -1) or not (value in constants or str(value) in texts):
            continue
        is_text = isinstance(value, str)
        identifies = is_text and bool(_IDENTIFIES.search(value))
        # A word that many results share is a category, such as a status, and code may test for it.
        is_fact = identifies or (not is_text and found[value] == 1)
        is_used = value in passed_on or (is_fact and value in copied)
        if is_used and (identifies or value not in first) and not phrase(str(value)).search(told):
            yield value


def _parts_of(argument: Any) -> set[Any]:
    """An argument, and any id or address in its text."""
    words = re.findall(r"\w(?:[\w.@+-]*\w)?", argument) if isinstance(argument, str) else []
    return {argument, *filter(_IDENTIFIES.search, words)}


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, str):
        return bool(phrase(part).search(whole))
    return bool(whole == part) and not isinstance(whole, bool)


def _code_of(recipe: Recipe) -> list[ast.AST]:
    """The nodes of the function's body and defaults, without its docstring."""
    function = function_in(recipe.source)
    parts = [*function.body[1:], *function.args.defaults, *filter(None, function.args.kw_defaults)]
    return [node for part in parts for node in ast.walk(part)]


def _constants_in(source: str) -> set[Any]:
    return {node.value for node in ast.walk(parse(source)) if isinstance(node, ast.Constant)}


def _dates_in(code: list[ast.AST]) -> Iterator[tuple[int, date]]:
    for node in code:
        match node:
            case ast.Constant(str(text)):
                written = _ISO_DATE.findall(text)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args) if "date" in name:
                written = [[getattr(arg, "value", None) for arg in args[:3]]]
            case _:
                continue
        for parts in written:
            with suppress(TypeError, ValueError):
                yield node.lineno, date(*map(int, parts))


def _only_said(node: ast.AST) -> list[ast.expr]:
    """The expressions that this node puts straight into an answer or a printed message."""
    match node:
        case ast.Return(ast.JoinedStr(parts)):
            said = parts
        case ast.Call(ast.Name("print" | "answer"), args):
            said = [p for a in args for p in (a.values if isinstance(a, ast.JoinedStr) else [a])]
        case _:
            said = []
    return [part.value if isinstance(part, ast.FormattedValue) else part for part in said]


def _other_values(value: Any, schema: dict[str, Any]) -> list[Any]:
    if isinstance(value, list):
        return [[], *([other] for item in value[:1] for other in _other_values(item, schema))]
    if options := choices(schema):
        return [option for option in options if option != value]
    return ["something else"] if isinstance(value, str) else [value + 1, value * 100 + 7, 0]
