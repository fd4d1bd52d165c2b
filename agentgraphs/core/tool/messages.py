"""Extracting a tool's value from a `ToolMessage`, as MCP tools return, or from a `Command`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import ToolMessage, convert_to_messages
from langgraph.types import Command

from agentgraphs.core.exact import Types
from agentgraphs.core.prompt.evidence import shown
from agentgraphs.core.state import Update
from agentgraphs.errors import ConfigError, ToolError

TEXT_BLOCKS = "text blocks"
"""The `types` of a list whose items are the parts of one text, sent as several blocks."""

_STRUCTURED = "structured_content"


@dataclass(frozen=True)
class Returned:
    """What a tool returned: its value, and any artifact and updates to the state."""

    value: Any
    artifact: Any = None
    updates: Sequence[Update] = ()
    types: Types = None
    """How to restore values that JSON cannot hold, such as a Decimal. See `core/exact.py`."""


class ReportedError(ToolError):
    """A failure that a tool or an agent reported in its result, and did not raise."""

    def __init__(self, message: object, artifact: Any = None) -> None:
        super().__init__(message)
        self.artifact = artifact


class FailedWithUpdate(ReportedError):
    """A `Command` that reports an error. Its update still applies, so it can count a wrong PIN."""

    def __init__(self, error: ReportedError, update: Update) -> None:
        super().__init__(str(error), error.artifact)
        self.update = update


def unwrap(tool: str, returned: Any) -> Returned:
    """Extract the value from a `ToolMessage` or a `Command`. Other values pass through."""
    match returned:
        case Command():
            message, update = _parts_of(tool, returned)
            try:
                return replace(unwrap(tool, message), updates=[update] if update else [])
            except ReportedError as error:
                raise FailedWithUpdate(error, update) from None
        case ToolMessage():
            is_value = isinstance(returned.artifact, dict) and _STRUCTURED in returned.artifact
            value = _value_of(returned)
            is_text = not is_value and isinstance(value, list) and _has_only_text(returned)
            artifact = None if is_value else returned.artifact
            return Returned(value, artifact, types=TEXT_BLOCKS if is_text else None)
        case list() if is_wrapped(returned):
            items = [unwrap(tool, item) for item in returned]
            artifacts = [item.artifact for item in items if item.artifact is not None]
            return Returned(
                _one_or_all([item.value for item in items]),
                _one_or_all(artifacts) if artifacts else None,
                [update for item in items for update in item.updates],
                items[0].types if len(items) == 1 else None,
            )
    return Returned(returned)


def as_passages(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """A retriever's documents, in the shape of any search's results."""

    def passage(document: Document) -> dict[str, Any]:
        about = document.metadata
        source = str(about.get("source") or about.get("url") or document.id or "")
        title = str(about.get("title") or source)
        return {"title": title, "source": source, "text": document.page_content}

    return list(map(passage, documents))


def is_wrapped(returned: Any) -> bool:
    """Whether a tool returned a `Command` or a `ToolMessage`, or a list that has one."""
    items = returned if isinstance(returned, list) else [returned]
    return any(isinstance(item, Command | ToolMessage) for item in items)


def _parts_of(tool: str, command: Command[Any]) -> tuple[ToolMessage, Update]:
    given = command.update
    update = dict(given) if isinstance(given, dict) else {"messages": given}
    asks = [f"set {part}" for part in ("goto", "graph", "resume") if getattr(command, part)]
    messages = update.pop("messages", None) or []
    with suppress(ValueError, NotImplementedError):
        match convert_to_messages(messages if isinstance(messages, list) else [messages]):
            case [ToolMessage() as message] if not asks:
                return message, update
    # Raise an error that ends the run. If only the step failed, the model might call again.
    asks = [*(f"update {key!r}" for key in update if not messages), *asks]
    raise ConfigError(
        f"{tool} ran, and returned a Command to {' and '.join(asks) or 'change the messages'}, "
        "which a step cannot do. Return a value, or a Command that holds its ToolMessage and "
        "any keys of state_schema."
    )


def _value_of(message: ToolMessage) -> Any:
    """A message's value: its blocks, or its structured result plus any block that adds to it."""
    blocks = [message.content] if isinstance(message.content, str) else message.content
    parts = list(map(_part_of, blocks))
    if message.status == "error":
        raise ReportedError("\n".join(map(shown, parts)), message.artifact)
    artifact = message.artifact if isinstance(message.artifact, dict) else {}
    if (structured := artifact.get(_STRUCTURED)) is None:
        return _one_or_all(parts)
    fields = structured if isinstance(structured, dict) else {"result": structured}
    value = fields["result"] if fields.keys() == {"result"} else fields
    if _are_items(parts, value):
        return value
    rest = [part for part in parts if not (_says(part, fields) or _says(part, value))]
    if not rest:
        return value
    return ({"result": fields} if "content" in fields else fields) | {"content": _one_or_all(rest)}


def _has_only_text(message: ToolMessage) -> bool:
    return all(isinstance(block, dict) and block.get("type") == "text" for block in message.content)


def _part_of(block: str | dict[str, Any]) -> Any:
    match block:
        case str(text) | {"type": "text", "text": text}:
            return text
    return {key: value for key, value in dict(block).items() if key != "id"}


def _are_items(parts: list[Any], value: Any) -> bool:
    """Whether the blocks only repeat a list, one item each, as some MCP servers send them."""
    return isinstance(value, list) and len(parts) == len(value) and all(map(_says, parts, value))


def _says(part: Any, value: Any) -> bool:
    with suppress(ValueError, TypeError, RecursionError):
        return bool(part in ("", value) or json.loads(part) == value)
    return False


def _one_or_all(parts: list[Any]) -> Any:
    return parts if len(parts) > 1 else next(iter(parts), "")
