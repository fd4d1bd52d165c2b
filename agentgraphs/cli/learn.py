"""`agentgraphs learn`: turn a good run of `program` into a recipe."""

import argparse
import json
import sys
from typing import Any

from agentgraphs.cli import options
from agentgraphs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="RUN.json", help="what `run --json` printed")
    source.add_argument("--thread", metavar="NAME", help="learn from this thread's last turn")
    options.add_database_argument(parser)
    parser.add_argument("--into", required=True, metavar="FOLDER", help="the folder of recipes")
    parser.add_argument("--name", help="the recipe's name (default: the model chooses)")
    parser.add_argument("--overwrite", action="store_true", help="replace a recipe of that name")
    parser.add_argument("--model", help="one that writes Python well (default: as for run)")
    parser.add_argument("--instructions", metavar="TEXT", help="text to add to the prompt")


def run(args: argparse.Namespace) -> int:
    from agentgraphs.display.wording import printable
    from agentgraphs.patterns.program.learning import learn

    output = _saved(args.file) if args.thread is None else _stored(args.thread, args.db)
    given = {key: getattr(args, key) for key in ("into", "name", "overwrite", "instructions")}
    path = learn(output, args.model, **given)
    print(printable(path.read_text(encoding="utf-8")), file=sys.stderr)
    print("Its replay makes the same writes. Review the rest before you use it.", file=sys.stderr)
    print(printable(str(path)))
    return 0


def _saved(path: str) -> dict[str, Any]:
    from agentgraphs.files import read_text

    try:
        output = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not the output of one `run --json`: {error}.") from None
    if not isinstance(output, dict):
        raise InputError(f"{path} is not the output of one `run --json`, which is an object.")
    return output


def _stored(name: str, database: str) -> dict[str, Any]:
    from agentgraphs.cli.threads import stored_thread
    from agentgraphs.patterns.program import create_program

    with stored_thread(name, database) as thread:
        return dict(create_program(checkpointer=thread.saver).get_state(thread.address).values)
