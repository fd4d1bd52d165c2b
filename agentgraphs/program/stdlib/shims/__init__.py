"""Python that Monty has but gets wrong. `corrections.py` makes a program call these instead.

A program imports only the shims that it uses, so the others cost it nothing.
"""
