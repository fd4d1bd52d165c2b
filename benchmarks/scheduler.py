"""Wall time against the critical path, the size of ReWOO's prompts, and the cost of importing."""

import os
import subprocess
import sys
import tempfile
from statistics import median

import workloads
from langchain.agents import create_agent
from scripts import scripted, stand_in, task_for
from timing import MODES, bench, run_parts, timed
from workloads import DONE, chains, critical_path, skewed, table

from agentgraphs import create_llm_compiler, create_rewoo
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

PLANS = {
    "2 chains of 2": skewed(2, slow=0.9, fast=0.1),
    "1 slow call beside a chain of 5": chains([1.5], [0.3] * 5),
    "4 chains of 4": skewed(4, slow=0.8, fast=0.4),
}
STREAMED = skewed(3, slow=0.6, fast=0.2)
LATENCY, LINE_SECONDS = 0.2, 0.1


def median_seconds(way, graph, task: str, repeats: int) -> float:
    runs = [way.run(graph, task) for _ in range(repeats)]
    assert all(run.output["messages"][-1].text == DONE for run in runs), runs[0].output
    return median(run.seconds for run in runs)


def skewed_plans(repeats: int) -> None:
    def seconds(way, plan) -> list[float]:
        saved = {"checkpointer": way.checkpointer}
        ours = create_rewoo(scripted(plan, workloads.rewoo_text), [way.tool], **saved)
        theirs = create_agent(scripted(plan), [way.tool], **saved)
        # Waiting for each wave decides their time, so one run shows it.
        return [median_seconds(way, ours, "Go.", repeats), median_seconds(way, theirs, "Go.", 1)]

    rows = []
    for mode in MODES:
        with bench(mode, sqlite=True) as way:
            seconds(way, chains([0.0]))  # The first run imports modules and creates tables.
            for name, plan in PLANS.items():
                limit = critical_path(plan)
                ratios = [f"{taken / limit:.3f}" for taken in seconds(way, plan)]
                rows.append([name, f"{limit:.1f} s", f"`{mode}`", *ratios])
    table(["Plan", "Critical path", "Mode", "`rewoo` (target 1.05)", "`create_agent`"], rows)


def streamed_plan(repeats: int) -> None:
    # The answer is one more line, after one more latency.
    ideal = 2 * LATENCY + critical_path(STREAMED, LINE_SECONDS) + LINE_SECONDS
    plans, rows = {"warm": chains([0.0]), "streamed": STREAMED}, []
    with stand_in(plans, workloads.compiler_text, LATENCY, line_delay=LINE_SECONDS) as server:
        for mode in MODES:
            with bench(mode, sqlite=True) as way:
                row = [f"`{mode}`", f"{ideal:.1f} s"]
                for stream in (True, False):
                    graph = create_llm_compiler(
                        server.model(), [way.tool], stream=stream, checkpointer=way.checkpointer
                    )
                    way.run(graph, task_for("warm"))
                    taken = median_seconds(
                        way, graph, task_for("streamed"), repeats if stream else 1
                    )
                    row.append(f"{taken / ideal:.3f}")
                rows.append(row)
    table(["Mode", "Ideal", "`llm_compiler` (target 1.05)", "With `stream=False`"], rows)


def prompt_size(_: int) -> None:
    def search(query: str) -> int:
        """Searches the documents by keywords and returns the best passages."""
        return 522_250 if "Lyon" in query else 236_710

    plan = (
        "Plan: Find the population of Lyon.\n#E1 = search[population of Lyon]\n"
        "Plan: Find the population of Lille.\n#E2 = search[population of Lille]\n"
        "Plan: Subtract them.\n#E3 = calculator[#E1 - #E2]"
    )
    with ScriptedModel([plan, "Answer: 285,540"]) as model:
        task = "How many more people live in Lyon than in Lille?"
        output = create_rewoo(model, [search, calculator], read_only=True).invoke({"task": task})
    assert output["results"]["E3"]["value"] == 285_540
    sizes = [len(call.text) for call in model.calls]
    table(["Planner", "Solver", "Characters in all (target 3,600)"], [[*sizes, sum(sizes)]])


def import_cost(repeats: int) -> None:
    statements = [
        "import langgraph.graph",
        "import agentgraphs",
        "from agentgraphs import create_rewoo",
    ]
    taken = {statement: [] for statement in statements}
    with tempfile.TemporaryDirectory() as cache:
        # With bytecode cached, as it is after `pip install`. The first import fills the cache.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}

        def seconds(statement: str) -> float:
            command = [sys.executable, "-c", statement]
            return timed(lambda: subprocess.run(command, check=True, env=environment)).seconds

        seconds("; ".join(statements))
        for statement in statements * (repeats + 2):
            taken[statement].append(seconds(statement))
    base = median(taken[statements[0]])
    rows = [[f"`{s}`", f"{median(t):.2f}", f"{median(t) / base:.2f}"] for s, t in taken.items()]
    table(["Statement", "Seconds", "Ratio (target 1.2)"], rows)


if __name__ == "__main__":
    run_parts(__doc__, skewed_plans, streamed_plan, prompt_size, import_cost)
