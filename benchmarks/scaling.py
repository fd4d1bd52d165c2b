"""How the engine's own cost grows with a plan's steps, a thread's turns and the runs at once.

Models and tools take no time, except in the concurrent runs, so the CPU is the engine's.
"""

import asyncio
import gc
import re
from functools import partial
from statistics import median

import workloads
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph import func
from langgraph.checkpoint.memory import InMemorySaver
from timing import MODES, bench, run_parts, timed
from workloads import DONE, chains, table

from agentgraphs import Budget, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls

ROOMY = Budget(model_calls=2_000, steps=2_000)
IN_FLIGHT = 62  # As many tasks as our graphs launch at once.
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
        assert all(result["status"] == "ok" for result in run.output.get("results", {}).values())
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


def planned(shape, steps: int, way):
    plan = shape(steps)
    text, last = workloads.rewoo_text(plan), workloads.values(plan)[steps]
    # The solver's prompt has no room for 1,000 results, but it keeps the first and the last.
    model = ScriptedModel(lambda call: DONE if last in call.text else text)
    return create_rewoo(model, [way.tool], budget=ROOMY, checkpointer=way.checkpointer)


def bare_tasks(shape, steps: int, way):
    """The floor: a LangGraph task for each call of the same tool, and none of our code."""
    plan, lookup = shape(steps), tool(way.tool)
    is_chain = any(call.needs for call in plan.values())
    known = workloads.values(plan)
    calls = [workloads.arguments(plan, number, known.get) for number in plan]
    width = 1 if is_chain else IN_FLIGHT
    batches = [calls[start : start + width] for start in range(0, steps, width)]

    def answer(results: list[str]) -> dict:
        return {"messages": [AIMessage(workloads.verdict(plan, " ".join(results)))]}

    @func.task
    def call(args):
        return lookup.invoke(args)

    @func.task
    async def acall(args):
        return await lookup.ainvoke(args)

    def run(_):
        return answer([task.result() for batch in batches for task in [*map(call, batch)]])

    async def arun(_):
        return answer([await task for batch in batches for task in [*map(acall, batch)]])

    return func.entrypoint(checkpointer=way.checkpointer)(run if way.mode == "invoke" else arun)


def plan_steps(repeats: int) -> None:
    rows = []
    for name, shape in SHAPES.items():
        for mode, sqlite in ((mode, sqlite) for sqlite in (False, True) for mode in MODES):
            with bench(mode, sqlite=sqlite) as way:
                figures = growth(way, partial(planned, shape), (100, 1000), repeats)
                floor = growth(way, partial(bare_tasks, shape), (100, 1000), repeats)[:2]
            rows.append([name, f"`{mode}`", "SQLite" if sqlite else "none", *figures, *floor])
    floors = ["Floor ms at 100", "at 1,000"]
    table(["Plan", "Mode", "Checkpointer", *_headers(100, 1000), *floors], rows)


def database_bytes(saver) -> int:
    """The bytes in every column of every table."""
    query = saver.conn.execute
    return sum(
        query(f"SELECT total(length(CAST({column} AS BLOB))) FROM {name}").fetchone()[0]
        for (name,) in query("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (column,) in query("SELECT name FROM pragma_table_info(?)", [name]).fetchall()
    )


def thread_turns(repeats: int, sizes: tuple[int, int] = (20, 200)) -> None:
    question, reply = "question " * 67, "a reply. " * 67  # Together 1.2 kB.

    def converse(create, script) -> list[float]:
        """The bytes stored by each size, then the CPU that its last turn took."""
        stored, cpu = [], []
        with bench("invoke", sqlite=True) as way:
            graph = create(script(), [way.tool], checkpointer=way.checkpointer)
            for turn in range(1, sizes[-1] + 1):
                if turn in sizes:
                    gc.collect()
                run = way.run(graph, question, "thread")
                assert len(run.output["messages"]) == 2 * turn
                if turn in sizes:
                    stored.append(database_bytes(way.checkpointer))
                    cpu.append(run.cpu_seconds * 1000)
        return stored + cpu

    def planning() -> ScriptedModel:
        plan = workloads.rewoo_text(chains([0.0]))
        return ScriptedModel({"planner": lambda _: plan, "solver": lambda _: reply})

    def answering() -> ScriptedModel:
        return ScriptedModel(lambda _: reply, tool_calling=True)

    rows = []
    for name, *agent in (("`rewoo`", create_rewoo, planning), ("`react`", create_react, answering)):
        runs = [converse(*agent) for _ in range(repeats)]
        stored, more_stored, cpu, more_cpu = map(median, zip(*runs, strict=True))
        timings = [f"{cpu:.1f}", f"{more_cpu:.1f}", f"{more_cpu / cpu:.2f}"]
        sized = [f"{stored:,.0f}", f"{more_stored:,.0f}", f"{more_stored / stored:.2f}"]
        rows.append([name, *timings, *sized])
    table(["Agent", *_headers(*sizes)], rows)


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

    graph = create_rewoo(
        ScriptedModel({"planner": planner, "solver": solver}), [echo], read_only=True
    )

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
    run_parts(__doc__, plan_steps, thread_turns, react_turns, concurrent_runs)
