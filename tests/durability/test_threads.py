"""What a thread costs to store, and the manual's own recipe for resuming one."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from langchain_core.messages import RemoveMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs import create_rewoo
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(3)

PAGE = Path(__file__).parents[2] / "docs" / "durability.md"


def model(answer="42"):
    return ScriptedModel(
        {"planner": lambda _: "#E1 = calculator[6 * 7]", "solver": lambda _: answer}
    )


@pytest.mark.parametrize("asks", ["tasks", "next"])
@pytest.mark.parametrize("checkpoints", range(1, 6))
def test_the_recipe_resumes_whichever_checkpoint_was_lost(tmp_path, monkeypatch, checkpoints, asks):
    charged, put, left = [], SqliteSaver.put, iter(range(checkpoints))

    def dying(*args):
        if next(left, None) is None:
            raise OSError("Killed.")
        return put(*args)

    def run_recipe():
        recipe = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
        names = {}
        exec(recipe.replace(").tasks", f").{asks}"), names)
        return names["output"]

    charge = StructuredTool.from_function(lambda text: charged.append(text), None, "calculator", "")
    monkeypatch.setattr("agentgraphs.tools.calculator", charge)
    monkeypatch.setattr("agentgraphs.core.runtime.options.resolve_model", lambda _: model())
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch, suppress(OSError):
        patch.setattr(SqliteSaver, "put", dying)
        run_recipe()
    assert [message.text for message in run_recipe()["messages"]] == ["What is 6 times 7?", "42"]
    assert len(charged) == 1


@pytest.mark.slow
def test_a_thread_grows_with_its_turns_and_not_with_their_square(thread):
    sizes = []
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_rewoo(model("word " * 2000), checkpointer=saver)
        for turn in range(20):
            graph.invoke({"task": f"Question {turn}", "saved_plan": []}, thread)
            sizes += saver.conn.execute(
                "select sum(length(checkpoint)) from checkpoints"
            ).fetchone()
        assert len(graph.get_state(thread).values["messages"]) == 40
    assert sizes[19] < 5 * sizes[4]


def test_stored_messages_keep_their_ids_and_can_be_removed(thread):
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_rewoo(model(), checkpointer=saver)
        for given in ["One.", [("user", "Two.")], [{"role": "user", "content": "Three."}]]:
            output = graph.invoke({"messages": given, "saved_plan": []}, thread)
        assert graph.get_state(thread).values["messages"] == output["messages"]
        graph.update_state(thread, {"messages": [RemoveMessage(output["messages"][0].id)]})
        assert graph.get_state(thread).values["messages"] == output["messages"][1:]
