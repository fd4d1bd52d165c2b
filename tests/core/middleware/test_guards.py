"""A guard that stops a call under `create_agent` stops it however the call was written."""

import asyncio
import copy
import itertools

import pytest
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from agentgraphs import ConfigError, create_program, create_react, create_rewoo
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.core.middleware.test_hooks import Selector

pytestmark = pytest.mark.sample(2)

THREAD = {"configurable": {"thread_id": "1"}}
APPROVE = Command(resume={"type": "approve"})
TASK = {"task": "Refund, then mail."}
SOURCE = "refund(amount=900)\nmail(text='Hi')\nanswer('Done.')"
STEPS = "#E1 = refund[900]\n#E2 = mail[Hi]"
SAVED_STEPS = [
    {"id": "E1", "tool": "refund", "args": {"amount": 900}},
    {"id": "E2", "tool": "mail", "args": {"text": "Hi"}},
]
NATIVE = tool_calls(("refund", {"amount": 900}), ("mail", {"text": "Hi"}))
WAYS = {
    "native": ("react", {"agent": NATIVE}, {}),
    "text": ("react", {"text_agent": "Action: refund[900]"}, {}),
    "steps": ("rewoo", {"planner": STEPS}, {}),
    "streamed": ("llm_compiler", {"planner": '1. refund(900)\n2. mail("Hi")'}, {}),
    "program": ("program", {"planner": f"```python\n{SOURCE}\n```"}, {}),
    "executor": ("plan_execute", {"planner": "1. Do it.", "agent": NATIVE}, {}),
    "saved steps": ("rewoo", {}, {"saved_plan": SAVED_STEPS}),
    "saved program": ("program", {}, {"saved_plan": SOURCE}),
}


class Shop:
    def __init__(self):
        self.made = []

        def refund(amount: int):
            """Refund."""
            self.made.append(amount)
            return "Refunded."

        def mail(text: str):
            """Mail."""
            self.made.append(text)
            return "Sent."

        self.tools = [refund, mail]

    def build(self, way, *middleware, **options):
        """A graph whose model asks for the calls once, and the input that runs it."""
        name, first_replies, given = WAYS[way]
        replies = copy.deepcopy(first_replies)  # Some guards change a reply in place.
        self.model = ScriptedModel(
            lambda call: replies.pop(call.prompt, "Answer: Done."), tool_calling="agent" in replies
        )
        graph = factory(name)(self.model, self.tools, middleware=middleware, **options)
        return graph, TASK | given

    def run(self, way, *middleware):
        graph, given = self.build(way, *middleware)
        return graph.invoke(given)


@pytest.fixture
def shop():
    return Shop()


def gated(*names):
    return {"approve_tools": names, "checkpointer": InMemorySaver()}


def on_large_refund(react):
    @lc.after_model
    def guard(state, runtime):
        reply = state["messages"][-1]
        for call in reply.tool_calls:
            if call["name"] == "refund" and call["args"]["amount"] > 500:
                return react(reply, call)
        return None

    return guard


def hiding(name, when=lambda request: True):
    @lc.wrap_model_call
    def hide(request, handler):
        kept = [tool for tool in request.tools if tool.name != name or not when(request)]
        return handler(request.override(tools=kept))

    return hide


def answered(reply, call):
    return {"messages": [ToolMessage("Too much.", tool_call_id=call["id"])]}


def removed(reply, call):
    return {"messages": [AIMessage("Too much.", id=reply.id)]}


def removed_in_place(reply, call):
    reply.content, reply.tool_calls = "Too much.", []


def replaced(reply, call):
    return {"messages": [RemoveMessage(reply.id), AIMessage("Too much.")]}


def capped(reply, call):
    call["args"]["amount"] = 500
    return {"messages": [reply]}


@pytest.mark.parametrize("way", WAYS)
def test_calls_that_a_guard_lets_through_are_seen_once_and_made(shop, way):
    seen = []
    watch = lc.after_model(lambda state, _: seen.extend(state["messages"][-1].tool_calls))
    shop.run(way, watch, hiding("other"))
    assert [value for call in seen for value in call["args"].values()] == shop.made
    assert shop.made == ([900] if way == "text" else [900, "Hi"])


@pytest.mark.parametrize("way", WAYS)
def test_a_guard_that_raises_ends_the_run(shop, way):
    def refuse(reply, call):
        raise PermissionError("Too much.")

    with pytest.raises(PermissionError, match="Too much"):
        shop.run(way, on_large_refund(refuse))
    assert shop.made == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("veto", [answered, removed, removed_in_place, replaced])
def test_a_vetoed_write_is_not_made_and_neither_is_the_next(shop, way, veto):
    output = shop.run(way, on_large_refund(veto))
    assert shop.made == []
    assert "Too much." in output["answer"] + "".join(call.text for call in shop.model.calls)


@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_tool_cannot_be_called(shop, way):
    output = shop.run(way, hiding("refund"))
    assert shop.made == []
    assert [(one["tool"], one["status"]) for one in output["changes"]] == [("refund", "failed")]


@pytest.mark.parametrize("way", [way for way in WAYS if way != "text"])
def test_a_tool_stays_hidden_after_a_pause(shop, way):
    is_paused = False
    graph, given = shop.build(way, hiding("mail", lambda _: not is_paused), **gated("refund"))
    is_paused = bool(graph.invoke(given, THREAD)["__interrupt__"])
    graph.invoke(APPROVE, THREAD)
    assert shop.made == [900]


@pytest.mark.parametrize("way", WAYS)
def test_a_person_is_asked_about_the_call_as_the_guard_changed_it(shop, way):
    amounts = itertools.count(100)  # It would give another amount if it ran again on resume.
    drifting = on_large_refund(lambda reply, call: call["args"].update(amount=next(amounts)))
    graph, given = shop.build(way, drifting, **gated("refund"))
    [pause] = graph.invoke(given, THREAD)["__interrupt__"]
    output = graph.invoke(APPROVE, THREAD)
    assert pause.value["args"] == output["changes"][0]["args"] == {"amount": 100}
    assert shop.made == ([100] if way == "text" else [100, "Hi"])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("edit", [("refund", {"amount": 901}), ("mail", {"text": "Hi"})])
def test_a_persons_edit_does_not_get_past_the_guards(shop, way, edit):
    only_900 = on_large_refund(lambda r, c: answered(r, c) if c["args"]["amount"] > 900 else None)
    graph, given = shop.build(way, only_900, hiding("mail"), **gated("refund"))
    graph.invoke(given, THREAD)
    action = dict(zip(("name", "args"), edit, strict=True))
    graph.invoke(Command(resume={"type": "edit", "edited_action": action}), THREAD)
    assert shop.made == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_guard_that_pauses_decides_on_the_call_that_it_showed(shop, way, is_allowed):
    asks = on_large_refund(lambda r, c: None if interrupt(c["args"]) == "yes" else answered(r, c))
    graph, given = shop.build(way, asks, checkpointer=InMemorySaver())
    assert graph.invoke(given, THREAD)["__interrupt__"][0].value == {"amount": 900}
    output = graph.invoke(Command(resume="yes" if is_allowed else "no"), THREAD)
    assert "__interrupt__" not in output
    assert shop.made[:1] == ([900] if is_allowed else [])


def test_a_guard_can_pause_on_a_call_that_it_let_through_before(shop):
    @lc.after_model
    def ask_about_a_second(state, runtime):
        if sum(bool(getattr(message, "tool_calls", ())) for message in state["messages"]) > 1:
            interrupt("Again?")

    model = ScriptedModel(lambda _: tool_calls(("refund", {"amount": 9})), tool_calling=True)
    options = {"middleware": [ask_about_a_second], "checkpointer": InMemorySaver()}
    assert "__interrupt__" in create_react(model, shop.tools, **options).invoke(TASK, THREAD)
    assert shop.made == [9]


def test_a_guard_cannot_pause_on_a_reply_that_would_be_written_again(shop):
    asks = lc.after_model(lambda state, runtime: interrupt("Is this plan right?"))
    graph, given = shop.build("steps", asks, checkpointer=InMemorySaver())
    with pytest.raises(ConfigError, match="review_plan"):
        graph.invoke(given, THREAD)


def test_a_changed_call_is_made_as_changed(shop):
    output = shop.run("program", on_large_refund(capped))
    assert (shop.made, output["results"]["E1"]["args"]) == ([500, "Hi"], {"amount": 500})


def test_a_guard_cannot_add_a_call_to_a_plan(shop):
    doubled = on_large_refund(lambda reply, call: reply.tool_calls.append(call | {"id": "2"}))
    with pytest.raises(ConfigError, match="not add one"):
        shop.run("steps", doubled)
    assert shop.made == []


def test_a_program_can_catch_a_veto(shop):
    source = (
        "try:\n    refund(amount=900)\nexcept PermissionError as error:\n    answer(str(error))"
    )
    graph, _ = shop.build("saved program", on_large_refund(answered))
    assert graph.invoke(TASK | {"saved_plan": source})["answer"] == "Too much."


RECIPE = """\
# agentgraphs recipe 1
def refund_it(amount: int) -> str:
    "Refund an amount."
    return refund(amount=amount)
"""


def test_a_recipe_is_guarded(shop, tmp_path):
    (tmp_path / "refund_it.py").write_text(RECIPE)
    for guard in (hiding("other"), hiding("refund"), on_large_refund(answered)):
        graph = create_program(ScriptedModel([]), shop.tools, recipes=tmp_path, middleware=[guard])
        graph.invoke(TASK | {"recipe": "refund_it", "inputs": {"amount": 900}})
    assert shop.made == [900]


def test_a_saved_plan_is_stopped_by_hooks_that_would_keep_the_model_from_being_asked(shop):
    @lc.before_model
    def refuse(state, runtime):
        raise PermissionError("Not you.")

    with pytest.raises(PermissionError):
        shop.run("saved steps", refuse)
    shop.run("saved steps", lc.wrap_model_call(lambda request, handler: AIMessage("Not you.")))
    assert shop.made == []


def test_a_tool_that_was_hidden_in_one_turn_can_be_called_in_the_next(shop):
    guard = hiding("refund", lambda request: request.runtime.context == "guest")
    graph, given = shop.build("saved steps", guard, checkpointer=InMemorySaver())
    graph.invoke(given, THREAD, context="guest")
    output = graph.invoke(given, THREAD, context="clerk")
    assert shop.made == [900, "Hi"]
    assert not any(key.startswith("_") for key in output)


def test_a_guard_knows_a_tool_by_its_own_name(shop):
    tool = StructuredTool.from_function(shop.tools[0], name="shop.refund")
    model = ScriptedModel([tool_calls(("shop_refund", {"amount": 9})), "Done."], tool_calling=True)
    seen = []
    watch = lc.after_model(lambda state, _: seen.extend(state["messages"][-1].tool_calls))
    create_react(model, [tool], middleware=[watch]).invoke(TASK)
    assert ([call["name"] for call in seen], shop.made) == (["shop.refund"], [9])


class Counted(lc.AgentState):
    count: int


@lc.after_model(state_schema=Counted)
def two_by_state(state, runtime):
    for call in state["messages"][-1].tool_calls:
        count = state.get("count", 0) + 1
        return {"count": count} if count <= 2 else answered(None, call)
    return None


@lc.after_model
def two_by_messages(state, runtime):
    calls = [call for message in state["messages"] for call in getattr(message, "tool_calls", ())]
    if state["messages"][-1].tool_calls and len(calls) > 2:
        return answered(None, calls[-1])
    return None


LOOP = """\
for n in range(6):
    try:
        refund(amount=n)
    except PermissionError:
        pass
"""
EACH = [{"id": "E1", "tool": "refund", "args": {"amount": "#item"}, "each": "#input.all"}]


@pytest.mark.parametrize("guard", [two_by_state, two_by_messages])
@pytest.mark.parametrize(
    ("create", "plan"), [(create_program, LOOP), (create_rewoo, EACH)], ids=["loop", "each"]
)
@pytest.mark.parametrize("kind", ["read", "write", "gated"])
def test_a_guard_that_counts_misses_no_call(shop, guard, create, plan, kind):
    options = {"read": {"read_only": True}, "write": {}, "gated": gated("refund")}[kind]
    graph = create(ScriptedModel(lambda _: "Done."), shop.tools, middleware=[guard], **options)
    given = TASK | {"saved_plan": plan, "inputs": {"all": list(range(6))}}
    while "__interrupt__" in asyncio.run(graph.ainvoke(given, THREAD)):
        given = APPROVE
    assert len(shop.made) == 2


def test_a_guard_sees_the_results_of_earlier_calls(shop):
    seen = []
    shop.run("saved program", lc.after_model(lambda state, _: seen.append(state["messages"])))
    assert [(m.type, m.text) for m in seen[1]] == [
        ("human", TASK["task"]),
        ("ai", ""),
        ("tool", "Refunded."),
        ("ai", ""),
    ]


def test_a_gated_item_is_judged_only_once_the_one_before_it_has_ended(shop):
    made_by_then = []

    @lc.after_model
    def watch(state, runtime):
        made_by_then.extend(len(shop.made) for _ in state["messages"][-1].tool_calls)

    graph, _ = shop.build("saved steps", watch, **gated("refund"))
    given = TASK | {"saved_plan": EACH, "inputs": {"all": [1, 2, 3]}}
    while "__interrupt__" in graph.invoke(given, THREAD):
        given = APPROVE
    assert made_by_then == [0, 1, 2]


def test_a_read_in_a_streamed_plan_cannot_use_a_tool_that_was_not_selected(shop):
    select = lc.LLMToolSelectorMiddleware(model=Selector(lambda _: '{"tools": ["mail"]}'))
    graph, given = shop.build("streamed", select, read_only=True)
    graph.invoke(given)
    assert shop.made == ["Hi"]
