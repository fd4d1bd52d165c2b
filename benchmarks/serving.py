"""What it costs to serve programs: a burst of short runs, many runs in turn, and many approvals.

    python benchmarks/serving.py

A short run reads three orders and refunds one. The model is scripted, and `create_agent` makes its
three reads in one turn. The CPU of the sandbox's worker processes is counted.
"""

import asyncio
import gc
import re
import resource
import time
from statistics import mean

import psutil
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from timing import bench, run_parts
from workloads import table

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel, tool_calls

PROGRAM = """```python
orders = [get_order(n) for n in range({first}, {first} + 3)]
worst = max(orders, key=lambda order: order["damage"])
refund(worst["id"])
answer(f"Refunded order {{worst['id']}}.")
```"""


async def get_order(id: int) -> dict:
    """An order, with its id and its damage."""
    await asyncio.sleep(0.05)
    return {"id": id, "damage": id % 3}


async def refund(id: int) -> str:
    """Refund an order."""
    await asyncio.sleep(0.05)
    return "Refunded."


def first_order(call):
    return int(re.findall(r"from order (\d+)", call.text)[-1])


def act(call):
    first, results = first_order(call), sum(message.type == "tool" for message in call.messages)
    if results == 0:
        return tool_calls(*(("get_order", {"id": first + n}) for n in range(3)))
    return tool_calls(("refund", {"id": first + 2})) if results == 3 else "Refunded."


def agents(saver=InMemorySaver):
    tools = [get_order, refund]
    # No two programs are the same, so that no cache of compiled code can serve them.
    planner = ScriptedModel(lambda call: PROGRAM.format(first=first_order(call)))
    actor = ScriptedModel(act, tool_calling=True)
    return {
        "create_agent": create_agent(actor, tools, checkpointer=saver()),
        "program": create_program(planner, tools, read_only=["get_order"], checkpointer=saver()),
    }


def cpu_seconds():
    """Of this process and its workers, those that have ended included."""
    own = psutil.Process()
    return sum(own.cpu_times()[:4]) + sum(sum(w.cpu_times()[:2]) for w in own.children())


async def burst(graph, numbers):
    async def run(n):
        task = {"messages": [("user", f"Refund the worst of three, from order {3 * n}.")]}
        output = await graph.ainvoke(task, {"configurable": {"thread_id": str(n)}})
        assert output["messages"][-1].text.startswith("Refunded")

    cpu, started = cpu_seconds(), time.monotonic()
    await asyncio.gather(*map(run, numbers))
    return cpu_seconds() - cpu, time.monotonic() - started


async def compare(runs, repeats):
    graphs, least = agents(), {}
    for name, graph in graphs.items():
        await burst(graph, range(5))
        least[name] = float("inf"), 0
    for start in range(runs, runs * (repeats + 1), runs):
        for name, graph in graphs.items():
            least[name] = min(least[name], await burst(graph, range(start, start + runs)))
    rows = [
        [name, f"{cpu / runs * 1000:.1f}", f"{cpu / least['create_agent'][0]:.2f}", f"{wall:.1f}"]
        for name, (cpu, wall) in least.items()
    ]
    table([f"{runs} runs at once", "CPU ms a run", "Ratio", "Seconds"], rows)


def short_runs(repeats):
    asyncio.run(compare(200, repeats))
    own = psutil.Process()
    print(f"Left: {len(own.children())} workers and {own.num_fds()} open files.")


def few_files(_):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    _, seconds = asyncio.run(burst(agents()["program"], range(1000)))
    print(f"1,000 runs at once, with at most 1,024 open files, took {seconds:.0f} s.")


def memory(_):
    """With no checkpointer, since one in memory rightly keeps every thread."""
    graph, own, sizes = agents(lambda: None)["program"], psutil.Process(), []
    for start in range(0, 2000, 20):
        asyncio.run(burst(graph, range(start, start + 20)))
        graph.builder.setup.spec("planner").calls.clear()  # The scripted model logs its calls.
        if (start + 20) % 500 == 0:
            gc.collect()
            sizes.append(sum(one.memory_info().rss for one in [own, *own.children()]) // 2**20)
    table(["MB, with workers, after 500 runs", "1,000", "1,500", "2,000"], [[*map(str, sizes)]])


def approvals(repeats):
    """Each write needs the last one's result, so each has a pause of its own."""
    step = "last = refund(get_order(n if last[-1] == '.' else 0)['id'])"
    source = f"last = '.'\nfor n in range(400):\n    {step}\nanswer('Refunded.')"
    options = {"read_only": ["get_order"], "approve_tools": ["refund"]}
    thread, rows = {"configurable": {"thread_id": "1"}}, []

    async def costs(saver):
        graph = create_program(None, [get_order, refund], checkpointer=saver, **options)
        output, spent = await graph.ainvoke({"task": "Go.", "saved_plan": source}, thread), []
        for _ in range(306):
            pauses = output["__interrupt__"]
            before = cpu_seconds()
            resume = Command(resume={pause.id: {"type": "approve"} for pause in pauses})
            output = await graph.ainvoke(resume, thread)
            spent.append(cpu_seconds() - before)
        return mean(spent[4:16]), mean(spent[294:306])

    for name in ("In memory", "SQLite"):
        trials = []
        for _ in range(repeats):
            with bench("ainvoke", sqlite=name == "SQLite") as way:
                trials.append(way.run_coroutine(costs(way.checkpointer or InMemorySaver())).output)
        early, late = map(min, zip(*trials, strict=True))
        rows.append([name, f"{early * 1000:.0f}", f"{late * 1000:.0f}", f"{late / early:.2f}"])
    table(["Checkpointer", "CPU ms of the 10th approval", "Of the 300th", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(__doc__, short_runs, few_files, memory, approvals)
