"""One question about all the changes that a run, or every row of `--inputs`, is about to make."""

import argparse
import asyncio
import getpass
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TextIO

from langchain_core.runnables import RunnableLambda

from agentgraphs.cli import say
from agentgraphs.cli.deciding import ask
from agentgraphs.cli.table import Labels, print_tables, print_whole, ranges
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.tool.approval import NO_RECHECK
from agentgraphs.core.tool.change_review import for_rule
from agentgraphs.display.change_tables import Row, Table, change_tables, rows_of
from agentgraphs.display.wording import counted
from agentgraphs.errors import ToolError
from agentgraphs.specs import Pattern
from agentgraphs.tools.choice import load_function

_ROWS_A_TOOL = 20
_MENU = "[y]es, [n]o, [l]eave out NUMBERS, [v]iew all or NUMBERS:"
_ANSWER = re.compile(r"(y|yes|n|no)|(leave out|leave|l|view|v)(\s*[\d\s,-]*|\s+\S+)")
_CHANGED = "The data changed during the last review. This list replaces the one that was approved."
_PARTIAL = "This list is partial: more changes may follow, which depend on how these turn out."


def wants_review(args: argparse.Namespace, pattern: Pattern) -> bool:
    """Whether a person is asked about every change. By default they are, if at a terminal."""
    # A task that came through a pipe has used up standard input, and `ask` turns to the terminal.
    is_piped = args.task == "-" or not (args.task or args.plan or args.recipe)
    is_there = sys.stderr.isatty() and (is_piped or (sys.stdin and sys.stdin.isatty()))
    is_wanted = pattern.settings.get("review_changes", is_there)
    return pattern.name == "program" and bool(is_wanted) and not (args.yes or args.dry_run)


def rule_of(args: argparse.Namespace) -> Callable[[list[Any]], Any] | None:
    return load_function(args.rule, "--rule") if args.rule else None


def apply_rule(rule: Callable[[list[Any]], Any], graph: Graph, changes: list[Any]) -> bool:
    """Whether the rule, which may be async, wants a person to decide. It may raise ToolError."""
    tools = graph.builder.setup.tools  # type: ignore[attr-defined]
    return bool(asyncio.run(RunnableLambda(rule).ainvoke(for_rule(tools, changes))))


def foreseen_refusal(args: argparse.Namespace, graph: Graph, changes: list[Any]) -> list[str]:
    """In a dry run, why `--rule` would refuse the changes. It warns if a person would be asked."""
    if not (args.dry_run and changes):
        return []
    try:
        by_rule = apply_rule(rule, graph, changes) if (rule := rule_of(args)) else False
    except ToolError as error:
        return [f"the rule would refuse these changes: {error}"]
    if why := why_asked(changes, by_rule=by_rule):
        say(f"warning: a real run would need a person's decision{why}.")
    return []


def why_asked(changes: Sequence[Mapping[str, Any]], *, by_rule: bool) -> str:
    """A clause that says why a job with nobody watching it would stop, or else nothing."""
    names = {f"{one['tool']}.{name}" for one in changes for name in one.get("untrusted", ())}
    if names:
        return f", as {', '.join(sorted(names))} may be untrusted and is not in --allow-untrusted"
    return ", as --rule asks for one" if by_rule else ""


def print_planned(lists: Mapping[int, Sequence[Mapping[str, Any]]], file: TextIO) -> None:
    """Print the changes of a dry run. The keys are as for `_tables`."""
    print_tables(*_tables(lists), file, "A pipe or --json gets all of it.")


def is_review(request: Any) -> bool:
    return isinstance(request, dict) and request.get("type") == "change_review"


def needs_a_person(request: Mapping[str, Any], gated: Sequence[str] = ()) -> bool:
    """Whether a review holds a call that `--yes` may not approve."""
    return any("untrusted" in change or change["tool"] in gated for change in request["changes"])


def review(
    requests: Mapping[int, Mapping[str, Any]], recorded: Sequence[Mapping[str, Any]] = ()
) -> dict[int, dict[str, Any]]:
    """Ask once, and return a decision for each pause. The keys are as for `_tables`.

    `recorded` has the thread's earlier writes, so that a person is told of one that may repeat.
    """
    tables, labels = _tables({key: request["changes"] for key, request in requests.items()})
    rows = rows_of(tables)
    _tell(f"\nReview {counted(len(rows), 'change')}, which are yet to be made.\n")
    print_tables(tables, labels, sys.stderr, "Type v to see all of it.", _ROWS_A_TOOL)
    _tell_of(_CHANGED, [key for key, request in requests.items() if request["changed"]])
    _tell_of(NO_RECHECK, [key for key, one in requests.items() if one.get("recheck") is False])
    _tell_of(_PARTIAL, [key for key, request in requests.items() if not request["complete"]])
    doubtful = [(c["tool"], c["args"]) for c in recorded if c["status"] == "unknown"]
    if again := [
        row.number for row in rows if (row.change["tool"], row.change["args"]) in doubtful
    ]:
        _tell(f"Check row {ranges(again)} first: the same call was tried, and may have been made.")
    left_out = _choose(tables, labels)
    if len(left_out) == len(rows):
        return {key: {"type": "reject", **_who()} for key in requests}
    skips: dict[int, list[str]] = {key: [] for key in requests}
    for change in (rows[number - 1].change for number in sorted(left_out)):
        skips[change["input"]].append(change["id"])
    return {key: {"type": "approve", "skip": ids, **_who()} for key, ids in skips.items()}


def _tables(lists: Mapping[int, Sequence[Mapping[str, Any]]]) -> tuple[list[Table], Labels]:
    """Several lists of changes as one. The keys are the rows of `--inputs`, or 0 for one run."""
    # Each input has a turn of its own, which would only repeat the column of inputs.
    changes = [{**one, "input": key, "turn": ""} for key, some in lists.items() for one in some]
    labels = {"Input": [str(change["input"]) for change in changes]} if any(lists) else {}
    return change_tables(changes), labels


def _choose(tables: list[Table], labels: Labels) -> set[int]:
    """The numbers of the changes that are not to be made. Only a yes approves the others."""
    rows = rows_of(tables)
    everything, left_out = set(range(1, len(rows) + 1)), set[int]()
    while True:
        kept = f"{len(rows) - len(left_out):,} of the " if left_out else ""
        question = f"Make {kept}{counted(len(rows), 'change')}? {_MENU}"
        if not (answer := _ANSWER.fullmatch(ask(question).lower())):
            continue
        if answer[1]:
            return left_out if answer[1].startswith("y") else everything
        try:
            if answer[2].startswith("v"):
                chosen = _read_numbers(answer[3].strip() or "all", rows)
                print_whole(tables, labels, sys.stderr, chosen)
            else:
                typed = answer[3].strip() or ask("Which, as in 2, 5-9, or none?").lower()
                chosen = _read_numbers(typed, rows)
                left_out = _leaving_out(chosen, left_out if chosen else set(), rows)
        except ValueError as error:
            _tell(str(error))


def _leaving_out(chosen: set[int], earlier: set[int], rows: list[Row]) -> set[int]:
    """Add to the changes that are left out, with those that need their results, and say so."""
    left_out = chosen | earlier
    while more := {row.number for row in rows if row.needs & left_out} - left_out:
        left_out |= more
    taken = left_out - chosen - earlier
    why = f" That includes {ranges(taken)}, for want of another's result." if taken else ""
    _tell(f"Left out: {ranges(left_out) or 'none'}.{why}")
    return left_out


def _read_numbers(typed: str, rows: list[Row]) -> set[int]:
    """The rows that a person has named, by their numbers or by their tool."""
    if of_tool := {row.number for row in rows if row.change["tool"].lower() == typed}:
        return of_tool
    last = len(rows)
    if typed in ("all", "none"):
        return set(range(1, last + 1) if typed == "all" else ())
    numbers: set[int] = set()
    for part in re.sub(r"\s*-\s*", "-", typed).replace(",", " ").split() or [""]:
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not (span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= last):
            raise ValueError(f"{part!r} is not a number from 1 to {last}, or a range of those.")
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return numbers


def _who() -> dict[str, str]:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return {"by": getpass.getuser()}
    return {}


def _tell_of(note: str, keys: list[int]) -> None:
    if keys:
        _tell(f"Row {ranges(keys)} of the inputs: {note}" if any(keys) else note)


def _tell(text: str) -> None:
    print(text, file=sys.stderr)
