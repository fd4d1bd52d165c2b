"""Reflection on GSM8K: the first draft against the one that the model's own critique leads to."""

import re

from resumable import arguments, cost, read_rows, run_rows, terse

from agentgraphs import create_reflection


def solve(row: dict) -> dict:
    def is_right(answer: str) -> bool:
        numbers = re.findall(r"\d+(?:\.\d+)?", answer.replace(",", ""))
        return bool(numbers) and float(numbers[-1]) == float(row["answer"])

    graph = create_reflection(terse(args.model, 200), max_drafts=2)
    output = graph.invoke({"task": row["question"]})
    return {
        "attempts": output["attempts"],
        "usage": output["usage"],
        "first": is_right(output["attempts"][0]["answer"]),
        "final": is_right(output["answer"]),
    }


if __name__ == "__main__":
    args = arguments(__doc__, rows=2).parse_args()
    outcomes = run_rows(args, read_rows(args.data)[: args.rows], solve)
    for draft in ("first", "final"):
        print(
            f"The {draft} draft: {sum(outcome[draft] for outcome in outcomes)} of {len(outcomes)}"
        )
    print(cost([outcome["usage"] for outcome in outcomes]))
