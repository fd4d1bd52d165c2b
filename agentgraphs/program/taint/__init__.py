"""Whose results may flow into each argument of a program's calls, worked out from its source."""

from agentgraphs.program.taint.flows import OTHERS, Flows, trace

__all__ = ["OTHERS", "Flows", "trace"]
