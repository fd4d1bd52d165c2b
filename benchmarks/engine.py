"""Our engine against LangChain's `create_agent` and agent-patterns, on the same plans.

Each engine has a process and a loopback stand-in for OpenAI of its own. The stand-in writes the
perfect plan in that engine's format, and gives the answer only if every true result came back.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import workloads
from scripts import stand_in, task_for
from timing import MODES
from workloads import DONE, Plan, chains, critical_path, musique_shapes, skewed, table

PEER = "agent-patterns==0.2.4"
LATENCY = 0.3
WARM_UP = {"warm-up": chains([0.0], [0.0])}
CASES = {
    "8 independent calls": chains(*[[0.5]] * 8),
    "Skewed, 3 chains of 3": skewed(3, slow=0.6, fast=0.1),
    "Chain of 5": chains([0.2] * 5),
}
HOP_SECONDS = 0.3
WRITERS = {
    "rewoo": workloads.rewoo_text,
    "llm_compiler": workloads.compiler_text,
    "create_agent": None,
    "REWOOAgent": workloads.peer_rewoo_text,
    "LLMCompilerAgent": workloads.peer_compiler_text,
}


class Figures(NamedTuple):
    seconds: float
    ratio: float
    model_calls: float
    prompt_tokens: float
    cpu_ms: float


def install_peer(folder: Path) -> tuple[Path, Path]:
    """Its Python and its prompts, which are in its source distribution but not in its wheel."""
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not any(folder.glob("source/*/agent_patterns/prompts")):
        venv.create(folder, with_pip=True)
        pip = [python, "-m", "pip", "--quiet"]
        subprocess.run([*pip, "install", PEER], check=True)
        sources = ["--no-deps", "--no-binary", "agent-patterns", "--dest", folder]
        subprocess.run([*pip, "download", *sources, PEER], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder / "source", filter="data")
    return python, next(folder.glob("source/*/agent_patterns/prompts"))


class Engine:
    def __init__(self, stack: ExitStack, name: str, python, setting, plans: dict[str, Plan]):
        self.label = f"`{name}`" + (f", `{setting}`" if setting in MODES else "")
        self._plans = plans | WARM_UP
        self._server = stack.enter_context(stand_in(self._plans, WRITERS[name], LATENCY))
        command = [python, Path(__file__).with_name("contender.py"), name, setting]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        environment = os.environ | self._server.environment
        environment["OPENAI_API_BASE"] = self._server.url  # It would win over OPENAI_BASE_URL.
        self._process = stack.enter_context(subprocess.Popen(command, env=environment, **pipes))

    def run(self, case: str) -> Figures:
        self._server.requests.clear()
        print(task_for(case), file=self._process.stdin)
        answer, seconds, cpu_seconds = json.loads(self._process.stdout.readline())
        assert answer == DONE, f"{self.label} on {case}: {answer}"
        requests = self._server.requests
        characters = sum(len(json.dumps([r["messages"], r.get("tools")])) for r in requests)
        limit = 2 * LATENCY + critical_path(self._plans[case])
        return Figures(seconds, seconds / limit, len(requests), characters / 4, cpu_seconds * 1000)

    def measure(self, case: str, repeats: int, delay: float) -> Figures:
        time.sleep(delay)
        return Figures(*map(median, zip(*(self.run(case) for _ in range(repeats)), strict=True)))


def show(title: str, figures: dict[str, Figures]) -> None:
    print(f"{title}\n")
    formats = (".3f", ".3f", ".1f", ",.0f", ".0f")
    table(
        ["Engine", "Seconds", "Time ÷ limit", "Model calls", "Prompt tokens", "CPU ms"],
        [[label, *map(format, row, formats)] for label, row in figures.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("musique", type=Path, help="MuSiQue questions, as JSON Lines")
    parser.add_argument("peer", type=Path, help=f"a folder for the environment of {PEER}")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    shapes = musique_shapes(args.musique, HOP_SECONDS)
    plans = CASES | {name: plan for name, (plan, _) in shapes.items()}
    peer_python, prompts = install_peer(args.peer.resolve())
    entries = [(name, sys.executable, mode) for name in list(WRITERS)[:3] for mode in MODES]
    entries += [(name, peer_python, prompts) for name in list(WRITERS)[3:]]

    with ExitStack() as stack, ThreadPoolExecutor(len(entries)) as pool:
        engines = [Engine(stack, *entry, plans) for entry in entries]
        list(pool.map(lambda engine: engine.measure("warm-up", 2, 0), engines))

        def race(case: str) -> dict[str, Figures]:
            # Engines mostly wait, so they run side by side, out of step, under the same load.
            running = {
                engine.label: pool.submit(engine.measure, case, args.repeats, 0.13 * place)
                for place, engine in enumerate(engines)
            }
            return {label: future.result() for label, future in running.items()}

        for case in CASES:
            show(case, race(case))
        by_shape = {name: race(name) for name in shapes}

    weights, labels = [count for _, count in shapes.values()], [e.label for e in engines]
    columns = {e: zip(*(raced[e] for raced in by_shape.values()), strict=True) for e in labels}
    means = {e: Figures(*(fmean(column, weights) for column in columns[e])) for e in labels}
    show(f"MuSiQue, the mean of {sum(weights)} questions", means)
    table(
        ["Time ÷ limit", *(f"{name} ({count})" for name, (_, count) in shapes.items())],
        [[e, *(f"{raced[e].ratio:.3f}" for raced in by_shape.values())] for e in labels],
    )
    print(workloads.load())


if __name__ == "__main__":
    main()
