"""A tool's artifact reaches the application, as under `create_agent`, and never a model."""

from decimal import Decimal

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime, tool
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import create_plan_execute, create_program, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(1)

ASK = {"messages": [("user", "Draw.")]}
THREAD = {"configurable": {"thread_id": "1"}}
PNG = b"\x89PNG\xff"
DRAW = tool_calls(("chart", {"title": "Sales"}))
SCRIPTS = {
    create_agent: [DRAW],
    create_react: [DRAW],
    create_rewoo: ["#E1 = chart[Sales]"],
    create_program: [tool_calls(("run_python", {"code": "print(chart(title='Sales'))"}))],
}


def charting(artifact, content="Drawn."):
    @tool(response_format="content_and_artifact")
    def chart(title: str):
        """Draw."""
        return content, artifact

    return chart


def scripted(*replies):
    return ScriptedModel([*replies, *["Answer: Done."] * 3], tool_calling=True)


def artifacts_in(output):
    messages = [message for message in output["messages"] if message.type == "tool"]
    return [message.artifact for message in messages if message.artifact is not None]


@pytest.mark.parametrize("create", SCRIPTS)
@pytest.mark.parametrize("middleware", [[], [lc.ToolRetryMiddleware()]])
@pytest.mark.parametrize(
    "artifact",
    [PNG, {"SECRET": [Decimal("1.50"), b"text"]}, [Document("SECRET", metadata={"page": 2})]],
    ids=["bytes", "nested", "documents"],
)
def test_the_tools_message_has_it_and_no_prompt_does(create, middleware, artifact):
    model = scripted(*SCRIPTS[create])
    graph = create(model, [charting(artifact)], middleware=middleware, checkpointer=InMemorySaver())
    assert artifacts_in(graph.invoke(ASK, THREAD)) == [artifact]
    if not isinstance(artifact, list):  # LangGraph reads a stored `Document` back as a dict.
        assert artifacts_in(graph.get_state(THREAD).values) == [artifact]
    graph.invoke(ASK, THREAD)
    assert not any("SECRET" in call.text for call in model.calls)


def test_a_hook_gets_the_tools_own_object_and_may_replace_it():
    figure, seen = object(), []

    @lc.wrap_tool_call
    def render(request, handler):
        message = handler(request)
        seen.append(message.artifact)
        return message.model_copy(update={"artifact": PNG})

    output = create_react(scripted(DRAW), [charting(figure)], middleware=[render]).invoke(ASK)
    assert (seen, artifacts_in(output)) == ([figure], [PNG])


@pytest.mark.parametrize("artifact", [object(), 2**70, {(1, 2): 3}])
def test_one_that_a_checkpoint_cannot_hold_does_not_fail_the_call(artifact):
    graph = create_react(scripted(DRAW), [charting(artifact)], checkpointer=InMemorySaver())
    assert graph.invoke(ASK, THREAD)["results"]["E1"]["status"] == "ok"
    assert len(artifacts_in(graph.get_state(THREAD).values)) == 1


@tool("chart")
def failing(title: str, runtime: ToolRuntime):
    """Draw."""
    return ToolMessage("No ink.", tool_call_id=runtime.tool_call_id, status="error", artifact=PNG)


@pytest.mark.parametrize("chart", [failing, charting(PNG, "Error: no ink.")])
@pytest.mark.parametrize("middleware", [[], [lc.ToolRetryMiddleware(initial_delay=0)]])
def test_a_failed_call_keeps_it(chart, middleware):
    output = create_react(scripted(DRAW), [chart], middleware=middleware).invoke(ASK)
    assert (output["results"]["E1"]["status"], artifacts_in(output)) == ("failed", [PNG])


def test_calls_that_share_a_message_or_a_step_keep_them_all():
    loop = tool_calls(("run_python", {"code": "for n in range(12):\n    chart(title=str(n))"}))
    output = create_program(scripted(loop), [charting(PNG)]).invoke(ASK)
    assert artifacts_in(output) == [*[PNG] * 10, [PNG, PNG]]

    def titles():
        """List them."""
        return ["Sales", "Costs"]

    model = scripted("#E1 = titles[]\n#E2 = chart[#item] for each #E1")
    assert artifacts_in(create_rewoo(model, [titles, charting(PNG)]).invoke(ASK)) == [[PNG, PNG]]


def test_it_comes_out_of_an_executor():
    output = create_plan_execute(scripted("1. Draw.", DRAW), [charting(PNG)]).invoke(ASK)
    assert artifacts_in(output) == [PNG]


@pytest.mark.parametrize("create", [create_agent, create_react])
def test_it_comes_out_of_a_pattern_that_is_a_tool(create):
    artist = create_react(scripted(DRAW), [charting(PNG)], name="artist")
    model = scripted(tool_calls(("artist", {"task": "Draw."})))
    output = create(model, [artist.as_tool() if create is create_agent else artist]).invoke(ASK)
    assert artifacts_in(output) == [PNG]
