"""Plans run through a real graph: order, data, failure, limits and stopping."""

import asyncio
import json
import threading
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from agentgraphs import Budget, create_rewoo
from agentgraphs.testing import ScriptedModel
from tests.plan.test_recorded_plans import as_json_schema, listed_arguments

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Run."}


def echo(value: Any):
    return value


def running(plan, *tools, **options):
    """Every tool only reads, unless a test says otherwise."""
    model = ScriptedModel({"planner": lambda _: plan, "solver": lambda call: call.question})
    return create_rewoo(model, [echo, *tools], **{"read_only": True, "max_replans": 0} | options)


def field(output, name):
    return {step_id: result[name] for step_id, result in output["results"].items()}


def test_a_step_does_not_wait_for_one_that_it_does_not_need(invoke):
    started = threading.Event()

    def slow():
        return started.wait(10)

    def last(value: str):
        started.set()

    output = invoke(running("#E1 = slow[]\n#E2 = echo[b]\n#E3 = last[#E2]", slow, last), TASK)
    assert field(output, "value")["E1"] is True


def test_sixty_steps_run_at_once(invoke):
    barrier = threading.Barrier(60, timeout=30)

    def meet(number: int):
        return barrier.wait()

    output = invoke(running("\n".join(f"#E{n} = meet[{n}]" for n in range(1, 61)), meet), TASK)
    assert set(field(output, "status").values()) == {"ok"}


def test_a_step_is_streamed_when_it_ends():
    seen = threading.Event()

    def after_update(value: str):
        return seen.wait(10)

    graph = running("#E1 = echo[a]\n#E2 = after_update[#E1]", after_update)
    ended = {}
    for update in graph.stream(TASK, stream_mode="updates"):
        for record in update.values():
            if "result" in record:
                ended[record["id"]] = record["result"]["value"]
                seen.set()
    assert ended == {"E1": "a", "E2": True}


def test_async_tools_work_both_ways(invoke):
    async def double(number: int):
        await asyncio.sleep(0)
        return 2 * number

    assert (
        field(invoke(running("#E1 = double[2]\n#E2 = double[#E1]", double), TASK), "value")["E2"]
        == 8
    )


def test_references_keep_their_types_at_any_depth():
    def weigh():
        return {"kg": 4, "note": "dry"}

    def ship(kg: int):
        return kg

    plan = """#E1 = weigh[]
    #E2 = ship[#E1.kg]
    #E3 = echo[value={"tags": ["#E2", "#E1.note or #E2"]}]
    #E4 = ship[#E1.grams]
    #E5 = ship[#E1.note]"""
    output = running(plan, weigh, ship).invoke(TASK)
    assert field(output, "value")["E3"] == {"tags": [4, "dry or 4"]}
    assert "kg, note" in field(output, "error")["E4"]
    assert "kg: Input should be a valid integer" in field(output, "error")["E5"]
    assert output["usage"]["tool_calls"] == 3


def test_a_failure_skips_its_dependents_and_nothing_else(invoke):
    def fail():
        raise ValueError("Disk full.")

    plan = "#E1 = fail[]\n#E2 = echo[#E1]\n#E3 = echo[x] after #E2\n#E4 = echo[y]"
    output = invoke(running(plan, fail), TASK)
    assert list(field(output, "status").values()) == ["failed", "ok", "skipped", "skipped"]
    assert "Disk full." in output["answer"]
    assert "SKIPPED: It needs #E1" in output["answer"]


def test_a_failed_write_skips_later_writes_but_not_later_reads(invoke):
    made = []

    def pay(who: str):
        if who == "bad":
            raise ValueError("No such account.")
        made.append(who)

    plan = "#E1 = pay[ann]\n#E2 = pay[bad]\n#E3 = echo[y]\n#E4 = pay[bob]\n#E5 = pay[cy]"
    output = invoke(running(plan, pay, read_only=["echo"]), TASK)
    assert list(field(output, "status").values()) == ["ok", "failed", "ok", "skipped", "skipped"]
    assert made == ["ann"]
    assert "SKIPPED: Not made, because it comes after #E2, which failed." in output["answer"]


def test_results_are_stored_as_plain_json_and_whole(thread):
    def odd():
        return {1: (2**70, {3}), "text": "x" * 500_000}

    def huge():
        return "x" * 10_000_001

    graph = running("#E1 = odd[]\n#E2 = huge[]", odd, huge, checkpointer=InMemorySaver())
    output = graph.invoke(TASK, thread)
    assert field(output, "value")["E1"] == {"1": [str(2**70), [3]], "text": "x" * 500_000}
    assert "over the limit" in field(output, "error")["E2"]
    assert "characters left out" in output["answer"]
    assert graph.get_state(thread).values["results"] == output["results"]


@pytest.mark.parametrize(("safe", "calls", "status"), [(True, 2, "ok"), (False, 1, "unknown")])
def test_only_a_tool_that_is_safe_to_repeat_is_retried(invoke, safe, calls, status):
    faults = [ConnectionResetError()]

    def flaky():
        """Fails once."""
        if faults:
            raise faults.pop()

    tool = StructuredTool.from_function(flaky, metadata={"safe_to_repeat": safe})
    output = invoke(running("#E1 = flaky[]", tool, read_only=[]), TASK)
    assert (output["usage"]["tool_calls"], field(output, "status")["E1"]) == (calls, status)


def test_a_key_in_a_tools_error_is_not_kept(monkeypatch):
    monkeypatch.setenv("MAPS_API_KEY", "abcd-1234-efgh")

    def fail():
        raise ValueError("GET /?key=abcd-1234-efgh")

    assert "abcd" not in str(running("#E1 = fail[]", fail).invoke(TASK))


def test_parallel_steps_share_a_hard_limit(invoke):
    plan = "\n".join(f"#E{n} = echo[{n}]" for n in range(1, 41))
    output = invoke(running(plan, budget=Budget(tool_calls=7)), TASK)
    assert list(field(output, "status").values()).count("ok") == output["usage"]["tool_calls"] == 7
    assert output["stop_reason"] == "budget"


def test_a_step_runs_once_for_each_item_at_once(invoke):
    barrier = threading.Barrier(3, timeout=10)

    def size(country: str):
        barrier.wait()
        return len(country)

    plan = "#E1 = echo[Chile, Bolivia, Brazil]\n#E2 = size[#item] for each #E1\n#E3 = echo[#E2[1]]"
    output = invoke(running(plan, size), TASK)
    assert field(output, "value") == {"E1": "Chile, Bolivia, Brazil", "E2": [5, 7, 6], "E3": 7}


def test_fanning_out_keeps_the_budget():
    plan = "#E1 = echo[a, b, c, d]\n#E2 = echo[#item] for each #E1"
    output = running(plan, budget=Budget(tool_calls=3)).invoke(TASK)
    assert (output["usage"]["tool_calls"], output["stop_reason"]) == (3, "budget")


CHAIN = "#E1 = echo[a]\n#E2 = hold[#E1]\n#E3 = note[#E2]"


@pytest.fixture
def chain():
    class Chain:
        held, release, noted = threading.Event(), threading.Event(), []

    def hold(value: str):
        Chain.held.set()
        return Chain.release.wait(10)

    def note(value: Any):
        Chain.noted.append(value)

    Chain.graph = running(
        CHAIN, hold, note, read_only=["echo", "hold"], checkpointer=InMemorySaver()
    )
    return Chain


def test_closing_a_stream_starts_no_further_step(chain, thread):
    stream = chain.graph.stream(TASK, thread, stream_mode="updates")
    next(update for update in stream if "planner" not in update)
    stream.close()
    chain.release.set()
    assert chain.noted == []
    assert field(chain.graph.invoke(None, thread), "status")["E3"] == "ok"


def test_cancelling_starts_no_further_step(chain, thread):
    async def cancel():
        run = asyncio.create_task(chain.graph.ainvoke(TASK, thread))
        await asyncio.to_thread(chain.held.wait, 10)
        run.cancel()
        await asyncio.wait([run])
        chain.release.set()
        assert chain.noted == []
        return await chain.graph.ainvoke(None, thread)

    assert field(asyncio.run(cancel()), "status")["E3"] == "ok"
    assert chain.noted == [True]


def test_a_drain_lets_a_running_step_end_and_starts_no_other(invoke, thread):
    control, calls = RunControl(), []

    def drain(value: str):
        calls.append(value)
        control.request_drain()
        return "b"

    graph = running(
        "#E1 = drain[a]\n#E2 = drain[#E1]", drain, read_only=[], checkpointer=InMemorySaver()
    )
    with pytest.raises(GraphDrained):
        invoke(graph, TASK, thread, control=control)
    assert calls == ["a"]
    invoke(graph, None, thread)
    assert calls == ["a", "b"]


@st.composite
def needs(draw):
    return [
        draw(st.sets(st.integers(1, n), max_size=3)) if n else set()
        for n in range(draw(st.integers(1, 12)))
    ]


@pytest.mark.slow
@settings(derandomize=True, max_examples=25, deadline=None)
@given(needs(), st.randoms())
def test_any_plan_gives_the_same_results_in_parallel_as_in_order(needs, random):
    def add(numbers: list[int]):
        if sum(numbers) % 7 == 0:
            raise ValueError
        return sum(numbers)

    expected, steps = {}, []
    for n, earlier in enumerate(needs, 1):
        inputs = [expected[f"E{need}"] for need in earlier]
        fails = None in inputs or (n + sum(inputs)) % 7 == 0
        expected[f"E{n}"] = None if fails else n + sum(inputs)
        numbers = [n, *(f"#E{need}" for need in earlier)]
        steps.append({"id": f"E{n}", "tool": "add", "args": {"numbers": numbers}})
    random.shuffle(steps)
    for workers in (1, 64):
        output = running("", add).invoke(TASK | {"saved_plan": steps}, {"max_concurrency": workers})
        assert field(output, "value") == expected


@pytest.mark.slow
def test_reference_calls_reach_their_tools_with_types_intact(data):
    for row in data("bfcl.jsonl"):
        schemas = {tool["name"]: as_json_schema(tool["parameters"]) for tool in row["tools"]}
        tools = [
            StructuredTool(name=name, description="", args_schema=schema, func=lambda **args: args)
            for name, schema in schemas.items()
        ]
        calls = [(call["name"], listed_arguments(call, schemas)) for call in row["calls"]]
        lines = [f"#E{n} = {name}[{json.dumps(args)}]" for n, (name, args) in enumerate(calls, 1)]
        output = running("\n".join(lines), *tools).invoke(TASK)
        received = list(field(output, "value").values())
        assert json.dumps(received) == json.dumps([args for _, args in calls]), output["results"]
