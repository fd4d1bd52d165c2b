import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import ConfigError
from agentgraphs.serving.ready import ready_graph
from agentgraphs.testing import ScriptedModel
from tests.program.shop import code
from tests.program.taint.generated import MARKER, Office

CONFIG = {"configurable": {"thread_id": "one"}}
mail, send = Office().mail, Office().send


@pytest.fixture(autouse=True)
def _operator(monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_TOOLS", f"{__name__}:mail,{__name__}:send")
    monkeypatch.setenv("AGENTGRAPHS_UNTRUSTED", "mail")
    monkeypatch.setenv("AGENTGRAPHS_ALLOW_UNTRUSTED", "send.body")


@pytest.fixture
def graph():
    return ready_graph("program").copy({"checkpointer": InMemorySaver()})


def test_the_operators_rules_hold_for_a_callers_own_source(graph, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "saved_plan")
    plan = "got = mail('m')['body']\nsend('a', got)\nsend(got, got)"
    [pause] = graph.invoke({"task": "Go.", "saved_plan": plan}, CONFIG)["__interrupt__"]
    assert MARKER in pause.value["args"]["to"] and pause.value["untrusted"] == ["to"]


def test_a_turn_that_leaves_the_tool_out_is_not_shown_its_text(graph):
    model = ScriptedModel([code("answer(mail('m')['body'])"), "Bye."])
    assert MARKER in graph.invoke({"task": "Go."}, CONFIG, context={"model": model})["answer"]
    graph.invoke({"task": "Again."}, CONFIG, context={"model": model, "tools": ["send"]})
    assert "Go." in model.calls[-1].text and MARKER not in model.calls[-1].text


@pytest.mark.parametrize(
    ("name", "variable", "value", "cause"),
    [
        ("react", "AGENTGRAPHS_UNTRUSTED", "mail", "Only the pattern program"),
        ("program", "AGENTGRAPHS_UNTRUSTED", "male", "Unknown tool"),
        ("program", "AGENTGRAPHS_ALLOW_UNTRUSTED", "send", "takes TOOL.ARGUMENT"),
    ],
)
def test_a_run_that_cannot_be_guarded_is_refused(monkeypatch, name, variable, value, cause):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigError, match=f"{variable}.*{cause}"):
        ready_graph(name).invoke({"task": "Go."}, context={"model": ScriptedModel([])})
