"""Every pattern works inside another graph, with usage, budget and pauses passing through."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from agentgraphs import Budget, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.cases import answer_if_found, code_of, task_for
from tests.contract.test_threads import decide_all

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}


def outer_over(inner, words=("alpha", "gamma"), **options):
    plan = "\n".join(f"#E{n} = {inner.name}[{task_for(w)}]" for n, w in enumerate(words, 1))
    model = ScriptedModel({"planner": [plan], "solver": answer_if_found})
    return create_rewoo(model, [inner], **options), model


class UserState(MessagesState):
    usage: dict


def test_as_a_node_in_a_users_graph(pattern, invoke, thread):
    gates = ["search"] if pattern.case.calls_search else []
    builder = StateGraph(UserState).add_node("agent", pattern.build(approve_tools=gates))
    graph = builder.add_edge(START, "agent").compile(checkpointer=InMemorySaver())
    for turn, word in enumerate(["alpha", "gamma"], 1):
        calls_before = len(pattern.model.calls)
        output = invoke(graph, {"messages": [task_for(word)]}, thread)
        assert ("__interrupt__" in output) == bool(gates)
        output = decide_all(invoke, graph, output, thread, {"type": "approve"})
        assert len(output["messages"]) == 2 * turn + 2 * len(pattern.searched)
        assert code_of(word) in output["messages"][-1].text
        assert output["usage"]["model_calls"] == len(pattern.model.calls) - calls_before


def test_as_a_tool_its_usage_is_counted(pattern, invoke):
    graph, model = outer_over(pattern.build())
    output = invoke(graph, TASK)
    assert code_of("alpha") in output["results"]["E1"]["value"]
    assert code_of("gamma") in output["results"]["E2"]["value"]
    assert output["usage"]["model_calls"] == len(model.calls) + len(pattern.model.calls)
    assert output["usage"]["tool_calls"] == 2 + len(pattern.searched)


@pytest.mark.parametrize("limit", [2, 3, 5])
def test_as_a_tool_it_keeps_the_outer_budget(pattern, invoke, limit):
    words = ["alpha", "gamma", "delta", "kappa"]
    graph, model = outer_over(pattern.build(), words, budget=Budget(model_calls=limit))
    output = invoke(graph, TASK)
    assert len(pattern.model.calls) + len(model.calls) == output["usage"]["model_calls"] <= limit
    assert model.calls[-1].prompt == "solver"
    assert output["stop_reason"] == "budget"


def test_as_a_tool_it_keeps_the_outer_gates(searching, invoke, thread):
    graph, model = outer_over(
        searching.build(), approve_tools=["search"], checkpointer=InMemorySaver()
    )
    output = invoke(graph, TASK, thread)
    asked = " ".join(pause.value["args"]["query"] for pause in output["__interrupt__"])
    assert "alpha" in asked
    assert "gamma" in asked
    assert searching.searched == []
    output = decide_all(invoke, graph, output, thread, {"type": "approve"})
    assert code_of("gamma") in output["results"]["E2"]["value"]
    assert output["usage"]["model_calls"] == len(model.calls) + len(searching.model.calls)
    assert output["usage"]["tool_calls"] == 2 + len(searching.searched)


def agent_with(graph, task, **options):
    """LangChain's agent, which hands the task to the graph each turn and repeats its reply."""

    def reply(call):
        is_told = call.messages[-1].type == "tool"
        return call.question if is_told else tool_calls(("finder", {"task": task}))

    model = ScriptedModel(reply, tool_calling=True)
    return create_agent(model, [graph.as_tool(name="finder")], **options)


def test_as_tool_takes_only_a_task_and_gives_only_the_answer(pattern):
    graph = pattern.build(name="code finder", description="Finds codes.")
    tool = graph.as_tool()
    assert (tool.name, tool.description) == ("code_finder", "Finds codes.")
    assert list(tool.args) == ["task"]
    task = {"task": task_for("alpha")}
    assert tool.invoke(task) == graph.invoke(task)["answer"]


def test_as_a_tool_of_create_agent_it_pauses_and_resumes(searching, invoke, thread):
    graph = searching.build(approve_tools=["search"])
    agent = agent_with(graph, task_for("alpha"), checkpointer=InMemorySaver())
    for _ in range(2):
        searching.searched.clear()
        output = invoke(agent, {"messages": [("user", "Find it.")]}, thread)
        assert searching.searched == []
        output = decide_all(invoke, agent, output, thread, {"type": "approve"})
        assert code_of("alpha") in output["messages"][-1].text
        assert searching.searched != []
