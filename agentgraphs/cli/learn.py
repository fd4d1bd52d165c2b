"""`agentgraphs learn`: turn a good run of `program` into a recipe."""

import argparse
import sys

from agentgraphs.cli import stored_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stored_run.add_arguments(parser, "learn from this thread's last turn")
    parser.add_argument("--into", required=True, metavar="FOLDER", help="the folder of recipes")
    parser.add_argument("--name", help="the recipe's name (default: the model chooses)")
    parser.add_argument("--overwrite", action="store_true", help="replace a recipe of that name")
    parser.add_argument("--model", help="one that writes Python well (default: as for run)")
    parser.add_argument("--instructions", metavar="TEXT", help="text to add to the prompt")


def run(args: argparse.Namespace) -> int:
    from agentgraphs.display.wording import printable
    from agentgraphs.patterns.program.learning import learn

    given = {key: getattr(args, key) for key in ("into", "name", "overwrite", "instructions")}
    path = learn(stored_run.read(args), args.model, **given)
    print(printable(path.read_text(encoding="utf-8")), file=sys.stderr)
    print("Its replay makes the same writes. Review the rest before you use it.", file=sys.stderr)
    print(printable(str(path)))
    return 0
