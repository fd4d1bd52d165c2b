"""A model sees as much of a result as its context holds, and what it saw cut is flagged."""

import re

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import create_program, create_rewoo
from agentgraphs.core.prompt.evidence import CUT_NOTICE
from agentgraphs.display import watch, write_report
from agentgraphs.display.wording import SEEN_CUT
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "What do the invoices come to?"}
AMOUNTS = [*[7] * 1_020, 15]  # 7,155 in all, in some 150,000 characters.
PLAN = "#E1 = invoices[]\n#E2 = currency[]"
PROGRAM = "```python\nprint(invoices())\n```"


@tool
def invoices():
    """List the invoices."""
    return [{"memo": "m" * 120, "amount": amount} for amount in AMOUNTS]


@tool
def currency():
    """Name the currency."""
    return "EUR"


def add_up(call):
    """A model that makes no mistake with what it is shown."""
    return f"Answer: {sum(map(int, re.findall(r'amount.: ([0-9]+)}', call.text)))}"


SCRIPTS = {
    "solver": ("rewoo", [PLAN, add_up]),
    "worker": ("rewoo", [f"{PLAN}\n#E3 = llm[Add these up. #E1]", add_up, add_up]),
    "joiner": ("llm_compiler", [PLAN, add_up]),
    "checker": ("adaptive", [PLAN, add_up]),
    "text_agent": ("react", ["Action: invoices[]", "Action: currency[]", add_up]),
    "replan": ("program", [PROGRAM, add_up]),
}


def build(reader="solver", tokens=None, **options):
    name, script = SCRIPTS[reader]
    model = ScriptedModel(script, profile={"max_input_tokens": tokens} if tokens else {})
    return factory(name)(model, [invoices, currency], **options), model


def flagged(output):
    return [key for key, result in output["results"].items() if "truncated" in result]


@pytest.mark.parametrize("reader", SCRIPTS)
@pytest.mark.parametrize("room", [{"tokens": 1_000_000}, {"evidence_chars": 400_000}])
def test_with_room_the_total_is_right(reader, room):
    graph, model = build(reader, **room)
    output = graph.invoke(TASK)
    assert output["answer"].endswith("7155")
    assert not flagged(output)
    assert not any(CUT_NOTICE in call.text for call in model.calls)


@pytest.mark.parametrize("reader", SCRIPTS)
@pytest.mark.parametrize(
    ("room", "most"), [({}, 60_000), ({"tokens": 1_000_000, "evidence_chars": 5_000}, 5_000)]
)
def test_without_room_the_model_is_told_and_the_result_is_flagged(reader, room, most, invoke):
    graph, model = build(reader, **room)
    output = invoke(graph, TASK)
    question = next(call for call in reversed(model.calls) if call.prompt == reader).text
    assert CUT_NOTICE in question
    assert most // 2 < len(question) < most + 2_500
    assert flagged(output) == ([] if reader == "replan" else ["E1"])  # A program shows no result.
    assert len(output["results"]["E1"]["value"]) == len(AMOUNTS)


def test_a_result_that_only_the_worker_saw_cut_is_flagged():
    worker = ScriptedModel([add_up])
    model = ScriptedModel(
        [f"{PLAN}\n#E3 = llm[Add up #E1 in #E2]", add_up], profile={"max_input_tokens": 1_000_000}
    )
    output = create_rewoo(model, [invoices, currency], models={"worker": worker}).invoke(TASK)
    assert flagged(output) == ["E1"]


def test_a_result_that_no_model_saw_is_not_flagged():
    model = ScriptedModel(["```python\nanswer(sum(row['amount'] for row in invoices()))\n```"])
    output = create_program(model, [invoices]).invoke(TASK)
    assert (output["answer"], flagged(output)) == ("7155", [])


def test_the_flag_is_stored_with_the_thread(thread):
    graph, _ = build(checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    assert graph.get_state(thread).values["results"]["E1"]["truncated"] is True


def test_the_views_show_the_flag(capsys, tmp_path):
    output = watch(build()[0], TASK)
    assert "".join(capsys.readouterr()).count(f"E1: {SEEN_CUT}") == 1
    write_report(output, tmp_path / "run.html")
    assert SEEN_CUT in (tmp_path / "run.html").read_text()
