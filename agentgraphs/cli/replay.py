"""`agentgraphs replay`: run a stored run again with no tool or model, and compare its writes."""

import argparse
from typing import Any

from agentgraphs.cli import options, stored_run
from agentgraphs.errors import InputError

DIFFERS = 3
"""The exit status of a replay that differs, which a script can tell from a failure to replay."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stored_run.add_arguments(parser, "replay a turn of this thread")
    parser.add_argument("--turn", type=int, metavar="N", help="from 1 (default: the last)")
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

    program = load_plan(args.plan)["saved_plan"] if args.plan else None
    if isinstance(program, list):
        raise InputError(f"{args.plan} holds steps, and only a program can be replayed.")
    result = replay(
        stored_run.read(args, args.turn),
        program,
        recipe=args.recipe,
        inputs={name: as_input(value) for name, value in args.input},
        tools=choose_tools(["none", *options.names_in(args.tools)], ()),
    )
    print(result.report(args.ignore))
    return DIFFERS if result.differences(args.ignore) else 0
