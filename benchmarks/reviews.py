"""The time that one review adds to a job in which each record is read, judged and written.

python benchmarks/reviews.py
"""

import argparse
import asyncio
import functools
import gc
import time
import uuid
from typing import NamedTuple

from langgraph.types import Command
from timing import MODES, Bench, bench, timed
from workloads import load, table

from agentgraphs import Budget, create_program
from agentgraphs.testing import ScriptedModel

READ_SECONDS, JUDGE_SECONDS, WRITE_SECONDS = 0.005, 0.02, 0.005
JOB = """```python
for key in range(%d):
    record = get(key)
    label(key, llm(f'Is this urgent? {record}'))
answer('Done.')
```"""


class Call(NamedTuple):
    args: dict
    started: float
    ended: float


def get(key: int) -> str:
    """Read a record."""
    return f"Record {key}"


def label(key: int, verdict: str) -> None:
    """Label a record."""


class Desk:
    """Tools and a model that only wait, and keep a list of their calls."""

    def __init__(self, records: int) -> None:
        self.records, self.reads, self.prompts, self.labels = records, [], [], []

    def tools(self, mode: str) -> list:
        def tool(work, seconds, calls):
            def blocking(**args):
                started = time.perf_counter()
                time.sleep(seconds)
                calls.append(Call(args, started, time.perf_counter()))
                return work(**args)

            async def awaited(**args):
                started = time.perf_counter()
                await asyncio.sleep(seconds)
                calls.append(Call(args, started, time.perf_counter()))
                return work(**args)

            return functools.wraps(work)(blocking if mode == "invoke" else awaited)

        return [tool(get, READ_SECONDS, self.reads), tool(label, WRITE_SECONDS, self.labels)]

    def reply(self, call) -> str:
        if call.prompt == "planner":
            return JOB % self.records
        self.prompts.append(call.question)
        time.sleep(JUDGE_SECONDS)
        return "No"

    def seconds_rereading(self) -> float:
        """The time for which at least one read of a record that was read before was running."""
        seen, total, until = set(), 0.0, 0.0
        for read in sorted(self.reads, key=lambda read: read.started):
            if read.args["key"] in seen and read.ended > until:
                total, until = total + read.ended - max(read.started, until), read.ended
            seen.add(read.args["key"])
        return total


def run(records: int, way: Bench, *, review: bool = False):
    """Run the job to its end, and approve each review at once."""
    desk = Desk(records)
    options = {"read_only": ["get"], "review_changes": review, "checkpointer": way.checkpointer}
    options["budget"] = Budget(model_calls=2 * records + 10)  # The default stops a long job.
    graph = create_program(ScriptedModel(desk.reply), desk.tools(way.mode), **options)
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}

    def invoke(given):
        if way.mode == "invoke":
            return graph.invoke(given, config)
        return way.run_coroutine(graph.ainvoke(given, config)).output

    def work():
        output, pauses = invoke({"task": "Go."}), 0
        while "__interrupt__" in output:
            pauses += 1
            output = invoke(Command(resume={"type": "approve"}))
        # A run that failed part of the way would look fast.
        if [call.args["key"] for call in desk.labels] != [*range(records)]:
            raise RuntimeError(f"The job did not label each record once: {output['answer']}")
        return desk, pauses

    gc.collect()
    return timed(work)


def measure(records: int, way: Bench, repeats: int) -> list:
    # The two take turns, so that both meet the same load.
    trials = [(run(records, way), run(records, way, review=True)) for _ in range(repeats)]
    plain, reviewed = (min(runs, key=lambda one: one.seconds) for runs in zip(*trials, strict=True))
    desk, pauses = reviewed.output
    counts = [f"{n:,}" for n in (records, pauses, len(desk.prompts), len(desk.reads))]
    times = [reviewed.seconds, reviewed.seconds - desk.seconds_rereading()]
    wall = [f"{plain.seconds:.1f} s", *(f"{seconds / plain.seconds:.2f}" for seconds in times)]
    cpu = [f"{plain.cpu_seconds:.1f} s", f"{reviewed.cpu_seconds / plain.cpu_seconds:.2f}"]
    return [f"`{way.mode}`", *counts, *wall, *cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100, 1_000, 3_000])
    parser.add_argument("--modes", choices=MODES, nargs="+", default=MODES)
    parser.add_argument("--repeats", type=int, default=3)
    args, rows = parser.parse_args(), []
    for mode in args.modes:
        with bench(mode, sqlite=True) as way:
            run(2, way, review=True)  # It imports modules and starts workers.
            rows += [measure(records, way, args.repeats) for records in args.records]
    counts = ["Mode", "Records", "Pauses", "`llm` calls", "Reads"]
    wall = ["Time with no review", "Ratio", "Ratio less rereads"]
    table([*counts, *wall, "CPU with no review", "CPU ratio"], rows)
    print(load())


if __name__ == "__main__":
    main()
