"""Seeing what an agent does: live in a notebook or a terminal, and afterwards as a page."""

from agentgraphs.display.changes import show_changes
from agentgraphs.display.diagrams import draw
from agentgraphs.display.report import write_report
from agentgraphs.display.watching import awatch, watch

__all__ = ["awatch", "draw", "show_changes", "watch", "write_report"]
