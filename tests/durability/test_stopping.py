"""Stuck tools and Ctrl-C, in real processes."""

import asyncio
import atexit
import os
import signal
import threading
from contextlib import suppress

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import Budget, create_llm_compiler, create_rewoo, declare
from agentgraphs.testing import ScriptedModel
from tests.durability.processes import exit_code_of

pytestmark = pytest.mark.slow

CHAIN = "#E1 = step[a]\n#E2 = step[#E1 b]\n#E3 = step[#E2 c]"
THREAD = {"configurable": {"thread_id": "one"}}


def run(graph, given, is_async):
    return asyncio.run(graph.ainvoke(given, THREAD)) if is_async else graph.invoke(given, THREAD)


def get_stuck(is_async, tool_is_async):
    def blocking(text: str):
        threading.Event().wait()

    async def awaiting(text: str):
        await asyncio.Event().wait()

    step = awaiting if tool_is_async else blocking
    step.__name__ = "step"
    model = ScriptedModel([CHAIN, "Done."])
    graph = create_rewoo(model, [step], budget=Budget(step_seconds=0.2))
    results = run(graph, {"task": "Go."}, is_async)["results"]
    assert [result["status"] for result in results.values()] == ["unknown", "skipped", "skipped"]


@pytest.mark.parametrize("tool_is_async", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_stuck_tool_does_not_keep_the_process_from_exiting(is_async, tool_is_async):
    assert exit_code_of(get_stuck, is_async, tool_is_async) == 0


def listen_for_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    # CPython overlooks a signal that comes just as the main thread starts to wait, until the next.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)


def press_ctrl_c(is_async, is_nested):
    listen_for_ctrl_c()
    started, released = [], threading.Event()

    def step(text: str):
        started.append(text)
        if started == ["a", "a b"]:
            os.kill(os.getpid(), signal.SIGINT)
            released.wait()
        return text

    model, step = ScriptedModel([CHAIN, "Done."]), declare(step, safe_to_repeat=True)
    if is_nested:
        outer = ScriptedModel(["#E1 = rewoo[Go.]", "Done."])
        graph = create_rewoo(outer, [create_rewoo(model, [step])], checkpointer=InMemorySaver())
    else:
        graph = create_rewoo(model, [step], checkpointer=InMemorySaver())
    with pytest.raises(KeyboardInterrupt):
        run(graph, {"task": "Go."}, is_async)
    released.set()
    for thread in threading.enumerate():
        with suppress(RuntimeError):  # This thread cannot be joined.
            thread.join(1)
    assert (started, len(model.calls)) == (["a", "a b"], 1)

    assert run(graph, None, is_async)["answer"] == "Done."
    assert started == ["a", "a b", "a b", "a b c"]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_ctrl_c_starts_no_further_step_and_the_thread_resumes(is_async, is_nested):
    assert exit_code_of(press_ctrl_c, is_async, is_nested) == 0


def press_ctrl_c_while_a_model_thinks():
    listen_for_ctrl_c()

    def think(call):
        os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait()

    with pytest.raises(KeyboardInterrupt):
        create_llm_compiler(ScriptedModel(think)).invoke({"task": "Go."})


def test_ctrl_c_does_not_wait_for_a_model():
    assert exit_code_of(press_ctrl_c_while_a_model_thinks) == 0
