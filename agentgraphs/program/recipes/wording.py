"""Checking a recipe's arguments against the task's words. A wrong recipe often fails this."""

import re
from typing import Any

from agentgraphs.core.nested import walk
from agentgraphs.core.text import as_text
from agentgraphs.program.recipes.file import Recipe

_QUOTED = re.compile(r"(?<!\w)(?:'(.{1,2000}?)'|\"(.{1,2000}?)\"|\u201c(.{1,2000}?)\u201d)(?!\w)")
_NUMBER = re.compile(r"(?:(?<!\S)-[$€£]?)?(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|(?<![\w.])\.\d+)")
# Numbers in several parts, such as "5k", "two hundred" or "half an hour". No single part is the
# number that is meant, so none may match an argument.
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_COMPOUND = re.compile(
    r"[\d.,]{1,40}(?:k|m|bn)\b|[\w.,]{1,40} (?=hundred|thousand|[mb]illion|dozen|and a half)"
    rf"|(?<=\bhalf )an?\b|\b(?:{_TENS}|hundred|thousand)[ -](?:and )?[a-z]+|\band a half",
    re.IGNORECASE,
)
_SPELT = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: n for n, word in enumerate(_SPELT.split())} | {"a": 1, "an": 1}


def as_worded(recipe: Recipe, args: dict[str, Any], task: str) -> dict[str, Any]:
    """The arguments as the task spells them.

    Raises ValueError if one is not in the task, or if the task has a number or a quotation that
    is neither an argument nor part of what the recipe always does.
    """
    worded = {}
    for name, value in args.items():
        schema = recipe.tool.parameters[name]
        try:
            worded[name] = value if value == schema.get("default") else _found(value, schema, task)
        except LookupError:
            raise ValueError(
                f"The task does not say {value!r}, which is given for {name}."
            ) from None
    defaults = {name: schema.get("default") for name, schema in recipe.tool.parameters.items()}
    covered = " ".join([about(recipe), *map(str, leaves(defaults | worded))])
    if unused := _numbers(task) - _numbers(covered):
        raise ValueError(f"The recipe has no place for the task's {min(unused):g}.")
    words = _words(covered)
    for quoted in map("".join, _QUOTED.findall(task)):
        if not _words(quoted) <= words:
            raise ValueError(f"The recipe has no place for the task's {quoted!r}.")
    return worded


def with_inputs(task: str, inputs: dict[str, Any]) -> str:
    """The task with each `#input.NAME` written out."""
    return re.sub(r"#input\.(\w+)", lambda name: as_text(inputs.get(name[1], name[0])), task)


def about(recipe: Recipe) -> str:
    """The text that describes a recipe: its name, docstring, options and examples' wording."""
    parts = [recipe.name.replace("_", " "), recipe.tool.description]
    parts += [without(example.args, example.task) for example in recipe.examples]
    options = (choices(schema) for schema in recipe.tool.parameters.values())
    return " ".join([*parts, *(one for ones in options for one in ones if isinstance(one, str))])


def without(args: dict[str, Any], task: str) -> str:
    """The task with the arguments' values taken out."""
    for value in sorted(map(str, leaves(args)), key=len, reverse=True):
        task = phrase(value).sub(" ", task)
    return task


def choices(schema: dict[str, Any]) -> list[Any]:
    """The values of a Literal, or of a list of them."""
    schema = schema.get("anyOf", [schema])[0]
    return choices(schema["items"]) if "items" in schema else schema.get("enum", [])


def phrase(text: str) -> re.Pattern[str]:
    """A pattern for the text in any case and spacing, but not inside a longer word or number."""
    spaced = r"\s+".join(map(re.escape, text.split())) or "(?!)"
    start = r"(?<![a-z\d])" if re.match(r"\s*\w", text) else ""
    end = r"(?![a-z\d])" if re.search(r"\w\s*$", text) else ""
    return re.compile(start + spaced + end, re.IGNORECASE)


def leaves(value: Any) -> list[Any]:
    """The texts and numbers in a JSON value, without its keys."""
    return [part for part in walk(value) if not isinstance(part, dict | list | bool | None)]


def _found(value: Any, schema: dict[str, Any], task: str) -> Any:
    if isinstance(value, bool | None):
        return value
    if options := choices(schema):
        # The task may put an option in other words, but then it must not name a different one.
        named = [one for one in options if phrase(str(one)).search(task)]
        if named and not set(leaves(value)) & set(named):
            raise LookupError
        return value
    if isinstance(value, list):
        return [_found(item, {}, task) for item in value]
    if isinstance(value, str):
        # Match only a whole value, so not "ann@x.com" in "jo.ann@x.com", or "Ann" in "Ann-Marie".
        whole = rf"(?<!\w[.@+_-]){phrase(value).pattern}(?![.@+_-]\w)"
        spellings = re.findall(whole, task, re.IGNORECASE)
        return value if value in spellings else spellings[0]
    simple = _COMPOUND.sub(" ", task)
    if value not in _numbers(simple) | _spelt_numbers(simple):
        raise LookupError
    return value


def _numbers(text: str) -> set[float]:
    plain = (re.sub("[,$€£]", "", digits) for digits in _NUMBER.findall(text))
    return {float(n) if "." in n or len(n) > 30 else int(n) for n in plain}


def _spelt_numbers(text: str) -> set[float]:
    return {_NUMBER_WORDS[word] for word in _words(text) & _NUMBER_WORDS.keys()}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
