"""More tools than a prompt should describe: the brief list, the shortlist and the look-ups."""

import asyncio
import json
from itertools import pairwise

import pytest
from langchain.agents.middleware import PIIMiddleware, wrap_model_call
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program, learn, replay
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.program.functions import Functions
from agentgraphs.testing import ScriptedModel
from tests.program.shop import code

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
REFUND = "refund(order_id: str, cents: int)\n  Pay back the money for an order."
TERMS = "You need a token with the right scope. Ask admin@example.com for one, and keep it safe."


def refund(order_id: str, cents: int):
    """Pay back the money for an order."""
    return "refunded"


def launch(rocket: str):
    """Send a spacecraft into orbit."""


def fillers(count, shared=""):
    def filler(n):
        level = {"type": "integer", "description": f"How far to turn dial {n}. " * 3}
        return StructuredTool(
            name=f"adjust_machine_dial_{n}",
            description=f"Adjusts dial {n} of the machine. {shared}",
            args_schema={"type": "object", "properties": {"level": level}},
            func=lambda **_: None,
        )

    return [*map(filler, range(count))]


MANY = [*fillers(298), refund, launch]


def agent(*programs, tools=MANY, **options):
    model = ScriptedModel([code(source) for source in programs])
    return create_program(model, tools, **options), model


@wrap_model_call
def hide_launch(request, handler):
    return handler(request.override(tools=[t for t in request.tools if t.name != "launch"]))


def test_few_tools_are_described_in_full_and_a_program_may_use_the_names_of_the_look_ups():
    tools = [*fillers(20, TERMS), refund]
    graph, model = agent("def search_tools():\n    return 1\nanswer(search_tools())", tools=tools)
    assert graph.invoke({"task": "Pay back the order."})["answer"] == "1"
    system, task = model.calls[0].messages
    assert system.text.endswith(Functions(make_toolbox(tools), (), can_ask=True).listing())
    assert task.text == "Pay back the order."


def test_shared_text_is_shown_once_and_then_every_tool_may_fit():
    graph, model = agent("answer(1)", tools=fillers(40, f"{TERMS} " * 15))
    graph.invoke({"task": "Turn a dial."})
    system, task = model.calls[0].messages
    assert system.text.count(TERMS) == 15
    assert system.text.count("of the machine. [note 1] level: How far") == 40
    assert task.text == "Turn a dial."


@pytest.mark.parametrize(("count", "is_listed"), [(298, True), (1_000, False)])
def test_the_first_prompt_is_short_and_its_system_text_suits_any_task(count, is_listed):
    graph, model = agent("answer(1)", "answer(2)", tools=[*fillers(count), refund, launch])
    graph.invoke({"task": "Pay back the order, and adjust the machine."})
    graph.invoke({"task": "Reach orbit."})
    first, second = model.calls
    assert len(first.text) < 20_000
    assert first.messages[0].text == second.messages[0].text
    assert ("\nrefund(" in first.messages[0].text) == is_listed
    assert REFUND in first.question
    assert REFUND not in second.text


@pytest.mark.parametrize("middleware", [[], [hide_launch]])
def test_a_thread_only_grows_and_shortlists_a_tool_once(middleware):
    programs = "search_tools('dial')", "refund(1, 2, *[3])", "answer(1)", "answer(2)"
    graph, model = agent(*programs, checkpointer=InMemorySaver(), middleware=middleware)
    for text in ("Pay back the order for the spacecraft.", "Pay back another order."):
        graph.invoke({"messages": [("user", text)]}, THREAD)
    assert all(after.text.startswith(before.text) for before, after in pairwise(model.calls))
    assert REFUND in model.calls[0].question
    assert REFUND not in model.calls[-1].question


def test_a_program_searches_and_asks_for_details():
    look = "print(search_tools('paying money'))\nprint(describe_tools(['launch', 'lanch']))"
    graph, model = agent(look, "answer(refund('A1', 5))")
    output = asyncio.run(graph.ainvoke({"task": "Do it."}))
    report = model.calls[1].question
    assert REFUND in report
    assert "into orbit.\nThere is no function lanch. Did you mean launch?" in report
    assert (output["answer"], output["usage"]["tool_calls"]) == ("refunded", 1)


@pytest.mark.parametrize(
    "wrong",
    ["refund(order='A1')", "x = refund(\n**{'order': 'A1'})", "refund('A1', 'a' + 'll')"],
    ids=["in the check", "when it is bound", "when it is made"],
)
def test_a_wrong_call_gets_the_signature_back(wrong):
    long = StructuredTool.from_function(refund, description=f"{'Pay back. ' * 200}The end.")
    graph, model = agent(wrong, "answer(1)", tools=[*MANY[:-2], long])
    graph.invoke({"task": "Do it."})
    assert f"refund(order_id: str, cents: int)\n  {long.description}" in model.calls[1].question


def test_a_hidden_tool_is_not_listed_found_or_described():
    look = "print(search_tools('spacecraft money'), describe_tools('launch'))"
    programs = look, "launch(1, 2)", "launch('a')", "answer(1)"
    graph, model = agent(*programs, middleware=[hide_launch])
    graph.invoke({"task": "Pay back the order for the spacecraft."})
    assert "\nlaunch(" not in model.calls[0].text
    assert REFUND in model.calls[0].question
    assert REFUND in model.calls[1].question
    assert not any("orbit" in call.text for call in model.calls)
    saved = graph.invoke({"task": "Look.", "saved_plan": "answer(search_tools('orbit money'))"})
    assert saved["answer"] == REFUND


def test_a_note_that_only_hidden_tools_use_is_hidden_too():
    @wrap_model_call
    def only_refund(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name == "refund"]))

    tools = [*fillers(40, f"{TERMS} " * 15), refund]
    graph, model = agent("answer(1)", tools=tools, middleware=[only_refund])
    graph.invoke({"task": "Do it."})
    assert model.calls[0].messages[0].text.rstrip().endswith(f"exist already:\n{REFUND}")


def test_middleware_does_not_take_the_shortlist_for_the_users_words():
    guard = PIIMiddleware("email", strategy="block")
    graph, model = agent("answer(1)", tools=fillers(300, TERMS), middleware=[guard])
    graph.invoke({"task": "Turn a dial."})
    assert TERMS in model.calls[0].question


def test_the_users_tool_keeps_its_name():
    def search_tools(query: str):
        """Search the hardware shop."""
        return "a hammer"

    source = "answer(search_tools('money') + search_tools_('money'))"
    graph, model = agent(source, tools=[*MANY, search_tools])
    output = graph.invoke({"task": "Do it."})
    assert output["answer"] == f"a hammer{REFUND}"
    assert "- search_tools_(query)" in model.calls[0].text
    replay(output).assert_same()


def test_look_ups_work_in_a_rehearsal_after_a_resume_and_in_a_replay():
    source = (
        "refund(search_tools('orbit')[:6], 1)\n"
        "refund(describe_tools(['refund'])[:6], 2)\n"
        "answer(search_tools('money'))"
    )
    options = {"checkpointer": InMemorySaver(), "review_changes": True}
    paused = agent(source, **options)[0].invoke({"task": "Do it."}, THREAD)
    changes = paused["__interrupt__"][0].value["changes"]
    assert [change["args"]["order_id"] for change in changes] == ["launch", "refund"]
    output = agent(**options)[0].invoke(Command(resume={"type": "approve"}), THREAD)
    assert (output["answer"], len(output["changes"])) == (REFUND, 2)
    replay(json.loads(json.dumps(output, default=dict))).assert_same()
    dry = agent()[0].invoke({"task": "Do it.", "saved_plan": source, "dry_run": True})
    replay(dry).assert_same()


def test_the_planner_sees_a_look_up_beside_untrusted_tools():
    graph, model = agent("print(search_tools('money'))", "answer(1)", untrusted=["launch"])
    graph.invoke({"task": "Do it."})
    assert REFUND in model.calls[1].question


def test_a_recipe_is_learned_from_a_run_that_looked_up_its_tool(tmp_path):
    graph, _ = agent("print(search_tools('money'))", "refund('A1', 5)\nanswer('Done.')")
    output = graph.invoke({"task": "Pay back 5 cents for order A1."})
    recipe = (
        'def pay_back(order_id: str, cents: int) -> str:\n    """Pay back cents for an order."""\n'
        "    refund(order_id, cents)\n    return 'Done.'\n\npay_back(order_id='A1', cents=5)"
    )
    learner = ScriptedModel([code(recipe)])
    assert learn(output, learner, into=tmp_path).exists()
    assert REFUND in learner.calls[0].text
    assert "dial" not in learner.calls[0].text


def test_a_saved_program_keeps_a_function_that_is_named_like_a_look_up():
    source = "def search_tools(words):\n    return 'mine'\nanswer(search_tools('dial'))"
    graph = create_program(ScriptedModel([]), fillers(300))
    assert graph.invoke({"task": "Search.", "saved_plan": source})["answer"] == "mine"
