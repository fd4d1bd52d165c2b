"""Limits hold for the whole run: across pauses, fan-outs and nested graphs."""

import asyncio
import multiprocessing
import sys
import threading
from contextlib import suppress

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from agentgraphs import Budget, create_react, create_rewoo
from agentgraphs.core.runtime import budget
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Run."}


def running(lines, tools, **options):
    script = {"planner": lambda _: "\n".join(lines), "worker": lambda _: "a"}
    return create_rewoo(ScriptedModel(script | {"solver": lambda _: "done"}), tools, **options)


def chain(tool, length):
    return [f"#E1 = {tool}[a]", *(f"#E{n + 1} = {tool}[#E{n}]" for n in range(1, length))]


def approve_all(invoke, graph, thread):
    output = invoke(graph, TASK, thread)
    while pauses := output.get("__interrupt__"):
        output = invoke(graph, Command(resume={p.id: {"type": "approve"} for p in pauses}), thread)
    return output


def spend_after_a_pause(invoke, saver, thread):
    """The nested graph, with five calls saved, is slower to resume than the outer steps."""
    made = []

    def look(text: str):
        made.append(text)
        return text

    def pay(text: str):
        return look(text)

    def helper(task: str):
        if made.count("nested") == 5:
            threading.Event().wait(0.3)
        return inner.invoke({"task": task})["answer"]

    inner_plan = [f"#E{n} = look[nested]" for n in range(1, 6)]
    inner = running([*inner_plan, "#E6 = pay[b] after #E1, #E2, #E3, #E4, #E5"], [look, pay])
    plan = ["#E1 = pay[a]", "#E2 = helper[Go.]", *(f"#E{n} = look[#E1]" for n in range(3, 13))]
    options = {"approve_tools": ["pay"], "budget": Budget(tool_calls=10), "checkpointer": saver}
    output = approve_all(invoke, running(plan, [look, pay, helper], **options), thread)
    assert len(made) <= output["usage"]["tool_calls"] == 10


def test_what_a_paused_nested_graph_spent_is_not_spent_again(invoke, thread):
    spend_after_a_pause(invoke, InMemorySaver(), thread)


def test_the_same_holds_in_a_database(thread):
    with SqliteSaver.from_conn_string(":memory:") as saver:
        spend_after_a_pause(lambda graph, *args: graph.invoke(*args), saver, thread)


@pytest.mark.parametrize("nested", [False, True])
def test_time_counts_across_pauses_but_not_during_them(invoke, thread, monkeypatch, nested):
    class Clock:
        now = 0.0

        @classmethod
        def monotonic(cls):
            return cls.now

    def slow(text: str):
        Clock.now += 4
        return text

    def invoke_after_a_day(*args):
        Clock.now += 86_400
        return invoke(*args)

    monkeypatch.setattr(budget, "time", Clock)
    plan, tools = chain("slow", 10), [slow]
    if nested:
        plan, tools = ["#E1 = inner[Go.]"], [running(plan, tools, name="inner")]
    options = {"approve_tools": ["slow"], "checkpointer": InMemorySaver()}
    graph = running(plan, tools, budget=Budget(seconds=10), **options)
    output = approve_all(invoke_after_a_day, graph, thread)
    assert (output["usage"]["tool_calls"] - nested, output["stop_reason"]) == (3, "budget")


@pytest.mark.parametrize("step", ["work[#item] for each #input.items", "helper[Go.]"])
def test_max_concurrency_is_one_limit_for_the_run(invoke, step):
    full, busy, peaks = threading.Barrier(4, timeout=10), [], []

    def work(number: int):
        busy.append(number)
        full.wait()
        threading.Event().wait(0.01)
        peaks.append(len(busy))
        busy.pop()

    def helper(task: str):
        return inner.invoke({"task": task})["answer"]

    inner = running([f"#E{n} = work[{n}]" for n in range(1, 5)], [work], read_only=True)
    graph = running([f"#E{n} = {step}" for n in range(1, 5)], [work, helper], read_only=True)
    if "helper" in step:
        full.wait = lambda: None  # A helper holds a slot of its own until its pattern calls.
    invoke(graph, TASK | {"inputs": {"items": [1, 2, 3, 4]}}, {"max_concurrency": 6})
    assert len(peaks) == 16
    assert max(peaks) <= 4


@pytest.mark.parametrize("how", ["cancelled", "timed out"])
def test_a_pattern_in_a_tool_that_was_given_up_starts_no_further_step(how):
    started, release, ended, made = threading.Event(), threading.Event(), threading.Event(), []

    def step(text: str):
        made.append(text)
        started.set()
        release.wait(10)
        return text

    def helper(task: str):
        with suppress(Exception):
            running(chain("step", 5), [step]).invoke({"task": task})
        ended.set()

    async def cancel():
        run = asyncio.create_task(running(["#E1 = helper[Go.]"], [helper]).ainvoke(TASK))
        await asyncio.to_thread(started.wait, 10)
        run.cancel()
        await asyncio.wait([run])

    if how == "cancelled":
        asyncio.run(cancel())
    else:
        running(["#E1 = helper[Go.]"], [helper], budget=Budget(step_seconds=0.5)).invoke(TASK)
    release.set()
    assert ended.wait(10)
    assert len(made) <= 1


async def echo(text: str):
    return text


def echoes():
    graph = running(["#E1 = echo[a]"], [echo], budget=Budget(step_seconds=10))
    assert graph.invoke(TASK)["results"]["E1"]["value"] == "a"


def test_async_tools_work_after_one_has_called_exit():
    async def leave(text: str):
        sys.exit(2)

    with pytest.raises(SystemExit):
        running(["#E1 = leave[a]"], [leave]).invoke(TASK)
    echoes()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.skipif(sys.platform == "win32", reason="It has no fork.")
def test_async_tools_work_in_a_forked_process():
    echoes()
    child = multiprocessing.get_context("fork").Process(target=echoes)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_recursion_limit_of_25_is_kept_if_the_caller_chose_it(invoke):
    def agent(call):
        turns = call.text.count("Observation: <result>turn")
        return f"Action: echo[turn {turns}]" if turns < 15 else "Action: finish[done]"

    graph = create_react(ScriptedModel(agent), [echo])
    assert graph.batch([TASK])[0]["answer"] == "done"
    with pytest.raises(GraphRecursionError):
        invoke(graph, TASK, {"recursion_limit": 25})
