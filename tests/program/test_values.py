"""Values keep their meaning on the way from a tool, through a program or a plan, to a tool."""

import json
import threading
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pytest
from langchain.agents.middleware import PIIMiddleware, ToolRetryMiddleware
from langchain_core.tools import InjectedToolCallId
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, Field, PlainSerializer

from agentgraphs import create_adaptive, create_program, create_rewoo, learn, load_plan, save_plan
from agentgraphs.cli.reuse import plan_to_reuse
from agentgraphs.testing import ScriptedModel
from tests.core.tool.test_messages import answering
from tests.program.shop import APPROVE, code

pytestmark = pytest.mark.sample(2)

PRICE, BIG, PNG = Decimal("2.50"), 2**64, b"\x89PNG"
EXACT = {"price": PRICE, "id": BIG, "sales": {2030: 7}, "files": [PNG, b"[]"], "text": "2.50"}
PASS_ON = "put(get())\nanswer('Done.')"
THREAD = {"configurable": {"thread_id": "one"}}


@dataclass
class Line:
    price: Decimal
    sales: dict[int, int]


class Order(BaseModel):
    price: Decimal = Field(serialization_alias="unitPrice")
    sales: dict[int, list[Decimal]]
    file: bytes
    fees: set[Decimal]
    cost: Annotated[Decimal, PlainSerializer(lambda _: "hidden", when_used="json")]


class Scan(BaseModel):
    file: bytes


class Desk:
    """`get` returns a value, and `put` notes the `repr` of what it is sent, which shows types."""

    def __init__(self, value=None):
        self.value, self.got = value, []

    def get(self):
        """Read."""
        return self.value

    def put(self, value: Any, call_id: Annotated[str, InjectedToolCallId]):
        """Write."""
        self.got.append(repr(value))

    def graph(self, script=(), tools=(), **options):
        self.model = ScriptedModel({"solver": ["Done."], **dict(script)})
        return create_program(self.model, [self.get, self.put, *tools], **options)

    def run(self, source, tools=(), **given):
        return self.graph(tools=tools).invoke({"task": "Go.", "saved_plan": source, **given})


CASES = [
    (EXACT, EXACT),
    (Line(PRICE, {1: 2}), {"price": PRICE, "sales": {1: 2}}),
    (
        Order(price=PRICE, sales={1: [PRICE]}, file=b"a", fees={PRICE}, cost=1),
        {
            "unitPrice": PRICE,
            "sales": {1: [PRICE]},
            "file": b"a",
            "fees": [PRICE],
            "cost": "hidden",
        },
    ),
    (Scan(file=PNG), {"file": PNG}),
    (
        pd.DataFrame({"price": [PRICE, None], "mail": [None, "NaN"], 2030: [1.5, None]}),
        [{"price": PRICE, "mail": None, 2030: 1.5}, {"price": None, "mail": "NaN", 2030: None}],
    ),
    (pd.Series({("a", 1): BIG}), {("a", 1): BIG}),
    (np.array(["2030-01-31", "NaT"], "datetime64[D]"), ["2030-01-31", None]),
]


@pytest.mark.parametrize(("returned", "expected"), CASES)
def test_a_result_or_an_input_reaches_the_next_tool_as_it_is(returned, expected):
    desk = Desk(returned)
    output = desk.run(f"put(inputs['x'])\n{PASS_ON}", inputs={"x": returned})
    assert desk.got == [repr(expected)] * 2
    stored = [output[key] for key in ("steps", "results", "rounds")]
    assert json.loads(json.dumps(stored, allow_nan=False)) == stored


@pytest.mark.parametrize(
    "middleware",
    [[], [ToolRetryMiddleware()], [PIIMiddleware("email", apply_to_tool_results=True)]],
)
def test_values_outlast_middleware_and_a_pause(invoke, middleware):
    desk = Desk(EXACT)
    options = {"approve_tools": ["put"], "read_only": ["get"], "middleware": middleware}
    graph = desk.graph(checkpointer=InMemorySaver(), **options)
    source = "put([get(), inputs['x'] * 2])\nanswer('Done.')"
    invoke(graph, {"task": "Go.", "saved_plan": source, "inputs": {"x": PRICE}}, THREAD)
    invoke(graph, Command(resume=APPROVE), THREAD)
    assert desk.got == [repr([EXACT, Decimal("5.00")])]


def test_a_prefetched_read_is_the_one_that_the_program_makes():
    both, seen = threading.Barrier(2, timeout=20), []

    def look(value: Any):
        """It returns only if the other call has started too."""
        seen.append(value)
        both.wait()
        return value

    graph = Desk([PRICE, BIG]).graph(tools=[look], read_only=["get", "look"])
    output = graph.invoke({"task": "Go.", "saved_plan": "answer([look(n * 2) for n in get()])"})
    assert json.loads(output["answer"]) == ["5.00", str(BIG * 2)]
    assert sorted(seen) == [5, BIG * 2]


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([], ""),
        (["kim"], "kim"),
        (["kim", "lee"], "kim\nlee"),
        (['[{"id": 1}]'], [{"id": 1}]),
        (['{"id": 1}', '{"id": 2}'], [{"id": 1}, {"id": 2}]),
    ],
)
def test_text_blocks_are_one_text_and_json_arrives_parsed(blocks, expected):
    desk = Desk()
    desk.run("put(remote())\nanswer('Done.')", [answering(*blocks)])
    assert desk.got == [repr(expected)]


def test_what_a_model_writes_stays_text():
    graph = Desk().graph({"worker": ["[1, 2]"]})
    assert graph.invoke({"task": "Go.", "saved_plan": "answer(len(llm('Go.')))"})["answer"] == "6"


def test_a_later_round_is_shown_the_results_and_the_inputs():
    desk = Desk({"price": PRICE})
    graph = desk.graph({"planner": [code("get()")], "replan": ["Done."]})
    graph.invoke({"task": "Go.", "inputs": {"limit": PRICE}})
    assert 'get(): {"price":"2.50"}' in desk.model.calls[-1].text
    assert "inputs['limit'] = Decimal('2.50')" in desk.model.calls[-1].text


@pytest.mark.parametrize(
    ("span", "said"),
    [
        ("days=424", "424 days"),
        ("days=1, hours=2", "1 day, 2:00:00"),
        ("hours=-1", "-1:00:00"),
    ],
)
def test_a_span_of_time_is_answered_in_days_and_hours(span, said):
    assert (
        Desk().run(f"from datetime import timedelta\nanswer(timedelta({span}))")["answer"] == said
    )


def echo(value: Any):
    return value


def plan(*steps):
    return [{"id": f"E{number}", **step} for number, step in enumerate(steps, 1)]


def putting(value, **more):
    return {"tool": "put", "args": {"value": value}, **more}


@pytest.mark.parametrize(
    ("returned", "steps", "expected"),
    [
        (EXACT, [putting("#E1")], [EXACT]),
        (EXACT, [putting(["#E1.price", "#E1.sales[2030]", "#input.x"])], [[PRICE, 7, PRICE]]),
        (EXACT, [putting("#E1.price of #E1.id")], [f"2.50 of {BIG}"]),
        ([PRICE, "2.50"], [putting("#item", each="#E1")], [PRICE, "2.50"]),
        (f'[{{"n": {BIG}}}, {{"n": NaN}}]', [putting("#item.n", each="#E1")], [BIG, None]),
        (
            [PRICE, "2.50"],
            [putting("#item", each="#E1", tool="echo"), putting("#E2")],
            [[PRICE, "2.50"]],
        ),
    ],
)
def test_a_plan_of_steps_passes_values_as_they_are(returned, steps, expected):
    desk = Desk(returned)
    options = {"read_only": ["get", "echo"], "checkpointer": InMemorySaver()}
    graph = create_rewoo(ScriptedModel(["Done."]), [desk.get, desk.put, echo], **options)
    steps = plan({"tool": "get", "args": {}}, *steps)
    graph.invoke({"task": "Go.", "saved_plan": steps, "inputs": {"x": PRICE}}, THREAD)
    assert desk.got == list(map(repr, expected))


def test_an_item_that_worked_before_a_repair_keeps_its_type_and_is_not_made_again():
    desk, charged = Desk([PRICE, Decimal(0)]), []

    def charge(value: Any):
        charged.append(value)
        if charged == [PRICE, 0]:
            raise ValueError("Try again.")
        return value

    model = ScriptedModel(
        {"replan": ["#E4 = charge[#item] for each #E1"], "checker": ["Answer: Done."]}
    )
    each = putting("#item", each="#E1", tool="charge")
    steps = plan({"tool": "get", "args": {}}, each, putting("#E2"))
    graph = create_adaptive(model, [desk.get, desk.put, charge], read_only=["get"])
    graph.invoke({"task": "Go.", "saved_plan": steps})
    assert (charged, desk.got) == ([PRICE, 0, 0], [repr(desk.value)])


RETURNED = [PRICE, BIG, {1: 2}, float("nan"), b"a"]
NEW, OLD = repr([PRICE, BIG, {1: 2}, None, b"a"]), repr(["2.50", str(BIG), {"1": 2}, "NaN", "a"])
RECIPE = 'def copy() -> str:\n    """Copy it."""\n    put(get())\n    return "Done."\n'


def version_2(folder, source):
    path = folder / "plan.json"
    path.write_text(json.dumps({"version": 2, "task": "Go.", "source": source.split("\n")}))
    return path


def test_a_version_2_program_keeps_the_old_values_when_it_is_saved_again(tmp_path):
    desk, path = Desk(RETURNED), version_2(tmp_path, PASS_ON)
    for _ in range(2):
        output = desk.graph().invoke(load_plan(path))
        save_plan("Go.", output["plan"], path)
    save_plan("Go.", PASS_ON, path)
    desk.graph().invoke(load_plan(path))
    assert desk.got == [OLD, OLD, NEW]


def test_a_version_2_program_gets_text_blocks_and_inputs_as_it_did(tmp_path):
    desk = Desk("[1]")
    request = load_plan(version_2(tmp_path, "put([get(), remote(), inputs])\nanswer('Done.')"))
    inputs = {"price": PRICE, "file": b"a", "cell": float("nan")}
    desk.graph(tools=[answering("kim", "lee")]).invoke(request | {"inputs": inputs})
    as_json = {"price": "2.50", "file": "YQ==", "cell": "NaN"}
    assert desk.got == [repr(["[1]", ["kim", "lee"], as_json])]


@pytest.mark.parametrize(("version", "expected"), [(1, OLD), (2, NEW)])
def test_a_recipe_gets_the_values_of_its_version(tmp_path, version, expected):
    (tmp_path / "copy.py").write_text(f"# agentgraphs recipe {version}\n{RECIPE}")
    desk = Desk(RETURNED)
    desk.graph(recipes=tmp_path).invoke({"task": "Go.", "recipe": "copy"})
    assert desk.got == [expected]


def test_a_stored_turn_goes_on_with_the_old_values():
    desk = Desk(RETURNED)
    graph = desk.graph({"planner": [code(PASS_ON)]}, checkpointer=InMemorySaver())
    graph.invoke({"task": "Go."}, THREAD, interrupt_before=["tool"])
    turn = graph.checkpointer.get(THREAD)["channel_values"]["_turn"]
    del turn["format"]
    graph.invoke(Command(update={"_turn": turn}), THREAD)
    assert desk.got == [OLD]


@pytest.mark.parametrize(("is_stored", "expected"), [(False, "5.00"), (True, "2.502.50")])
def test_what_is_kept_of_a_run_gets_the_values_that_the_run_got(tmp_path, is_stored, expected):
    desk, source = Desk(PRICE), "put(str(get() * 2))\nanswer('Done.')"
    request = load_plan(version_2(tmp_path, source)) if is_stored else {"saved_plan": source}
    output = desk.graph(read_only=["get"]).invoke({"task": "Go."} | request)
    if is_stored:  # As a release that knew only the old values wrote it.
        output["rounds"][0]["source"] = source
        del output["rounds"][0]["setting"]["old_values"], output["results"]["E1"]["types"]
    recipe = RECIPE.replace("get()", "str(get() * 2)")
    learn(output, ScriptedModel([code(f"# agentgraphs recipe 1\n{recipe}\ncopy()")]), into=tmp_path)
    desk.graph(recipes=tmp_path).invoke({"task": "Go.", "recipe": "copy"})
    desk.run(plan_to_reuse("program", output))
    assert desk.got == [repr(expected)] * 3
