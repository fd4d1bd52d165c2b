"""Comparing a task's words with a recipe's docstring, to tell whether they describe the same job.

A model that has no recipe for a task tends to choose the nearest one. The task then usually reads
like that recipe's example with a word added or left out, which these rules find without a model.
"""

import re
from collections.abc import Collection
from typing import Any

from Stemmer import Stemmer  # type: ignore[import-not-found]

from agentgraphs.program.recipes.file import Example, Recipe
from agentgraphs.program.recipes.wording import choices, leaves, phrase, without

# These words change neither what is done nor what it is done to.
_FILLER = """a an the this that these those each any some of to for from with by on in at as into up
through about and or so then if whether i me my we us our you your he him his she her it its they
them their there who which is are was were be been being am has have had do does did can could will
would should must need needs want wants like let please thanks thank kindly just only also now get
gets got go give make say says said come comes came arrive arrives arrived"""
# These words are too vague to show that the job differs, but each may replace a recipe's word.
_VAGUE = """what whatever anything everything thing item stuff ones
check look see find take put issue process handle reach"""
# These words may widen a job, or may only stress what it does anyway, so they prove nothing.
_EMPHATIC = "all every"
# Words that narrow a job down, each with a pattern for its synonyms.
_LIMITS = {
    "not": r"not|never|(?!can)\w+n't|except|unless|without|excluding|other than|apart from",
    "last": "last|latest|newest|most recent|past|previous",
    "first": "first|earliest|oldest",
    "next": "next|upcoming|soonest",
    "more": "more|above|greater|higher|exceeds?|exceeded",
    "less": "less|fewer|below|lower",
    "most": "most|highest|largest|biggest",
    "least": "least|fewest|lowest|smallest",
    "before": "before|until",
    "after": "after|since",
    **{word: word for word in ("half", "today", "tomorrow", "yesterday")},
    **{unit: f"{unit}s?" for unit in ("hour", "day", "week", "month", "year")},
}
_QUESTION = re.compile(
    r"\s*(is|are|was|were|did|does|has|have|how|why|when|which|what|who)\b[^.?!]*\??\s*", re.I
)
_SENTENCE_END = re.compile(r"[.?!;]\s+")


def is_worded_like(
    recipe: Recipe, args: dict[str, Any], task: str, other_writes: Collection[str] = ()
) -> bool:
    """Whether the task says all that one of the recipe's examples says, and nothing new.

    False means that the words do not settle it. Raises ValueError if they show another job.
    `other_writes` names the tools that change things and that the recipe does not call.
    """
    examples = recipe.examples or [Example(recipe.tool.description, {})]
    described = _terms(f"{recipe.name} {recipe.tool.description}")
    usual = [_terms(without(one.args, one.task)).keys() for one in examples]
    flags = [name for name, value in args.items() if value is True]
    known = set(described).union(*usual, _terms(_spoken([args, flags])))
    rest = without(args, task)
    said = _terms(rest)
    new = said.keys() - known
    vague = new & _terms(_VAGUE).keys()
    telling = new - vague - _terms(_EMPHATIC).keys()

    if _QUESTION.fullmatch(task) and not any(_QUESTION.fullmatch(one.task) for one in examples):
        raise ValueError("The task only asks a question.")
    _require_same_directions(recipe, args, task)
    _require_stated_options(recipe, args, task)
    for tool in sorted(other_writes):
        if (named := _terms(tool).keys()) <= known | new and named & new:
            raise ValueError(f"The task seems to ask for {tool}, which the recipe does not call.")

    # The words that the description and an example share are those that define the job.
    essential = [terms & described.keys() for terms in usual]
    added = new & _LIMITS.keys()
    for sentence in map(_terms, _SENTENCE_END.split(rest)):
        # If a sentence has all the essential words, a new word in it cannot be a synonym for one of
        # them. So the new word asks for something more.
        if any(terms and terms <= sentence.keys() for terms in essential):
            added |= telling & sentence.keys()
    if added:
        raise ValueError(f"The recipe has no place for the task's {said[min(added)]!r}.")
    missing = min((terms - said.keys() for terms in essential), key=len)
    may_be_reworded = telling or len(missing) <= len(vague)
    if lacking := missing & _LIMITS.keys() if may_be_reworded else missing:
        raise ValueError(f"The task does not say {described[min(lacking)]!r}, as the recipe does.")
    return not new and any(terms <= said.keys() for terms in usual)


def nearest_example(recipe: Recipe, args: dict[str, Any], task: str) -> str:
    """The example that is most like `task`, reworded with `args` for its own arguments."""
    if not recipe.examples:
        return f"{recipe.tool.description} {recipe.call(args)}"
    said = _terms(task).keys()
    example = max(recipe.examples, key=lambda one: len(said & _terms(one.task).keys()))
    swaps = {_spoken(v).lower(): _spoken(args[n]) for n, v in example.args.items() if n in args}
    # Replace all the values in one pass, so that a new one is not mistaken for another's old one.
    olds = "|".join(phrase(old).pattern for old in sorted(swaps, key=len, reverse=True))
    pattern = re.compile(olds or "(?!)", re.IGNORECASE)
    return pattern.sub(lambda old: swaps.get(old[0].lower(), old[0]), example.task)


def _require_same_directions(recipe: Recipe, args: dict[str, Any], task: str) -> None:
    """Raise ValueError if the task swaps "to" and "from": mail to Ann is not mail from Ann."""
    usual = {pair for one in recipe.examples for pair in _directions(one.args, one.task).items()}
    for name, word in _directions(args, task).items():
        if name in dict(usual) and (name, word) not in usual:
            raise ValueError(f"The task says {word!r} before {name}, and the recipe the opposite.")


def _require_stated_options(recipe: Recipe, args: dict[str, Any], task: str) -> None:
    """Raise ValueError for a `bool` or `Literal` that nobody asked for, such as `force=True`."""
    for name, value in args.items():
        schema = recipe.tool.parameters[name]
        usual = [schema.get("default"), *(one.args.get(name) for one in recipe.examples)]
        if value not in usual and (isinstance(value, bool) or choices(schema)):
            words = name if isinstance(value, bool) else _spoken(value)
            if not _terms(words).keys() <= _terms(task).keys():
                raise ValueError(f"The task does not ask for {name}={value!r}.")


def _directions(args: dict[str, Any], task: str) -> dict[str, str]:
    """The arguments that follow "to" or "from", each with that word."""
    found = {
        name: re.search(rf"\b(to|from)\s+{phrase(_spoken(value)).pattern}", task, re.IGNORECASE)
        for name, value in args.items()
    }
    return {name: match[1].lower() for name, match in found.items() if match}


def _spoken(value: Any) -> str:
    return " and ".join(map(str, leaves(value)))


def _terms(text: str) -> dict[str, str]:
    """The stems of the words that carry meaning, each with a word of the text that has it."""
    text = text.casefold().replace("_", " ").replace("\u2019", "'")
    limits = {}
    for limit, spellings in _LIMITS.items():
        pattern = rf"\b(?:{spellings})\b"
        if match := re.search(pattern, text):
            limits[limit], text = match[0], re.sub(pattern, " ", text)
    words = re.findall(r"\w+", re.sub(r"'(s|t|d|m|ll|re|ve)\b", "", text))
    words = [word for word in words if word not in _FILLER.split()]
    # Do not stem "ones", or "the damaged ones" would match "one of them".
    stems = [word if word == "ones" else Stemmer("english").stemWord(word) for word in words]
    return limits | dict(zip(stems, words, strict=True))
