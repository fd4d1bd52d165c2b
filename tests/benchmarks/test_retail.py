"""The retail environment, on a made-up shop that is laid out as tau-bench is."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from agentgraphs.evaluation import evaluate
from agentgraphs.testing import ScriptedModel, tool_calls

MODULE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "retail.py"))

TOOLS = """
class Named:
    def __init__(self, name):
        self.name = name

    def get_info(self):
        schema = {"type": "object", "properties": {"order": {"type": "string"}}}
        return {"function": {"name": self.name, "description": "A tool.", "parameters": schema}}

    def invoke(self, data, order=None):
        if self.name == "cancel":
            del data["orders"][order]
        return "Done."

ALL_TOOLS = list(map(Named, %r))
"""
TASKS = """
from types import SimpleNamespace as Item
cancel = Item(name="cancel", kwargs={"order": "A"})
TASKS_DEV = [Item(instruction="Cancel A.", actions=[cancel], outputs=["1200"])]
"""


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    folder = tmp_path / "tau_bench" / "envs" / "retail"
    (folder / "data").mkdir(parents=True)
    for table in MODULE["TABLES"]:
        (folder / "data" / f"{table}.json").write_text(json.dumps({"A": 1, "B": 2}))
    (tmp_path / "tau_bench" / "__init__.py").write_text("import a_missing_package")
    (folder / "tools.py").write_text(TOOLS % [*MODULE["READS"], MODULE["HAND_OVER"], "cancel"])
    (folder / "tasks_dev.py").write_text(TASKS)
    (folder / "wiki.md").write_text("The shop's policy.")
    monkeypatch.setenv("TAU_BENCH", str(tmp_path))
    yield
    for name in [name for name in sys.modules if name.startswith("tau_bench")]:
        del sys.modules[name]


def converse(replies):
    agent = ScriptedModel(replies, tool_calling=True)
    customer = ScriptedModel(["Thanks.", "[LEAVE]"])
    [record] = evaluate(
        MODULE["rows"]("dev"),
        ["create_agent"],
        agent,
        environment=lambda row: MODULE["retail"](row, customer),
    ).records
    assert "The shop's policy." in agent.calls[0].messages[0].text
    return record


@pytest.mark.parametrize(
    ("order", "said", "verdict"),
    [
        ("A", "You get $1,200.", (True, True)),
        ("A", "You get a refund.", (False, True)),
        ("B", "You get $1,200.", (False, True)),
        ("missing", "You get $1,200.", (False, False)),
    ],
)
def test_the_database_and_what_was_said_in_any_turn_decide(order, said, verdict):
    record = converse([tool_calls(("cancel", {"order": order})), said, "Goodbye."])
    assert (record["correct"], record["changed"]) == verdict


def test_a_transfer_ends_the_conversation():
    assert len(converse([tool_calls((MODULE["HAND_OVER"], {})), "Hold on."])["turns"]) == 1


def test_a_wrong_path_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("TAU_BENCH", str(tmp_path / "elsewhere"))
    with pytest.raises(ValueError, match="has no folder tau_bench/envs/retail"):
        next(MODULE["rows"]("dev"))
