"""Reading JSON Schemas that are composed with `allOf`, `anyOf` or `oneOf`."""

from typing import Any

Schema = dict[str, Any]

COMBINATORS = ("allOf", "anyOf", "oneOf")


def merged(*parts: Any) -> Schema:
    """One schema that describes what all the parts do, with no `allOf` at its top.

    It is for showing a type, and not for validation: where parts disagree, the first one wins.
    """
    whole: Schema = {}
    for part in (part for part in parts if isinstance(part, dict)):
        if isinstance(inner := part.get("allOf"), list):
            part = merged(without(part, "allOf"), *inner)
        both: Schema = {}
        if "properties" in whole and "properties" in part:
            ours, theirs = whole["properties"], part["properties"]
            shared = {name: merged(ours[name], theirs[name]) for name in ours if name in theirs}
            both["properties"] = ours | theirs | shared
        if "required" in whole and "required" in part:
            both["required"] = list(dict.fromkeys([*whole["required"], *part["required"]]))
        whole = part | whole | both
    return whole


def alternatives(schema: Schema) -> list[Any]:
    """The schemas of which a value must fit one, if the schema offers a choice."""
    return list(schema.get("anyOf") or schema.get("oneOf") or ())


def without(schema: Schema, *keys: str) -> Schema:
    """A copy of a schema without these keywords."""
    return {key: value for key, value in schema.items() if key not in keys}


def with_all_parameters(schema: Schema) -> Schema:
    """A tool's schema, with each parameter that its parts name also listed in `properties`.

    The parts stay, so a call is still validated against them.
    """
    whole = merged(schema)
    options = [with_all_parameters(merged(option)) for option in alternatives(whole)]
    properties, required = dict(whole.get("properties", {})), list(whole.get("required", ()))
    for name in dict.fromkeys(name for one in options for name in one.get("properties", ())):
        kinds = [one["properties"][name] for one in options if name in one.get("properties", ())]
        distinct = [kind for index, kind in enumerate(kinds) if kind not in kinds[:index]]
        properties.setdefault(name, {"anyOf": distinct} if distinct[1:] else distinct[0])
        if name not in required and all(name in one.get("required", ()) for one in options):
            required.append(name)
    properties |= {name: {} for name in required if name not in properties}
    listed = {"properties": properties, "required": required}
    return schema | {key: value for key, value in listed.items() if value}


def choice_in(schema: Schema) -> str:
    """A sentence that says which parameters go together, since a signature cannot. It may be ""."""
    common = schema.get("required", ())
    groups = [
        " and ".join(name for name in merged(option).get("required", ()) if name not in common)
        for option in alternatives(merged(schema))
    ]
    groups = list(dict.fromkeys(groups))
    return f"Give {', or '.join(groups)}." if groups[1:] and all(groups) else ""
