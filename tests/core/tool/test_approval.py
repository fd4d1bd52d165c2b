import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

from agentgraphs import Budget, ConfigError, create_rewoo, declare
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Send."}


@pytest.fixture
def sent():
    return []


@pytest.fixture
def build(sent):
    def mail(to: str, copies: int = 1):
        sent.append((to, copies))
        return f"sent to {to}"

    @declare(read_only=True)
    def find(name: str):
        sent.append(name)
        return f"{name}@example.org"

    def build(plan, *tools, **options):
        model = ScriptedModel({"planner": [plan], "solver": lambda call: call.question})
        options = {"approve_tools": ["mail"], "checkpointer": InMemorySaver()} | options
        return create_rewoo(model, [mail, find, *tools], **options)

    return build


AT_ONCE = {"read_only": ["mail"]}
"""Only reads can wait for decisions side by side, since each write waits for the one before."""


def pauses(output):
    return {pause.value["args"]["to"]: pause.id for pause in output["__interrupt__"]}


@pytest.mark.parametrize("workers", [1, 64])
def test_each_decision_reaches_its_own_step(invoke, build, sent, thread, workers):
    graph = build("#E1 = mail[bob]\n#E2 = find[ann]\n#E3 = mail[#E2]\n#E4 = find[#E1]", **AT_ONCE)
    thread["max_concurrency"] = workers
    ids = pauses(invoke(graph, TASK, thread))
    assert sent == ["ann"]
    decisions = {ids["bob"]: {"type": "reject"}, ids["ann@example.org"]: {"type": "approve"}}
    output = invoke(graph, Command(resume=decisions), thread)
    assert sent == ["ann", ("ann@example.org", 1)]
    statuses = {step_id: result["status"] for step_id, result in output["results"].items()}
    assert statuses == {"E1": "rejected", "E2": "ok", "E3": "ok", "E4": "skipped"}


def test_decisions_can_come_one_at_a_time(invoke, build, sent, thread):
    graph = build("#E1 = mail[ann]\n#E2 = mail[bob]", **AT_ONCE)
    ids = pauses(invoke(graph, TASK, thread))
    output = invoke(graph, Command(resume={ids["bob"]: {"type": "approve"}}), thread)
    assert (list(pauses(output)), sent) == (["ann"], [("bob", 1)])
    invoke(graph, Command(resume={ids["ann"]: {"type": "approve"}}), thread)
    assert sent == [("bob", 1), ("ann", 1)]


def test_writes_are_asked_about_in_order_and_a_rejection_stops_the_rest(
    invoke, build, sent, thread
):
    graph = build("#E1 = mail[ann]\n#E2 = mail[bob]\n#E3 = mail[cy]")
    assert list(pauses(invoke(graph, TASK, thread))) == ["ann"]
    assert list(pauses(invoke(graph, Command(resume={"type": "approve"}), thread))) == ["bob"]
    output = invoke(graph, Command(resume={"type": "reject"}), thread)
    assert [one["status"] for one in output["results"].values()] == ["ok", "rejected", "skipped"]
    assert (sent, "__interrupt__" in output) == ([("ann", 1)], False)


def test_one_approval_is_not_taken_for_the_next_call(invoke, build, sent, thread):
    graph = build("#E1 = mail[ann]\n#E2 = mail[#E1]")
    invoke(graph, TASK, thread)
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert (list(pauses(output)), sent) == (["sent to ann"], [("ann", 1)])


def test_an_edit_is_validated_and_put_on_record(invoke, build, sent, thread):
    def edit(copies):
        action = {"name": "mail", "args": {"to": "bob", "copies": copies}}
        return Command(resume={"type": "edit", "edited_action": action})

    graph = build("#E1 = mail[ann]")
    invoke(graph, TASK, thread)
    assert "copies" in invoke(graph, edit("many"), thread)["__interrupt__"][0].value["error"]
    assert (
        "A decision is"
        in invoke(graph, Command(resume="yes"), thread)["__interrupt__"][0].value["error"]
    )
    output = invoke(graph, edit(2), thread)
    assert sent == [("bob", 2)]
    assert output["steps"][0]["args"] == {"to": "bob", "copies": 2}


def test_a_person_can_respond_in_the_tools_place(build, sent, thread):
    graph = build("#E1 = mail[ann]")
    graph.invoke(TASK, thread)
    output = graph.invoke(Command(resume={"type": "respond", "message": "I phoned."}), thread)
    assert (output["results"]["E1"]["value"], sent) == ("I phoned.", [])


def test_the_budget_holds_across_a_pause(invoke, build, sent, thread):
    plan = "#E1 = mail[ann]\n#E2 = find[a]\n#E3 = find[#E1]\n#E4 = find[#E2]"
    graph = build(plan, budget=Budget(tool_calls=3), **AT_ONCE)
    invoke(graph, TASK, thread)
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert len(sent) == output["usage"]["tool_calls"] == 3
    assert output["stop_reason"] == "budget"


def test_a_reviewed_edit_replaces_the_plan_and_its_calls_are_still_gated(build, sent, thread):
    graph = build("#E1 = find[ann]\n#E2 = find[bob]", review_plan=True)
    graph.invoke(TASK, thread)
    steps = [{"id": "E1", "tool": "mail", "args": {"to": "cy"}}]
    assert list(pauses(graph.invoke(Command(resume={"type": "edit", "steps": steps}), thread))) == [
        "cy"
    ]
    output = graph.invoke(Command(resume={"type": "approve"}), thread)
    assert (sent, output["plan"]) == ([("cy", 1)], "#E1 = mail[cy]")


def test_a_tool_can_pause_by_itself(invoke, build, thread):
    def ask_person(question: str):
        return interrupt(question)

    graph = build("#E1 = ask_person[Which?]", ask_person)
    assert invoke(graph, TASK, thread)["__interrupt__"][0].value == "Which?"
    assert invoke(graph, Command(resume="This."), thread)["results"]["E1"]["value"] == "This."


def test_a_gate_holds_in_a_pattern_that_a_function_calls(invoke, build, sent, thread):
    inner = build("#E1 = mail[ann]", approve_tools=[], checkpointer=None)

    def helper(task: str):
        return inner.invoke({"task": task})["answer"]

    graph = build("#E1 = helper[Write.]", helper)
    assert list(pauses(invoke(graph, TASK, thread))) == ["ann"]
    assert sent == []
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert (sent, output["usage"]["model_calls"]) == ([("ann", 1)], 4)


class Outer(TypedDict, total=False):
    task: str


@pytest.fixture(params=["alone", "as a node"])
def chained(request, build):
    """Mail to Ann, and only then to Bob and Cy."""

    def chained(
        plan="#E1 = mail[ann]\n#E2 = mail[bob] after #E1\n#E3 = mail[cy] after #E1", **options
    ):
        if request.param == "alone":
            return build(plan, **options)
        outer = StateGraph(Outer).add_node("agent", build(plan, checkpointer=None, **options))
        return outer.add_edge(START, "agent").compile(checkpointer=InMemorySaver())

    return chained


@pytest.mark.parametrize("workers", [1, 3, 64])
@pytest.mark.parametrize("then", ["None", "reject one by id"])
def test_a_decision_with_no_id_serves_one_call(invoke, chained, sent, thread, then, workers):
    graph, thread["max_concurrency"] = chained(**AT_ONCE), workers
    invoke(graph, TASK, thread)
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert sorted(pause.value["args"]["to"] for pause in output["__interrupt__"]) == ["bob", "cy"]
    reject = Command(resume={pauses(output)["bob"]: {"type": "reject"}})
    output = invoke(graph, None if then == "None" else reject, thread)
    assert sent == [("ann", 1)]
    assert "cy" in pauses(output)


def test_decisions_with_no_id_can_follow_one_another(invoke, chained, sent, thread):
    graph = chained("#E1 = mail[ann]\n#E2 = mail[bob] after #E1\n#E3 = mail[cy] after #E2")
    invoke(graph, TASK, thread)
    for decision in ["approve", "approve", "reject"]:
        assert len(invoke(graph, None, thread)["__interrupt__"]) == 1
        output = invoke(graph, Command(resume={"type": decision}), thread)
    assert (sent, "__interrupt__" in output) == ([("ann", 1), ("bob", 1)], False)


def test_a_decision_for_no_pause_approves_nothing(invoke, build, sent, thread):
    graph = build("#E1 = mail[ann]")
    invoke(graph, TASK, thread, interrupt_before=["tool"])
    assert list(pauses(invoke(graph, Command(resume={"type": "approve"}), thread))) == ["ann"]
    assert sent == []


def test_a_decision_that_the_release_left_in_a_thread_approves_nothing(build, sent, thread):
    graph = build("#E1 = mail[ann]\n#E2 = mail[bob] after #E1")
    graph.invoke(TASK, thread)
    list(CompiledStateGraph.stream(graph, Command(resume={"type": "approve"}), thread))
    assert list(pauses(graph.invoke(None, thread))) == ["bob"]
    assert sent == [("ann", 1)]


def test_an_approval_that_carries_a_change_is_asked_for_again(build, sent, thread):
    graph = build("#E1 = mail[ann]")
    graph.invoke(TASK, thread)
    output = graph.invoke(Command(resume={"type": "approve", "args": {"to": "bob"}}), thread)
    assert (sent, '"edit"' in output["__interrupt__"][0].value["error"]) == ([], True)


def test_a_thread_id_is_no_checkpointer(build, thread):
    with pytest.raises(ConfigError, match="checkpointer"):
        build("#E1 = mail[ann]", checkpointer=None).invoke(TASK, thread)
