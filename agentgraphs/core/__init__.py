"""The building blocks of every pattern: state, tools, model calls, budgets and graphs."""
