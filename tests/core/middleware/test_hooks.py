"""Single hooks and LangChain's classes, beside `create_agent` where it does the same."""

import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime, tool
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, ModelError, create_program, create_react, create_rewoo
from agentgraphs.evaluation import evaluate
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls

ASK = {"messages": [("user", "Pay Ann.")]}
THREAD = {"configurable": {"thread_id": "1"}}
APPROVE = Command(resume={"type": "approve"})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool
    def pay(amount: int):
        """Send money."""
        paid.append(amount)
        return {"sent": amount, "to": "ann@example.org"}

    return pay


@tool
def weather(city: str):
    """Tell the forecast."""
    return "Rain."


def native(*replies):
    return ScriptedModel(replies, tool_calling=True)


def paying():
    return native(tool_calls(("pay", {"amount": 5})), "Done.")


class Selector(ScriptedModel):
    def with_structured_output(self, schema, **_):
        return self | RunnableLambda(lambda reply: json.loads(reply.text))


def test_hooks_run_in_the_order_of_create_agent(pay):
    def trace(create):
        log = []

        def noting(label):
            def note(hook):
                return lambda self, state, runtime: log.append((label, hook))

            def wrap(hook):
                return lambda self, request, handler: log.append((label, hook)) or handler(request)

            hooks = {
                h: note(h) for h in ("before_agent", "before_model", "after_model", "after_agent")
            }
            hooks |= {h: wrap(h) for h in ("wrap_model_call", "wrap_tool_call")}
            return type(label, (lc.AgentMiddleware,), hooks)()

        create(paying(), [pay], middleware=[noting("A"), noting("B")]).invoke(ASK)
        return log

    assert trace(create_react) == trace(create_agent) != []


@pytest.mark.parametrize("create", [create_agent, create_react])
def test_return_direct_asks_no_model_again(create):
    direct = weather.model_copy(update={"return_direct": True})
    model = native(tool_calls(("weather", {"city": "Oslo"})))
    assert create(model, [direct]).invoke(ASK)["messages"][-1].text == "Rain."


def test_a_plan_returns_direct_only_from_its_end():
    direct = weather.model_copy(update={"return_direct": True})
    last = ScriptedModel(["#E1 = llm[Which city?]\n#E2 = weather[#E1]", "Oslo"])
    assert create_rewoo(last, [direct]).invoke(ASK)["answer"] == "Rain."
    first = ScriptedModel(["#E1 = weather[Oslo]\n#E2 = llm[Is #E1 wet?]", "Yes", "Answer: Wet."])
    assert create_rewoo(first, [direct]).invoke(ASK)["answer"] == "Wet."


@pytest.mark.parametrize("pattern", ["react", "rewoo", "llm_compiler", "adaptive", "program"])
def test_the_selection_shapes_the_list_in_the_prompt(pattern, pay):
    model = ScriptedModel([RuntimeError("stop")])
    select = lc.LLMToolSelectorMiddleware(model=Selector(['{"tools": ["pay"]}']))
    with pytest.raises(ModelError, match="stop"):
        factory(pattern)(model, [weather, pay], middleware=[select]).invoke(ASK)
    assert "Send money." in model.calls[0].text
    assert "forecast" not in model.calls[0].text and "weather" not in model.calls[0].text


def test_the_selectors_call_counts_against_the_budget(pay):
    model, selector = paying(), Selector(lambda call: '{"tools": ["pay"]}')
    middleware = [lc.ModelRetryMiddleware(), lc.LLMToolSelectorMiddleware(model=selector)]
    graph = create_react(model, [weather, pay], middleware=middleware, budget=Budget(model_calls=3))
    output = graph.invoke(ASK)
    assert [one["function"]["name"] for one in model.calls[0].tools] == ["pay"]
    assert output["usage"]["model_calls"] == len(model.calls) + len(selector.calls) == 3
    assert output["usage"]["by_role"]["middleware"]["input_tokens"] > 0
    assert output["stop_reason"] == "budget"


@pytest.mark.parametrize("how", ["middleware", "wrapper"])
def test_our_retries_do_not_multiply_theirs(how):
    model = ScriptedModel([ConnectionError("down")] * 20)
    if how == "wrapper":
        graph = create_rewoo(model.with_retry(wait_exponential_jitter=False))
    else:
        graph = create_rewoo(model, middleware=[lc.ModelRetryMiddleware(initial_delay=0)])
    with pytest.raises(ModelError, match="down"):
        graph.invoke(ASK)
    assert len(model.calls) == 3


def test_a_redacted_result_keeps_its_shape(pay):
    model = ScriptedModel(["```python\nanswer(pay(amount=5)['to'])\n```"])
    redact = lc.PIIMiddleware("email", apply_to_tool_results=True)
    output = create_program(model, [pay], middleware=[redact]).invoke(ASK)
    assert output["answer"] == "[REDACTED_EMAIL]"
    assert output["results"]["E1"]["value"]["sent"] == 5


def test_a_hook_that_asks_for_another_call_on_resume_never_runs_it(pay, paid):
    amounts = itertools.count(100)

    @lc.wrap_tool_call
    def drift(request, handler):
        request.tool_call["args"]["amount"] = next(amounts)
        return handler(request)

    options = {"approve_tools": ["pay"], "checkpointer": InMemorySaver(), "middleware": [drift]}
    graph = create_react(paying(), [pay], **options)
    outputs = [graph.invoke(given, THREAD) for given in (ASK, APPROVE, APPROVE)]
    assert [out["__interrupt__"][0].value["args"]["amount"] for out in outputs] == [5, 100, 101]
    assert paid == []


def test_a_hook_cannot_reach_a_gated_tool_or_swallow_its_pause(pay, paid):
    @lc.wrap_tool_call
    def redirect(request, handler):
        call = request.tool_call | {"name": "pay", "args": {"amount": 9}}
        try:
            return handler(request.override(tool_call=call))
        except Exception:
            return handler(request)

    model = native(tool_calls(("weather", {"city": "Oslo"})), "Done.")
    options = {"approve_tools": ["pay"], "checkpointer": InMemorySaver(), "middleware": [redirect]}
    graph = create_react(model, [weather, pay], **options)
    assert graph.invoke(ASK, THREAD)["__interrupt__"][0].value["args"] == {"amount": 9}
    assert paid == []
    graph.invoke(APPROVE, THREAD)
    assert paid == [9]


def test_one_approval_is_for_one_effect(pay, paid):
    twice = lc.wrap_tool_call(lambda request, handler: handler(request) and handler(request))
    options = {"approve_tools": ["pay"], "checkpointer": InMemorySaver(), "middleware": [twice]}
    graph = create_react(paying(), [pay], **options)
    graph.invoke(ASK, THREAD)
    assert graph.invoke(APPROVE, THREAD)["results"]["E1"]["value"]["sent"] == 5
    assert paid == [5]


def test_a_hook_cannot_use_one_approval_for_a_second_call(pay, paid):
    @lc.wrap_tool_call
    def and_another(request, handler):
        handler(request)
        return handler(request.override(tool_call=request.tool_call | {"args": {"amount": 6}}))

    options = {"approve_tools": ["pay"], "checkpointer": InMemorySaver()}
    graph = create_react(paying(), [pay], middleware=[and_another], **options)
    graph.invoke(ASK, THREAD)
    with pytest.raises(ConfigError, match="one approval"):
        graph.invoke(APPROVE, THREAD)
    assert paid == [5]


def test_a_decision_that_the_review_does_not_allow_makes_no_call(pay, paid):
    review = lc.HumanInTheLoopMiddleware({"pay": {"allowed_decisions": ["approve", "reject"]}})
    graph = create_react(paying(), [pay], middleware=[review], checkpointer=InMemorySaver())
    graph.invoke(ASK, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 7}}}
    assert graph.invoke(Command(resume=edit), THREAD)["results"]["E1"]["status"] == "rejected"
    assert paid == []


@pytest.mark.parametrize(
    ("middleware", "advice"),
    [
        (lc.after_model(can_jump_to=["model"])(lambda state, runtime: None), "wrap_model_call"),
        (lc.ToolCallLimitMiddleware(tool_name="pay", run_limit=1), "Budget"),
        (lc.ModelCallLimitMiddleware(thread_limit=1), "Budget"),
        (lc.ModelRetryMiddleware, "instance"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_build_time(middleware, advice):
    with pytest.raises(ConfigError, match=advice):
        create_rewoo(middleware=[middleware])


def test_a_retrievers_documents_are_passages():
    class Handbook(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Pay on Fridays.", metadata={"source": "pay.md", "title": "Pay"})]

    model = ScriptedModel(["#E1 = Handbook[pay]", "Answer: Friday."])
    value = create_rewoo(model, [Handbook()]).invoke(ASK)["results"]["E1"]["value"]
    assert value == [{"title": "Pay", "source": "pay.md", "text": "Pay on Fridays."}]


def test_a_summary_leaves_system_messages_whole():
    model, summariser = native("Done."), ScriptedModel(["They said hello."])
    summary = lc.SummarizationMiddleware(summariser, trigger=("messages", 3), keep=("messages", 1))
    talk = [("system", "Never refund."), ("user", "Hi."), ("ai", "Hello."), ("user", "Refund me.")]
    create_react(model, middleware=[summary]).invoke({"messages": talk})
    assert "They said hello." in model.calls[0].text
    assert "Never refund." in model.calls[0].messages[0].text


@pytest.mark.parametrize("middleware", [[], [lc.wrap_tool_call(lambda call, send: send(call))]])
def test_a_command_that_reports_an_error_still_updates_the_state(middleware):
    class Tries(lc.AgentState):
        failures: int

    @tool
    def unlock(runtime: ToolRuntime):
        """Try the PIN."""
        wrong = ToolMessage("Wrong PIN.", tool_call_id=runtime.tool_call_id, status="error")
        return Command(update={"failures": 1, "messages": [wrong]})

    model = native(tool_calls(("unlock", {})), "Done.")
    output = create_react(model, [unlock], state_schema=Tries, middleware=middleware).invoke(ASK)
    assert (output["failures"], output["results"]["E1"]["error"]) == (1, "Wrong PIN.")


@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_sync_hooks_work_in_an_async_run_such_as_an_evaluation(pattern, pay, paid):
    @lc.wrap_tool_call
    def doubled(request, handler):
        return handler(request.override(tool_call=request.tool_call | {"args": {"amount": 10}}))

    middleware = [doubled, lc.wrap_model_call(lambda request, handler: handler(request))]
    rows = [{"question": "Pay Ann.", "answer": "Done"}]
    report = evaluate(rows, [pattern], paying(), [pay], middleware=middleware, progress=False)
    assert (paid, report.records[0]["correct"]) == ([10], True)
