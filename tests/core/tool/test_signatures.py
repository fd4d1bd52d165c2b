"""Tools whose schemas or Python signatures are unusual are shown truly, and can be called."""

import asyncio
import functools

import pytest
from langchain_core.tools import StructuredTool, tool

from agentgraphs import ConfigError, create_program, create_rewoo, declare
from agentgraphs.testing import ScriptedModel

TASK = {"task": "Go."}


def run(tools, source, how="invoke"):
    """The program's output, and its planner's prompt."""
    model = ScriptedModel([f"```python\n{source}\n```", "Stop."])
    output = getattr(create_program(model, tools), how)(TASK)
    return output if how == "invoke" else asyncio.run(output), model.calls[0].text


def served(name, schema, returns=None):
    about = {"output_schema": returns}
    return StructuredTool(
        name=name, description="A tool.", args_schema=schema, func=lambda **k: k, metadata=about
    )


def record(*names, kind="string"):
    fields = {name: {"type": kind} for name in names}
    return {"type": "object", "properties": fields, "required": list(names)}


EITHER = {"type": "object", "oneOf": [record("path", "mode"), record("url", "mode")]}


@pytest.mark.parametrize(
    ("schema", "signature"),
    [
        (EITHER, "load(mode: str, path: str = ..., url: str = ...)\n  A tool. Give path, or url."),
        ({"allOf": [record("path"), record("mode")]}, "load(path: str, mode: str)\n  A tool.\n"),
        ({"type": "object", "properties": {}, "required": ["path", "mode"]}, "load(path, mode)"),
        (
            {"anyOf": [record("path", "mode"), record("path", kind="integer")]},
            "load(path: str | int, mode: str = ...)\n  A tool.\n",
        ),
    ],
)
def test_parameters_are_found_wherever_the_schema_names_them(schema, signature):
    tools = [served("load", schema)]
    output, prompt = run(tools, "name = 'a'\nanswer(load(path=name, mode='r')['path'])")
    assert signature in f"{prompt}\n" and output["answer"] == "a"
    planner = ScriptedModel(['#E1 = load[{"path": "a", "mode": "r"}]', "Done."])
    assert create_rewoo(planner, tools).invoke(TASK)["results"]["E1"]["status"] == "ok"


@pytest.mark.parametrize("arguments", ["mode='r'", "mode='r', path='a', url='b'"])
def test_a_choice_of_parameters_is_enforced(arguments):
    output, _ = run([served("load", EITHER)], f"answer(load({arguments}))")
    assert output["changes"] == [] and "Bad arguments" in output["rounds"][0]["error"]


@pytest.mark.parametrize(
    ("returns", "shown"),
    [
        ({"allOf": [record("city"), record("zip")]}, '{"city": str, "zip": str}'),
        (
            {"allOf": [{"$ref": "#/$defs/A"}, record("zip")], "$defs": {"A": record("city")}},
            '{"city": str, "zip": str}',
        ),
        (
            record("id") | {"oneOf": [record("iban"), record("card")]},
            '{"iban": str, "id": str} | {"card": str, "id": str}',
        ),
    ],
)
def test_a_composed_result_type_has_all_its_fields(returns, shown):
    assert f"find() -> {shown}\n" in run([served("find", {}, returns)], "answer(1)")[1]


def test_two_records_never_share_a_label():
    boat = record("identifier", "boat_name", "home_port", "hull_number")
    owner = record("identifier", "owner_name", "mail_address", "phone_number")
    both = {"type": "object", "properties": {"a": boat, "b": owner}}
    tools = [served("first", {}, both), served("second", {}, {"anyOf": [boat, owner]})]
    labels = '{the record with "boat_name" in first} | {the record with "owner_name" in first}'
    assert f"second() -> {labels}" in run(tools, "answer(1)")[1]


def subtract(a: int, b: int = 1, /, *, c: int = 0) -> int:
    return a - b - c


async def subtract_later(a: int, b: int = 1, /, *, c: int = 0) -> int:
    return a - b - c


@pytest.mark.parametrize("function", [subtract, subtract_later, declare(subtract, read_only=True)])
def test_positional_only_parameters(function):
    name = function.__name__
    output, prompt = run([function], f"answer([{name}(9, 2, c=3), {name}(9)] == [4, 8])")
    assert f"{name}(a: int, b: int = 1, c: int = 0) -> int" in prompt
    assert output["answer"].lower() == "true"


def test_a_langchain_tool_that_langchain_cannot_call_is_refused():
    with pytest.raises(ConfigError, match="positional-only argument 'a'"):
        run([tool(subtract, description="Subtract.")], "")


def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def blocking(function):
    return functools.wraps(function)(lambda *args, **kwargs: asyncio.run(function(*args, **kwargs)))


async def tide(port: str) -> str:
    """The tide."""
    await asyncio.sleep(0)
    return f"high at {port}"


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize(
    "wrapped",
    [logged(tide), blocking(tide), tool(logged(tide)), declare(logged(tide), read_only=True)],
)
def test_an_async_tool_under_a_plain_decorator(wrapped, how):
    assert run([wrapped], "answer(tide('Dravik'))", how)[0]["answer"] == "high at Dravik"
