"""Reading a run that has ended, from a thread or from what `run --json` printed."""

import argparse
import json
from typing import Any

from agentgraphs.cli import options
from agentgraphs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser, thread_help: str) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="RUN.json", help="what `run --json` printed")
    source.add_argument("--thread", metavar="NAME", help=thread_help)
    options.add_database_argument(parser)


def read(args: argparse.Namespace, turn: int | None = None) -> dict[str, Any]:
    """The run's output or last state. A thread's `turn` counts from 1, and defaults to its last."""
    if args.thread is not None:
        return _from_thread(args.thread, args.db, turn)
    if turn is not None:
        raise InputError("--turn needs --thread.")
    return _from_file(args.file)


def _from_file(path: str) -> dict[str, Any]:
    from agentgraphs.files import read_text

    try:
        output = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not the output of one `run --json`: {error}.") from None
    if not isinstance(output, dict):
        raise InputError(f"{path} is not the output of one `run --json`, which is an object.")
    return output


def _from_thread(name: str, database: str, turn: int | None) -> dict[str, Any]:
    from agentgraphs.cli.threads import stored_thread
    from agentgraphs.patterns.program import create_program

    with stored_thread(name, database) as thread:
        graph = create_program(checkpointer=thread.saver)
        latest = graph.get_state(thread.address)
        if turn is None and "start" not in latest.next:
            return dict(latest.values)
        turns: dict[str, dict[str, Any]] = {}
        for state in graph.get_state_history(thread.address):  # The newest comes first.
            # Before `start`, a state has one turn's `_turn` together with the next turn's input.
            if (own := state.values.get("_turn")) and "start" not in state.next:
                turns.setdefault(own["id"], state.values)
    turn = len(turns) if turn is None else turn
    if not 1 <= turn <= len(turns):
        raise InputError(f"The thread {name!r} has no turn {turn}. Its last is {len(turns)}.")
    return list(turns.values())[-turn]
