"""What the runs on a real model share. Each row's outcome is saved, so a run can be continued."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

from agentgraphs.files import read_text
from agentgraphs.models import resolve_model


def arguments(description: str, rows: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data set, as JSON Lines")
    parser.add_argument("outcomes", type=Path, help="where outcomes are kept, as JSON Lines")
    parser.add_argument("--model", default="local")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no row later")
    return parser


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in read_text(path).split("\n") if line]


def terse(name: str, tokens: int, stop: list[str] | None = None):
    """The model, with shorter replies: a small one rambles up to its limit."""
    return resolve_model(name).model_copy(update={"max_tokens": tokens, "stop": stop})


def run_rows(args: argparse.Namespace, rows: list[dict], run: Callable[[dict], dict]) -> list[dict]:
    """The outcome of each row, running those that have none yet."""
    args.outcomes.touch()
    outcomes = {outcome["id"]: outcome for outcome in read_rows(args.outcomes)}
    deadline = time.monotonic() + args.seconds
    for row in rows:
        started = time.monotonic()
        if row["id"] not in outcomes and started < deadline:
            outcome = {"id": row["id"], **run(row), "seconds": round(time.monotonic() - started)}
            outcomes[row["id"]] = outcome
            with args.outcomes.open("a", encoding="utf-8") as file:
                print(json.dumps(outcome), file=file)
    return [outcomes[row["id"]] for row in rows if row["id"] in outcomes]


def cost(usages: list[dict]) -> str:
    calls = sum(usage["model_calls"] for usage in usages)
    tokens = sum(usage["input_tokens"] + usage["output_tokens"] for usage in usages)
    return f"{calls} model calls, {tokens:,} tokens"
