from dataclasses import replace

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_plan_execute, create_program, create_react, create_rewoo, declare
from agentgraphs.core.model.citations import CITE_NOTICE
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import COMMON, task_for

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}
FOUND = {"title": "Codes", "source": "codes.txt", "text": "It is CODE-ALPHA."}
CITING = "CODE-ALPHA [source: codes.txt] [source: invented.txt:4]"
CHECKED = "CODE-ALPHA [source: codes.txt]"


@tool
def search(query: str):
    """Find a code."""
    return [FOUND]


def citing(reply, shown="codes.txt"):
    """It cites only if it is asked to, and is shown the source."""

    def answer(call):
        text = reply(call) if callable(reply) else reply
        can_cite = CITE_NOTICE in call.text and shown in call.text and isinstance(text, str)
        return text.replace("CODE-ALPHA", CITING) if can_cite else text

    return answer


def test_the_answer_cites_only_what_was_retrieved(searching):
    if searching.name in ("storm", "program"):
        pytest.skip("It has a test of its own.")
    script = {name: citing(reply) for name, reply in (COMMON | searching.case.script).items()}
    searching.model = replace(searching.case, script=script).model()
    output = searching.build(cite=True).invoke(TASK)
    assert CHECKED in output["answer"]
    assert "invented" not in output["answer"] + output["messages"][-1].text
    assert output["citations"] == [FOUND]


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_follow_up_cites_what_an_earlier_turn_of_its_thread_retrieved(searching, is_chat):
    if searching.name == "storm":
        pytest.skip("Each article has its own research and references.")
    saver = InMemorySaver()
    thread, other = ({"configurable": {"thread_id": name}} for name in "12")
    searching.build(cite=True, chat=is_chat, checkpointer=saver).invoke(TASK, thread)

    @tool("search")
    def no_passages(query: str):
        """Find a code."""
        return "It is CODE-ALPHA."

    script = {name: citing(r, shown="") for name, r in (COMMON | searching.case.script).items()}
    if searching.name == "program":
        script["planner"] = lambda _: CITING
    if searching.name == "reflexion":  # Its judge would pass a guess, on seeing the earlier answer.
        script["text_agent"] = lambda _: f"Answer: {CITING}"
    searching.model = replace(searching.case, script=script).model()
    searching.search = declare(no_passages, read_only=True)
    graph = searching.build(cite=True, chat=is_chat, checkpointer=saver)
    for _ in range(2):
        output = graph.invoke(TASK, thread)
        assert CHECKED in output["answer"] and "invented" not in output["answer"]
        assert output["citations"] == [FOUND]
    output = graph.invoke(TASK, other)
    assert "[source:" not in output["answer"] and output["citations"] == []


def test_nothing_changes_unless_asked(pattern):
    assert "citations" not in pattern.build().invoke(TASK)
    assert not any(CITE_NOTICE in call.text for call in pattern.model.calls)


@pytest.mark.parametrize("pattern", ["storm"], indirect=True)
def test_storm_keeps_its_own_references(pattern):
    plain, cited = pattern.build().invoke(TASK), pattern.build(cite=True).invoke(TASK)
    assert (cited["answer"], cited["references"]) == (plain["answer"], plain["references"])
    assert cited["citations"] == [FOUND]


def test_a_program_cites_what_no_model_saw():
    source = 'hit = search("alpha")[0]\nanswer(f"A [source: {hit[\'source\']}] [source: b.md:1]")'
    model = ScriptedModel({"planner": f"```python\n{source}\n```"})
    output = create_program(model, [search], cite=True).invoke(TASK)
    assert (output["answer"], output["citations"]) == ("A [source: codes.txt]", [FOUND])


def test_a_search_two_graphs_down_is_cited_after_a_pause_and_next_turn():
    sent = []

    def send(text: str):
        """Send a text."""
        sent.append(text)

    def rewoo(plan, tools, answer="Answer: CODE-ALPHA", **options):
        return create_rewoo(
            ScriptedModel({"planner": plan, "solver": lambda _: answer}), tools, **options
        )

    inner = rewoo("#E1 = search[alpha]", [search], name="inner")
    middle = rewoo("#E1 = inner[alpha]", [inner], name="middle")
    graph = rewoo(
        ["#E1 = middle[alpha]\n#E2 = send[#E1]", "#E1 = llm[Hello]"],
        [middle, send],
        f"Answer: {CITING}",
        cite=True,
        approve_tools=["send"],
        checkpointer=InMemorySaver(),
        models={"worker": ScriptedModel({"worker": "Hello"})},
    )
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke(TASK, config)
    output = graph.invoke(Command(resume={"type": "approve"}), config)
    assert (output["answer"], output["citations"], sent) == (CHECKED, [FOUND], ["CODE-ALPHA"])
    output = graph.invoke(TASK, config)
    assert (output["answer"], output["citations"]) == (CHECKED, [FOUND])


@pytest.mark.parametrize("pattern", ["plan_execute"], indirect=True)
def test_the_callers_executor_needs_no_option(pattern):
    script = {name: citing(reply) for name, reply in pattern.case.script.items()}
    executor = create_react(pattern.model, [search])
    model = replace(pattern.case, script=script).model()
    output = create_plan_execute(model, executors=executor, cite=True).invoke(TASK)
    assert output["citations"] == [FOUND]


def test_a_chat_client_never_hears_an_unchecked_citation(searching):
    if searching.name in ("storm", "program"):
        pytest.skip("Its answer is put together afterwards.")
    script = {name: citing(reply) for name, reply in (COMMON | searching.case.script).items()}
    searching.model = replace(searching.case, script=script).model()
    events = searching.build(cite=True, chat=True).stream(TASK, stream_mode="messages")
    heard = "".join(message.text for message, _ in events if message.type != "tool")
    assert heard.count(CHECKED) == 1 and "invented" not in heard
