import json
import random
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs.cli import options

pytestmark = pytest.mark.slow

PAY = ("run", "Pay", "--pattern", "rewoo", "--thread", "t", "--tools", "paying.py:pay")
TOOL = """
from typing import Annotated
from langchain_core.tools import InjectedToolCallId, tool

@tool
def pay(amount: str, key: Annotated[str, InjectedToolCallId]) -> str:
    "Pay."
    with open("keys.txt", "a") as keys:
        print(key, file=keys)
    return "paid"
"""


@pytest.fixture(autouse=True)
def _paying(model):
    model.plan = "#E1 = pay[5]"
    Path("paying.py").write_text(TOOL)


def payments():
    """A call that was in flight is made again, under the same key."""
    path = Path("keys.txt")
    return len(set(path.read_text().split())) if path.exists() else 0


def start(moment):
    script = Path(__file__).with_name("dying.py")
    command = [sys.executable, script, str(moment), *PAY, "--tools", "calculator", "-q"]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def said(ran):
    return [message["content"] for message in json.loads(ran.out)["messages"]]


@pytest.mark.parametrize("moment", sorted(random.Random(0).sample(range(2, 25), 4)))
def test_after_a_kill_the_same_command_pays_once(cli, moment):
    cli(*PAY)  # An earlier turn with the same task must not pass for this one.
    with start(moment) as process:
        assert process.wait() == -signal.SIGKILL
    assert said(cli(*PAY, "--json")) == ["Pay", "paid"] * 2
    assert payments() == 2


@pytest.mark.parametrize("saved", [True, False])
@pytest.mark.parametrize("checkpoint", range(1, 7))
def test_a_stop_at_any_checkpoint_is_resumed(cli, monkeypatch, checkpoint, saved):
    put, calls = SqliteSaver.put, []

    def failing(*args):
        calls.append(args)
        config = put(*args) if len(calls) < checkpoint + saved else None
        if len(calls) >= checkpoint:
            raise sqlite3.OperationalError("disk I/O error")
        return config

    with monkeypatch.context() as patch:
        patch.setattr(SqliteSaver, "put", failing)
        assert cli(*PAY, "-q").status == 1
    assert said(cli(*PAY, "--json")) == ["Pay", "paid"]
    assert payments() == 1


def test_an_answer_that_was_not_printed_is_printed_with_no_new_turn(cli, model):
    cli(*PAY)
    with closing(sqlite3.connect(".agentgraphs/threads.sqlite")) as database, database:
        database.execute("DELETE FROM agentgraphs_answered")
    assert "Answer: paid" in cli(*PAY).out
    assert (payments(), len(model.requests)) == (1, 2)
    cli(*PAY)
    assert payments() == 2


def test_a_thread_with_no_note_of_its_job_resumes_and_then_goes_on(cli, model):
    def drop_notes():
        with closing(sqlite3.connect(".agentgraphs/threads.sqlite")) as database, database:
            bare = "json_remove(CAST(metadata AS TEXT), '$.agentgraphs_job')"
            database.execute(f"UPDATE checkpoints SET metadata = CAST({bare} AS BLOB)")

    cli(*PAY, "--approve", "pay")
    drop_notes()
    assert (cli(*PAY).status, payments()) == (1, 0)
    assert said(cli(*PAY, "--json", stdin="y\n")) == ["Pay", "paid"]
    drop_notes()
    assert said(cli(*PAY, "--json")) == ["Pay", "paid"] * 2


def test_a_second_command_is_refused_until_the_first_is_dead(cli, model):
    usual, asked, released = model.reply, threading.Event(), threading.Event()

    def stuck_once(request):
        if not asked.is_set():
            asked.set()
            released.wait()
        return usual(request)

    model.reply = stuck_once
    with start(0) as process:
        try:
            assert asked.wait(60)
            refused = cli(*PAY)
            assert (refused.status, payments()) == (1, 0)
            assert "Another command is using the thread 't'" in refused.err
            assert cli(*PAY, "--thread", "other").status == 0
        finally:
            process.kill()
            released.set()
    assert said(cli(*PAY, "--json")) == ["Pay", "paid"]


def test_a_resumed_run_keeps_its_read_only_tools(cli, monkeypatch):
    build, declared = options.build_graph, []

    def spy(*args, **keywords):
        graph = build(*args, **keywords)
        declared.append(graph.builder.setup.tools["pay"].read_only)
        return graph

    monkeypatch.setattr(options, "build_graph", spy)
    cli(*PAY, "--read-only", "calculator", "--review")
    assert "cannot be changed" in cli(*PAY, "--read-only", "calculator,pay").err
    assert cli(*PAY, stdin="y\n").status == 0
    cli(*PAY)
    cli(*PAY, "--read-only", "pay", "--read-only", "calculator")
    assert declared == [False, False, False, True]


@pytest.mark.parametrize("command", [("run", "Pay"), ("eval", "q.csv", "--tools", "calculator")])
def test_an_unknown_read_only_tool_is_refused(cli, command):
    Path("q.csv").write_text("question,answer\nSix sevens?,42\n")
    assert "Unknown tool in read_only: 'pya'" in cli(*command, "--read-only", "pya").err


def test_a_job_that_left_a_write_unknown_is_not_run_again_blindly(cli):
    Path("paying.py").write_text(TOOL.replace('return "paid"', "raise TimeoutError"))
    sys.modules.pop("paying", None)
    assert cli(*PAY).status == 1
    again = cli(*PAY)
    assert (again.status, payments()) == (1, 1) and "outcome unknown" in again.err
