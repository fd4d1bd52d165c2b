"""Sequential programs against their critical path, beside other code agents and `create_agent`.

The other code agents are measured if they are installed:
    pip install langchain-quickjs "pydantic-ai-harness[code-mode]" smolagents
"""

import gc
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from statistics import median
from typing import NamedTuple

import program_peers as peers
from program_cases import CASES, UNLIMITED, Case, Service
from timing import MODES, Bench, Timed, bench, run_parts
from workloads import table

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel


class Agent(NamedTuple):
    name: str
    package: str
    run: Callable[[Case, Service, Bench], Timed]
    mode: str = "ainvoke"
    sqlite: bool = False


def program(source: str, service: Service, way: Bench) -> Timed:
    model = ScriptedModel(lambda _: f"```python\n{source}\nanswer('done')\n```")
    tools = service.blocking_tools() if way.mode == "invoke" else service.async_tools()
    graph = create_program(model, tools, read_only=["get", "keys"], checkpointer=way.checkpointer)
    # The graph's node and its checkpointer each take one worker.
    return way.run(graph, "Go.", concurrency=service.width + 2)


def ours(case: Case, service: Service, way: Bench) -> Timed:
    return program(case.sequential, service, way)


CONCURRENT = [
    Agent("`program`, `invoke`", "agentgraphs", ours, "invoke"),
    Agent("`program`, `ainvoke`", "agentgraphs", ours, "ainvoke"),
    Agent("`program`, `invoke`, SQLite", "agentgraphs", ours, "invoke", sqlite=True),
    Agent("`program`, `ainvoke`, SQLite", "agentgraphs", ours, "ainvoke", sqlite=True),
    Agent("langchain-quickjs, `Promise.all`", "langchain_quickjs", peers.quickjs),
    Agent("Pydantic AI, `asyncio.gather`", "pydantic_ai_harness", peers.pydantic_ai_gather),
    Agent("smolagents, thread pool", "smolagents", peers.smolagents_threads),
    Agent("`create_agent`, parallel calls", "langchain", peers.tool_caller),
]
SEQUENTIAL = [
    Agent("Pydantic AI, sequential", "pydantic_ai_harness", peers.pydantic_ai_sequential),
    Agent("smolagents, sequential", "smolagents", peers.smolagents_sequential),
]


def seconds_taken(agent: Agent, case: Case, way: Bench, time_scale: float = 1.0) -> float:
    """Time one run, and check that it made exactly the calls of the case."""
    service = Service(case.width, time_scale)
    gc.collect()  # Otherwise an agent could be charged for collecting another's garbage.
    seconds = agent.run(case, service, way).seconds
    if mismatch := service.mismatch(case):  # A run that failed part of the way would look fast.
        raise RuntimeError(f"{agent.name} {mismatch}, in its version of:\n{case.sequential}")
    return seconds


def compare(agents: list[Agent], cases: dict[str, Case], repeats: int) -> None:
    """Print each best ratio to the critical path. Agents take turns, so all meet the same load."""
    if missing := {agent.package for agent in agents if not find_spec(agent.package)}:
        print(f"Not installed, so not measured: {', '.join(sorted(missing))}.\n")
    ratios = defaultdict(list)
    with ExitStack() as stack:
        installed = [agent for agent in agents if agent.package not in missing]
        ways = {one: stack.enter_context(bench(one.mode, sqlite=one.sqlite)) for one in installed}
        for agent, way in ways.items():  # A first run imports modules and starts workers.
            seconds_taken(agent, CASES["Two hops for 40"], way, time_scale=0.01)
        # langchain-quickjs collects garbage in every run. It must not pay to scan the objects
        # that all the other libraries have loaded.
        gc.freeze()
        stack.callback(gc.unfreeze)
        for name, case in [*cases.items()] * repeats:
            for agent, way in ways.items():
                ratios[agent, name].append(seconds_taken(agent, case, way) / case.critical_path)
    paths = ["Critical path", *(f"{case.critical_path} s" for case in cases.values())]
    rows = [[one.name, *(f"{min(ratios[one, name]):.2f}" for name in cases)] for one in installed]
    table(["", *cases], [paths, *rows])


def at_their_best(repeats: int) -> None:
    compare(CONCURRENT, CASES | UNLIMITED, repeats)


def given_our_source(_: int) -> None:
    """These runs take minutes and are almost all waiting, so each is made once."""
    compare(SEQUENTIAL, CASES, repeats=1)


def long_chains(repeats: int) -> None:
    def per_read(way, length: int) -> float:
        source = f"row = get('a', 0)\nfor _ in range({length - 1}):\n    row = get(row['key'], 0)"
        runs = [program(source, Service(), way) for _ in range(repeats)]
        assert all(len(run.output["steps"]) == length for run in runs)
        return median(run.seconds for run in runs) / length

    rows = []
    for mode in MODES:
        with bench(mode, sqlite=True) as way:
            per_read(way, 2)
            short, long = per_read(way, 100), per_read(way, 1_000)
        rows.append([f"`{mode}`", f"{short * 1e3:.1f}", f"{long * 1e3:.1f}", f"{long / short:.2f}"])
    table(["Mode", "ms a read, of 100", "Of 1,000", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(__doc__, given_our_source, at_their_best, long_chains)
