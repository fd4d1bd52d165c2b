"""The CPU of many short runs at once, and what they leave behind, beside `create_agent`.

    python benchmarks/serving.py --runs 200

Each run reads three orders and refunds one. The model is scripted, and `create_agent` makes its
three reads in one turn. The CPU of the sandbox's worker processes is counted.
"""

import argparse
import asyncio
import re
import time

import psutil
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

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


def agents():
    tools = [get_order, refund]
    # No two programs are the same, so that no cache of compiled code can serve them.
    planner = ScriptedModel(lambda call: PROGRAM.format(first=first_order(call)))
    actor = ScriptedModel(act, tool_calling=True)
    return {
        "create_agent": create_agent(actor, tools, checkpointer=InMemorySaver()),
        "program": create_program(
            planner, tools, read_only=["get_order"], checkpointer=InMemorySaver()
        ),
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


async def main(runs, rounds):
    graphs, least = agents(), {}
    for name, graph in graphs.items():
        await burst(graph, range(5))
        least[name] = float("inf"), 0
    for start in range(runs, runs * (rounds + 1), runs):
        for name, graph in graphs.items():
            least[name] = min(least[name], await burst(graph, range(start, start + runs)))
    for name, (cpu, wall) in least.items():
        ratio = cpu / least["create_agent"][0]
        print(
            f"{name:13} {cpu / runs * 1000:5.1f} ms of CPU a run, {ratio:.2f} times; {wall:.1f} s"
        )
    own = psutil.Process()
    print(f"Left: {len(own.children())} workers and {own.num_fds()} open files.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    asyncio.run(main(**vars(parser.parse_args())))
