"""Every pattern holds a conversation, with an application or with a chat client."""

import asyncio
import io
import re
from datetime import date

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agentgraphs import (
    ConfigError,
    create_plan_execute,
    create_program,
    create_react,
    create_rewoo,
    declare,
)
from agentgraphs.display import watch
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls
from agentgraphs.tools import ask_user
from tests.contract.cases import task_for

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
SERVED = {"configurable": {"thread_id": "1", "graph_id": "agent"}}
TASK = {"task": task_for("alpha")}
ASKS_TO_SEARCH = "The agent asks to call search."
LONG = "Your parcel left the depot on Monday, and it will be with you by Friday."


@pytest.fixture(params=["stream", "astream"])
def hear(request):
    """What a chat client gets of a run."""
    how = {"stream_mode": "messages", "subgraphs": True}

    async def awaiting(graph, input):
        return [message async for _, (message, _) in graph.astream(input, THREAD, **how)]

    if request.param == "astream":
        return lambda graph, input: asyncio.run(awaiting(graph, input))
    return lambda graph, input: [message for _, (message, _) in graph.stream(input, THREAD, **how)]


def bubbles(heard):
    drawn = {}
    for message in heard:
        if message.type == "remove":
            del drawn[message.id]
        elif isinstance(message, AIMessage) and message.text:
            drawn[message.id] = drawn.get(message.id, "") + message.text
    return drawn


def chat(create, script, tools=(), **options):
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    return model, create(model, tools, chat=True, checkpointer=InMemorySaver(), **options)


def track(order: str):
    """Track an order."""
    return f"ZX-{order}"


@pytest.fixture
def refund():
    def refund(order: str):
        """Refund an order."""
        refund.made.append(order)
        return "Refunded."

    refund.made = []
    return refund


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_system_message_stays_whole_and_in_its_role(pattern, is_chat):
    rules = "Be kind. " * 1000 + "Never swear."
    talk = [kind(f"Remark {n}") for n in range(30) for kind in (HumanMessage, AIMessage)]
    messages = [SystemMessage(rules), *talk, HumanMessage(TASK["task"])]
    pattern.build(chat=is_chat).invoke({"messages": messages})
    assert pattern.model.calls
    for call in pattern.model.calls:
        assert rules in call.messages[0].text
        assert call.text.count("Never swear.") == 1


def test_a_client_hears_the_calls_and_then_the_answer_once(pattern, hear):
    graph = pattern.build(chat=True, checkpointer=InMemorySaver())
    heard = hear(graph, TASK)
    state = graph.get_state(THREAD).values
    _, *calls, final = state["messages"]
    assert bubbles(heard) == {final.id: state["answer"]}
    assert [message for message in heard if message.id != final.id] == calls
    assert bool(calls) == pattern.case.calls_search
    for call, result in zip(calls[::2], calls[1::2], strict=True):
        assert call.tool_calls[0]["id"] == result.tool_call_id
        assert re.fullmatch("[A-Za-z0-9]{9}", result.tool_call_id)
        assert "CODE-ALPHA" in result.text


def test_a_later_turn_sees_what_was_found(searching):
    graph = searching.build(chat=True, checkpointer=InMemorySaver())
    found = [m.text for m in graph.invoke(TASK, THREAD)["messages"] if m.type == "tool"]
    before = len(searching.model.calls)
    graph.invoke({"task": task_for("beta")}, THREAD)
    calls = searching.model.calls[before:]
    # A program's planner sees what the program printed, and not the call's message.
    assert (
        "CODE-ALPHA" if searching.name == "program" else f"<result>{found[0]}</result>"
    ) in calls[0].text
    assert not any(message.type == "tool" for call in calls for message in call.messages)


def test_without_chat_the_messages_are_the_task_and_the_answer(pattern):
    assert [message.type for message in pattern.build().invoke(TASK)["messages"]] == ["human", "ai"]


def test_messages_as_the_input_make_a_chat(pattern, hear):
    graph = pattern.build(checkpointer=InMemorySaver())
    heard = hear(graph, {"messages": [("user", TASK["task"])]})
    state = graph.get_state(THREAD).values
    assert bubbles(heard) == {state["messages"][-1].id: state["answer"]}
    assert any(message.type == "tool" for message in heard) == pattern.case.calls_search


@pytest.mark.parametrize(
    ("chosen", "given", "is_chat"),
    [
        (None, "task", False),
        (None, "messages", True),
        (False, "messages", False),
        (True, "task", True),
    ],
)
def test_the_callers_choice_of_chat_wins_over_the_input(chosen, given, is_chat):
    model = ScriptedModel(["#E1 = track[7]", "Done."])
    graph = create_rewoo(model, [track], chat=chosen)
    output = graph.invoke({given: "Where?" if given == "task" else [("user", "Where?")]})
    assert any(message.type == "tool" for message in output["messages"]) == is_chat
    assert ("ask_user" in model.calls[0].text) == is_chat


def test_each_turn_of_a_thread_is_a_chat_or_not_by_its_own_input(refund):
    script = ["#E1 = refund[1]", "Done.", "#E1 = refund[2]", "Done."]
    options = {"approve_tools": ["refund"], "checkpointer": InMemorySaver()}
    graph = create_rewoo(ScriptedModel(script), [refund], **options)
    for given in ({"messages": [("user", "Refund 1.")]}, {"task": "Refund 2."}):
        graph.invoke(given, THREAD)
        output = graph.invoke(Command(resume={"type": "approve"}), THREAD)
    assert [m.type for m in output["messages"]] == ["human", "ai", "tool", "ai", "human", "ai"]


def test_a_pattern_that_is_a_node_over_messages_is_a_chat(hear):
    agent = create_rewoo(ScriptedModel(["#E1 = track[7]", f"Answer: {LONG}"]), [track])
    graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()
    assert list(bubbles(hear(graph, {"messages": [("user", "Where?")]})).values()) == [LONG]


@pytest.mark.parametrize("is_chat", [False, True])
def test_the_conversation_is_shown_once_to_a_planner_and_to_its_executor(is_chat):
    script = {"planner": ["1. Do it."], "text_agent": ["Answer: FAILED"], "replan": ["Answer: No"]}
    model = ScriptedModel(script)
    talk = [("user", "I am Ann."), ("ai", "Hello."), ("user", "Where is my order?")]
    create_plan_execute(model, [track], chat=is_chat).invoke({"messages": talk})
    assert [call.text.count("I am Ann.") for call in model.calls] == [1, 1, 1]


def test_a_model_with_native_calls_sees_earlier_ones_as_messages(hear):
    script = [tool_calls(("track", {"order": "7"}), text="I must look this up first.")]
    model = ScriptedModel([*script, f"Answer: {LONG}", "ZX-7"], tool_calling=True)
    _, graph = chat(create_react, model, [track])
    heard = hear(graph, {"task": "Where is 7?"})
    assert list(bubbles(heard).values()) == [LONG]
    assert len(heard) > 10
    graph.invoke({"task": "What tracking number did you find?"}, THREAD)
    kinds = [message.type for message in model.calls[-1].messages]
    assert kinds == ["system", "human", "ai", "tool", "ai", "human"]


@pytest.mark.parametrize(
    ("create", "script"),
    [
        (create_rewoo, ["No steps.", f"<think>Answer: no.</think>Thought: Easy.\nAnswer: {LONG}"]),
        (create_rewoo, ["No steps.", f"**Answer:** {LONG}\nThought: That was easy, all in all."]),
        (create_react, [f"Thought: I know.\nAction: finish[{LONG}]"]),
        (create_program, [f"Answer: {LONG}"]),
    ],
)
def test_the_answer_streams_as_it_is_written(create, script, hear):
    heard = hear(chat(create, script, [track])[1], {"task": "Where is it?"})
    assert "".join(message.text for message in heard) == LONG
    assert len(heard) > 8
    assert len({message.id for message in heard}) == 1


def test_an_answer_that_is_cut_off_is_taken_back(hear):
    def cut_off(_):
        return AIMessage("Answer: " + "again " * 9, response_metadata={"finish_reason": "length"})

    _, graph = chat(create_rewoo, ["No steps.", cut_off, f"Answer: {LONG}"])
    heard = hear(graph, {"task": "Where is it?"})
    assert bubbles(heard) == {graph.get_state(THREAD).values["messages"][-1].id: LONG}


def test_a_call_is_kept_with_the_arguments_that_were_sent():
    _, graph = chat(create_rewoo, ["#E1 = track[7]\n#E2 = track[#E1]", "Done."], [track])
    messages = graph.invoke({"task": "Track twice."}, THREAD)["messages"]
    assert messages[3].tool_calls[0]["args"] == {"order": "ZX-7"}


@pytest.mark.slow
def test_a_program_of_many_reads_leaves_few_messages():
    def page(number: int):
        """Read a page."""
        return f"page {number} " + "x" * 5000

    source = "```python\nprint('Total', sum(len(page(n)) for n in range(300)))\n```"
    model, graph = chat(create_program, [source, "Many.", "As I said."], [page], read_only=["page"])
    messages = graph.invoke({"task": "Count."}, THREAD)["messages"]
    assert len(messages) < 30
    assert sum(len(message.text) for message in messages) < 70_000
    graph.invoke({"task": "How many?"}, THREAD)
    assert "Total 1502590" in model.calls[-1].text


@pytest.mark.parametrize(("tokens", "keeps_all"), [(4_000, False), (200_000, True)])
def test_the_window_follows_the_context(tokens, keeps_all):
    model = ScriptedModel(["Fine."], profile={"max_input_tokens": tokens})
    talk = [kind(f"Remark {n}. " * 50) for n in range(100) for kind in (HumanMessage, AIMessage)]
    create_react(model, chat=True).invoke({"messages": [*talk, ("user", "And?")]})
    [call] = model.calls
    assert ("Remark 0." in call.text) == keeps_all
    assert "Remark 99." in call.text
    assert len(call.text) < 1.5 * tokens


def test_calls_and_results_that_lack_their_other_half_are_not_sent():
    model = ScriptedModel(["Fine."], tool_calling=True)
    orphan = ToolMessage("Lost.", tool_call_id="other")
    talk = [("user", "Hi"), tool_calls(("track", {"order": "1"})), orphan, ("user", "And?")]
    create_react(model, [track], chat=True).invoke({"messages": talk})
    assert [message.type for message in model.calls[0].messages] == ["system", "human"]


def test_every_model_is_told_the_date_after_the_part_that_is_cached(pattern):
    pattern.build(today="2030-01-31").invoke(TASK)
    for call in pattern.model.calls:
        assert call.text.count("Today is Thursday, 2030-01-31.") == 1
        assert "2030" not in call.messages[0].text


def test_the_date_is_the_real_one_by_default():
    model = ScriptedModel(["Fine."], metadata={"agentgraphs_undated": False})
    before = date.today()
    create_react(model).invoke(TASK)
    assert any(str(day) in model.calls[0].question for day in (before, date.today()))


def test_a_programs_clock_follows_the_date():
    source = "import datetime\nanswer(str(datetime.date.today()))"
    graph = create_program(ScriptedModel([]), today=date(2030, 1, 31))
    assert graph.invoke(TASK | {"saved_plan": source})["answer"] == "2030-01-31"


def test_a_date_that_cannot_be_read_is_refused():
    with pytest.raises(ConfigError, match="today must be a date"):
        create_react(today="next week")


ACTING = ["Action: ask_user[Which order?]", "Action: refund[7]", "Action: finish[Done.]"]
ASKING = {
    "adaptive": ["#E1 = ask_user[Which order?]\n#E2 = refund[#E1]", "Answer: Done."],
    "hugginggpt": ["#E1 = ask_user[Which order?]\n#E2 = refund[#E1]", "Done."],
    "rewoo": {"planner": ["#E1 = ask_user[Which order?]\n#E2 = refund[#E1]"], "solver": ["Done."]},
    "llm_compiler": {
        "planner": ['1. ask_user("Which order?")\n2. refund($1)'],
        "joiner": ["Answer: Done."],
    },
    "react": ACTING,
    "program": ["```python\nrefund(ask_user('Which order?'))\nanswer('Done.')\n```"],
    "plan_execute": {
        "planner": ["1. Refund the order."],
        "text_agent": ACTING,
        "replan": ["Answer: Done."],
    },
}


def asking(name, tools, **options):
    return factory(name)(ScriptedModel(ASKING[name]), tools, **options)


@pytest.mark.parametrize("name", ASKING)
def test_a_question_pauses_for_the_reply(name, refund):
    graph = asking(name, [refund, ask_user], checkpointer=InMemorySaver())
    [pause] = graph.invoke({"task": "Refund it."}, THREAD)["__interrupt__"]
    assert pause.value == {"type": "question", "question": "Which order?"}
    assert graph.invoke(Command(resume="7"), THREAD)["answer"] == "Done."
    assert refund.made == ["7"]


@pytest.mark.parametrize("name", ASKING)
@pytest.mark.parametrize("is_chat", [False, True])
def test_in_a_chat_or_with_no_checkpointer_the_question_is_the_answer(name, is_chat, refund):
    if is_chat:
        output = asking(name, [refund], chat=True, checkpointer=InMemorySaver()).invoke(
            TASK, THREAD
        )
    else:
        output = asking(name, [refund, ask_user]).invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == ("Which order?", "done")
    assert not refund.made


@pytest.mark.parametrize("name", ["babyagi", "lats", "reflexion"])
def test_a_question_from_deep_inside_ends_the_turn(name, refund):
    model = ScriptedModel(lambda call: "1. Refund." if call.prompt == "planner" else ACTING[0])
    output = factory(name)(model, [declare(refund, safe_to_repeat=True)], chat=True).invoke(TASK)
    assert (output["answer"], output["stop_reason"]) == ("Which order?", "done")


def decisions(kind, **rest):
    return {"decisions": [{"type": kind, **rest}]}


@pytest.mark.parametrize("by_id", [False, True])
def test_a_clients_decisions_resume_an_approval(searching, by_id):
    graph = searching.build(approve_tools=["search"], checkpointer=InMemorySaver(), chat=not by_id)
    output = graph.invoke(TASK, THREAD)
    while pauses := output.get("__interrupt__"):
        for pause in pauses:
            assert "error" not in pause.value
            assert pause.value["action_requests"][0]["args"] == pause.value["args"]
            assert pause.value["review_configs"][0]["action_name"] == "search"
        yes = decisions("approve")
        output = graph.invoke(Command(resume={p.id: yes for p in pauses} if by_id else yes), THREAD)
    assert "CODE-ALPHA" in output["answer"]


@pytest.mark.parametrize(
    ("create", "plan"),
    [
        (create_rewoo, "#E1 = refund[1]\n#E2 = refund[2]\n#E3 = refund[3]"),
        (create_program, "```python\nfor n in '123':\n    refund(n)\nanswer('Done.')\n```"),
    ],
)
def test_a_chat_is_shown_one_pause_at_a_time(create, plan, refund, hear):
    _, graph = chat(create, [plan, "Done."], [refund], approve_tools=["refund"])
    hear(graph, {"task": "Refund all."})
    asked = []
    while pauses := graph.get_state(THREAD).interrupts:
        [pause] = pauses
        asked.append(pause.value["args"]["order"])
        hear(graph, Command(resume=decisions("approve")))
        assert refund.made == asked
    assert sorted(asked) == ["1", "2", "3"]


def test_a_served_chat_that_is_paused_ends_with_a_message_that_is_not_stored(searching, hear):
    graph = searching.build(approve_tools=["search"], checkpointer=InMemorySaver(), chat=True)
    hear(graph, TASK)
    for state in (graph.get_state(SERVED), next(graph.get_state_history(SERVED))):
        last = state.values["messages"][-1]
        assert (last.type, last.text, last.tool_calls) == ("ai", ASKS_TO_SEARCH, [])
    assert graph.get_state(THREAD).values["messages"] == state.values["messages"][:-1]
    while graph.get_state(THREAD).interrupts:
        hear(graph, Command(resume=decisions("approve")))
    assert ASKS_TO_SEARCH not in str([graph.get_state(SERVED).values, searching.model.calls])


def test_a_pause_outside_a_chat_adds_no_message(refund):
    options = {"approve_tools": ["refund"], "checkpointer": InMemorySaver()}
    graph = create_rewoo(ScriptedModel(["#E1 = refund[1]"]), [refund], **options)
    assert graph.invoke(TASK, THREAD)["__interrupt__"]
    assert [message.type for message in graph.get_state(SERVED).values["messages"]] == ["human"]


@pytest.mark.parametrize("is_chat", [False, True])
def test_only_a_chat_keeps_the_states_of_nested_graphs_out_of_its_stream(is_chat):
    helper = create_react(ScriptedModel(lambda _: "Answer: 7"), name="helper")
    plan = "#E1 = helper[Which?]\n#E2 = track[#item] for each #input.orders"
    graph = create_rewoo(ScriptedModel([plan, "Done."]), [helper, track], chat=is_chat)
    given = TASK | {"inputs": {"orders": ["1", "2"]}}
    chunks = [*graph.stream(given, stream_mode=["values", "updates"], subgraphs=True)]
    nested = {mode for namespace, mode, _ in chunks if namespace}
    assert nested == ({"updates"} if is_chat else {"updates", "values"})
    assert chunks[-1][2]["results"]["E2"]["value"] == ["ZX-1", "ZX-2"]


def test_too_many_decisions_pause_again(refund):
    _, graph = chat(create_rewoo, ["#E1 = refund[1]"], [refund], approve_tools=["refund"])
    graph.invoke(TASK, THREAD)
    output = graph.invoke(Command(resume={"decisions": [{"type": "approve"}] * 2}), THREAD)
    assert "one decision" in output["__interrupt__"][0].value["error"]
    assert "one decision" in graph.get_state(SERVED).values["messages"][-1].text
    assert not refund.made


@pytest.mark.parametrize(
    ("create", "plan", "edited"),
    [
        (
            create_rewoo,
            "#E1 = refund[1]",
            {"steps": '[{"id": "E1", "tool": "refund", "args": {"order": "2"}}]'},
        ),
        (create_program, "```python\nanswer(refund('1'))\n```", {"plan": "answer(refund('2'))"}),
    ],
)
def test_a_client_edits_a_plan(create, plan, edited, refund):
    _, graph = chat(create, [plan, "Done."], [refund], review_plan=True)
    [pause] = graph.invoke(TASK, THREAD)["__interrupt__"]
    [action] = pause.value["action_requests"]
    assert action["args"].keys() == edited.keys()
    graph.invoke(Command(resume=decisions("edit", edited_action=action | {"args": edited})), THREAD)
    assert refund.made == ["2"]


def test_an_answer_is_not_streamed_before_its_guardrail(hear):
    guard = PIIMiddleware("email", apply_to_output=True)
    _, graph = chat(create_react, [f"Answer: Ask kim@example.com. {LONG}"], middleware=[guard])
    heard = "".join(message.text for message in hear(graph, TASK))
    assert heard == f"Ask [REDACTED_EMAIL]. {LONG}"


def test_an_executor_of_another_kind_gets_the_system_message():
    model = ScriptedModel(["It is done."])
    planner = ScriptedModel(["1. Do it.", "Answer: Done."])
    graph = create_plan_execute(planner, executors=create_agent(model))
    graph.invoke({"messages": [("system", "Speak French."), ("user", "Do it.")]})
    system, task = model.calls[0].messages
    assert (system.type, system.text) == ("system", "Speak French.")
    assert "French" not in task.text


def test_a_view_shows_a_chat(pattern):
    shown = io.StringIO()
    output = watch(pattern.build(chat=True), TASK, file=shown)
    assert output["answer"].splitlines()[0] in shown.getvalue()


def test_evidence_chars_also_caps_the_results_of_earlier_turns():
    model = ScriptedModel(["Done."])
    call = AIMessage("", tool_calls=[{"id": "1", "name": "dump", "args": {}}])
    talk = [("user", "Dump it."), call, ToolMessage("~" * 9000, tool_call_id="1"), ("user", "And?")]
    create_react(model, chat=True, evidence_chars=1000).invoke({"messages": talk})
    assert model.calls[0].text.count("~") == 1000
