"""How the command line's stored thread came about. It was first recorded with version 0.3."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.released.threads import database, dump
from tests.standin import OpenAIStandIn, as_asked

TOOLS = '''\
from agentgraphs import declare


def log(line):
    with open("calls.txt", "a") as calls:
        print(line, file=calls)


@declare(undo=lambda args, value: log(f"cancel({value})"))
def order(item: str) -> str:
    """Order an item."""
    log(f"order({item})")
    return f"RCPT-{item}"
'''
ON_THREAD = ("--thread", "stored", "--db", "threads.db")
WITH_TOOLS = (*ON_THREAD, "--tools", "larder.py:order")
REVIEWED = (*WITH_TOOLS, "--pattern", "program:review_changes=true")
FIRST = ("run", "Order quince.", *REVIEWED, "--json")
SECOND = ("run", "Order the list.", *REVIEWED, "--file", "list.txt", "-q")


def plan(request):
    items = "open('list.txt').read().split()" if SECOND[1] in str(request) else "['quince']"
    source = f"answer(' '.join([order(item) for item in {items}]))"
    return as_asked(request.get("tools"), f"```python\n{source}\n```")


@contextmanager
def command_in(folder):
    """Gives a function that runs the command in `folder`, and the requests that its model got."""
    (folder / "larder.py").write_text(TOOLS)
    (folder / "list.txt").write_text("sorrel tahini")
    with OpenAIStandIn(plan) as server:
        # A review records the login name.
        own = {"PYTHONPATH": str(Path(__file__).parents[2]), "LOGNAME": "sue"}

        def command(*words, stdin=""):
            return subprocess.run(
                [sys.executable, "-m", "agentgraphs.cli", *words],
                input=stdin,
                cwd=folder,
                env=os.environ | server.environment | own,
                capture_output=True,
                text=True,
            )

        yield command, server.requests


def stored_command(folder):
    """The first turn was approved and printed as JSON. Nobody answered the second one's review."""
    with command_in(folder) as (command, _):
        first, second = command(*FIRST, stdin="y\n"), command(*SECOND)
    assert (first.returncode, second.returncode) == (0, 1), first.stderr + second.stderr
    with database(path=folder / "threads.db") as saver:
        return {"dump": dump(saver), "printed": first.stdout}
