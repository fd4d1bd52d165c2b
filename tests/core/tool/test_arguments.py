import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, create_model

from agentgraphs import ConfigError
from agentgraphs.core.exact import encode
from agentgraphs.core.tool.arguments import ArgumentError, exact_arguments, fit_arguments
from agentgraphs.core.toolbox import make_toolbox
from tests.core.tool.calling import result_of

pytestmark = pytest.mark.sample(3)


def fitted(function, **args):
    [tool] = make_toolbox([function]).values()
    return fit_arguments(tool, args)


def deploy(config: str, run: RunnableConfig):
    return {"config": config} if "metadata" in run else None


async def deploy_awaited(config: str):
    return {"config": config}


def follow(self: str):
    return {"self": self}


def count(tool_input: int):
    return {"tool_input": tool_input}


def log(type: str, id: str):
    return {"type": type, "id": id}


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        (deploy, {"config": "prod"}),
        (deploy_awaited, {"config": "prod"}),
        (follow, {"self": "/a"}),
        (count, {"tool_input": 3}),
        (log, {"type": "tool_call", "id": "7"}),
    ],
)
def test_a_functions_argument_arrives_whatever_its_name(invoke, tool, args):
    assert result_of(invoke, tool, args)["value"] == args


@pytest.mark.parametrize("form", ["content", "content_and_artifact"])
@pytest.mark.parametrize(
    "name", ["config", "run_manager", "callbacks", "self", "args", "kwargs", "tool_input"]
)
def test_a_schemas_argument_arrives_whatever_its_name(invoke, name, form):
    got = []

    async def remote(**arguments):
        got.append(arguments)
        return "", None

    schema = {"type": "object", "properties": {name: {"type": "string"}}}
    tool = StructuredTool(
        name="t", description="T.", args_schema=schema, coroutine=remote, response_format=form
    )
    result_of(invoke, tool, {name: "x"})
    assert got == [{name: "x"}]


def with_args(args: str): ...
def with_kwargs(kwargs: str): ...
def with_callbacks(callbacks: list[str]): ...
def with_run_manager(run_manager: str): ...


@pytest.mark.parametrize("function", [with_args, with_kwargs, with_callbacks, with_run_manager])
def test_a_tool_whose_argument_cannot_arrive_is_refused(function):
    name = function.__name__.removeprefix("with_")
    with pytest.raises(ConfigError, match=f"argument named '{name}'"):
        make_toolbox([function])


def book(
    seats: int = 1,
    price: float = 0,
    day: datetime.date | None = None,
    tags: dict | None = None,
    **kwargs,
): ...


def test_null_is_left_out_unless_the_schema_allows_it():
    assert fitted(book, seats=None, price="null", day=None) == {"day": None}


@pytest.mark.parametrize(
    "args",
    [
        {"seats": True},
        {"seats": "1.000"},
        {"price": "NaN"},
        {"price": "1e999"},
        {"day": 86400},
        {"tags": '{"a": 1, "a": 2}'},
        {"extra": 1},
        {"kwargs": {"extra": 1}},
    ],
)
def test_a_value_that_would_change_on_the_way_is_refused(args):
    with pytest.raises(ArgumentError):
        fitted(book, **args)


@pytest.mark.parametrize(
    ("field", "config"),
    [
        (Field(10, alias="pageSize"), {}),
        (Field(alias="pageSize"), {}),
        (Field(10, validation_alias=AliasChoices("pageSize", "limit")), {}),
        (Field(10, validation_alias=AliasPath("pages", 0, "size")), {}),
        (Field(10), {"alias_generator": str.upper}),
        (Field(10, alias="pageSize"), {"validate_by_alias": False, "validate_by_name": True}),
    ],
)
def test_a_field_with_an_alias_arrives(invoke, field, config):
    schema = create_model("Paging", page_size=(int, field), __config__=config)
    tool = StructuredTool.from_function(
        lambda page_size: page_size, name="page", description="A page.", args_schema=schema
    )
    assert result_of(invoke, tool, {"page_size": 50})["value"] == 50


class Address(BaseModel):
    city: str
    zip: str = ""


class Locker(BaseModel):
    number: int


@dataclass
class Stop:
    at: Address


class Route(BaseModel):
    then: "Route | None" = None


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    city: str


def taking(kind):
    """A tool whose one parameter has this Python type, or this JSON Schema."""

    def take(value: kind): ...

    if isinstance(kind, dict):
        schema = {"type": "object", "properties": {"value": kind}}
        take = StructuredTool(name="take", description="Take.", args_schema=schema, func=take)
    return make_toolbox([take])["take"]


def sent(kind, value):
    args, types = encode({"value": value})
    tool = taking(kind)
    return exact_arguments(tool, fit_arguments(tool, args), types)["value"]


MISSPELT = {"city": "Dravik", "zipcode": "4410"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Address, MISSPELT),
        (Address | Locker | None, MISSPELT),
        (list[Address], [MISSPELT]),
        (tuple[int, Address], [1, MISSPELT]),
        (dict[str, Stop], {"first": {"at": MISSPELT}}),
        (Route, {"then": {"then": {"then": {"zipcode": "4410"}}}}),
        (CITY, MISSPELT),
    ],
)
def test_an_unknown_key_is_refused_at_any_depth(kind, value):
    with pytest.raises(ArgumentError, match=r"has no key 'zipcode'\. It takes: "):
        sent(kind, value)


@pytest.mark.parametrize(
    "kind", [Open, dict, Address | dict[str, str], CITY | {"additionalProperties": True}]
)
def test_any_key_is_passed_where_the_tool_keeps_it(kind):
    assert sent(kind, MISSPELT) == MISSPELT


PRICE, BIG = Decimal("2.50"), 2**64
LONG = Decimal("0.1234567890123456789012")


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Any, [PRICE, BIG, b"\xff", {7: "7"}], [PRICE, BIG, b"\xff", {7: "7"}]),
        (Decimal, LONG, LONG),
        (float, PRICE, 2.5),
        (int, BIG, BIG),
        (str, PRICE, "2.50"),
        (list[str], [PRICE, BIG, b"a"], ["2.50", str(BIG), "a"]),
        (bytes, b"\xff", b"\xff"),
        (dict[str, Any], {7: PRICE}, {"7": PRICE}),
        ({}, {7: [PRICE, BIG, LONG, b"a"]}, {"7": [2.5, BIG, str(LONG), "a"]}),
        ({"type": "array", "items": {"type": "number"}}, [PRICE, BIG], [2.5, BIG]),
    ],
)
def test_a_value_is_sent_in_the_nearest_form_that_the_tool_takes(kind, value, expected):
    assert repr(sent(kind, value)) == repr(expected)


@pytest.mark.parametrize(("kind", "value"), [(int, PRICE), (str, b"\xff"), ({}, b"\xff")])
def test_a_value_with_no_such_form_is_refused(kind, value):
    with pytest.raises(ArgumentError):
        sent(kind, value)
