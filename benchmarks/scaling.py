"""How the engine's own cost grows with a plan's steps, ReAct's turns and the runs at once.

Models and tools take no time, except in the concurrent runs, so the CPU is the engine's.
"""

import asyncio
import gc
import re
from statistics import median

import workloads
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from scripts import scripted
from timing import MODES, bench, run_parts, timed
from workloads import DONE, chains, table

from agentgraphs import Budget, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls

ROOMY = Budget(model_calls=2_000, steps=2_000)
SHAPES = {
    "independent": lambda steps: chains(*[[0.0]] * steps),
    "one chain": lambda steps: chains([0.0] * steps),
}


class CountingSerializer:
    """Counts the bytes that a checkpointer stores."""

    def __init__(self, inner) -> None:
        self.sizes, self._inner, self.loads_typed = [], inner, inner.loads_typed

    def dumps_typed(self, value):
        kind, data = self._inner.dumps_typed(value)
        self.sizes.append(len(data))
        return kind, data


def per_unit(way, build, units: int, repeats: int) -> tuple[float, float]:
    """Milliseconds of CPU and bytes of checkpoints, for each step or turn."""
    saver = way.checkpointer or InMemorySaver()
    original = saver.serde
    saver.serde = counter = CountingSerializer(original)
    cpu = []
    for _ in range(repeats):
        graph = build(units, way)
        gc.collect()
        run = way.run(graph, "Go.")
        assert run.output["messages"][-1].text == DONE
        cpu.append(run.cpu_seconds)
    saver.serde = original
    return median(cpu) * 1000 / units, sum(counter.sizes) / repeats / units


def growth(way, build, sizes: tuple[int, int], repeats: int) -> list[str]:
    per_unit(way, build, 2, 1)  # The first run imports modules and creates tables.
    (cpu, stored), (more_cpu, more_stored) = (per_unit(way, build, n, repeats) for n in sizes)
    cells = [f"{cpu:.2f}", f"{more_cpu:.2f}", f"{more_cpu / cpu:.2f}"]
    sized = [f"{stored:,.0f}", f"{more_stored:,.0f}", f"{more_stored / (stored or 1):.2f}"]
    return cells + (sized if stored else ["-"] * 3)


def _headers(small: int, large: int) -> list[str]:
    return [
        heading
        for unit in ("CPU ms", "Bytes")
        for heading in (f"{unit} at {small}", f"at {large:,}", "Ratio")
    ]


def plan_steps(repeats: int) -> None:
    rows = []
    for name, shape in SHAPES.items():

        def build(steps, way, shape=shape):
            model = scripted(shape(steps), workloads.rewoo_text)
            return create_rewoo(model, [way.tool], budget=ROOMY, checkpointer=way.checkpointer)

        for mode, sqlite in ((mode, sqlite) for sqlite in (False, True) for mode in MODES):
            with bench(mode, sqlite=sqlite) as way:
                figures = growth(way, build, (100, 1000), repeats)
            rows.append([name, f"`{mode}`", "SQLite" if sqlite else "none", *figures])
    table(["Plan", "Mode", "Checkpointer", *_headers(100, 1000)], rows)


def react_turns(repeats: int) -> None:
    def model(turns: int) -> ScriptedModel:
        calls = [tool_calls(("lookup", {"key": key, "seconds": 0})) for key in range(turns)]
        for key, call in enumerate(calls):
            call.tool_calls[0]["id"] = f"call_{key}"
        return ScriptedModel([*calls, DONE], tool_calling=True)

    def ours(turns, way):
        return create_react(model(turns), [way.tool], budget=ROOMY, checkpointer=way.checkpointer)

    def theirs(turns, way):
        return create_agent(model(turns), [way.tool], checkpointer=way.checkpointer)

    rows = []
    for name, build in (("`react`", ours), ("`create_agent`", theirs)):
        for mode in MODES:
            with bench(mode, sqlite=True) as way:
                rows.append([name, f"`{mode}`", *growth(way, build, (20, 200), repeats)])
    table(["Agent", "Mode", *_headers(20, 200)], rows)


def concurrent_runs(repeats: int, runs: int = 200, seconds: float = 1.0) -> None:
    async def echo(text: str) -> str:
        """Repeats a text."""
        await asyncio.sleep(seconds)
        return f"{text}!"

    def planner(call) -> str:
        mark = re.search(r"run-\d+", call.question)[0]
        return f"#E1 = echo[{mark}]\n#E2 = echo[{mark}]\n#E3 = echo[#E1 #E2]"

    def solver(call) -> str:
        return re.findall(r"<result>(.*?)</result>", call.question)[-1]

    graph = create_rewoo(ScriptedModel({"planner": planner, "solver": solver}), [echo])

    async def run_all(count: int) -> int:
        outputs = await asyncio.gather(*(graph.ainvoke({"task": f"run-{n}"}) for n in range(count)))
        return sum(
            output["answer"] != f"run-{n}! run-{n}!!" or output["usage"]["tool_calls"] != 3
            for n, output in enumerate(outputs)
        )

    rows = []
    for count in (1, runs):
        timings = [timed(lambda c=count: asyncio.run(run_all(c))) for _ in range(repeats)]
        wall = median(timing.seconds for timing in timings)
        cpu = median(timing.cpu_seconds for timing in timings) * 1000 / count
        rows.append([count, f"{wall:.2f}", f"{cpu:.1f}", sum(t.output for t in timings)])
    table(["Runs at once", "Seconds", "CPU ms per run", "Results crossed"], rows)


if __name__ == "__main__":
    run_parts(__doc__, plan_steps, react_turns, concurrent_runs)
