"""Calling a model: `ask` gives a parsed reply, and `complete` makes one raw call."""
