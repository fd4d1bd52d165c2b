"""Whose results may flow into each argument of a program's calls, worked out from its source."""
