"""Parsing a model's reply: its answer, its JSON or its list."""

import json
import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from agentgraphs.core.prompt.markers import after_marker, find_markers, first_marker
from agentgraphs.errors import ConfigError

Schema = type[BaseModel] | dict[str, Any]

BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])\s+(.+)")
_FENCE = re.compile(r"```(?:json)?\s*(?=[\[{])", re.IGNORECASE)
# Open models' own syntax for tool calls, which stays in the text if the server fails to parse it.
_LEAKED_CALL = re.compile(
    r"(?<![`'\"])(?:<(?:\w+:)?(?:tool_calls?|function_calls?)>\s*+(?:[\[{<]|\w++\s*+[<({])"
    r"|<function=|<\Wtool.calls?.(?:section.)?begin\W>|<\|python_tag\|>|\[TOOL_CALLS\]\s*+[\[\w])"
)


def read_whole(text: str) -> str:
    """The whole of a reply, which must not be empty."""
    if not text:
        raise ValueError("The reply is empty.")
    return text


def read_answer(text: str) -> str:
    """What follows "Answer:", or the whole of a reply that does not use that form."""
    marker = first_marker(text, "answer", at="sentence")
    thought = after_marker(text, "thought")
    if marker and (
        thought is not None or not marker.start or len(find_markers(text, "answer")) < 2
    ):
        answer = marker.rest
        if not marker.start:  # A small model may add its thought after the answer.
            answer = answer.partition("\nThought:")[0]
    elif has_leaked_call(text):
        raise ValueError("No tool can be called here. Give the answer.")
    else:
        answer = text if thought is None else thought
    if not answer.strip():
        raise ValueError("The reply holds no answer.")
    return answer.strip()


def has_leaked_call(text: str) -> bool:
    """Whether the text has a native tool call that the server failed to parse, outside code."""
    return any(map(_LEAKED_CALL.search, text.split("```")[::2]))


def whole_lines(text: str) -> str:
    """A cut-off reply without the line in which it was cut."""
    return text.rpartition("\n")[0].strip()


def is_schema(output: Any) -> bool:
    """Whether this is a Pydantic model class or a JSON Schema dict."""
    return isinstance(output, dict) or (isinstance(output, type) and issubclass(output, BaseModel))


def json_schema(schema: Schema) -> dict[str, Any]:
    """The JSON Schema of either kind of schema, with the title that structured output needs."""
    return {"title": "Reply", **schema} if isinstance(schema, dict) else schema.model_json_schema()


def record(**fields: Any) -> dict[str, Any]:
    """The JSON Schema of an object with just these fields."""
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | closed


def one_of(*texts: str) -> dict[str, Any]:
    """The JSON Schema of a string that must be one of these."""
    return {"type": "string", "enum": list(dict.fromkeys(texts))}


def check_schema(schema: Any, name: str = "response_format") -> None:
    """Raise `ConfigError` unless the option `name` is a Pydantic model or a JSON Schema."""
    if not is_schema(schema):
        raise ConfigError(f"{name} must be a Pydantic model or a JSON Schema.")
    if isinstance(schema, dict):
        import jsonschema

        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ConfigError(f"{name} is not a JSON Schema: {error.message}") from None


def validate(value: Any, schema: dict[str, Any]) -> None:
    """Raise ValueError, naming the field, unless the value fits a JSON Schema."""
    import jsonschema
    import referencing

    # With an empty registry, a schema's $ref cannot make us fetch a URL.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    if error := jsonschema.exceptions.best_match(validator.iter_errors(value)):
        raise ValueError(f"{'.'.join(map(str, error.path))}: {error.message}".removeprefix(": "))


def reader_for(schema: Schema) -> Callable[[str], Any]:
    """A parser that finds the JSON in a reply and validates it against the schema."""

    def read(text: str) -> Any:
        value = find_json(text)
        if not isinstance(schema, dict):
            return schema.model_validate_json(json.dumps(value))
        validate(value, schema)
        return value

    return read


def find_json(text: str) -> Any:
    """The JSON in a reply: in its code fence, else from its first bracket, else all of it."""
    fence = _FENCE.search(text)
    bracket = re.search(r"^[ \t]*+(?=\[)|(?=\{)", text, re.MULTILINE)
    start = found.end() if (found := fence or bracket) else 0
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The reply is not valid JSON: {error}") from None


def read_lines(text: str) -> list[str]:
    """A reply's distinct bulleted lines or, if it has none, all its lines but the headings."""
    lines = [line.strip() for line in text.splitlines() if re.search(r"\w", line)]
    bullets = [bullet[1] for line in lines if (bullet := BULLET.fullmatch(line))]
    if items := bullets or [line for line in lines if not line.endswith((":", "\uff1a"))]:
        return list(dict.fromkeys(items))
    raise ValueError("Write each item on a line of its own.")
