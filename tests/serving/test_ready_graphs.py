"""The ready graphs in this process: what a caller can choose, and what the operator keeps."""

import json
import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, InputError, graphs
from agentgraphs.patterns import PATTERNS
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import case_of, task_for
from tests.served_cases import case_reply
from tests.servers import ROOT, clean_environment
from tests.standin import OpenAIStandIn

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}


@pytest.fixture
def server(monkeypatch, project):
    """The operator has chosen a model and a tool."""
    with OpenAIStandIn(case_reply("rewoo")) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AGENTGRAPHS_TOOLS", f"{project / 'own_tools.py'}:search")
        yield server


@pytest.fixture
def rewoo():
    return graphs.rewoo.copy({"checkpointer": InMemorySaver()})


def test_langgraph_json_lists_exactly_the_patterns():
    listed = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    assert listed == {name: f"./agentgraphs/graphs.py:{name}" for name in PATTERNS}


@pytest.mark.slow
def test_they_import_with_no_key_network_or_model():
    script = """
import sys
events = []
sys.addaudithook(lambda event, _: events.append(event))
import agentgraphs.graphs
assert not {"socket.connect", "socket.getaddrinfo"} & set(events)
assert not {"openai", "huggingface_hub", "torch", "xllamacpp"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], env=clean_environment(), check=True)


def test_the_context_has_described_fields():
    fields = graphs.rewoo.get_context_jsonschema()["properties"]
    pauses = ["review_plan", "review_changes", "approve_tools"]
    assert list(fields) == ["model", "tools", "budget", *pauses, "chat"]
    assert all(field["description"] for field in fields.values())


def test_a_caller_in_this_process_passes_objects(invoke):
    def search(query: str):
        return "CODE-ALPHA"

    context = {"model": case_of("rewoo").model(), "tools": [search, "calculator"]}
    assert invoke(graphs.rewoo, TASK, context=context)["answer"] == "CODE-ALPHA"
    chosen = graphs.Context(**context, budget=Budget(tool_calls=0))
    assert invoke(graphs.rewoo, TASK, context=chosen)["stop_reason"] == "budget"


@pytest.mark.parametrize("context", [None, {"model": " "}])
def test_what_the_context_leaves_out_comes_from_the_environment(server, context):
    assert graphs.rewoo.invoke(TASK, context=context)["answer"] == "CODE-ALPHA"
    assert {request["model"] for request in server.requests} == {"gpt-4o-mini"}


def test_documents_come_from_the_environment(server, monkeypatch, tmp_path):
    (tmp_path / "codes.txt").write_text("The code of alpha is CODE-ALPHA.")
    monkeypatch.delenv("AGENTGRAPHS_TOOLS")
    monkeypatch.setenv("AGENTGRAPHS_DOCS", str(tmp_path))
    assert graphs.rewoo.invoke(TASK)["answer"] == "CODE-ALPHA"


def test_as_a_node_it_ignores_the_rest_of_the_outer_context(server, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_MODELS", "openai:other")
    outer = StateGraph(MessagesState).add_node("agent", graphs.rewoo).add_edge(START, "agent")
    context = {"user": "Ada", "model": "openai:other"}
    output = outer.compile().invoke({"messages": [TASK["task"]]}, context=context)
    assert output["messages"][-1].text == "CODE-ALPHA"
    assert server.requests[0]["model"] == "other"


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"model": "local:model.gguf"}, "not allowed"),
        ({"model": "openai:other"}, "not allowed"),
        ({"model": "anthropic:other"}, "not allowed"),
        ({"model": "ollama:other"}, "not allowed"),
        ({"model": " local"}, "not allowed"),
        ({"model": "huggingface:someone/model"}, "not allowed"),
        ({"model": {"model": "gpt-4o", "base_url": "unused"}}, "model"),
        ({"base_url": "unused"}, "base_url"),
        ({"tools": ["own_tools:search"]}, "Unknown tool"),
        ({"tools": ["web_search"]}, "valid ones are: calculator, search"),
        ({"tools": [{"paths": "notes"}]}, "tools"),
        ({"budget": {"model_calls": 10_000}}, "not allowed"),
        ({"budget": {"step_seconds": 10_000}}, "not allowed"),
        ({"budget": {"model_calls": -1}}, "above zero"),
        ({"budget": {"calls": 1}}, "calls"),
        ({"approve_tools": ["serch"]}, "Unknown tool"),
    ],
)
def test_a_context_that_is_not_allowed_is_refused_before_any_call(server, context, message):
    with pytest.raises(ConfigError, match=message):
        graphs.rewoo.invoke(TASK, context=context)
    assert not server.requests


def test_the_operator_lists_the_models(server, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_MODELS", "openai:small-*, openai:other")
    for model in ("openai:small-1", "openai:other", "openai:gpt-4o-mini"):
        graphs.rewoo.invoke(TASK, context={"model": model})
        assert f"openai:{server.requests[-1]['model']}" == model
    with pytest.raises(ConfigError, match="not allowed"):
        graphs.rewoo.invoke(TASK, context={"model": "openai:large"})


def test_a_caller_can_only_tighten_the_budget(server, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_BUDGET", '{"tool_calls": 0, "tokens": 5000}')
    kept = graphs.rewoo.invoke(TASK, context={"budget": {"tool_calls": None, "tokens": 4000}})
    assert (kept["stop_reason"], kept["usage"]["tool_calls"]) == ("budget", 0)
    with pytest.raises(ConfigError, match="tool_calls=1 is not allowed"):
        graphs.rewoo.invoke(TASK, context={"budget": {"tool_calls": 1}})


def test_more_steps_buy_no_more_model_calls():
    turns = (f"Action: calculator[{number} + 1]" for number in range(100))
    context = {"model": ScriptedModel(lambda call: next(turns)), "budget": {"steps": 10_000}}
    assert graphs.react.invoke(TASK, context=context)["usage"]["model_calls"] == 25


def test_a_resume_with_no_context_keeps_the_turns_limits(server, rewoo, thread):
    context = {"review_plan": True, "budget": {"tool_calls": 0}, "tools": ["search"]}
    rewoo.invoke(TASK, thread, context=context)
    output = rewoo.invoke(Command(resume={"type": "approve"}), thread)
    assert (output["stop_reason"], output["usage"]["tool_calls"]) == ("budget", 0)


def test_the_operators_pauses_cannot_be_dropped(server, monkeypatch, rewoo, thread):
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "state")
    monkeypatch.setenv("AGENTGRAPHS_REVIEW_PLAN", "true")
    monkeypatch.setenv("AGENTGRAPHS_APPROVE_TOOLS", "search, calculator")
    context = {"review_plan": False, "approve_tools": [], "tools": ["search"]}
    output = rewoo.invoke(TASK, thread, context=context)
    assert output["__interrupt__"][0].value["type"] == "plan_review"
    ungated = rewoo.get_state(thread).values["_turn"] | {"approve_tools": []}
    resume = Command(resume={"type": "approve"}, update={"_turn": ungated})
    assert rewoo.invoke(resume, thread)["__interrupt__"][0].value["type"] == "tool_approval"
    assert rewoo.invoke(Command(resume={"type": "approve"}), thread)["answer"] == "CODE-ALPHA"


@pytest.mark.parametrize(
    ("setting", "declared"), [("", False), ("search, calculator", True), ("calculator", False)]
)
def test_only_the_operator_says_which_tools_read(server, monkeypatch, setting, declared):
    monkeypatch.setenv("AGENTGRAPHS_READ_ONLY", setting)

    def search(query: str) -> str:
        """Says nothing of whether it writes."""

    setup = graphs.rewoo.builder._choose({"tools": [search], "read_only": ["search"]}, {})
    assert setup.tools["search"].read_only is declared


@pytest.mark.parametrize(
    ("setting", "context", "is_chat"),
    [("", {}, False), ("true", {}, True), ("true", {"chat": False}, False)],
)
def test_the_operator_sets_whether_runs_chat(server, monkeypatch, setting, context, is_chat):
    monkeypatch.setenv("AGENTGRAPHS_CHAT", setting)
    messages = graphs.rewoo.invoke(TASK, context=context)["messages"]
    assert any(message.type == "tool" for message in messages) is is_chat


def test_a_callers_gate_outlasts_its_context(server, rewoo, thread):
    rewoo.invoke(TASK, thread, context={"review_plan": True, "approve_tools": ["search"]})
    output = rewoo.invoke(Command(resume={"type": "approve"}), thread)
    assert output["__interrupt__"][0].value["type"] == "tool_approval"


@pytest.mark.parametrize(
    "variable", ["BUDGET", "REVIEW_PLAN", "REVIEW_CHANGES", "APPROVE_TOOLS", "READ_ONLY", "CHAT"]
)
def test_a_mistyped_setting_stops_the_run(server, monkeypatch, variable):
    monkeypatch.setenv(f"AGENTGRAPHS_{variable}", '{"calls": 1}')
    with pytest.raises(ConfigError, match=f"AGENTGRAPHS_{variable}"):
        graphs.rewoo.invoke(TASK)


def test_a_file_must_be_in_a_folder_on_offer(monkeypatch, tmp_path):
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "saved_plan")
    note = tmp_path / "note.txt"
    note.write_text("Private.")
    given = {**TASK, "files": [str(note)], "saved_plan": []}
    context = {"model": ScriptedModel(["Done."])}
    with pytest.raises(InputError, match="AGENTGRAPHS_FILES"):
        graphs.hugginggpt.invoke(given, context=context)
    monkeypatch.setenv("AGENTGRAPHS_FILES", str(tmp_path))
    assert graphs.hugginggpt.invoke(given, context=context)["answer"] == "Done."
