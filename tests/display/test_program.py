import re
from contextlib import nullcontext

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program
from agentgraphs.display import write_report
from agentgraphs.display.listing import listings
from agentgraphs.display.trace import Trace
from agentgraphs.display.watching import follow
from agentgraphs.testing import ScriptedModel
from tests.display.runs import HOSTILE, planned, size
from tests.display.views import in_notebook, lines_of, on_terminal


def half(number: int) -> float:
    """Halve a number."""
    if number == 77:
        raise ValueError("Not that one")
    return number / 2


def mail(text: str) -> str:
    """Send a mail."""
    return "sent"


def programmed(*sources, **options):
    replies = [f"```python\n{source}\n```" for source in sources]

    def reply(call):
        return (
            "Stopped."
            if call.prompt == "solver"
            else replies[sum(m.type == "ai" for m in call.messages)]
        )

    return create_program(ScriptedModel(reply), [half, mail], **{"read_only": ["half"]} | options)


@pytest.fixture
def views(frames, tmp_path):
    def of(graph, start="Go"):
        output, lines = lines_of(graph, start)
        in_notebook(graph, start)
        write_report(output, tmp_path / "watched.html")
        write_report(dict(output), tmp_path / "invoked.html")
        pages = {path.stem: path.read_text("utf-8") for path in tmp_path.glob("*.html")}
        notebook = frames[-1]["text/html"]
        return {"lines": lines, "terminal": on_terminal(graph, start), "notebook": notebook} | pages

    return of


def test_each_round_is_shown_with_its_calls_output_and_error(views):
    graph = programmed("a = half(9)\nprint(a * 1000)\nb = a / 0", "mail(str(a))\nanswer(a)")
    for name, shown in views(graph).items():
        order = ["a = half(9)", "E1", "4500.0", "ZeroDivisionError", "mail(str(a))", "E2"]
        assert re.search(".*".join(map(re.escape, order)), shown, re.DOTALL), name
        assert re.search("E1.*print" if name != "lines" else "E1 started at line 1", shown, re.S)
        assert re.search(r'class="bar ok"|━|\(at \d', shown), name


@pytest.mark.slow
def test_many_calls_at_a_line_are_folded_and_a_failure_still_shows(views):
    source = "for n in range(100):\n    try:\n        half(n)\n    except ValueError:\n        pass"
    shown = views(programmed(f"{source}\nanswer(1)"))
    for name, text in shown.items():
        assert "100 calls of half: 99 ok, 1 failed" in text, name
        assert "Not that one" in text
        assert ("E100 " in text) == (name in ("watched", "invoked"))
    assert shown["invoked"].count('class="track"') == 1
    assert max(shown[name].count("\n") for name in ("lines", "terminal")) < 30


def test_source_and_printed_text_stay_text(views):
    source = f"# {HOSTILE}\nprint({HOSTILE!r})\nraise ValueError({HOSTILE!r})"
    for name, shown in views(programmed(source, "answer(1)")).items():
        assert not re.search(r"\x1b\[2J|\x1b\]|\x07|\u202e", shown)
        assert shown.count("[bold red]{{ 7*7 }}") >= 4
        assert name in ("lines", "terminal") or "<script" not in shown


def test_a_read_ends_before_its_batch_is_saved():
    trace, seen = Trace(), []

    def look():
        seen.append([call.status for call in trace.steps.values()])

    follow(trace, nullcontext(look), programmed("answer(half(half(8)))"), "Go", None)
    assert ["ok", "running"] in seen


def test_calls_keep_their_lines_through_a_pause_and_a_repeated_source(thread):
    graph = programmed(
        *["print(half(2))\nmail('#E1')"] * 2,
        approve_tools=["mail"],
        checkpointer=InMemorySaver(),
        read_only=["half", "mail"],
    )
    trace, view = Trace(), nullcontext(lambda: None)
    follow(trace, view, graph, "Go", thread)
    follow(trace, view, graph, Command(resume={"type": "approve"}), thread)
    calls = [[[call.id for call in line.calls] for line in one.lines] for one in listings(trace)]
    assert calls == [[["E1"], ["E2"]], [["E3"], []]]
    assert trace.steps["E2"].needs == []


def test_a_fan_out_that_partly_failed_shows_each_item(views):
    steps = [{"id": "E1", "tool": "size", "args": {"city": "#item"}, "each": "#input.cities"}]
    start = {"task": "Go", "saved_plan": steps, "inputs": {"cities": ["Carrowgate", "Ys"]}}
    for name, shown in views(planned(tools=[size]), start).items():
        assert "Carrowgate: 400000" in shown, name
        assert "Ys: KeyError" in shown.partition("Carrowgate: 400000")[2]


def test_the_report_says_where_the_arguments_of_an_approval_came_from(tmp_path):
    def page(output):
        write_report(output, tmp_path / "run.html")
        return re.findall(r'class="origin soft">(.*?)<', (tmp_path / "run.html").read_text("utf-8"))

    source = "mail('a')\nmail(str(half(2)))\nanswer('Done')"
    config = {"configurable": {"thread_id": "1"}}
    graph = programmed(source, untrusted=["half"], checkpointer=InMemorySaver())
    assert "UNTRUSTED: may come from half" in page(graph.invoke({"task": "Go"}, config))
    fixed = "from no tool&#39;s result"
    output = graph.invoke(Command(resume={"type": "approve"}), config)
    assert page(output) == [fixed, fixed, "UNTRUSTED: may come from half"]

    graph = programmed(approve_tools=["mail"], checkpointer=InMemorySaver())
    source = "mail(str(half(2)))\nmail('a')\nanswer('Done')"
    output = graph.invoke({"task": "Go", "saved_plan": source}, config)
    edit = {"type": "edit", "edited_action": {"args": {"text": "1.0"}}}
    decisions = {"1.0": {"type": "approve"}, "a": edit}
    while pauses := output.get("__interrupt__"):
        given = {pause.id: decisions[pause.value["args"]["text"]] for pause in pauses}
        output = graph.invoke(Command(resume=given), config)
    assert page(output) == ["may come from half", "from a person&#39;s edit"]


def test_a_notebook_offers_the_written_files_that_it_has_room_for(frames, monkeypatch):
    monkeypatch.setattr("agentgraphs.display.notebook._BYTES_OF_FILES", 10)
    source = 'for name in ["a.svg", "b.svg"]:\n    open(name, "w").write("<svg/>")\nanswer("Done")'
    given = {"name": "given.csv", "content": "a"}
    in_notebook(programmed(source), {"task": "Go", "files": [given]})
    page = frames[-1]["text/html"]
    assert re.findall(r'<a download="(.*?)" href="(.*?)"', page) == [
        ("out-a.svg", "data:application/octet-stream;base64,PHN2Zy8+")
    ]
    assert (page.count("6 bytes"), page.count("Too large to offer")) == (2, 1)
    assert not any("given.csv" in frame["text/html"] for frame in frames)
