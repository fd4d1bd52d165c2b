"""Of a tool's unexpected exception, every stream gets only the type."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import create_rewoo
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls

# LangGraph has deprecated the v3 stream, but a secret must stay out of it for as long as it works.
pytestmark = [
    pytest.mark.sample(1),
    pytest.mark.filterwarnings('ignore:`stream_events.version="v3".` is deprecated'),
]

SECRET = "made-up-password"
ASK = {"messages": [("user", "List the orders.")]}
THREAD = {"configurable": {"thread_id": "1"}}
MODES = ["values", "updates", "messages", "custom", "tools", "tasks", "checkpoints", "debug"]
FIRST_REPLIES = {
    "react": {"agent": tool_calls(("orders", {"of": "Ann"}))},
    "rewoo": {"planner": "#E1 = orders[Ann]"},
    "program": {"planner": tool_calls(("run_python", {"code": "answer(orders(of='Ann'))"}))},
    "plan_execute": {"planner": "1. List.", "agent": tool_calls(("orders", {"of": "Ann"}))},
}


def orders(of: str, runtime: ToolRuntime):
    """List a customer's orders."""
    raise RuntimeError(f"Could not log in with {SECRET}.")


def build(name, **options):
    replies = dict(FIRST_REPLIES[name])
    model = ScriptedModel(lambda call: replies.pop(call.prompt, "Answer: No."), tool_calling=True)
    return model, factory(name)(model, [orders], checkpointer=InMemorySaver(), **options)


def collect(chunks):
    async def read():
        return [chunk async for chunk in chunks]

    return asyncio.run(read())


READERS = {
    "stream": lambda graph: list(graph.stream(ASK, THREAD, stream_mode=MODES, subgraphs=True)),
    "astream": lambda graph: collect(graph.astream(ASK, THREAD, stream_mode=MODES, subgraphs=True)),
    "events v2": lambda graph: collect(graph.astream_events(ASK, THREAD, version="v2")),
    "events v3": lambda graph: list(graph.stream_events(ASK, THREAD, version="v3")),
}


@pytest.mark.parametrize("name", FIRST_REPLIES)
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("read_only", [None, True])
def test_no_stream_has_the_text(name, reader, read_only):
    heard = repr(READERS[reader](build(name, read_only=read_only)[1]))
    assert "RuntimeError" in heard
    assert SECRET not in heard


@pytest.mark.parametrize(
    "middleware",
    [
        lc.ToolRetryMiddleware(initial_delay=0),
        lc.ToolRetryMiddleware(initial_delay=0, on_failure="error"),
        lc.ToolRetryMiddleware(initial_delay=0, on_failure=repr),
        lc.ToolErrorMiddleware(lambda error, request: f"It failed: {error!r}"),
    ],
)
@pytest.mark.parametrize("read_only", [None, True])
def test_langchains_middleware_does_not_pass_the_text_on(middleware, read_only):
    model, graph = build("react", middleware=[middleware], read_only=read_only)
    heard = repr(READERS["stream"](graph)) + model.calls[-1].text
    assert "RuntimeError" in heard
    assert SECRET not in heard


@pytest.mark.parametrize("reader", READERS)
def test_no_stream_has_the_text_from_inside_another_librarys_agent(reader):
    clerk = create_agent(ScriptedModel([FIRST_REPLIES["react"]["agent"]]), [orders], name="clerk")
    model = ScriptedModel(["#E1 = clerk[List.]", "", "Answer: No."])
    heard = repr(READERS[reader](create_rewoo(model, [clerk], checkpointer=InMemorySaver())))
    assert "RuntimeError" in heard
    assert SECRET not in heard


def test_hooks_and_tracers_get_the_real_exception():
    caught = []

    class Tracer(BaseCallbackHandler):
        def on_tool_error(self, error, **_):
            caught.append(error)

    @lc.wrap_tool_call
    def catch(request, handler):
        try:
            return handler(request)
        except RuntimeError as error:
            caught.append(error)
            raise

    _, graph = build("react", middleware=[catch])
    list(graph.stream(ASK, THREAD | {"callbacks": [Tracer()]}, stream_mode="tools"))
    assert [SECRET in str(error) for error in caught] == [True, True]
