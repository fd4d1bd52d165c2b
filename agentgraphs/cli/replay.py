"""`agentgraphs replay`: run a stored run again with no tool or model, and compare its writes."""

import argparse
from typing import Any

from agentgraphs.cli import options
from agentgraphs.cli.learn import _saved
from agentgraphs.errors import InputError

DIFFERS = 3
"""The exit status of a replay that differs, which a script can tell from a failure to replay."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="RUN.json", help="what `run --json` printed")
    source.add_argument("--thread", metavar="NAME", help="replay a turn of this thread")
    parser.add_argument("--turn", type=int, metavar="N", help="from 1 (default: the last)")
    options.add_database_argument(parser)
    changed = parser.add_mutually_exclusive_group()
    changed.add_argument("--plan", metavar="FILE", help="replay this saved program instead")
    changed.add_argument("--recipe", metavar="FILE", help="replay this recipe instead")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument(
        "--input",
        type=options.name_and_value,
        metavar="NAME=VALUE",
        help="another value for an input, or for a recipe's argument; repeatable",
        **repeated,
    )
    parser.add_argument(
        "--tools", metavar="NAME,...", help="tools that the run lacks; none is called", **repeated
    )
    parser.add_argument(
        "--ignore",
        choices=["answer", "assumed"],
        help="accept another answer, or reads that were recorded after other writes; repeatable",
        **repeated,
    )


def run(args: argparse.Namespace) -> int:
    from agentgraphs.cli.request import as_input
    from agentgraphs.plan.files import load_plan
    from agentgraphs.program.offline.replaying import replay
    from agentgraphs.tools.choice import choose_tools

    if args.turn is not None and args.thread is None:
        raise InputError("--turn needs --thread.")
    program = load_plan(args.plan)["saved_plan"] if args.plan else None
    if isinstance(program, list):
        raise InputError(f"{args.plan} holds steps, and only a program can be replayed.")
    result = replay(
        _saved(args.file) if args.thread is None else _stored(args.thread, args.db, args.turn),
        program,
        recipe=args.recipe,
        inputs={name: as_input(value) for name, value in args.input},
        tools=choose_tools(["none", *options.names_in(args.tools)], ()),
    )
    print(result.report(args.ignore))
    return DIFFERS if result.differences(args.ignore) else 0


def _stored(name: str, database: str, turn: int | None) -> dict[str, Any]:
    """The last state of one of a thread's turns."""
    from agentgraphs.cli.threads import stored_thread
    from agentgraphs.patterns.program import create_program

    with stored_thread(name, database) as thread:
        graph = create_program(checkpointer=thread.saver)
        if turn is None:
            return dict(graph.get_state(thread.address).values)
        turns: dict[str, dict[str, Any]] = {}
        for state in graph.get_state_history(thread.address):  # The newest comes first.
            if own := state.values.get("_turn"):
                turns.setdefault(own["id"], state.values)
    if not 1 <= turn <= len(turns):
        raise InputError(f"The thread {name!r} has no turn {turn}. Its last is {len(turns)}.")
    return list(turns.values())[-turn]
