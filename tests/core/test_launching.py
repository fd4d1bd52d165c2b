"""What can go wrong while LangGraph starts a task."""

import gc
import sys
import time

import pytest

from agentgraphs import create_rewoo, parse_plan
from agentgraphs.core import tasks
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator


def wide_plan(steps):
    lines = (f"#E{n} = calculator[{n} + 1]" for n in range(1, steps + 1))
    return {"task": "Add.", "saved_plan": parse_plan("\n".join(lines), [calculator])}


def test_a_launch_that_raises_ends_the_run_with_that_error(monkeypatch):
    task = tasks.task

    def failing_at_the_third_step(name):
        if name.startswith("E3"):
            raise RuntimeError("No task today.")
        return task(name=name)

    monkeypatch.setattr(tasks, "task", failing_at_the_third_step)
    with pytest.raises(RuntimeError, match="No task today"):
        create_rewoo(ScriptedModel([]), [calculator]).invoke(wide_plan(3))


@pytest.fixture
def collections_that_switch_threads():
    """Collect at every chance, and let other threads run when that interrupts a launch."""
    pairs = []

    def let_others_run(phase, _):
        if phase == "stop" and sys._getframe(1).f_code.co_name == "_call":
            # A pair that is recycled starts no collection, so use up the spare ones.
            pairs.extend((phase, n) for n in range(2000))
            time.sleep(0.001)

    thresholds = gc.get_threshold()
    gc.set_threshold(1, 10**6, 10**6)
    gc.callbacks.append(let_others_run)
    yield
    gc.callbacks.remove(let_others_run)
    gc.set_threshold(*thresholds)


@pytest.mark.usefixtures("collections_that_switch_threads")
def test_steps_may_end_while_others_are_launched():
    graph = create_rewoo(ScriptedModel(["Answer: done"]), [calculator])
    config = {"max_concurrency": 12}
    *_, (_, state) = graph.stream(
        wide_plan(60), config, stream_mode=["updates", "messages", "values"]
    )
    assert [result["status"] for result in state["results"].values()] == ["ok"] * 60


@pytest.mark.parametrize("collecting", [True, False])
def test_the_garbage_collector_is_left_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        create_rewoo(ScriptedModel(["Answer: done"]), [calculator]).invoke(wide_plan(3))
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
