"""Calling a tool: checking its arguments, asking for approval, and recording its result."""
