"""Static taint analysis: which tools' results may flow into each argument of a program's calls.

It is an abstract interpreter, built as a chain of classes that each add a layer: `Heap`, `Memory`,
`LibraryCalls`, `Expressions`, `Statements` and `Files`. `flows.py` runs it, and `guard.py` uses the
result. Unlike prefetching it must never miss a flow, so code that it cannot follow taints
everything.
"""
