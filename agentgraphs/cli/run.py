"""`agentgraphs run`: carry out a task."""

import argparse
import json

from agentgraphs.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", help="what to do")
    parser.add_argument(
        "--pattern", default=options.DEFAULT_PATTERN, metavar=options.PATTERN_METAVAR
    )
    parser.add_argument("--json", action="store_true", help="print the output state as JSON")
    options.add_model_arguments(parser)
    options.add_tool_arguments(parser)
    options.add_budget_arguments(parser)


def run(args: argparse.Namespace) -> int:
    pattern = options.Pattern.parse(args.pattern)
    output = options.build_graph(pattern, args, options.load_tools(args)).invoke(
        {"task": args.task}
    )
    output["messages"] = [{"role": m.type, "content": m.text} for m in output["messages"]]
    print(json.dumps(output) if args.json else output["answer"])
    return 0
