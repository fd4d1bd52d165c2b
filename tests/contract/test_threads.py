"""On a thread, every pattern converses, pauses for people and resumes."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, InputError, ModelError, declare
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import COMMON, code_of, task_for

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}


def decide_all(invoke, graph, output, thread, decision):
    while pauses := output.get("__interrupt__"):
        output = invoke(graph, Command(resume={pause.id: decision for pause in pauses}), thread)
    return output


@pytest.fixture
def reviewing(pattern):
    if not pattern.case.reviews:
        with pytest.raises(ConfigError, match="none to review"):
            pattern.build(review_plan=True)
        pytest.skip("It makes no plan of steps.")
    return pattern


@pytest.mark.parametrize("second", [{"task": task_for("gamma")}, {"messages": [task_for("gamma")]}])
def test_a_later_turn_sees_the_conversation_and_nothing_else(pattern, invoke, thread, second):
    graph = pattern.build(checkpointer=InMemorySaver())
    first = invoke(graph, TASK, thread)
    calls_before = len(pattern.model.calls)
    output = invoke(graph, second, thread)
    said = [m for m in output.pop("messages") if m.text and m.type != "tool"]
    assert [message.type for message in said] == ["human", "ai"] * 2
    assert code_of("gamma") in output["answer"]
    assert "alpha" not in str(output).lower()
    assert output["usage"]["model_calls"] == first["usage"]["model_calls"]
    assert any(TASK["task"] in call.text for call in pattern.model.calls[calls_before:])
    assert graph.get_state(thread).values["results"] == output["results"]


def test_a_turn_with_no_task_does_not_repeat_the_last(pattern, thread):
    graph = pattern.build(checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    with pytest.raises(InputError, match="no task"):
        graph.invoke({}, thread)
    assert code_of("gamma") in graph.invoke({"task": task_for("gamma")}, thread)["answer"]


def test_a_long_conversation_is_trimmed(pattern):
    messages = [(role, f"Turn {n}. " * 300) for n in range(200) for role in ("user", "assistant")]
    pattern.build().invoke({"messages": [*messages, ("user", TASK["task"])]})
    assert any("Turn 199." in call.text for call in pattern.model.calls)
    assert all(len(call.text) < 75_000 for call in pattern.model.calls)


def test_a_model_error_is_raised_and_the_thread_resumes(pattern, invoke, thread):
    clean = pattern.build(checkpointer=InMemorySaver()).invoke(TASK, thread)
    searches, last_call = len(pattern.searched), len(pattern.model.calls)
    script, made = COMMON | pattern.case.script, []

    def fail_once(call):
        made.append(call)
        if len(made) == last_call:
            raise RuntimeError("The model is down.")
        return script[call.prompt](call)

    pattern.model = ScriptedModel(fail_once)
    graph = pattern.build(checkpointer=InMemorySaver())
    with pytest.raises(ModelError, match="The model is down"):
        invoke(graph, TASK, thread)
    output = invoke(graph, None, thread)
    assert (output["answer"], output["usage"]) == (clean["answer"], clean["usage"])
    assert len(pattern.searched) == 2 * searches


def test_a_gated_tool_runs_only_when_approved_and_only_once(searching, invoke, thread):
    if searching.name == "program":  # Its planner is told of a read only if that was gated.
        searching.search = declare(searching.search, read_only=False)
    clean = searching.build(checkpointer=InMemorySaver()).invoke(TASK, thread)
    searching.searched.clear()
    searching.model = searching.case.model()
    graph = searching.build(checkpointer=InMemorySaver(), approve_tools=["search"])
    output = invoke(graph, TASK, thread)
    request = output["__interrupt__"][0].value
    assert (request["type"], request["name"]) == ("tool_approval", "search")
    assert "alpha" in request["args"]["query"]
    assert searching.searched == []
    output = decide_all(invoke, graph, output, thread, {"type": "approve"})
    assert (output["answer"], output["usage"]) == (clean["answer"], clean["usage"])
    assert len(searching.searched) == clean["usage"]["tool_calls"]
    assert len(searching.model.calls) == clean["usage"]["model_calls"]


def test_a_rejected_tool_never_runs(searching, invoke, thread):
    graph = searching.build(checkpointer=InMemorySaver(), approve_tools=["search"])
    output = decide_all(invoke, graph, invoke(graph, TASK, thread), thread, {"type": "reject"})
    assert searching.searched == []
    assert output["usage"]["tool_calls"] == 0
    assert output["answer"]


def test_approval_without_a_checkpointer_is_an_error(searching):
    with pytest.raises(ConfigError, match="checkpointer"):
        searching.build(approve_tools=["search"]).invoke(TASK)
    assert not searching.model.calls


def test_a_plan_runs_only_when_approved(reviewing, invoke, thread):
    graph = reviewing.build(checkpointer=InMemorySaver(), review_plan=True)
    output = invoke(graph, TASK, thread)
    request = output["__interrupt__"][0].value
    editable, detail = ("plan", "writes") if reviewing.name == "program" else ("steps", "steps")
    assert request.keys() == {"type", "plan", detail, "action_requests", "review_configs"}
    assert request["type"] == "plan_review"
    assert reviewing.searched == []
    edit = {"type": "edit", editable: request[editable]}
    output = invoke(graph, Command(resume=edit), thread)
    output = decide_all(invoke, graph, output, thread, {"type": "approve"})
    assert code_of("alpha") in output["answer"]


def test_a_rejected_plan_ends_the_run(reviewing, invoke, thread):
    graph = reviewing.build(checkpointer=InMemorySaver(), review_plan=True)
    invoke(graph, TASK, thread)
    calls = len(reviewing.model.calls)
    output = invoke(graph, Command(resume={"type": "reject", "message": "Too dear."}), thread)
    assert output["stop_reason"] == "rejected"
    assert "Too dear." in output["answer"]
    assert (reviewing.searched, len(reviewing.model.calls)) == ([], calls)


def test_a_bad_edit_pauses_again_and_says_why(reviewing, thread):
    graph = reviewing.build(checkpointer=InMemorySaver(), review_plan=True)
    graph.invoke(TASK, thread)
    edit = {"type": "edit", "steps": [{"id": "E1", "tool": "teleport", "args": {}}]}
    edit = {"type": "edit", "plan": "teleport()"} if reviewing.name == "program" else edit
    output = graph.invoke(Command(resume=edit), thread)
    assert "teleport" in output["__interrupt__"][0].value["error"]
    assert reviewing.searched == []
