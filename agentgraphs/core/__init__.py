"""The moves that every pattern is made of, each with its guarantees inside."""
