import io
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentgraphs.cli import main
from tests.standin import OpenAIStandIn

OWN_TOOLS = '''
from pathlib import Path


def note(text: str) -> str:
    """Write a note."""
    with Path("notes.txt").open("a") as notes:
        print(text, file=notes)
    print("Chatter")
    return f"noted {text}"


def kind(value) -> str:
    """Show a value with its type."""
    return repr(value)


both = [note, kind]
'''


@pytest.fixture(scope="session")
def _server():
    """One for all tests, as a model's client is made once for each name."""
    with OpenAIStandIn(None) as server:
        yield server


@pytest.fixture
def model(_server, tmp_path, monkeypatch):
    """A stand-in that writes `model.plan`, and answers with the results that it is shown.

    The test runs in an empty folder that holds `own_tools.py`.
    """

    def reply(request):
        if request["messages"][0]["content"].startswith("Plan"):
            return _server.plan
        shown = re.findall(r"<result>(.*?)</result>", request["messages"][-1]["content"], re.S)
        # A prompt also lists the writes of earlier turns, which are not this turn's results.
        return "Answer: " + " | ".join(text for text in shown if " was made (" not in text)

    _server.reply, _server.plan = reply, "#E1 = calculator[6 * 7]"
    _server.requests.clear()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, value in _server.environment.items():
        monkeypatch.setenv(name, value)
    Path("own_tools.py").write_text(OWN_TOOLS)
    sys.modules.pop("own_tools", None)  # The tests of serving import another module of this name.
    yield _server
    sys.modules.pop("own_tools", None)


@pytest.fixture
def cli(model, capfd, monkeypatch):
    """Run a command in this process. `run` never gets the web tools."""

    def call(*words, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        tools = ["--tools", "calculator"] if words[0] == "run" else []
        try:
            status = main([*words, *tools])
        except SystemExit as end:
            status = end.code
        return SimpleNamespace(status=status, **capfd.readouterr()._asdict())

    return call
