import re

import pytest

from agentgraphs.testing import ScriptedModel


@pytest.fixture
def sums():
    return [(f"What is {n} + {n}?", 2 * n) for n in range(1, 7)]


@pytest.fixture
def solve():
    """Plays ReWOO and ReAct on those sums: one call of the calculator, then its result."""

    def reply(system, last):
        if found := re.search(r"<result>(.*)</result>", last):
            answer = found[1] if found[1].isdigit() else "unknown"
            return f"Action: finish[{answer}]" if last.startswith("Obs") else f"Answer: {answer}"
        expression = re.search(r"\d+ \+ \d+", last)[0]
        return f"{'#E1 =' if system.startswith('Plan') else 'Action:'} calculator[{expression}]"

    return reply


@pytest.fixture
def model(solve):
    return ScriptedModel(lambda call: solve(call.text, call.question))
