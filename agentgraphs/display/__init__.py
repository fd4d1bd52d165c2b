"""Seeing what an agent does: live in a notebook or a terminal, and afterwards as a page."""

from agentgraphs.display.diagrams import draw
from agentgraphs.display.report import write_report
from agentgraphs.display.watching import awatch, watch

__all__ = ["awatch", "draw", "watch", "write_report"]
