"""`create_agent` alone, with `ProgramMiddleware` and with langchain-quickjs, on a bulk job.

    python benchmarks/agent_programs.py

The job reads 4 pages of 200 kB and refunds the 40 damaged orders, each of which needs approval.
Each model is scripted to do what a capable one would, in as few calls as its agent allows.
langchain-quickjs is measured if it is installed.
"""

import gc
import json
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import NamedTuple

import psutil
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallLimitMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from prompt_cache import cached_parts, parts_of
from timing import run_parts
from workloads import table

from agentgraphs import ProgramMiddleware
from agentgraphs.evaluation.statistics import bill_of
from agentgraphs.testing import Call, ScriptedModel, tool_calls

PAGES, PER_PAGE, CALL_SECONDS, KILLED_IN_WRITE = 4, 1_000, 0.02, 20
ORDERS = [
    {"id": n, "amount": 5 + n % 89, "damaged": n % 100 == 7, "note": "Left at the door. " * 8}
    for n in range(PAGES * PER_PAGE)
]
DUE = [{"order": order["id"], "amount": order["amount"]} for order in ORDERS if order["damaged"]]
TASK = {"messages": "Refund every damaged order in full."}
THREAD = {"max_concurrency": 64, "configurable": {"thread_id": "1"}}

PYTHON = """\
first = list_orders(page=1)
pages = [first] + [list_orders(page=n) for n in range(2, first['pages'] + 1)]
damaged = [o for page in pages for o in page['orders'] if o['damaged']]
for order in damaged:
    refund(order=order['id'], amount=order['amount'])
print(len(damaged))"""
PYTHON_AFTER_A_KILL = """\
for later in damaged[damaged.index(order) + 1:]:
    refund(order=later['id'], amount=later['amount'])"""
FINDING = """\
const first = await tools.listOrders({page: 1});
const rest = await Promise.all(
  Array.from({length: first.pages - 1}, (_, n) => tools.listOrders({page: n + 2})));
const due = [first, ...rest].flatMap(page => page.orders).filter(o => o.damaged)
  .map(o => ({order: o.id, amount: o.amount}));
"""


class Shop:
    """The tools. They log each refund in a file, with whether a person had approved it by then."""

    def __init__(self, folder: Path, kill_at: int | None = None) -> None:
        self.folder, self._kill_at, self._lock = folder, kill_at, threading.Lock()

    def list_orders(self, page: int) -> dict:
        """A page of orders, from 1: {"pages", "orders": [{"id", "amount", "damaged", "note"}]}."""
        time.sleep(CALL_SECONDS)
        return {"pages": PAGES, "orders": ORDERS[(page - 1) * PER_PAGE : page * PER_PAGE]}

    def refund(self, order: int, amount: int) -> str:
        """Refund an order."""
        with self._lock:
            self.log("refunds", [order, [order, amount] in self.logged("approved")])
            if len(self.logged("refunds")) == self._kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(CALL_SECONDS)
        return "Refunded."

    def log(self, name: str, entry: list) -> None:
        with (self.folder / name).open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def logged(self, name: str) -> list:
        (path := self.folder / name).touch()
        return [json.loads(line) for line in path.read_text().splitlines()]


def plain(shop: Shop):
    later_pages = [("list_orders", {"page": page}) for page in range(2, PAGES + 1)]
    waves = [[("list_orders", {"page": 1})], later_pages, [("refund", args) for args in DUE]]
    return [], lambda _: waves


def ours(shop: Shop):
    def waves(call: Call):
        """A write in doubt stops the program, and the model then goes on with the others."""
        sources = [PYTHON, *[PYTHON_AFTER_A_KILL] * ("may have been made" in call.text)]
        return [[("run_python", {"code": source})] for source in sources]

    return [ProgramMiddleware(read_only=["list_orders"])], waves


def quickjs(shop: Shop):
    writing = "for (const args of due) await tools.refund(args);\ndue.length"

    def waves(call: Call):
        """After a kill its code finds no tools and fails, so the model sends it again."""
        return [[("eval", {"code": f"{{{FINDING}{writing}}}"})]] * (1 + ("<error" in call.text))

    return [_interpreter(shop.list_orders, shop.refund)], waves


def quickjs_reading(shop: Shop):
    """Its approvals hold only for direct calls, so its code is given no tool that writes."""
    finding = ("eval", {"code": FINDING + "JSON.stringify(due)"})
    waves = [[finding], [("refund", args) for args in DUE]]
    return [_interpreter(shop.list_orders)], lambda _: waves


def _interpreter(*functions):
    from langchain_quickjs import CodeInterpreterMiddleware

    return CodeInterpreterMiddleware(ptc=[*map(tool, functions)], mode="turn", timeout=60)


class Agent(NamedTuple):
    name: str
    package: str
    parts: Callable
    """Gives the middleware, and a function that lists the calls of each of the model's replies."""


AGENTS = [
    Agent("`create_agent`", "langchain", plain),
    Agent("with `ProgramMiddleware`", "agentgraphs", ours),
    Agent("with langchain-quickjs", "langchain_quickjs", quickjs),
    Agent("with langchain-quickjs for reads only", "langchain_quickjs", quickjs_reading),
]


class Measured(NamedTuple):
    bill: float
    model_calls: int
    seconds: float
    cpu_seconds: float


def run(agent: Agent, folder: Path, kill_at: int | None = None) -> Measured:
    """Start or resume the job, and approve whatever it asks."""
    shop, prompts, replies = Shop(folder, kill_at), [], []
    middleware, waves = agent.parts(shop)

    def reply(call: Call):
        number = sum(message.type == "ai" for message in call.messages)
        wave = waves(call)[number:]
        message = tool_calls(*wave[0]) if wave else tool_calls(text="Refunded 40 orders.")
        for one in message.tool_calls:
            one["id"] += f"_{number}"
        prompts.append(parts_of(call))
        replies.append(message.text + json.dumps(wave[:1]))
        return message

    with SqliteSaver.from_conn_string(str(folder / "threads.db")) as saver:
        graph = create_agent(
            ScriptedModel(reply, tool_calling=True),
            [shop.list_orders, shop.refund],
            middleware=[*middleware, HumanInTheLoopMiddleware({"refund": True})],
            checkpointer=saver,
        )
        given = None if saver.get_tuple(THREAD) else TASK
        wall, cpu = time.perf_counter(), cpu_seconds()
        while pauses := graph.invoke(given, THREAD, durability="sync").get("__interrupt__"):
            actions = pauses[0].value["action_requests"]
            for action in actions:
                shop.log("approved", [action["args"]["order"], action["args"]["amount"]])
            given = Command(resume={"decisions": [{"type": "approve"}] * len(actions)})
        spent = time.perf_counter() - wall, cpu_seconds() - cpu
    return Measured(bill(prompts, replies), len(prompts), *spent)


def bill(prompts: list[list[str]], replies: list[str]) -> float:
    """The evaluation's bill, if all that a prompt starts with from the last one is cached."""

    def tokens(parts: Iterable[str]) -> float:
        # A provider does not see the escapes, which would inflate a JSON result.
        return sum(len(part.replace('\\"', '"')) for part in parts) / 4

    usage = {
        "input_tokens": sum(map(tokens, prompts)),
        "cached_tokens": tokens(cached_parts(prompts)),
        "output_tokens": tokens(replies),
    }
    return bill_of({"usage": usage})


def cpu_seconds() -> float:
    """The CPU time of this process and of the sandbox's workers."""
    own = psutil.Process()
    # A process's times also have those of its children that have ended.
    return sum(sum(one.cpu_times()[:4]) for one in (own, *own.children(recursive=True)))


def clean_run(agent: Agent) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        measured = run(agent, Path(folder))
        refunded = sorted(order for order, _ in Shop(Path(folder)).logged("refunds"))
    if refunded != [args["order"] for args in DUE]:
        raise RuntimeError(f"{agent.name} refunded {refunded}.")
    return measured


def faults_across_a_kill(agent: Agent) -> tuple[int, int, int]:
    """How many refunds were unapproved, made twice and missed, after a kill inside one of them."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = agent, Path(folder), KILLED_IN_WRITE
        victim = multiprocessing.get_context("spawn").Process(target=run, args=arguments)
        victim.start()
        victim.join()
        if victim.exitcode != -signal.SIGKILL:
            raise RuntimeError(f"{agent.name} ended with {victim.exitcode} before it was killed.")
        run(agent, Path(folder))
        refunds = Shop(Path(folder)).logged("refunds")
    counts = Counter(order for order, _ in refunds)
    unapproved = {order for order, was_approved in refunds if not was_approved}
    return len(unapproved), sum(count > 1 for count in counts.values()), len(DUE) - len(counts)


def bulk_job(repeats: int) -> None:
    agents = [agent for agent in AGENTS if find_spec(agent.package)]
    rounds = [[*map(clean_run, agents)] for _ in range(1 + repeats)][1:]  # The first warms up.
    best = [Measured(*map(min, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    rows = [
        [
            agent.name,
            f"{one.bill:,.0f} ({one.bill / best[0].bill:.3f})",
            one.model_calls,
            f"{one.seconds:.2f} s",
            f"{one.cpu_seconds:.2f} s",
            *faults_across_a_kill(agent),
        ]
        for agent, one in zip(agents, best, strict=True)
    ]
    table(["", "Bill", "Model calls", "Time", "CPU", "Unapproved", "Twice", "Missed"], rows)


def cpu_a_call(calls: int, *, reads: bool, guarded: bool) -> float:
    """The CPU seconds for each call of a chain, in which every call needs the one before it."""

    def step(x: int) -> int:
        """The next number."""
        return x + 1

    source = f"x = 0\nfor _ in range({calls}):\n    x = step(x=x)\nprint('Reached', x)"
    model = ScriptedModel([tool_calls(("run_python", {"code": source})), "."], tool_calling=True)
    guards = [ToolCallLimitMiddleware(run_limit=2 * calls)] * guarded
    middleware = [ProgramMiddleware(read_only=["step"] * reads), *guards]
    graph = create_agent(model, [step], middleware=middleware, checkpointer=InMemorySaver())
    gc.collect()  # Otherwise this run would pay for the last one's garbage.
    start = cpu_seconds()
    graph.invoke(TASK, THREAD)
    spent = cpu_seconds() - start
    if f"Reached {calls}" not in model.calls[-1].text:
        raise RuntimeError("The program did not make all its calls.")
    return spent / calls


def long_programs(repeats: int) -> None:
    rows = []
    for reads, guarded in product((True, False), (False, True)):
        kind = {"reads": reads, "guarded": guarded}
        runs = [[cpu_a_call(n, **kind) for n in (100, 1_000)] for _ in range(repeats)]
        short, long = map(min, zip(*runs, strict=True))
        name = ("Reads" if reads else "Writes") + ", with `ToolCallLimitMiddleware`" * guarded
        rows.append([name, f"{short * 1e3:.1f} ms", f"{long * 1e3:.1f} ms", f"{long / short:.2f}"])
    table(["CPU a call", "100 calls", "1,000 calls", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(__doc__, bulk_job, long_programs)
