"""Running a program: limits hold, and nothing leaks or blocks."""

import asyncio
import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from blockbuster import blockbuster_ctx
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from agentgraphs import Budget, create_program, declare
from agentgraphs.program import execution, sandbox
from agentgraphs.program import workers as pool
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, Shop, code, used
from tests.program.shop import shop as shop

pytestmark = pytest.mark.sample(1)


@pytest.mark.parametrize("limit", ["tool_calls", "steps"])
@pytest.mark.parametrize("call", ["look", "pay"])
def test_a_loop_of_calls_stops_at_the_budget_whatever_it_catches(shop, limit, call):
    source = f"while True:\n    try:\n        {call}('a')\n    except Exception:\n        pass"
    output = shop.run(source, budget=Budget(**{limit: 4}))
    assert (output["stop_reason"], shop.prompts) == ("budget", ["planner", "solver"])
    assert len(shop.looked + shop.paid) == output["usage"][limit] == 4


def test_a_loop_of_calls_stops_with_no_budget(shop, monkeypatch):
    monkeypatch.setattr(execution, "MAX_CALLS", 5)
    assert (shop.run("while True:\n    pay('a')")["stop_reason"], len(shop.paid)) == ("budget", 5)


@pytest.mark.parametrize(
    ("budget", "most"), [(Budget(model_calls=5), 5), (Budget(tokens=3_000), 9)]
)
def test_a_loop_of_model_calls_stops_at_the_budget(shop, budget, most):
    script = {"worker": lambda _: "word " * 700}
    output = shop.run("[llm(str(n)) for n in range(40)]", budget=budget, script=script)
    assert (output["stop_reason"], output["answer"]) == ("budget", "Explained.")
    assert output["usage"]["model_calls"] == len(shop.prompts) <= most


def wasting(shop, **options):
    """The first read fails only once the second, which the program never comes to, has started."""
    started = threading.Event()

    def read(key: str):
        shop.looked.append(key)
        if key == "wasted":
            return started.set()
        started.wait(0.3 if "budget" in options else 10)
        raise ValueError("No such key.")

    source = "try:\n    print([read(key) for key in ['bad', 'wasted']])\n"
    source += "except ValueError:\n    pay('a')\nanswer(1)"
    return shop.run(source, tools=[read], read_only=["read"], approve_tools=["pay"], **options)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_wasted_read_is_counted_once_over_a_pause(is_async):
    wasting(shop := Shop(is_async))
    output = shop.resume(APPROVE | {"recheck": False})
    assert (used(output), sorted(shop.looked)) == ((1, 3, 2), ["bad", "wasted"])


def test_a_wasted_read_never_takes_the_budget_that_the_program_needs():
    wasting(shop := Shop(), budget=Budget(tool_calls=2))
    assert (shop.resume(APPROVE)["stop_reason"], shop.paid) == ("done", ["a"])


def test_a_sleep_is_whole_or_an_error_and_is_not_slept_again(shop):
    first = "import time\ntime.sleep(0.05)\ntime.sleep(9999)\npay('a')"
    output = shop.run(first, "answer(1)")
    slept, refused = output["results"].values()
    assert slept["seconds"] >= 0.05 and "at most" in refused["error"]
    assert (shop.paid, used(output)[2]) == ([], 2)


@pytest.mark.parametrize("stall", ["import time\ntime.sleep(250)", "while True:\n    pass"])
def test_the_limit_on_seconds_ends_a_program_that_stalls(invoke, stall):
    shop = Shop().build(f"{stall}\npay('a')", budget=Budget(seconds=0.5))
    output = invoke(shop.graph, {"task": "Go."}, shop.config)
    assert (output["stop_reason"], shop.paid) == ("budget", [])


def workers():
    children = psutil.Process().children()
    return [one for one in children if one.status() != "zombie" and "monty" in one.name()]


def kill_workers():
    """Kill this process's sandboxes."""
    for worker in workers():
        worker.kill()
    while workers():
        time.sleep(0.01)


ENDLESS = "while True:\n    try:\n        {}\n    except Exception:\n        pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    "runaway",
    [
        ENDLESS.format("pass"),
        ENDLESS.format("pay(*[1, 2])"),
        ENDLESS.format("os.getenv('HOME')"),
        "rows = []\nwhile True:\n    rows.append('x' * 10**7)",
        "kill_workers()",
    ],
    ids=["loop", "bad calls", "refused calls", "memory", "killed"],
)
def test_a_runaway_loses_its_variables_but_not_its_writes(runaway, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_MEMORY", 10**8)
    shop, sources = Shop(), [f"import os\npay('a')\n{runaway}", "pay('a')", "answer(pay('b'))"]
    output = shop.run(*sources, tools=[kill_workers], budget=Budget(step_seconds=1))
    assert output["rounds"][0]["lost"] and "variables are lost" in shop.model.calls[1].question
    assert (output["answer"], shop.paid) == ("paid b", ["a", "b"])


@pytest.mark.slow
def test_workers_that_died_during_a_pause_do_not_matter():
    shop = Shop()
    shop.run("answer(pay('a') + ask_user('Sure?'))")
    kill_workers()
    assert (shop.resume("!")["answer"], shop.paid) == ("paid a!", ["a"])


@pytest.mark.parametrize(
    "attempt",
    [
        "from pathlib import Path\nanswer(Path(inputs['path']).read_text())",
        "from pathlib import Path\nanswer(Path('/lib/../..' + inputs['path']).read_text())",
        "from pathlib import Path\nPath(inputs['path']).write_text('changed')",
        "import os\nanswer(os.getenv('SHOP_PIN'))",
        "import os\nanswer(dict(os.environ))",
    ],
)
def test_a_program_reaches_no_file_or_environment_variable(attempt, write, monkeypatch):
    path = write("pin.txt", "PIN-1234")
    monkeypatch.setenv("SHOP_PIN", "PIN-1234")
    output = Shop().build().start(saved_plan=attempt, inputs={"path": str(path)})
    assert "PIN-1234" not in str(output) and path.read_text() == "PIN-1234"


def test_the_clock_and_chance_agree_in_a_replay(shop):
    source = "import datetime, random, time\n"
    source += "pay(f'{datetime.datetime.now()} {time.time()} {random.random()}')\nask_user('Sure?')"
    shop.run(source, "answer(1)")
    assert (shop.resume("Yes")["answer"], len(shop.paid)) == ("1", 1)


@pytest.mark.parametrize("then", ["pay('b')", "look('b')", "time.sleep(250)"])
def test_a_stopped_run_starts_no_further_call(invoke, then):
    control = RunControl()

    def stop():
        control.request_drain()

    shop = Shop().build(f"import time\nstop()\n{then}", tools=[stop])
    with pytest.raises(GraphDrained):
        invoke(shop.graph, {"task": "Go."}, shop.config, control=control)
    assert shop.looked == shop.paid == []


def test_a_cancelled_run_starts_no_further_call_and_resumes():
    async def main():
        waiting, released = asyncio.Event(), asyncio.Event()

        async def hold():
            waiting.set()
            await released.wait()

        shop.build("pay('a')\nhold()\nanswer(pay('b'))", tools=[declare(hold, safe_to_repeat=True)])
        running = asyncio.create_task(shop.graph.ainvoke({"task": "Go."}, shop.config))
        await waiting.wait()
        running.cancel()
        await asyncio.wait([running])
        released.set()
        await asyncio.sleep(0.05)
        assert shop.paid == ["a"]
        await shop.graph.ainvoke(None, shop.config)

    shop = Shop()
    asyncio.run(main())
    assert shop.paid == ["a", "b"]


def is_soon(condition):
    return any(condition() or time.sleep(0.05) for _ in range(300))


@pytest.mark.slow
@pytest.mark.parametrize("is_async", [False, True])
def test_fifty_runs_at_once_do_not_cross(is_async):
    everyone = threading.Barrier(50, timeout=60)

    def meet(name: str):
        everyone.wait()
        return name

    graph = create_program(ScriptedModel([]), [meet], read_only=["meet"])
    source = "mine = inputs['name']\nanswer(meet(mine) + mine)"
    turns = [{"task": "Go.", "saved_plan": source, "inputs": {"name": f"{n}."}} for n in range(50)]

    async def awaiting():
        return await asyncio.gather(*map(graph.ainvoke, turns))

    with ThreadPoolExecutor(50) as pool:
        outputs = asyncio.run(awaiting()) if is_async else [*pool.map(graph.invoke, turns)]
    assert [(o["answer"], used(o)) for o in outputs] == [
        (f"{n}." * 2, (0, 1, 1)) for n in range(50)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("is_async", [False, True])
def test_runs_leave_no_thread_or_worker_behind(is_async):
    def run_some(count):
        for n in range(count):
            ending = ["pay('a')", "look('bad')", "answer(1)"][n % 3]
            shop = Shop(is_async).build(approve_tools=["pay"])
            shop.start(saved_plan=f"[look(key) for key in 'abc']\n{ending}")

    kill_workers()
    run_some(3)
    threads, processes = threading.active_count(), len(workers())
    run_some(50)
    assert processes and is_soon(lambda: len(workers()) <= processes + 5)
    assert is_soon(lambda: threading.active_count() <= threads + 5)


def test_nothing_blocks_the_event_loop():
    shop = Shop(is_async=True)
    options = {"review_plan": True, "approve_tools": ["pay"]}
    shop.build("print(1)", "answer(1)", **options)
    on_loop, start = [], sandbox.Sandbox._until_call

    def watched(*args):
        on_loop.append(threading.current_thread() is threading.main_thread())
        return start(*args)

    with blockbuster_ctx("agentgraphs") as guard, pytest.MonkeyPatch.context() as patch:
        guard.functions["threading.Lock.acquire"].deactivate()  # As `langgraph dev` does.
        patch.setattr(sandbox.Sandbox, "_until_call", watched)
        shop.start()
        shop.decide_all(shop.resume({"type": "edit", "plan": "[pay(k) for k in look('ab')]"}))
        assert shop.resume(APPROVE)["answer"] == "1"
    assert on_loop and not any(on_loop)


def test_the_plan_is_stored_before_its_first_write_starts(invoke, thread):
    class Slow(InMemorySaver):
        def put(self, *args):
            time.sleep(0.03)
            return super().put(*args)

        async def aput(self, *args):
            return await asyncio.to_thread(self.put, *args)

    def stored_plan():
        return saver.get(thread)["channel_values"].get("plan")

    saver, model = Slow(), ScriptedModel([code("answer(stored_plan())")])
    output = invoke(
        create_program(model, [stored_plan], checkpointer=saver), {"task": "Go"}, thread
    )
    assert output["answer"] == output["plan"]


@pytest.mark.slow
def test_the_sandbox_is_imported_on_first_use():
    source = (
        "import sys, agentgraphs.graphs as g; g.program; print('pydantic_monty' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == "False"


def test_a_record_in_place_of_its_id_is_refused_and_not_sent_as_json():
    shop = Shop()
    output = shop.run("pay({'name': 'Ann'})", "answer('No.')")
    assert shop.paid == []
    assert output["rounds"][0]["error"] == "TypeError: pay() takes a str for who, not a dict."


def test_a_read_that_failed_only_for_being_early_is_made_again_alone(invoke):
    room = threading.Semaphore(3)

    def page(n: int):
        if not room.acquire(blocking=False):
            raise RuntimeError("429 Too Many Requests")
        time.sleep(0.05)
        room.release()
        return n

    graph = create_program(ScriptedModel([]), [page], read_only=True)
    output = invoke(
        graph, {"task": "Go.", "saved_plan": "answer(sum([page(n) for n in range(12)]))"}
    )
    assert output["answer"] == "66"


def test_programs_that_share_one_worker_keep_their_variables_and_cannot_deadlock(monkeypatch):
    monkeypatch.setattr(pool, "MAX_WORKERS", 1)

    def inner(n: int):
        return graph.invoke({"task": "Go.", "saved_plan": source, "inputs": {"n": n}})["answer"]

    source = (
        "import random\nn = inputs['n']\nfirst = random.random()\nprint(n)\n"
        "below = inner(n - 1) if n else ''\nassert random.random() != first\nanswer(f'{n}{below}')"
    )
    graph = create_program(ScriptedModel([]), [inner])
    assert inner(3) == "3210"


@pytest.mark.slow
def test_a_finished_run_keeps_no_sandbox_alive():
    def count():
        gc.collect()
        return sum(isinstance(one, sandbox.Sandbox) for one in gc.get_objects())

    before = count()
    for _ in range(5):
        Shop().run("answer(look('a'))")
    assert is_soon(lambda: count() <= before)
