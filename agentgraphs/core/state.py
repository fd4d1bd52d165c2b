"""The state that every pattern shares."""

from typing import Any

from typing_extensions import TypedDict


class Step(TypedDict):
    """One call of a tool."""

    id: str
    purpose: str
    tool: str
    args: dict[str, Any]
    after: list[str]
