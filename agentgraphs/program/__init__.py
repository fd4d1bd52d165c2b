"""The engine for plans that are Python: it checks them, runs them in a sandbox and replays them."""
