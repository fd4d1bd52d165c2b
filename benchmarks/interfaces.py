"""The CPU time of each pattern through each interface, and of each command.

The model is a loopback stand-in for OpenAI that answers at once, and its own CPU is not counted.
The large task has 50 kB of pasted text, and its search returns 400 kB.
"""

import asyncio
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import psutil
from interface_tools import search
from langgraph_sdk import get_sync_client
from scripts import OpenAIStandIn
from timing import run_parts
from workloads import table

from agentgraphs.patterns import PATTERNS, factory
from tests.contract.cases import case_of, code_of, task_for
from tests.served_cases import case_reply
from tests.servers import ROOT, free_port, listens, serving

TOOLS = Path(__file__).with_name("interface_tools.py")
PASTED = "".join(f"Minute {n}: the meeting went on as planned.\n" for n in range(1_150))
TASKS = {"alpha": task_for("alpha"), "omega": PASTED + task_for("omega")}
JOB = """for account in range({count}):
    credit(account=account, cents=balance(account=account))
answer("Credited.")"""
RECIPE = '''```python
def credit_accounts(count: int) -> str:
    """Credit each of the first accounts with its balance."""
    for account in range(count):
        credit(account=account, cents=balance(account=account))
    return "Credited."

credit_accounts(count={count})
```'''


def cpu_of(process: psutil.Process) -> float:
    return sum(sum(one.cpu_times()[:4]) for one in [process, *process.children(recursive=True)])


def milliseconds(work: Callable[[], str], word: str, pid: int, repeats: int) -> str:
    """The CPU of a process and its workers for one run, after a run to warm it up."""
    assert code_of(word) in work()
    before = cpu_of(process := psutil.Process(pid))
    for _ in range(repeats):
        work()
    return f"{(cpu_of(process) - before) / repeats * 1000:.0f}"


@cache
def event_loop() -> asyncio.Runner:
    return asyncio.Runner()


def in_python(name: str, is_async: bool, word: str, repeats: int) -> str:
    from langchain.agents import create_agent

    if name == "create_agent":
        graph = create_agent("openai:react", [search])
    else:
        case = case_of(name)
        graph = factory(name)(f"openai:{name}", [search] * case.calls_search)
    request = {"messages": [("user", TASKS[word])]}

    def work() -> str:
        output = event_loop().run(graph.ainvoke(request)) if is_async else graph.invoke(request)
        return output["messages"][-1].text

    return milliseconds(work, word, os.getpid(), repeats)


def command(*arguments: object, folder: str, given: str = "") -> str:
    """The CPU seconds of a whole command, which must succeed."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    line = [sys.executable, "-m", "agentgraphs.cli", *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f}"


def python(repeats: int) -> None:
    with OpenAIStandIn(case_reply()) as models:
        os.environ.update(models.environment)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            ways = [(is_async, word) for is_async in (False, True) for word in TASKS]
            rows = [
                [name, *(pool.submit(in_python, name, *way, repeats).result() for way in ways)]
                for name in ["create_agent", *PATTERNS]
            ]
    table(["ms", "invoke, small", "large", "ainvoke, small", "large"], rows)


def server(repeats: int) -> None:
    port, rows = free_port(), []
    line = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    with OpenAIStandIn(case_reply()) as models, tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "langgraph.json", folder)
        shutil.copytree(ROOT / "agentgraphs", Path(folder, "agentgraphs"))
        environment = os.environ | models.environment | {"AGENTGRAPHS_TOOLS": f"{TOOLS}:search"}
        environment |= {"AGENTGRAPHS_ALLOWED_MODELS": "openai:*"}
        environment |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
        with (
            serving([*line, "--port", port], lambda: listens(port), folder, env=environment) as dev,
            get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client,
        ):

            def cost(name: str, word: str) -> str:
                def work() -> str:
                    given = {"input": {"task": TASKS[word]}, "context": {"model": f"openai:{name}"}}
                    return client.runs.wait(None, name, **given)["answer"]

                return milliseconds(work, word, dev.pid, repeats)

            rows = [[name, *(cost(name, word) for word in TASKS)] for name in PATTERNS]
    table(["ms", "langgraph dev, small", "large"], rows)


def command_line(_: int) -> None:
    with OpenAIStandIn(case_reply()) as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.environment)

        def cost(name: str, task: str) -> str:
            tools = f"{TOOLS}:search" if case_of(name).calls_search else "none"
            flags = ["--pattern", name, "--model", f"openai:{name}", "--tools", tools]
            return command("run", *flags, folder=folder, given=task)

        rows = [[name, *(cost(name, task) for task in TASKS.values())] for name in PATTERNS]
    table(["s", "agentgraphs run, small", "large"], rows)


def commands(_: int) -> None:
    columns = [commands_on(count) for count in (2, 1_000)]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    table(["s", "2 writes", "1,000 writes"], rows)


def commands_on(count: int) -> dict[str, str]:
    """Each command's CPU seconds, for a job of this many reads and writes."""

    def reply(request: dict) -> str:
        is_planning = "run_python" in str(request.get("tools"))
        code = f"```python\n{JOB}\n```" if is_planning else RECIPE
        return code.format(count=count)

    tools, thread = ["--tools", f"{TOOLS}:accounts"], ["--thread", "job"]
    run = ["run", f"Credit the first {count} accounts.", *tools]
    with OpenAIStandIn(reply) as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.environment)
        Path(folder, "questions.csv").write_text(f"question,answer\n{run[1]},Credited.\n")
        lines = {
            "--help": ["--help"],
            "patterns": ["patterns"],
            "draw": ["draw", "program"],
            "run --dry-run": [*run, "--dry-run"],
            "run": run,
            "run --thread --report": [*run, *thread, "--report", "run.html"],
            "changes": ["changes", *thread],
            "replay": ["replay", *thread],
            "learn": ["learn", *thread, "--into", "recipes"],
            "undo": ["undo", *thread, *tools],
            "eval": ["eval", "questions.csv", "--pattern", "program", *tools],
        }
        return {name: command(*line, folder=folder) for name, line in lines.items()}


if __name__ == "__main__":
    run_parts(__doc__, python, server, command_line, commands)
