"""The machinery of a run: options, budget, parallel tasks, retries, resuming and cancelling."""
