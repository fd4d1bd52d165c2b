"""Where a call stands in its turn, which tells a replay of a write from a new write."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from agentgraphs.core.state import Result


def digest(*content: Any, length: int = 24) -> str:
    """A short text that changes with the content."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:length]


def tokens_in(results: Iterable[Result]) -> frozenset[str]:
    return frozenset(token for result in results for token in result.get("held", ()))


@dataclass(frozen=True)
class Place:
    """A call's address. It is the same when the call is reached again by a resume or a rewind.

    A plan here is all the calls that one reply of a model asked for: a list of steps, a program,
    or one turn of ReAct. Equal calls in one plan are meant. An equal call in another plan may be
    the model starting again from the top.
    """

    plan: str
    step: str = ""
    told: frozenset[str] = frozenset()
    """The tokens of the held writes that the model has been told of. It may ask for them again."""
    seen: frozenset[str] = frozenset()
    """The ids of changes that the model saw succeed, with no error since. It may repeat them."""
    same_line: str | None = None
    """The id of a change that this very line of code made in an earlier program."""

    @property
    def path(self) -> str:
        return self.plan + self.step

    def at(self, step: str | int) -> "Place":
        """The place of one step of this plan, or of one item of this step."""
        return replace(self, step=f"{self.step}/{step}")
