"""Read a table, join it with a paged API and write the result: time, memory and storage.

python benchmarks/data_job.py [--rows 10000 100000] [--suffix .csv .xlsx]
"""

import argparse
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs import create_program
from agentgraphs.tables import write_table
from agentgraphs.testing import ScriptedModel

PAGE = 1_000
SOURCE = """
customers = read_table("customers{suffix}")
owed, page = {{}}, 0
while invoices := list_invoices(page):
    for invoice in invoices:
        owed[invoice["customer"]] = owed.get(invoice["customer"], 0) + invoice["cents"]
    page += 1
write_table("owed{suffix}", [row | {{"cents": owed.get(row["id"], 0)}} for row in customers])
answer(sum(owed.values()))
"""


class PeakMemory(threading.Thread):
    """The most memory that this process and the sandbox's workers have used together, in MB."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.megabytes, self.is_over = 0.0, threading.Event()

    def run(self) -> None:
        own = psutil.Process()
        while not self.is_over.wait(0.2):
            sizes = (one.memory_info().rss for one in [own, *own.children()] if one.is_running())
            self.megabytes = max(self.megabytes, sum(sizes) / 1e6)


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(one.cpu_times()[:2]) for one in [own, *own.children()])


def make_table(rows: int, suffix: str, folder: Path) -> None:
    customers = [{"id": f"{n:07}", "name": f"Name {n}", "country": "DE"} for n in range(rows)]
    Path(folder, f"customers{suffix}").write_bytes(write_table(f"customers{suffix}", customers))


def measure(rows: int, suffix: str, folder: Path) -> str:
    def list_invoices(page: int) -> list[dict]:
        """A page of invoices, each with its customer and cents."""
        numbers = range(page * PAGE, min((page + 1) * PAGE, rows))
        return [{"id": n, "customer": f"{n * 7 % rows:07}", "cents": n % 977} for n in numbers]

    table = folder / f"customers{suffix}"
    saver = SqliteSaver(sqlite3.connect(folder / "threads.db", check_same_thread=False))
    graph = create_program(ScriptedModel([]), [list_invoices], read_only=True, checkpointer=saver)
    job = {"task": "Join.", "saved_plan": SOURCE.format(suffix=suffix), "files": [table]}
    (memory := PeakMemory()).start()
    started, cpu = time.perf_counter(), cpu_seconds()
    output = graph.invoke(job, {"configurable": {"thread_id": "1"}})
    seconds, cpu = time.perf_counter() - started, cpu_seconds() - cpu
    memory.is_over.set()
    assert output["answer"] == str(sum(n % 977 for n in range(rows))), output["answer"][:500]
    saver.conn.close()
    stored = (folder / "threads.db").stat().st_size / 1e6
    times = f"{seconds:.1f} s, {cpu:.1f} s of CPU"
    return (
        f"{rows:,} {suffix}: {times}, {memory.megabytes:.0f} MB of memory, {stored:.0f} MB stored"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--suffix", nargs="+", default=[".csv", ".xlsx"])
    args = parser.parse_args()
    for rows in args.rows:
        for suffix in args.suffix:
            with tempfile.TemporaryDirectory() as folder:
                for work in (make_table, measure):  # A new process each, so memory starts afresh.
                    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                        line = pool.submit(work, rows, suffix, Path(folder)).result()
                print(line, flush=True)
