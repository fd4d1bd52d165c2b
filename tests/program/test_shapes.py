"""Tools are shown as Python functions, with the types of their results."""

from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentgraphs.core.toolbox import Tool, make_toolbox
from agentgraphs.program import shapes
from agentgraphs.program.functions import Functions
from agentgraphs.program.sandbox import PendingCall


class Typed(TypedDict):
    id: int


@dataclass
class Data:
    id: int


class Model(BaseModel):
    id: int


@pytest.mark.parametrize("kind", [Typed, Data, Model])
def test_a_result_type_comes_from_the_annotation(kind):
    def find() -> list[kind] | None:
        """Find."""

    assert shapes.declared_result(make_toolbox([find])["find"]) == 'list[{"id": int}] | None'


def test_values_show_their_types_and_none_of_their_data():
    shown = shapes.of_values([[{"id": 1, "note": None}, {"id": 2, "note": "secret"}]])

    assert shown == 'list[{"id": int, "note": None | str}]'


def test_odd_names_are_adapted_and_mapped_back():
    tool = Tool("gh/list", "", {"type": "object", "properties": {"from": {}, "per-page": {}}})
    functions = Functions({tool.name: tool}, [], can_ask=False)
    request = functions.request(PendingCall(1, "gh_list", [], {"from_": 1, "per_page": 2}))

    assert (request.tool, request.args) == ("gh/list", {"from": 1, "per-page": 2})


@pytest.mark.parametrize(
    ("kind", "new", "old"),
    [
        (dict[int, Decimal], "dict[int, Decimal]", "dict[str, str]"),
        (bytes, "bytes", "str (binary)"),
        (str, "str (parsed if JSON)", "str"),
    ],
)
def test_a_signature_shows_what_the_program_will_get(kind, new, old):
    def find() -> kind:
        """Find."""

    for old_values, shown in [(False, new), (True, old)]:
        functions = Functions(make_toolbox([find]), [], can_ask=False, old_values=old_values)
        assert functions["find"].describe() == f"find() -> {shown}\n  Find."


def test_what_every_tool_says_of_a_parameter_is_said_once():
    def tool(name, about_limit):
        notes = {"id": {"description": "An order's id."}, "limit": {"description": about_limit}}
        return Tool(name, "Do it.", {"properties": notes})

    tools = {"a": tool("a", "Rows."), "b": tool("b", "Euros.")}
    listing = Functions(tools, [], can_ask=False).listing()
    assert [listing.count(text) for text in ("id: An order's id.", "Rows.", "Euros.")] == [1, 1, 1]
