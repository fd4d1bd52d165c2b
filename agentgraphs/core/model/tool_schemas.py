"""Tools' schemas in the forms that providers accept.

A form may allow more than the tool does, since each call is checked against the tool's own schema.
`tests/providers/rules.py` holds what each provider refuses.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel

from agentgraphs.core.schemas import COMBINATORS, Schema, alternatives, merged, without
from agentgraphs.errors import ConfigError
from agentgraphs.models.quirks import is_among, name_of, quirks_of


def for_any_provider(schema: Schema) -> Schema:
    """A tool's schema as one object with `properties`, in which every array has `items`."""
    top: Schema = {"properties": {}} | without(schema, *COMBINATORS) | {"type": "object"}
    return _rewritten(top, lambda part: _with_items(merged(part)))


def for_model(model: BaseChatModel, tools: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The declarations as this model takes them. Raises `ConfigError` if there are too many."""
    quirks = quirks_of(model)
    is_limited = is_among(model, quirks.limits_tools)
    if is_limited and len(tools) > quirks.max_tools and not getattr(model, "use_responses_api", 0):
        raise ConfigError(
            f"{name_of(model)} takes at most {quirks.max_tools} tools, and this call has "
            f"{len(tools)}. Give it fewer, use create_program, which takes any number, or set "
            "tool_calling=False."
        )

    def narrowed(tool: dict[str, Any]) -> dict[str, Any]:
        match tool:
            case {"function": {"parameters": dict(schema)} as function}:
                return tool | {"function": {**function, "parameters": _rewritten(schema, _openapi)}}
        return tool

    return list(map(narrowed, tools) if quirks.takes_openapi_schemas else tools)


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Schema:
    """Apply `change` to a schema, and then to each schema inside it."""
    schema = dict(change(schema if isinstance(schema, dict) else {}))
    for key, inner in schema.items():
        if key in ("properties", "$defs", "definitions"):
            schema[key] = {name: _rewritten(one, change) for name, one in inner.items()}
        elif key in (*COMBINATORS, "prefixItems"):
            schema[key] = [_rewritten(one, change) for one in inner]
        elif key == "items" or (key == "additionalProperties" and isinstance(inner, dict)):
            schema[key] = _rewritten(inner, change)
    return dict(schema)


def _with_items(schema: Schema) -> Schema:
    kinds, items = schema.get("type"), schema.get("items")
    if "array" not in (kinds if isinstance(kinds, list) else [kinds]) or isinstance(items, dict):
        return schema
    # A tuple lists its items in `prefixItems`, or in older drafts in `items`.
    places = items if isinstance(items, list) else schema.get("prefixItems", [])
    distinct = [kind for index, kind in enumerate(places) if kind not in places[:index]]
    return schema | {"items": {"anyOf": distinct} if distinct[1:] else merged(*distinct)}


def _openapi(schema: Schema) -> Schema:
    """Gemini's subset, which has `anyOf` as its only choice, one type, and enums only of text."""
    if isinstance(kinds := schema.get("type"), list):
        each = [without(schema, "description") | {"type": kind} for kind in kinds]
        options = [one if one["type"] != "null" else {"type": "null"} for one in each]
        return {key: schema[key] for key in ("description",) if key in schema} | {"anyOf": options}
    if options := alternatives(schema):
        return without(schema, "oneOf") | {"anyOf": options}
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    values, schema = [one for one in values if one is not None], without(schema, "const", "enum")
    if all(isinstance(value, str) for value in values):
        return schema | {"enum": values} if values else schema
    listed = ", ".join(json.dumps(value, ensure_ascii=False) for value in values)
    return schema | {"description": f"{schema.get('description', '')} One of: {listed}.".strip()}
