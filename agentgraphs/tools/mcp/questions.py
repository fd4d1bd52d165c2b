"""A server's question (elicitation) as our `question` pause, one field of its form at a time."""

import json
from contextlib import suppress
from typing import Any

from mcp.types import ElicitResult

from agentgraphs.core.prompt.replies import validate
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.approval import decide, for_clients
from agentgraphs.errors import InputError
from agentgraphs.tools.mcp.connection import Answers, Asked

Schema = dict[str, Any]

_YES_OR_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_HINTS = {"boolean": "yes or no", "integer": "a whole number", "number": "a number"}
_DECLINED = object()


def ask(server: str, tool: str, asked: Asked) -> Answers:
    """Pause for the answer to each of the server's questions."""
    return {key: _answer(server, tool, question) for key, question in asked["questions"].items()}


def wording(server: str, asked: Asked) -> str:
    """All the questions as one text."""
    return "\n".join(_message(server, question) for question in asked["questions"].values())


def _message(server: str, question: dict[str, Any]) -> str:
    """The server is named, so that its words cannot pass for the agent's."""
    return (
        f"The MCP server {server!r} asks: {question['message']} {question.get('url', '')}".strip()
    )


def _answer(server: str, tool: str, question: dict[str, Any]) -> ElicitResult:
    message, form = _message(server, question), question.get("requested_schema", {})
    if not (fields := form.get("properties")):
        # A confirmation, or a page to visit.
        if _ask_for(tool, message, "", {"type": "boolean"}, is_required=True) is True:
            return ElicitResult(action="accept", content=None if "url" in question else {})
        return ElicitResult(action="decline")
    content = {}
    for name, field in fields.items():
        value = _ask_for(tool, message, name, field, is_required=name in form.get("required", ()))
        if value is _DECLINED:
            return ElicitResult(action="decline")
        if value is not None:
            content[name] = value
    return ElicitResult(action="accept", content=content)


def _ask_for(tool: str, message: str, name: str, field: Schema, *, is_required: bool) -> Any:
    """Pause for one field. The reply is text, or a decision from a chat client's buttons."""
    is_yes_or_no = field.get("type") == "boolean"

    def read(decision: dict[str, Any] | Any) -> Any:
        match decision:
            case {"type": "reject"}:
                return _DECLINED
            case {"type": "approve"}:
                reply = True if is_yes_or_no else ""
            case {"type": "edit", "edited_action": {"args": dict(args)}}:
                reply = args.get(name, "")
            case {"type": "respond", "message": reply} | reply:
                pass
        if reply == "" and ("default" in field or not is_required):
            return field.get("default")
        return _value_of(reply, field)

    label = field.get("description") or field.get("title") or name
    question = f"{message}\n{label}{_hint(field, is_required)}".replace("\n (", " (")
    shown = {} if is_yes_or_no else {name: field.get("default", "")}
    allowed = ["approve" if is_yes_or_no else "edit", "reject", "respond"]
    request = {"type": "question", "question": question, "tool": tool, "schema": field}
    return decide(request | for_clients(tool, shown, question, allowed), read)


def _hint(field: Schema, is_required: bool) -> str:
    """What a reply may be, in brackets."""
    choices = ", ".join(
        value if title == value else f"{value} for {title}"
        for value, title in _choices(field.get("items", field)).items()
    )
    kind = f"{'any' if 'items' in field else 'one'} of {choices}" if choices else None
    hints = [kind or _HINTS.get(str(field.get("type"))) or field.get("format")]
    if "default" in field or not is_required:
        hints.append(f"empty for {as_text(field.get('default', 'none'))}")
    return f" ({'; '.join(filter(None, hints))})" if any(hints) else ""


def _choices(field: Schema) -> dict[str, str]:
    """The values that a field allows, each with its title."""
    titled = field.get("oneOf") or field.get("anyOf") or ()
    plain = {as_text(value): as_text(value) for value in field.get("enum", ())}
    return plain | {
        as_text(one["const"]): one.get("title", as_text(one["const"]))
        for one in titled
        if "const" in one
    }


def _value_of(reply: Any, field: Schema) -> Any:
    """A reply as the field's type. Raises `InputError`, and so asks again, if it does not fit."""
    if isinstance(reply, str):
        if not reply.strip():
            raise InputError("The server needs an answer.")
        match field.get("type"):
            case "boolean":
                reply = _YES_OR_NO.get(reply.strip().lower(), reply)
            case "integer" | "number":
                with suppress(ValueError):
                    reply = json.loads(reply, parse_constant=str)
            case "array":
                reply = [item.strip() for item in reply.split(",")]
    try:
        validate(reply, field)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return reply
