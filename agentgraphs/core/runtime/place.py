"""A call's position in its turn, by which the ledger tells a replayed write from a new one."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from agentgraphs.core.state import Result


def digest(*content: Any, length: int = 24) -> str:
    """A short hash of JSON-like values."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:length]


def tokens_in(results: Iterable[Result]) -> frozenset[str]:
    """The repeat tokens of the held writes among these results. See `Outcome.held`."""
    return frozenset(token for result in results for token in result.get("held", ()))


@dataclass(frozen=True)
class Place:
    """A call's address, which is the same when a resume or a rewind reaches the call again.

    A plan here is all the calls that one reply of a model asked for: a list of steps, a program, or
    one round of ReAct. Identical calls within one plan are taken to be deliberate. An identical
    call in another plan may be a mistake, where the model has started the task again.
    """

    plan: str
    step: str = ""
    told: frozenset[str] = frozenset()
    """The tokens of the held writes that the model was told about. Each permits one repeat."""
    seen: frozenset[str] = frozenset()
    """The ids of changes that the model saw succeed, with no error since. It may repeat them."""
    same_line: str | None = None
    """The id of the change that the same line of code made in an earlier program, if any."""
    change: str | None = None
    """The id under which a review showed this call, and which the ledger then keeps."""

    @property
    def path(self) -> str:
        """The place as one text, under which the ledger records the call."""
        return self.plan + self.step

    def at(self, step: str | int) -> "Place":
        """The place of one step of this plan, or of one item of this step."""
        return replace(self, step=f"{self.step}/{step}")
