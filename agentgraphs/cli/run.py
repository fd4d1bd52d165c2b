"""`agentgraphs run`: carry out a task."""

import argparse
import sys
from contextlib import redirect_stdout

from agentgraphs.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TASK] [options]"
    parser.add_argument(
        "task", nargs="?", metavar="TASK", help="what to do; without it, or as -, standard input"
    )
    parser.add_argument(
        "--pattern",
        metavar=options.PATTERN_METAVAR,
        help=f"one that `agentgraphs patterns` lists (default: {options.DEFAULT_PATTERN}, "
        f"or {options.STEPS_PATTERN} for a small model)",
    )
    options.add_model_arguments(parser)
    options.add_tool_arguments(parser)

    files = parser.add_argument_group("files")
    files.add_argument(
        "--file",
        action="append",
        default=[],
        metavar="PATH",
        help="a file to work on; repeatable. It picks --pattern program, or for pictures, "
        "sound and video alone --pattern hugginggpt --tools vision",
    )
    files.add_argument(
        "--untrusted-file",
        action="append",
        default=[],
        metavar="PATH",
        help="a file for a program, some of which strangers may have written; repeatable",
    )
    files.add_argument(
        "--save-files",
        metavar="FOLDER",
        help="where to save what a program wrote (default: the current folder); "
        "no file is ever replaced",
    )

    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the output state alone")
    output.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    output.add_argument("--report", metavar="FILE.html", help="write a page about the run")

    changes = parser.add_argument_group(
        "a program's changes", "In a terminal, you review them all before the first is made."
    )
    changes.add_argument("-y", "--yes", action="store_true", help="make them with no review")
    changes.add_argument("--dry-run", action="store_true", help="list them, and make none")
    changes.add_argument(
        "--rule",
        metavar="FILE.py:name",
        help="a function that gets them all, and may refuse them or insist on a review",
    )

    people = parser.add_argument_group("pauses and threads")
    people.add_argument("--review", action="store_true", help="ask before a plan runs")
    people.add_argument(
        "--approve",
        action="append",
        default=[],
        metavar="TOOL,...",
        help="ask before each call of these tools, or of all",
    )
    people.add_argument(
        "--thread", metavar="NAME", help="keep the conversation, and resume a run that was stopped"
    )
    options.add_database_argument(people)

    plans = parser.add_argument_group("plan once, run many")
    plans.add_argument(
        "--input",
        action="append",
        default=[],
        type=options.name_and_value,
        metavar="NAME=VALUE",
        help="the value of #input.NAME; repeatable",
    )
    plans.add_argument("--save-plan", metavar="FILE", help="write the task and its plan as JSON")
    plans.add_argument("--plan", metavar="FILE", help="run a saved plan, with no planner call")
    plans.add_argument(
        "--recipes", metavar="FOLDER", help="offer these recipes; it picks --pattern program"
    )
    plans.add_argument("--recipe", metavar="NAME", help="run this one of --recipes, with no model")
    plans.add_argument(
        "--inputs", metavar="FILE", help="run one plan for each row of a CSV or JSON Lines file"
    )
    plans.add_argument(
        "--decimal", choices=["comma", "point"], help="how the file of --inputs marks decimals"
    )
    plans.add_argument(
        "--jobs", type=int, default=4, metavar="N", help="rows at once (default: %(default)s)"
    )
    options.add_budget_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from agentgraphs.cli.request import check_flags

    check_flags(args)
    results = sys.stdout
    # Where a program reads the results, progress and whatever a tool prints go to standard error.
    with redirect_stdout(sys.stderr if args.json or args.quiet or args.inputs else results):
        if args.inputs:
            from agentgraphs.cli.many import run_many

            return run_many(args, results)
        from agentgraphs.cli.once import run_once

        return run_once(args, results)
