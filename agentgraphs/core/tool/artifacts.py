"""Artifacts, which a tool returns for the application alone: stored as JSON, and restored."""

import time
from collections.abc import Iterable
from typing import Any

from langchain_core.documents import Document

from agentgraphs.core.exact import decode_storable
from agentgraphs.core.state import Outcome
from agentgraphs.core.tool.values import UnusableResult, plain_value

_READING_SECONDS = 10  # An artifact may be a generator that never ends.
_DOCUMENTS = "documents"


def stored(artifact: Any) -> Any:
    """The keys that keep an artifact in an `Outcome`. One that cannot be kept fails no step."""
    if artifact is None:
        return {}
    try:
        plain, types = plain_value(artifact, time.monotonic() + _READING_SECONDS)
    except UnusableResult as error:
        return {"artifact": {"error": str(error)}}
    if isinstance(artifact, list) and artifact and all(isinstance(a, Document) for a in artifact):
        types = _DOCUMENTS
    return {"artifact": plain} | ({"artifact_types": types} if types else {})


def artifact_of(outcome: Outcome) -> Any:
    """An outcome's artifact, with its bytes, Decimals or a retriever's `Document`s restored."""
    plain, types = outcome.get("artifact"), outcome.get("artifact_types")
    if types == _DOCUMENTS:
        return [Document(**fields) for fields in outcome["artifact"]]
    return decode_storable(plain, types)


def gathered(outcomes: Iterable[Outcome]) -> Any:
    """The artifacts of a nested agent's calls as one: the only one, a list of several, or None."""
    artifacts = [artifact_of(outcome) for outcome in outcomes if "artifact" in outcome]
    return artifacts if artifacts[1:] else next(iter(artifacts), None)


def listed(outcomes: Iterable[Outcome]) -> list[Any] | None:
    """Each call's artifact in order, or None if no call has one."""
    artifacts = list(map(artifact_of, outcomes))
    return artifacts if any(artifact is not None for artifact in artifacts) else None
