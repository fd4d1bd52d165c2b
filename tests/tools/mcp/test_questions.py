"""A server's question is our question, and the work that it did before asking is not repeated."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agentgraphs import ProgramMiddleware, create_program, create_react, create_rewoo, mcp_tools
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.server
THREAD = {"configurable": {"thread_id": "1"}}
CLOSE = {"task": "Close A.", "saved_plan": "answer(close('A'))"}
QUESTION = "The MCP server 'bank' asks: Close A? (yes or no)"


def program(tools, saver=None, **options):
    model, saver = ScriptedModel(lambda _: "Stop."), saver or InMemorySaver()
    return create_program(model, list(tools.values()), checkpointer=saver, **options)


def pause_in(output):
    [pause] = output["__interrupt__"]
    return pause.value


def statuses(output):
    return [change["status"] for change in output["changes"]]


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize("factory", [create_program, create_react, create_rewoo, create_agent])
def test_the_call_goes_on_from_the_question(bank, tools, factory, how):
    first = {
        create_program: "```python\nanswer(close('A'))\n```",
        create_rewoo: "#E1 = close[A]",
    }.get(factory)
    script = [first or tool_calls(("close", {"name": "A"})), "Closed."]
    model = ScriptedModel(script, tool_calling=not first)
    graph = factory(model, list(tools.values()), checkpointer=InMemorySaver())

    def send(value):
        output = getattr(graph, how)(value, THREAD)
        return output if how == "invoke" else asyncio.run(output)

    pause = pause_in(send({"messages": [("user", "Close A.")]}))
    assert (pause["type"], pause["question"]) == ("question", QUESTION)
    assert pause["review_configs"][0]["allowed_decisions"] == ["approve", "reject", "respond"]
    assert "not of type 'boolean'" in pause_in(send(Command(resume="perhaps")))["error"]
    output = send(Command(resume={"decisions": [{"type": "approve"}]}))
    assert output["messages"][-1].text == "Closed."
    assert bank.done() == ["froze A", "closed A"]
    assert factory is create_agent or statuses(output) == ["ok"]


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_program_inside_create_agent_goes_on_too(bank, tools, how):
    code = "pay(account()['owner'])\nprint(close('A'))\npay('Cy')"
    model = ScriptedModel([tool_calls(("run_python", {"code": code})), "Done."], tool_calling=True)
    options = {"middleware": [ProgramMiddleware()], "checkpointer": InMemorySaver()}
    agent, outputs = create_agent(model, list(tools.values()), **options), []
    for given in [{"messages": [("user", "Close A.")]}, Command(resume="yes")]:
        output = getattr(agent, how)(given, THREAD)
        outputs.append(output if how == "invoke" else asyncio.run(output))
    assert pause_in(outputs[0])["question"] == QUESTION
    assert bank.done() == ["paid Ada", "froze A", "closed A", "paid Cy"]


def test_a_form_is_asked_field_by_field_after_an_approval(bank, tools):
    graph = program(tools, approve_tools=["transfer"])
    output = graph.invoke({"task": "Send.", "saved_plan": "answer(transfer())"}, THREAD)
    asked = []
    for reply in [{"type": "approve"}, "0", "250", "", "yes"]:
        asked.append(pause_in(output).get("question", "").partition("asks: ")[2])
        output = graph.invoke(Command(resume=reply), THREAD)
    assert asked[1:] == [
        "How much?\ncents (a whole number)",
        "How much?\ncents (a whole number)",
        "How much?\nspeed (one of slow, fast; empty for slow)",
        "Sure? (yes or no)",
    ]
    assert (output["answer"], bank.done()) == ("Sent.", ["began", "sent 250 slow"])


@pytest.mark.parametrize("reply", ["no", {"type": "reject"}])
def test_no_write_follows_a_declined_question(bank, tools, reply):
    graph = program(tools)
    graph.invoke(CLOSE | {"saved_plan": "close('A')\npay('Bo')"}, THREAD)
    [change] = graph.invoke(Command(resume=reply), THREAD)["changes"]
    assert "declined" in change["error"] and "Kept open." in change["error"]
    assert bank.done() == ["froze A"]


def test_a_read_may_ask(bank, tools):
    graph = program(tools, read_only=["close"])
    assert pause_in(graph.invoke(CLOSE, THREAD))["question"] == QUESTION
    assert graph.invoke(Command(resume="yes"), THREAD)["answer"] == "Closed."


def test_with_no_checkpointer_the_question_is_the_answer(bank, tools):
    output = create_program(ScriptedModel([]), list(tools.values())).invoke(CLOSE)
    assert output["answer"] == "The MCP server 'bank' asks: Close A?"
    assert (statuses(output), bank.done()) == (["unknown"], ["froze A"])
    assert "only a run with a checkpointer" in tools["close"].invoke({"name": "B"})


def test_a_rewind_to_the_pause_repeats_nothing(bank, tools):
    graph = program(tools)
    graph.invoke(CLOSE, THREAD)
    assert pause_in(graph.invoke(None, graph.get_state(THREAD).config))["question"] == QUESTION
    assert graph.invoke(Command(resume="yes"), THREAD)["answer"] == "Closed."
    assert bank.done() == ["froze A", "closed A"]


@pytest.mark.parametrize("bank", ["http", "http old"], indirect=True)
def test_another_worker_goes_on_or_says_that_it_cannot(bank, tools, tmp_path):
    others = {tool.name: tool for tool in mcp_tools({"bank": bank.settings})}
    for own, given in [(tools, CLOSE), (others, Command(resume="yes"))]:
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            output = program(own, saver).invoke(given, THREAD)
    expected = (["unknown"], ["froze A"]) if bank.is_old else (["ok"], ["froze A", "closed A"])
    assert (statuses(output), bank.done()) == expected


def test_a_question_never_reaches_another_thread(bank, tools):
    graph, names = program(tools), "ABCDEF"

    def start(name):
        task = CLOSE | {"saved_plan": f"answer(close({name!r}))"}
        return graph.invoke(task, {"configurable": {"thread_id": name}})

    with ThreadPoolExecutor(len(names)) as pool:
        outputs = dict(zip(names, pool.map(start, names), strict=True))
    for name, output in outputs.items():
        if "__interrupt__" in output:
            assert f"Close {name}?" in pause_in(output)["question"]
        else:  # Only there can a question not be matched to its call.
            assert bank.is_old and not bank.is_http
            assert "cannot tell which call" in output["changes"][0]["error"]
