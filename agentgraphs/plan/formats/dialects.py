"""Turns the references of other notations, `$1` and `{name}`, into ours."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agentgraphs.core.nested import map_text, texts_in
from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief
from agentgraphs.plan.references import PATH, STEP_NUMBER, step_id
from agentgraphs.plan.scope import Scope

# A bare number must end cleanly, so that $1.50, $1,000 and $5m stay money.
DOLLAR = re.compile(
    rf"(?P<escape>\\)?\$(?:\{{E?(?P<braced>{STEP_NUMBER})(?P<path>{PATH})\}}"
    rf"|E?(?P<bare>{STEP_NUMBER})(?![A-Za-z0-9]|\.[0-9]|,[0-9]{{3}}))"
)
_ONLY_A_DOLLAR = re.compile(rf"\$[0-9]{{1,2}}{PATH}")
_RUNS_ON = re.compile(r"[\w(]")
_NAMED = re.compile(
    rf"(?P<escape>\\)?(?:[$#]?\{{(?P<braced>[\w-]++)(?P<path>{PATH})\}}|#(?P<bare>[\w-]++))"
)
_PLACEHOLDER = re.compile(
    rf"(?<![#!\w}}])\{{ ?(?:#E|E|\$)({STEP_NUMBER}){PATH} ?\}}"
    rf"|\A(?:\$|(?=E\d++\.[a-z]))E({STEP_NUMBER}){PATH}\Z"
)
LETTERS = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]")
_HAS_PATH = re.compile(r"\.[a-z_]|\[")
_SHELL_OR_MONEY = re.compile(
    r"\{[^{}]{0,80}\$\d|s/|\b(?:awk|sed|perl|bash|echo|printf?|select|where|values|fees?|costs?"
    r"|prices?|pays?|paid|charged?|owes?|worth|dollars?|usd|coupon|discount)\b"
    r"|\b(?:under|over|only|just|save) \$\d|\$\d++ (?:each|per|off|an? )|美元",
    re.IGNORECASE,
)


def from_dollars(value: Any, knows: Callable[[str], bool] = lambda label: True) -> Any:
    """Read `$1` and `${1}`. Within text, `$5` is money unless step 5 has come before."""

    def translate(text: str) -> str:
        stands_alone = bool(_ONLY_A_DOLLAR.fullmatch(text))

        def reference(found: re.Match[str]) -> str:
            if found["escape"]:
                return found[0][1:]
            label = step_id(found["braced"] or found["bare"])
            is_step = found["braced"] or stands_alone or knows(label)
            return _reference(label, found) if is_step else found[0]

        return DOLLAR.sub(reference, text)

    return map_text(value, translate)


def check_dollars(args: Any, tool: str, scope: Scope, knows: Callable[[str], bool]) -> None:
    """Refuse a `$1` among words that may as well be money, or part of a command."""
    texts = texts_in(args)
    passed_whole = {text for text in texts if _ONLY_A_DOLLAR.fullmatch(text)}
    for text in texts:
        unsure = [
            found
            for found in DOLLAR.finditer(text)
            if found[0][1:].isdigit()
            and found[0] not in passed_whole
            and not _HAS_PATH.match(text, found.end())
            and knows(step_id(found["bare"]))
        ]
        if unsure and LETTERS.search(text) and not _is_query(text, tool, scope):
            number = unsure[0]["bare"]
            raise PlanError(
                f"${number} in '{brief(text)}' may be a result or plain text. "
                f"Write ${{{number}}} for the result of step {number}, or \\${number} for the text."
            )


def check_placeholders(args: Any, tool: str, scope: Scope, knows: Callable[[str], bool]) -> None:
    """Refuse `{E1.email}` and the like, which mean a result but would stay text."""
    for text in texts_in(args) if scope.writes(tool) else ():
        for found in _PLACEHOLDER.finditer(text):
            if knows(label := step_id(found[1] or found[2])):
                raise PlanError(
                    f"'{brief(found[0])}' is no reference. "
                    f"Write #{label} or #{label}.field, with no braces around it."
                )


def _is_query(text: str, tool: str, scope: Scope) -> bool:
    """As in `search("$1 population")`. A message or a command is none."""
    return not (scope.writes(tool) or _SHELL_OR_MONEY.search(text))


def from_names(value: Any, labels: Mapping[str, str]) -> Any:
    """Read `{name}` and `#name`, given each step's label by its name in lower case."""

    def reference(found: re.Match[str]) -> str:
        name = found["braced"] or found["bare"]
        if label := labels.get(name.casefold()):
            return found[0][1:] if found["escape"] else _reference(label, found)
        if found[0] == found.string and found[0].startswith("{"):
            raise PlanError(f"It refers to {{{brief(name)}}}, but no such step exists.")
        return found[0]

    return map_text(value, lambda text: _NAMED.sub(reference, text))


def _reference(label: str, found: re.Match[str]) -> str:
    """Braces keep the reference apart from a letter or digit that follows."""
    target = label + (found["path"] or "")
    runs_on = found["braced"] and _RUNS_ON.match(found.string, found.end())
    return f"#{{{target}}}" if runs_on else f"#{target}"
