"""LangGraph can raise while it starts a task."""

import pytest

from agentgraphs import create_rewoo, parse_plan
from agentgraphs.core import tasks
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator


def test_the_run_ends_with_that_error_and_does_not_hang(monkeypatch):
    task = tasks.task

    def failing_at_the_third_step(name):
        if name.startswith("E3"):
            raise RuntimeError("No task today.")
        return task(name=name)

    monkeypatch.setattr(tasks, "task", failing_at_the_third_step)
    plan = parse_plan("\n".join(f"#E{n} = calculator[{n} + 1]" for n in (1, 2, 3)), [calculator])
    with pytest.raises(RuntimeError, match="No task today"):
        create_rewoo(ScriptedModel([]), [calculator]).invoke({"task": "Add.", "saved_plan": plan})
