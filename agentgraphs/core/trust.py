"""Checking the options `untrusted` and `allow_untrusted`, which limit prompt injection."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import ConfigError

ONLY_PROGRAM = "Only the pattern program can keep untrusted results from steering a run."
FILE = "a file"
"""Stands among the tools in a value's sources, if the value may come from an untrusted file."""
ANY_FILE = "/"
"""The key in `Marks` for every file that has no entry of its own. No file can have this name."""

Marks = dict[str, bool]
"""Whether each file of a thread is untrusted, by name. A name has its mark even if no such file
exists, since untrusted data may have decided that. No name here comes from untrusted data."""


class Trust(TypedDict):
    """Which tools' results are untrusted, and which arguments may hold them all the same."""

    untrusted: list[str]
    allowed: dict[str, list[str]]
    """By tool, the arguments that may hold untrusted data with no approval."""
    files: NotRequired[Marks]
    """The thread's marks as the turn began, if it has ever had an untrusted file."""


def untrusted_sources(trust: Trust | None) -> list[str]:
    """The sources that make a value untrusted under these rules."""
    return [*trust["untrusted"], FILE] if trust else []


def is_marked(marks: Marks, name: str) -> bool:
    """Whether the file of this name is untrusted."""
    return marks.get(name, marks.get(ANY_FILE, False))


def checked_trust(
    untrusted: Sequence[str] | None, allowed: Mapping[str, Sequence[str]] | None, tools: Toolbox
) -> Trust | None:
    """Validate the two options, as a misspelt name would leave a tool unprotected.

    Returns None if neither is given. `allowed` alone serves for untrusted files.
    """
    untrusted, allowed = () if untrusted is None else untrusted, {} if allowed is None else allowed
    if not _are_names(untrusted):
        raise ConfigError("untrusted must be a list of tool names.")
    if not isinstance(allowed, Mapping) or not all(map(_are_names, allowed.values())):
        raise ConfigError(
            'allow_untrusted must give a list of arguments for each tool, as {"send": ["body"]}.'
        )
    for name in untrusted:
        require_known("tool in untrusted:", name, tools)
    for name, arguments in allowed.items():
        require_known("tool in allow_untrusted:", name, tools)
        for argument in arguments:
            require_known(
                f"argument of {name} in allow_untrusted:", argument, tools[name].parameters
            )
    rules = {name: sorted(arguments) for name, arguments in allowed.items()}
    return Trust(untrusted=sorted(set(untrusted)), allowed=rules) if untrusted or rules else None


def refuse_trust(keywords: Collection[str]) -> None:
    """Refuse these options outside `program`: other patterns show every result to a model."""
    for keyword in ("untrusted", "allow_untrusted"):
        if keyword in keywords:
            raise ConfigError(
                f"This pattern does not take the keyword {keyword}. {ONLY_PROGRAM} "
                "Use that, or gate the tools that can do harm."
            )


def arguments_by_tool(entries: Iterable[str], setting: str) -> dict[str, list[str]]:
    """Build `allow_untrusted` from entries such as "send_email.body"."""
    allowed: dict[str, list[str]] = {}
    for entry in sorted(set(entries)):
        tool, _, argument = entry.rpartition(".")
        if not (tool and argument):
            raise ConfigError(f"{setting} takes TOOL.ARGUMENT, as in send.body, not {entry!r}.")
        allowed.setdefault(tool, []).append(argument)
    return allowed


def _are_names(given: Any) -> bool:
    is_list = isinstance(given, list | tuple | set | frozenset)
    return is_list and all(isinstance(name, str) for name in given)
