"""Prefetching: starting reads before the program reaches them, without changing what it does."""
