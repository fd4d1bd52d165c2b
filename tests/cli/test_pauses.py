import json
import shlex
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = pytest.mark.sample(2)

NOTE = ("run", "Note it", "--pattern", "rewoo", "--tools", "own_tools:note", "-q")


@pytest.fixture(autouse=True)
def _plan(model):
    model.plan = "#E1 = note[one]"


def notes():
    path = Path("notes.txt")
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize(
    ("flags", "typed", "written", "answer"),
    [
        (["--review"], "y\n", ["one"], "noted one"),
        (["--review"], "\nmaybe\nNo\n", [], "The plan was rejected."),
        (["--approve", "note"], "yes\n", ["one"], "noted one"),
        (["--approve", "all"], "n\n", [], "REJECTED"),
        (["--approve", "note"], "e\ntwo\n", ["two"], "noted two"),
        (["--approve", "note"], "r\nby hand\n", [], "by hand"),
        (["--review", "--approve", "note"], "y\ny\n", ["one"], "noted one"),
    ],
)
def test_a_decision_is_carried_out(cli, flags, typed, written, answer):
    ran = cli(*NOTE, *flags, stdin=typed)
    assert (ran.status, notes()) == (0, written)
    assert answer in ran.out


def test_a_call_is_shown_whole_before_it_is_approved(cli, model):
    model.plan = f"#E1 = note[{'long ' * 200}[red]tail]"
    assert "[red]tail" in cli(*NOTE, "--approve", "note", stdin="n\n").err


def test_a_plan_is_edited_in_the_editor_and_a_bad_edit_is_asked_about_again(cli, monkeypatch):
    def edit_with(old, new):
        script = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); "
        script += f"p.write_text(p.read_text().replace({old!r}, {new!r}))"
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))
        return cli(*NOTE, "--review", stdin="e\nn\n")

    assert "Unknown tool 'mail'" in edit_with('"note"', '"mail"').err
    assert "The edit cannot be used" in edit_with("]", "").err
    assert notes() == []
    assert edit_with('"one"', '"two"').out == "noted two\n"


def test_with_nobody_to_ask_nothing_runs_and_the_thread_stays_paused(cli, model):
    paused = cli(*NOTE, "--approve", "note", "--thread", "t")
    assert (paused.status, notes()) == (1, [])
    assert "again to resume" in paused.err

    resume = ("run", "--thread", "t", "-q")
    assert "the tools [calculator, note]" in cli(*resume, stdin="y\n").err
    assert "cannot be added" in cli(*resume, "--tools", "own_tools:note", "--review").err
    assert cli(*resume, "--tools", "own_tools:note").status == 1  # Still gated, without the flag.
    assert cli(*resume, "--tools", "own_tools:note", stdin="y\n").out == "noted one\n"
    assert (notes(), len(model.requests)) == (["one"], 2)


def test_a_thread_continues_its_conversation_and_keeps_its_pattern(cli, model):
    model.plan = "1. calculator(6 * 7)"
    cli("run", "First task", "--thread", "t", "--pattern", "llm_compiler")
    second = cli("run", "Second task", "--thread", "t", "--json")
    output = json.loads(second.out)
    assert [m["content"] for m in output["messages"]] == ["First task", "42", "Second task", "42"]
    assert "rounds" in output
    assert second.err.count("E1 ok") == 1
    assert "First task" in model.requests[2]["messages"][-3]["content"]
    assert len(json.loads(cli(*NOTE, "--thread", "u", "--json").out)["messages"]) == 2


def test_a_thread_from_when_rewoo_was_the_default_resumes_and_goes_on_with_it(cli, model):
    with closing(sqlite3.connect("old.db")) as database:
        database.executescript((Path(__file__).parents[1] / "released/command_0_2.sql").read_text())
    flags = ("--tools", "own_tools:both", "--thread", "t", "--db", "old.db", "-q")
    resumed = cli("run", "Note both", "--approve", "kind", *flags, stdin="y\n")
    assert (resumed.status, notes(), len(model.requests)) == (0, ["'noted", "one'"], 1)
    assert cli("run", "Note it", *flags).out == "noted one\n"


def test_a_new_task_gives_up_an_unfinished_one(cli, model):
    cli(*NOTE, "--review", "--thread", "t")
    model.plan = "#E1 = calculator[6 * 7]"
    ran = cli("run", "Another", "--thread", "t", "-q")
    assert (ran.out, notes()) == ("42\n", [])
    assert "given up" in ran.err


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_the_model_and_the_run_resumes(cli, model):
    usual, asked, released = model.reply, threading.Event(), threading.Event()

    def stuck_solver(request):
        if len(model.requests) == 2:
            asked.set()
            released.wait()
        return usual(request)

    model.reply = stuck_solver
    command = [sys.executable, "-m", "agentgraphs.cli", *NOTE, "--thread", "t"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert asked.wait(60)
            process.send_signal(signal.SIGINT)
            error = process.communicate(timeout=30)[1]
        finally:
            released.set()
    assert process.returncode == 130
    assert error == "Chatter\nagentgraphs: stopped. Run the same command again to resume.\n"
    assert cli(*NOTE, "--thread", "t").out == "noted one\n"
    assert (notes(), len(model.requests)) == (["one"], 3)
