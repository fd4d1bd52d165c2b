"""The ready graphs: what a caller may choose for a run, and what the operator allows."""
