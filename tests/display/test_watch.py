import asyncio
import base64
import copy
import io
import re
import threading
from contextlib import nullcontext

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import PlanError, create_llm_compiler, create_rewoo, declare
from agentgraphs.display import awatch, write_report
from agentgraphs.display.trace import Trace
from agentgraphs.display.watching import follow
from agentgraphs.patterns import PATTERNS
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator
from tests.contract.cases import task_for
from tests.display.runs import hostile_run, pattern_graph, planned, sixty_steps, size
from tests.display.views import in_notebook, lines_of, on_terminal

pytestmark = pytest.mark.sample(1)


def pictures_in(frame):
    return "".join(
        base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', frame["text/html"])
    )


@pytest.mark.parametrize("name", PATTERNS)
def test_every_view_shows_every_pattern(name, frames):
    graph, task = pattern_graph(name), task_for("alpha")
    output, text = lines_of(graph, task)
    expected = graph.invoke({"task": task})
    assert output.keys() == expected.keys()
    assert (output["answer"], output["usage"]) == (expected["answer"], expected["usage"])
    in_notebook(graph, task)
    for shown in (text, on_terminal(graph, task), frames[-1]["text/html"]):
        assert "CODE-ALPHA" in shown.partition("Answer")[2]
        assert f"{expected['usage']['model_calls']} model call" in shown
        assert all(step["id"] in shown for step in output["steps"])


def test_every_view_shows_a_write_in_doubt_and_its_held_repeat(frames, tmp_path):
    def pay(who: str):
        raise ConnectionResetError

    def graph():
        replies = ['1. pay("ann")\n', "Replan: Pay.", '2. pay("ann")\n', "Answer: Unsure."]
        return create_llm_compiler(ScriptedModel(replies), [pay])

    output, text = lines_of(graph(), "Pay.")
    assert [change["status"] for change in output["changes"]] == ["unknown"]
    assert re.findall(r"(E\d \w+) in", text) == ["E1 unknown", "E2 skipped"]
    terminal = on_terminal(graph(), "Pay.")
    assert re.findall(r"(\S) +(E\d) pay", terminal) == [("!", "E1"), ("-", "E2")]
    in_notebook(graph(), "Pay.")
    assert re.findall(r'class="box (\w+)"', pictures_in(frames[-1])) == ["unknown", "skipped"]
    write_report(output, tmp_path / "run.html")
    pages = [frames[-1]["text/html"], (tmp_path / "run.html").read_text(encoding="utf-8")]
    for page in pages:
        assert re.findall(r'class="row step (\w+)"', page) == ["unknown", "skipped"]
    for shown in (text, terminal, *pages):
        assert "(may have been made) ConnectionResetError" in shown
        assert "Not made, because it looks like a repeat" in shown


def test_awatch_shows_the_same():
    screen = io.StringIO()
    output = asyncio.run(awatch(planned(), "How many more?", file=screen))
    assert output["answer"] == "80,000"
    assert "E3 started: calculator[#E1 - #E2]" in screen.getvalue()


def test_a_steps_start_is_a_custom_event():
    events = list(planned().stream({"task": "How many more?"}, stream_mode="custom"))
    assert {event["type"] for event in events} == {"step_started"}
    assert [event["step"]["id"] for event in events][2:] == ["E3"]


def test_the_notebook_shows_a_step_while_it_runs(monkeypatch, frames):
    drawn = threading.Event()

    def update(_, frame, raw):
        frames.append(frame)
        if set(re.findall(r'class="box (\w+)"', pictures_in(frame))) == {
            "ok",
            "running",
            "waiting",
        }:
            drawn.set()

    @declare(read_only=True)
    def slow() -> bool:
        return drawn.wait(30)

    monkeypatch.setattr("IPython.display.DisplayHandle.update", update)
    plan = "#E1 = size[Carrowgate]\n#E2 = slow[]\n#E3 = calculator[#E1] after #E2"
    in_notebook(planned(plan, [size, slow, calculator]), "Go")
    assert drawn.is_set()
    assert pictures_in(frames[-1]).count('class="box ok"') == 3


def test_the_answer_and_the_usage_grow_as_the_run_goes():
    trace, seen = Trace(), []

    def look():
        seen.append((trace.writer, trace.writing, trace.usage["tool_calls"]))

    follow(trace, nullcontext(look), planned(), "How many more?", None)
    assert ("solver", "Thought: So.\n", 3) in seen
    assert list(dict.fromkeys(calls for *_, calls in seen)) == [0, 1, 2, 3]


def test_a_nested_graphs_steps_are_not_taken_for_ours():
    inner = planned(name="inner")
    output, text = lines_of(planned("#E1 = inner[How many more?]", [inner]), "Ask")
    assert text.count("started") == 1
    assert len(output.trace.steps["E1"].inner_calls) == 3


def test_a_pause_is_returned_and_resumed(thread):
    graph = planned(review_plan=True, checkpointer=InMemorySaver())
    paused, text = lines_of(graph, "How many more?", thread)
    assert "Paused for a decision" in text
    steps = paused["__interrupt__"][0].value["steps"][:1]
    output, _ = lines_of(graph, Command(resume={"type": "edit", "steps": steps}), thread)
    assert list(output.trace.steps) == ["E1"]
    assert "__interrupt__" not in output


def test_an_error_passes_through():
    with pytest.raises(PlanError):
        lines_of(create_rewoo(ScriptedModel(lambda _: "#E1 = gone[x]"), [calculator]), "Go")


def test_the_output_copies_as_a_plain_dict():
    output, _ = lines_of(planned(), "How many more?")
    assert copy.deepcopy(output) == output


@pytest.mark.slow
def test_a_long_plan_is_whole_at_the_end():
    shown = on_terminal(planned(sixty_steps()), "Add")
    assert len(re.findall(r"E\d+ calculator", shown)) == 60


def test_text_cannot_drive_the_terminal():
    for shown in (lines_of(*hostile_run())[1], on_terminal(*hostile_run())):
        assert "[bold red]{{ 7*7 }} \\x1b[2J" in shown
        assert not re.search(r"\x1b\[2J|\x1b\]|\x07|\u202e", shown)


def test_text_stays_text_in_a_notebook(frames):
    in_notebook(*hostile_run())
    for markup in (frames[-1]["text/html"], pictures_in(frames[-1])):
        assert "&lt;script&gt;" in markup
        assert "<script" not in markup
