"""`agentgraphs undo`: reverse the writes of a thread."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from agentgraphs.cli import FAILED, changes, options, say
from agentgraphs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help="as `changes` lists them (default: the last turn's)"
    )
    changes.add_arguments(parser)
    options.add_tool_arguments(parser, for_a_run=False)


def run(args: argparse.Namespace) -> int:
    from agentgraphs.cli.threads import stored_thread
    from agentgraphs.core.tool.changes import read_changes
    from agentgraphs.core.tool.undo import undo
    from agentgraphs.display.wording import counted
    from agentgraphs.patterns.react import create_react

    # Whatever a tool prints goes to standard error.
    with stored_thread(args.thread, args.db) as thread, redirect_stdout(sys.stderr):
        # Any pattern can undo a thread's writes, if it has the tools.
        graph = create_react(None, options.load_tools(args), checkpointer=thread.saver)
        known = [change["id"] for change in read_changes(graph, thread.address)]
        found = undo(graph, thread.address, [_whole(id_, known) for id_ in args.ids] or None)
    changes.print_changes(found[::-1], as_json=args.json)
    if left := [change for change in found if change["status"] in ("ok", "unknown")]:
        hint = "" if args.tools else "Give the --tools of the run, which hold the undos."
        reasons = " ".join(dict.fromkeys(change.get("undo_error", "") for change in left))
        say(f"error: {counted(len(left), 'change')} could not be undone. {reasons} {hint}")
    elif not found:
        say("warning: the last turn made no write. To undo earlier ones, give their ids.")
    return FAILED if left else 0


def _whole(start: str, ids: Sequence[str]) -> str:
    """The one id that begins so, since tables show only an id's first characters."""
    if len(start) < changes.ID_CHARACTERS:  # A row's number could begin another change's id.
        raise InputError(f"{start!r} is not an id as `changes` lists them. Nothing was undone.")
    if len(found := [id_ for id_ in ids if id_.startswith(start)]) != 1:
        cause = "More than one change" if found else "No change"
        raise InputError(f"{cause} has an id that begins with {start!r}. Nothing was undone.")
    return found[0]
