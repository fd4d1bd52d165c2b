"""The command line's stored thread and printed run still serve. `command.py` made them."""

import json

import pytest

from agentgraphs import replay
from tests.released.command import ON_THREAD, SECOND, WITH_TOOLS, command_in
from tests.released.fixtures import recorded
from tests.released.threads import database

pytestmark = pytest.mark.slow
RELEASES = recorded("command")


@pytest.fixture(params=RELEASES)
def stored(request):
    return RELEASES[request.param]


@pytest.fixture
def command(stored, tmp_path):
    """Runs a command that must succeed and ask no model. Returns what it printed."""
    with (
        database(stored["dump"], tmp_path / "threads.db"),
        command_in(tmp_path) as (run, requests),
    ):

        def command(*words, stdin=""):
            ran = run(*words, stdin=stdin)
            assert (ran.returncode, requests) == (0, []), ran.stdout + ran.stderr
            return ran.stdout

        yield command


def test_the_same_command_resumes_and_the_changes_are_listed_and_undone(command, stored, tmp_path):
    assert command(*SECOND, stdin="y\n").endswith("RCPT-sorrel RCPT-tahini\n")
    [quince] = json.loads(stored["printed"])["changes"]
    assert quince["id"][:8] in command("changes", *ON_THREAD)
    assert "Writes: 2 ok" in command("replay", *ON_THREAD)
    command("undo", quince["id"], *WITH_TOOLS)
    calls = (tmp_path / "calls.txt").read_text().split()
    assert calls == ["order(sorrel)", "order(tahini)", "cancel(RCPT-quince)"]


def test_a_printed_run_is_replayed(command, stored, tmp_path):
    (tmp_path / "run.json").write_text(stored["printed"])
    assert "Answer: RCPT-quince" in command("replay", "run.json")
    [(old, new)] = replay(json.loads(stored["printed"]), "answer(order('yuzu'))").changed
    assert (old["args"], new["args"]) == ({"item": "quince"}, {"item": "yuzu"})


def test_an_earlier_turn_is_replayed(command):
    assert "Answer: RCPT-quince" in command("replay", *ON_THREAD, "--turn", "1")
