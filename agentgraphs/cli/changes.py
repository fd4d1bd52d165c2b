"""`agentgraphs changes`: list the writes of a thread."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from agentgraphs.cli import options, say

ID_CHARACTERS = 8
"""How much of an id a table shows."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--thread", required=True, metavar="NAME", help="the thread's name")
    options.add_database_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the changes as a JSON list")


def run(args: argparse.Namespace) -> int:
    from agentgraphs.cli.threads import stored_thread
    from agentgraphs.core.tool.changes import read_changes
    from agentgraphs.patterns.program import create_program

    with stored_thread(args.thread, args.db, as_copy=True) as thread:
        changes = read_changes(create_program(checkpointer=thread.saver), thread.address)
    print_changes(changes, as_json=args.json)
    if thread.unfinished:
        say(f"warning: its last task is not finished: {thread.unfinished.title}")
    return 0


def print_changes(changes: Sequence[Mapping[str, Any]], *, as_json: bool) -> None:
    """Print recorded changes by tool, and then how many there are of each status."""
    from collections import Counter

    from agentgraphs.cli.table import print_tables
    from agentgraphs.display.change_tables import change_tables
    from agentgraphs.display.wording import counted

    if as_json:
        print(json.dumps(changes))
        return
    ids = {"Id": [change["id"][:ID_CHARACTERS] for change in changes]}
    print_tables(change_tables(changes), ids, sys.stdout, "A pipe or --json gets all of it.")
    counts = Counter(change["status"] for change in changes)
    totals = [f"{count:,} {status}" for status, count in counts.items()]
    print(", ".join([counted(len(changes), "change"), *totals]))
