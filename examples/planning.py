"""Four tasks that need a plan, over the fictional documents in this folder.

python examples/planning.py [--model MODEL] [--pattern PATTERN] [EXAMPLE ...]
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

from agentgraphs import AgentGraphsError, ToolError
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.tools import calculator, document_search

search = document_search(Path(__file__).parent / "documents", k=1)


def add_to_cup(ingredient: str) -> str:
    """Adds one ingredient from the kitchen to the cup."""
    if "milk" in ingredient.lower():
        raise ToolError("The milk has run out. There is cream.")
    if not any(stocked in ingredient.lower() for stocked in ("beans", "coffee", "cream")):
        raise ToolError(f"There is no {ingredient}. The kitchen has beans and cream.")
    return f"Added {ingredient}."


class Example(NamedTuple):
    task: str
    expected: str
    pattern: str
    tools: list[Any]


EXAMPLES = {
    # The second look-up depends on the first.
    "winner": Example(
        "What is the home town of the latest winner of the Kestrel Cup?",
        "Dunmere",
        "plan_execute",
        [search],
    ),
    # Two look-ups feed a calculation.
    "premier": Example(
        "What is the age of the premier of Westmarch, raised to the power 0.43?",
        "47 ^ 0.43 = 5.236",
        "plan_execute",
        [search, calculator],
    ),
    # The four look-ups are independent, so they run together.
    "cities": Example(
        "What are the populations of Port Ansel and Carrowgate, by how many percent is the first "
        "larger, and what is the weather in each?",
        "480,000 and 400,000; 20%; rainy and sunny",
        "llm_compiler",
        [search, calculator],
    ),
    # No plan can know that the milk has run out, so the plan must change.
    "coffee": Example(
        "Make the morning coffee by its recipe: add beans, then milk. What went into the cup?",
        "beans and cream",
        "plan_execute",
        [add_to_cup, search],
    ),
}


def run(name: str, model: Any = None, pattern: str | None = None) -> dict[str, Any]:
    example = EXAMPLES[name]
    graph = factory(pattern or example.pattern)(model, example.tools)
    return graph.invoke({"task": example.task})


def main() -> None:
    parser = argparse.ArgumentParser(description="Run tasks that need a plan.")
    parser.add_argument("examples", nargs="*", help=f"any of {', '.join(EXAMPLES)} (default: all)")
    parser.add_argument("--model", help="such as local or openai:gpt-4o-mini")
    parser.add_argument("--pattern", choices=PATTERNS, help="in place of each example's own")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.examples if name not in EXAMPLES]:
        parser.error(f"unknown example {unknown[0]!r}; choose from {', '.join(EXAMPLES)}")
    for name in arguments.examples or EXAMPLES:
        print(f"Task: {EXAMPLES[name].task}", flush=True)
        try:
            output = run(name, arguments.model, arguments.pattern)
        except AgentGraphsError as error:
            parser.exit(1, f"{error}\n")
        # As repr, since a model's text may hold escape codes for the terminal.
        for step in output["steps"]:
            status = output["results"].get(step["id"], {}).get("status", "not run")
            print(f"  {step['id']} {step['tool']!r} {step['args']!r}: {status}")
        print(f"Answer: {output['answer']!r}\nExpected: {EXAMPLES[name].expected}\n")


if __name__ == "__main__":
    main()
