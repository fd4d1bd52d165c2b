"""Prompts, and the ways a user can change them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.files import read_text

T = TypeVar("T", default=str)
R = TypeVar("R")

Example = Mapping[str, str]
"""A few-shot example: the "reply", with the placeholders' values or the whole "user" text."""

Overrides = Mapping[str, str | Mapping[str, str]] | str | os.PathLike[str]
Examples = Sequence[Example | tuple[str, str]]
Worked = Sequence[Example] | Callable[[Toolbox], Sequence[Example]]

_PARTS = ("system", "user")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDER_OR_ESCAPE = re.compile(r"\{(\w+)\}|\{\{|\}\}")
_FREE_TEXT_ROLES = ("solver", "worker")


@dataclass(frozen=True)
class Small:
    """The wording that replaces these parts of a prompt for a small model."""

    system: str | None = None
    user: str | None = None
    examples: Worked | None = None


@dataclass(frozen=True)
class Prompt(Generic[T]):
    """A prompt's templates, together with how its reply is parsed.

    Keep what changes between calls in `user`: providers cache the start of a prompt.
    """

    name: str
    system: str
    user: str
    _: KW_ONLY
    role: str = ""
    """The role whose model is called. By default, the prompt's name."""

    # What is sent.
    examples: Worked = ()
    small: Small = Small()
    """The wording for a small model, where it differs."""
    offers: Sequence[str] = ()
    """Extra placeholders that our wording does not use, but a user's override may."""
    needs_media: bool = True
    """Whether to tell the user if this prompt's model cannot read their attachments."""
    is_instructed: bool = True
    """Whether it gets the user's `instructions`, and the conversation's system messages."""
    grows: bool = False
    """Whether each call repeats the last one and adds to it, so that caching it pays."""

    # What comes back.
    output: Callable[[str], T] | type[T] | dict[str, Any] | None = None
    """A Pydantic model, a JSON Schema, or a function that reads the reply or raises ValueError."""
    stop: Sequence[str] = ()
    varied: bool = False
    """Whether repeated calls should give different replies."""
    partial: bool = False
    """Whether `output` should parse a reply that was cut off. By default we ask again."""
    salvage: Callable[[str], str] | None = None
    """Gives the complete part of a cut-off reply for `output` to read, or "" if none is."""
    answers: bool = False
    """Whether a reply may be the final answer. If so, `cite` applies and a chat streams it."""
    so_far: Callable[[str], str] | None = None
    """Gives what may be streamed of an unfinished reply. By default that follows "Answer:"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "role", self.role or self.name)

    def giving(self, output: Callable[[str], R] | type[R] | dict[str, Any]) -> "Prompt[R]":
        """The same prompt with another `output`, such as a schema known only at run time."""
        changes: Any = {"output": output}
        return replace(self, **changes)  # type: ignore[return-value]

    def for_small(self) -> "Prompt[T]":
        """The prompt with its small-model wording in place."""
        parts = {part: given for part, given in vars(self.small).items() if given is not None}
        return replace(self, **parts)

    def with_parts(self, **parts: Any) -> "Prompt[T]":
        """The prompt with `system`, `user` or `examples` replaced, for small models too."""
        return replace(self, **parts, small=replace(self.small, **dict.fromkeys(parts)))


def placeholders(template: str) -> set[str]:
    """The names of the `{placeholders}` in a template."""
    return {match[1] for match in _pattern(template).finditer(template) if match[1]}


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill placeholders in one pass, so that braces in a value or in JSON stay as they are."""
    return _pattern(template).sub(
        lambda match: values.get(match[1], "") if match[1] else match[0][0], template
    )


def _pattern(template: str) -> re.Pattern[str]:
    return _PLACEHOLDER_OR_ESCAPE if "{{" in template else _PLACEHOLDER


def customise(
    prompts: Sequence[Prompt[Any]],
    overrides: Overrides | None,
    examples: Examples | Mapping[str, Examples] | None,
) -> dict[str, Prompt[Any]]:
    """A pattern's prompts by name, with the user's overrides and examples applied.

    Examples that do not name their prompt are for the first one.
    """
    by_name = {prompt.name: prompt for prompt in prompts}
    if isinstance(overrides, str | os.PathLike):
        overrides = _read_folder(Path(overrides))
    for name, parts in (overrides or {}).items():
        require_known("prompt", name, by_name)
        by_name[name] = _override(by_name[name], parts)
    if examples is not None and not isinstance(examples, Mapping):
        examples = {prompts[0].name: examples}
    for name, worked in (examples or {}).items():
        require_known("prompt", name, by_name)
        prompt = by_name[name]
        # A pattern passes `Small` to its executor, to replace only the small model's examples.
        if isinstance(worked, Small):
            by_name[name] = replace(prompt, small=replace(prompt.small, examples=worked.examples))
        else:
            by_name[name] = prompt.with_parts(examples=list(map(_read_example, worked)))
    return by_name


def require_known(kind: str, name: str, known: Any) -> None:
    """Raise `ConfigError`, listing the valid names, unless `name` is in `known`."""
    if name not in known:
        valid = ", ".join(sorted(known)) or "none"
        raise ConfigError(f"Unknown {kind} {name!r}. The valid ones are: {valid}.")


def _override(prompt: Prompt[Any], parts: str | Mapping[str, str]) -> Prompt[Any]:
    changes: dict[str, Any] = dict(parts) if isinstance(parts, Mapping) else {"system": parts}
    small = prompt.for_small()
    allowed = {"task", "tools", *prompt.offers}
    allowed.update(*map(placeholders, [prompt.system, prompt.user, small.system, small.user]))
    for part, template in changes.items():
        require_known("part of a prompt", part, _PARTS)
        if not isinstance(template, str):
            raise ConfigError(f"The {prompt.name!r} prompt must be text, not {template!r}.")
        for placeholder in sorted(placeholders(template)):
            require_known(f"placeholder in the {prompt.name!r} prompt:", placeholder, allowed)
    if "system" in changes and prompt.role not in _FREE_TEXT_ROLES:
        # The user's text replaces our format instructions, so examples must show the format.
        changes["examples"] = small.examples
    return prompt.with_parts(**changes)


def _read_example(example: Example | tuple[str, str]) -> Example:
    match example:
        case [str(task), str(reply)]:
            return {"task": task, "reply": reply}
        case {"reply": str()}:
            return dict(example)
    raise ConfigError(
        f"An example is a (task, reply) pair or a dict with 'reply', not {example!r}."
    )


def _read_folder(folder: Path) -> dict[str, dict[str, str]]:
    """NAME.md holds a prompt's system text; NAME/system.md and NAME/user.md hold its parts."""
    if not folder.is_dir():
        raise ConfigError(f"prompts must be a dict or a folder, and {str(folder)!r} is neither.")
    overrides: dict[str, dict[str, str]] = {}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]):
        if path.suffix.lower() in (".md", ".txt"):
            name, part = (
                (path.stem, "system") if path.parent == folder else (path.parent.name, path.stem)
            )
            overrides.setdefault(name.lower(), {})[part.lower()] = read_text(path).strip()
    if not overrides:
        raise ConfigError(f"The folder {str(folder)!r} holds no .md or .txt prompt.")
    return overrides
