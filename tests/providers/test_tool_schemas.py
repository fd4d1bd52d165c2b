"""Schemas that providers refuse as they are written, through each provider's real client."""

import json
from typing import Literal

import pytest
from langchain_core.tools import StructuredTool

from agentgraphs import ConfigError, create_program, create_react
from agentgraphs.testing import tool_calls
from tests.providers.hosts import MODELS
from tests.providers.rules import tool_schemas, within

pytestmark = pytest.mark.server

TASK = {"task": "Go."}
GEMINI = "google_genai:gemini-3.8-flash"


def tool(name, **schema):
    return StructuredTool(name=name, description="A tool.", args_schema=schema, func=lambda **k: k)


def needing(name):
    return {"properties": {name: {"type": "string"}}, "required": [name]}


def rate(stars: Literal[1, 2, 3], place: tuple[float, float], tags: list, again: Literal[True]):
    """Rate."""
    return stars


ODD = [
    rate,
    tool("attach", type="object", anyOf=[needing("content"), needing("url")]),
    tool("ship", allOf=[needing("city"), needing("postcode")]),
    tool(
        "find",
        type="object",
        properties={
            "ids": {"type": "array"},
            "rows": {"type": "array", "items": {"type": "array", "items": True}},
            "limit": {"type": ["integer", "null"], "enum": [10, 100, None]},
            "key": {"oneOf": [{"type": ["string", "integer"]}, {"type": "array"}]},
            "to": {"allOf": [{"type": "object"} | needing("street"), needing("town")]},
        },
    ),
]


@pytest.mark.parametrize("model", MODELS)
def test_odd_schemas_are_accepted_and_still_enforced(hosts, model):
    wrong, right = {"stars": 7, "place": [1, 2], "tags": [], "again": True}, {"url": "a"}
    hosts.first = [tool_calls(("attach", right), ("attach", {}), ("rate", wrong))]
    output = create_react(model, ODD, read_only=True).invoke(TASK)

    assert hosts.requests[0].tools == ["rate", "attach", "ship", "find"]
    sent = json.dumps(hosts.requests[0].body)
    assert "Give content, or url." in sent and "postcode" in sent
    assert "town" in sent or "ollama" in model  # Ollama's client drops all nested fields.
    assert [one["status"] for one in output["results"].values()] == ["ok", "failed", "failed"]


def test_gemini_is_told_the_values_and_types_that_it_cannot_be_held_to(hosts):
    create_react(GEMINI, ODD).invoke(TASK)
    fields = {
        name: field
        for schema in tool_schemas(hosts.requests[0])
        for name, field in schema["properties"].items()
    }
    assert fields["stars"] == {"type": "INTEGER", "description": "One of: 1, 2, 3."}
    assert fields["limit"]["type"] == "INTEGER" and "10, 100" in fields["limit"]["description"]
    assert {part.get("type") for part in within(fields["key"])} >= {"STRING", "INTEGER", "ARRAY"}


@pytest.mark.parametrize(
    ("model", "most"),
    [("openai:gpt-5.4-mini", 128), ("groq:openai/gpt-oss-120b", 128), (GEMINI, 512)],
)
def test_too_many_tools_are_refused_with_what_to_do(hosts, model, most):
    tools = [tool(f"t{number}") for number in range(most + 1)]
    with pytest.raises(ConfigError, match=f"at most {most} tools.*has {most + 1}.*create_program"):
        create_react(model, tools).invoke(TASK)
    assert not hosts.requests
    assert create_react(model, tools[:most]).invoke(TASK)["answer"] == "42"
    assert create_program(model, tools).invoke(TASK)["answer"] == "42"


@pytest.mark.parametrize("model", ["openai:gpt-5.6-sol", "anthropic:claude-sonnet-4-6"])
def test_other_apis_get_all_the_tools(hosts, model):
    create_react(model, [tool(f"t{number}") for number in range(140)]).invoke(TASK)
    assert len(hosts.requests[0].tools) == 140
