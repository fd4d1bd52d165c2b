"""LangChain's middleware, context and state work in every pattern, sync and async."""

import asyncio
import operator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import AgentGraphsError, Budget, declare
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import code_of, task_for

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}
CODE = code_of("alpha")
THREAD = {"configurable": {"thread_id": "1"}}
EMAIL = "ann@example.org"


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda graph, *args, **kwargs: graph.invoke(*args, **kwargs)
    return lambda graph, *args, **kwargs: asyncio.run(graph.ainvoke(*args, **kwargs))


@dataclass
class User:
    name: str


class Notes(AgentState):
    notes: Annotated[list[str], operator.add]
    tier: str


def down(call):
    raise ConnectionError("down")


def seen_by(model):
    return "\n".join(call.text for call in model.calls)


@pytest.mark.parametrize("how", ["middleware", "wrapper"])
def test_a_fallback_is_tried_at_once_and_counted(pattern, run, how):
    backup, first = pattern.model, ScriptedModel(down)
    if how == "wrapper":
        pattern.model, middleware = first.with_fallbacks([backup]), []
    else:
        pattern.model, middleware = first, [lc.ModelFallbackMiddleware(backup)]
    output = run(pattern.build(middleware=middleware), TASK)
    assert CODE in output["answer"]
    assert len(first.calls) == len(backup.calls) == output["usage"]["model_calls"]


@pytest.mark.parametrize("chat", [False, True])
def test_no_prompt_of_any_role_holds_redacted_text(pattern, run, chat):
    pattern.on_search = lambda query: f"It is {CODE}, says {EMAIL}."
    said = [HumanMessage(f"I am {EMAIL}"), AIMessage("Hello."), HumanMessage(f"{EMAIL} asks:")]
    said[-1].content += f" {TASK['task']}"
    redact = lc.PIIMiddleware("email", apply_to_tool_results=chat)
    output = run(pattern.build(middleware=[redact], chat=chat), {"messages": said})
    assert CODE in output["answer"]
    assert "[REDACTED_EMAIL]" in seen_by(pattern.model)
    assert EMAIL not in seen_by(pattern.model) + str(output["messages"]) + str(pattern.searched)


def test_blocked_text_in_a_result_ends_the_run(searching):
    searching.on_search = lambda query: f"It is {CODE}, says {EMAIL}."
    block = lc.PIIMiddleware("email", strategy="block", apply_to_tool_results=True)
    with pytest.raises(lc.PIIDetectionError):
        searching.build(middleware=[block]).invoke(TASK)
    assert EMAIL not in seen_by(searching.model)


def test_the_answer_is_checked_and_is_not_streamed_before(pattern):
    check = lc.PIIMiddleware("code", detector=CODE, apply_to_input=False, apply_to_output=True)
    chunks = list(
        pattern.build(middleware=[check]).stream(TASK, stream_mode=["messages", "values"])
    )
    assert CODE not in chunks[-1][1]["answer"]
    assert CODE not in "".join(chunk[0].text for mode, chunk in chunks if mode == "messages")


def test_a_dynamic_prompt_adds_to_every_roles_own(pattern, run):
    pattern.build().invoke(TASK)
    plain = {call.messages[0].text for call in pattern.model.calls}
    pattern.model = pattern.case.model()
    greet = lc.dynamic_prompt(lambda request: f"Serve {request.runtime.context.name}.")
    graph = pattern.build(middleware=[greet], context_schema=User)
    assert CODE in run(graph, TASK, context=User("Ann"))["answer"]
    assert {c.messages[0].text for c in pattern.model.calls} == {
        f"{t}\n\nServe Ann." for t in plain
    }


def test_hooks_run_once_a_turn_and_around_every_call(pattern, run):
    def noting(name):
        hook = getattr(lc, name)(state_schema=Notes, name=name)
        return hook(lambda state, runtime: {"notes": [name]})

    names = ["before_agent", "before_model", "after_model", "after_agent"]
    output = run(pattern.build(middleware=list(map(noting, names))), TASK)
    notes, calls = output["notes"], len(pattern.model.calls)
    assert (notes[0], notes[-1]) == ("before_agent", "after_agent")
    assert list(map(notes.count, names)) == [1, calls, calls + len(pattern.searched), 1]


def test_after_model_sees_each_call_once_before_it_is_made(searching, run):
    seen = []

    @lc.after_model
    def watch(state, runtime):
        seen.extend(call["args"]["query"] for call in state["messages"][-1].tool_calls)

    searching.on_search = lambda query: None if query in seen else "Unseen."
    assert CODE in run(searching.build(middleware=[watch]), TASK)["answer"]
    assert sorted(seen) == sorted(searching.searched) != []


@lc.after_model
def refuse_all(state, runtime):
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage("No.", tool_call_id=call["id"]) for call in calls]}


@lc.wrap_model_call
def hide_all(request, handler):
    return handler(request.override(tools=[]))


@pytest.mark.parametrize("guard", [refuse_all, hide_all])
def test_a_guard_stops_a_call_before_a_person_is_asked(searching, run, guard):
    options = {"approve_tools": ["search"], "checkpointer": InMemorySaver()}
    graph = searching.build(middleware=[guard], budget=Budget(model_calls=6), **options)
    with suppress(AgentGraphsError):  # Some scripts have no reply for a search that failed.
        assert "__interrupt__" not in run(graph, TASK, THREAD)
    assert searching.model.calls and not searching.searched


def test_a_tool_is_retried_and_each_try_counts(searching, run):
    def fail_once(query):
        if len(searching.searched) == 1:
            raise ValueError("busy")

    searching.on_search = fail_once
    output = run(searching.build(middleware=[lc.ToolRetryMiddleware(initial_delay=0)]), TASK)
    assert CODE in output["answer"]
    assert output["usage"]["tool_calls"] == len(searching.searched) > 1
    assert all(result["status"] == "ok" for result in output["results"].values())


@pytest.mark.parametrize("chat", [False, True])
def test_a_summary_stands_for_the_conversation_and_counts(pattern, run, chat):
    summariser = ScriptedModel(["Ann likes tea."])
    summarise = lc.SummarizationMiddleware(
        summariser, trigger=("messages", 35), keep=("messages", 30)
    )
    talk = [kind(f"Line {n}.") for n in range(20) for kind in (HumanMessage, AIMessage)]
    output = run(pattern.build(middleware=[summarise], chat=chat), {"messages": talk, **TASK})
    assert CODE in output["answer"]
    assert "Ann likes tea." in pattern.model.calls[0].text
    assert "Line 0." not in seen_by(pattern.model) + str(output["messages"])
    assert output["usage"]["model_calls"] == len(pattern.model.calls) + 1


def test_a_call_limit_is_a_budget_that_retries_do_not_fight(pattern):
    middleware = [lc.ModelCallLimitMiddleware(run_limit=2), lc.ModelRetryMiddleware()]
    output = pattern.build(middleware=middleware, budget=Budget(model_calls=9)).invoke(TASK)
    assert output["usage"]["model_calls"] == len(pattern.model.calls) <= 2


def test_before_agent_can_end_the_turn(pattern):
    @lc.before_agent(can_jump_to=["end"])
    def guard(state, runtime):
        return {"messages": [AIMessage("Not here.")], "jump_to": "end"}

    output = pattern.build(middleware=[guard]).invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == ("Not here.", "rejected")
    assert [message.text for message in output["messages"]] == [TASK["task"], "Not here."]
    assert not pattern.model.calls


def approving(run, graph, given, **kwargs):
    """The output, and the arguments of each call that was approved on the way."""
    output, asked = run(graph, given, THREAD, **kwargs), []
    while pauses := output.get("__interrupt__"):
        asked += [pause.value["args"] for pause in pauses]
        decisions = {pause.id: {"type": "approve"} for pause in pauses}
        output = run(graph, Command(resume=decisions), THREAD, **kwargs)
    return output, asked


@pytest.mark.parametrize("gated", [[], ["search"]])
def test_tools_read_context_and_state_and_their_updates_last(searching, run, gated):
    @tool
    def search(query: str, runtime: ToolRuntime[User]):
        """Find a code."""
        searching.searched.append(query)
        said = ToolMessage(
            f"It is {code_of(query.split()[-1].strip('?'))}.", tool_call_id=runtime.tool_call_id
        )
        note = f"{runtime.context.name} {runtime.state['tier']}"
        return Command(update={"notes": [note], "messages": [said]})

    is_read = searching.name == "storm"  # It searches only with a tool that is declared a read.
    searching.search = declare(search, safe_to_repeat=True, read_only=is_read)
    graph = searching.build(
        state_schema=Notes, context_schema=User, approve_tools=gated, checkpointer=InMemorySaver()
    )
    approving(run, graph, {**TASK, "tier": "gold", "notes": ["given"]}, context=User("Ann"))
    first = len(searching.searched)
    output, _ = approving(run, graph, {"task": task_for("beta")}, context=User("Bo"))
    assert first and output["tier"] == "gold"
    assert output["notes"] == ["given", *["Ann gold"] * first, *["Bo gold"] * first]


def test_a_call_that_a_hook_changed_needs_its_own_approval(searching, run):
    def changed(request):
        return request.override(tool_call=request.tool_call | {"args": {"query": "other alpha"}})

    class Change(lc.AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return handler(changed(request))

        async def awrap_tool_call(self, request, handler):
            return await handler(changed(request))

    review = lc.HumanInTheLoopMiddleware({"search": True})
    graph = searching.build(middleware=[review, Change()], checkpointer=InMemorySaver())
    output, asked = approving(run, graph, TASK)
    assert CODE in output["answer"]
    assert searching.searched == ["other alpha"] * asked.count({"query": "other alpha"}) != []
