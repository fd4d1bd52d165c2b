"""A run as one page, which needs no script and no network."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from markupsafe import Markup

from agentgraphs.core.state import State
from agentgraphs.display.changes import Changes, listed, sections, trace_of
from agentgraphs.display.diagrams import plan_diagram, tree_diagram
from agentgraphs.display.files import downloads
from agentgraphs.display.listing import listings
from agentgraphs.display.pages import render
from agentgraphs.display.search_tree import branches
from agentgraphs.display.timeline import critical_path, timeline, tracks
from agentgraphs.display.trace import Trace
from agentgraphs.files import write_text

_SHOWN_ELSEWHERE = {*State.__annotations__, "tree", "attempts", "grounds", "__interrupt__"}


def write_report(output: Mapping[str, Any] | Changes, path: str | os.PathLike[str]) -> None:
    """Write a run's output state, or a list of changes, as an HTML file.

    The output of `watch` also holds the plans that were replaced and the time in each node.
    """
    if alone := listed(output):
        page = render("page.html", title=alone[0].title, sections=alone)
    else:
        page = _run_page(trace_of(output, "write_report"), cast(Mapping[str, Any], output))
    write_text(Path(path), page)


def _run_page(trace: Trace, output: Mapping[str, Any]) -> Markup:
    tree, critical = branches(trace.listed("tree"), trace.answer), critical_path(trace)
    files, cited = downloads(trace), _cited(trace)
    shown = _SHOWN_ELSEWHERE | ({"rounds"} if trace.is_program else set())
    shown |= {"files"} if files else set()
    shown |= {"references", "citations"} if cited else set()
    return render(
        "report.html",
        title=trace.task,
        sections=sections(trace),
        trace=trace,
        files=files,
        cited=cited,
        critical=critical,
        plan_pictures=plan_diagram(trace, critical),
        tree=tree,
        tree_pictures=tree_diagram(tree),
        listings=listings(trace),
        tracks=tracks(timeline(trace)),
        rest={key: value for key, value in output.items() if key not in shown and value},
    )


def _cited(trace: Trace) -> list[dict[str, Any]]:
    """The passages that the answer cites, under STORM's numbers if it has them."""
    numbered = [
        {"title": f"[{one['number']}] {one['title']}", "source": one["source"], "text": snippet}
        for one in trace.listed("references")
        if trace.listed("interviews")  # Another graph's `references` may have any shape.
        for snippet in one["snippets"]
    ]
    return numbered or trace.listed("citations")
