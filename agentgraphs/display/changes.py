"""The lists of changes that a run or a thread has, and `show_changes`, which shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from rich.console import Console

from agentgraphs.core.tool.approval import NO_RECHECK
from agentgraphs.display.change_tables import Table, change_tables
from agentgraphs.display.pages import render
from agentgraphs.display.trace import Trace, Watched
from agentgraphs.display.wording import MOST_APPROVALS_IN_FULL, counted
from agentgraphs.errors import InputError

Changes = Sequence[Mapping[str, Any]]

_CHANGED = "The data changed during the last review, so this list replaces the approved one."
_PARTIAL = "More changes may follow, which depend on how these turn out."


@dataclass(frozen=True)
class Section:
    """One list of changes, with what a reader must know about it."""

    title: str
    tables: list[Table]
    remarks: list[str]


def show_changes(source: Mapping[str, Any] | Changes, *, file: TextIO | None = None) -> None:
    """Show changes as one table for each tool: as HTML in a notebook, and elsewhere as text.

    Args:
        source: A run's output, also of a paused run or a dry run, or a list of changes such as
            `read_changes` and `undo` return.
        file: Where to write the text, in place of the notebook or standard output.
    """
    shown = listed(source) or sections(trace_of(source, "show_changes")) or listed([])
    text = "\n".join(line for section in shown for line in _lines(section))
    if file or not Console().is_jupyter:
        print(text, file=file)
        return
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
    html = render("notebook_changes.html", sections=shown)
    handle.display({"text/html": str(html), "text/plain": text}, raw=True)


def listed(source: Any) -> list[Section]:
    """The one section of a list of changes. Anything else has none."""
    if isinstance(source, list | tuple) and all(map(_is_change, source)):
        return [_section("Changes" if source else "No changes", source)]
    return []


def trace_of(output: Any, caller: str) -> Trace:
    if isinstance(output, Watched):
        return output.trace
    if isinstance(output, Mapping) and "usage" in output:
        return Trace.of_output(output)
    raise InputError(
        f"{caller} takes what a pattern's invoke, or watch, returned, or a list of changes."
    )


def sections(trace: Trace) -> list[Section]:
    """What waits for a person, and then what the turn has done, or plans in a dry run."""
    if trace.running:
        return []
    found = [
        _section(
            "Waiting for review",
            review["changes"],
            _CHANGED * review["changed"],
            NO_RECHECK * (review.get("recheck") is False),
            _PARTIAL * (not review["complete"]),
        )
        for review in trace.requests("change_review")
    ]
    if len(trace.approvals) > MOST_APPROVALS_IN_FULL:
        calls = [call | {"id": "", "tool": call["name"]} for call in trace.approvals]
        found.append(_section("Waiting for approval", calls))
    changes, last_round = trace.listed("changes"), trace.last_round
    if last_round.get("refused") == "dry run":
        found.append(_section("Planned changes", changes, _PARTIAL * (not last_round["complete"])))
    elif (unlisted := _unlisted(trace)) or changes:
        found.append(_section("Changes", changes, unlisted))
    return found


def _section(title: str, changes: Changes, *remarks: str) -> Section:
    return Section(title, change_tables(changes), list(filter(None, remarks)))


def _is_change(item: Any) -> bool:
    return isinstance(item, Mapping) and item.keys() >= {"id", "tool", "args"}


def _unlisted(trace: Trace) -> str:
    """A stream does not list a node's writes until the node ends."""
    results = [traced.result for traced in trace.steps.values() if traced.result]
    ids = {id_ for result in results for id_ in result.get("changes", ())}
    count = len(ids - {change["id"] for change in trace.listed("changes")})
    return f"Not listed yet: {counted(count, 'change')}. See read_changes." if count else ""


def _lines(section: Section) -> list[str]:
    lines = [section.title, *section.remarks]
    for table in section.tables:
        grid = [["Row", *table.arguments, *table.notes]]
        grid += [[str(row.number), *table.cells(row)] for row in table.rows]
        grid = [[cell.replace("\n", "\\n").replace("\t", "\\t") for cell in row] for row in grid]
        # A long value runs over, so that it does not widen every other row.
        widths = [min(40, max(map(len, column))) for column in zip(*grid, strict=True)]
        lines += ["", f"{table.tool}: {table.summary}"]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
    return [*lines, ""]
