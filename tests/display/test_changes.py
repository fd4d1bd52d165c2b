"""Changes in a notebook, in the report and as text."""

import io
import re

import pytest
from langgraph.types import Command

from agentgraphs import InputError, read_changes
from agentgraphs.display import show_changes, watch, write_report
from agentgraphs.display.timeline import timeline
from agentgraphs.display.trace import Trace
from tests.program.shop import APPROVE, REJECT
from tests.program.test_review import CHAIN, GATED, LOOP, THREAD, Bank, review

pytestmark = pytest.mark.sample(1)

PARTIAL = "pay('b', pay('a', 1)['id'] + -99)\nanswer('Done.')"


@pytest.fixture
def bank():
    return Bank(is_async=False)


@pytest.fixture
def in_jupyter(monkeypatch):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)


@pytest.fixture(params=["report", "notebook", "text"])
def shown(request, tmp_path, frames, in_jupyter):
    """The words that a view shows of an output or a list."""

    def show(source):
        if request.param == "text":
            show_changes(source, file=(screen := io.StringIO()))
            return " ".join(screen.getvalue().split())
        if request.param == "notebook":
            show_changes(source)
            return words(frames[-1]["text/html"])
        write_report(source, tmp_path / "run.html")
        return words((tmp_path / "run.html").read_text(encoding="utf-8"))

    return show


def words(html):
    return " ".join(re.sub(r"(?s)<style>.*?</style>|<[^>]*>|[○✓⊘]", " ", html).split())


def test_a_review_is_shown_before_and_after_its_decision(bank, shown):
    paused = bank.start(LOOP)
    assert re.search("Waiting for review pay:? 3 planned Row who amount 1 a 1 2 b 2", shown(paused))
    done = bank.resume(APPROVE | {"skip": [review(paused)["changes"][1]["id"]], "by": "sue"})
    for source in (done, read_changes(bank.graph, THREAD)):
        assert "2 made, 1 not made" in shown(source)
        assert "1 a 1 made approved by sue 2 b 2 not made left out by sue" in shown(source)


def test_a_list_says_if_it_is_partial_or_replaces_another(bank, shown):
    assert not re.search("More changes|data changed", shown(bank.start(LOOP)))
    bank.debts["a"] = 9
    assert "The data changed" in shown(bank.resume(APPROVE))
    for given in ({}, {"dry_run": True}):
        assert "More changes may follow" in shown(Bank(False).start(PARTIAL, given=given))


def test_a_rejected_review_is_not_taken_for_one_change(bank, shown):
    bank.start(LOOP)
    assert [change["status"] for change in bank.resume(REJECT)["changes"]] == ["rejected"] * 3


def test_many_approvals_are_one_table(bank, shown):
    text = shown(bank.start("for n in range(6):\n    pay('a', n)", **GATED))
    assert re.search("Waiting for approval pay:? 6 planned", text)
    assert "A call of" not in text


def test_a_threads_changes_name_their_turns(bank, shown):
    bank.start("pay('a', 1)\nanswer('Done.')", review_changes=False)
    bank.invoke({"task": "Again.", "saved_plan": "pay('b', 7)\nanswer('Done.')"})
    newest_first = read_changes(bank.graph, THREAD)[::-1]
    assert "Turn Outcome 1 b 7 2 made 2 a 1 1 made" in shown(newest_first)


def test_an_empty_list_says_so_and_anything_else_is_refused(shown):
    assert "No changes" in shown([])
    with pytest.raises(InputError, match="list of changes"):
        shown([{"tool": "pay"}])


def test_watch_shows_a_dry_runs_changes_in_tables_and_at_their_lines(bank, frames, in_jupyter):
    bank.start("answer(1)")
    watch(bank.graph, {"task": "Go.", "saved_plan": CHAIN, "dry_run": True}, THREAD)
    text = words(frames[-1]["text/html"])
    assert "Planned changes pay 2 planned" in text
    assert "]) 2 changes planned 5 answer" in text


def test_a_watched_pause_does_not_hide_the_changes_before_it(bank, shown):
    bank.start(PARTIAL)
    output = watch(bank.graph, Command(resume=APPROVE), THREAD, file=io.StringIO())
    assert "Not listed yet: 1 change." in shown(output)


def test_the_timeline_of_invoke_leaves_out_a_review(bank):
    bank.start(LOOP)
    output = bank.resume(APPROVE)
    output["results"]["E1"]["started"] -= 86_400
    assert max(bar.end for bar in timeline(Trace.of_output(output))) < 3_600
