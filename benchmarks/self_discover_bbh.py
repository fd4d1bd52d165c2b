"""Self-Discover against chain of thought on one kind of BBH task. One structure serves all rows."""

import re

from resumable import arguments, cost, read_rows, run_rows, terse

from agentgraphs import create_plan_and_solve, create_self_discover


def is_right(answer: str, gold: str) -> bool:
    """Whether the last number, option or yes/no in the answer is the gold one."""
    form = r"-?\d+" if gold[-1].isdigit() else r"\([a-z]\)" if "(" in gold else r"\b(?:yes|no)\b"
    return re.findall(form, answer.lower())[-1:] == [gold.lower()]


def solve(row: dict) -> dict:
    model, task = terse(args.model, 200), {"task": row["question"]}
    earlier = read_rows(args.outcomes)
    saved = {"saved_structure": earlier[0]["self_discover"]["structure"]} if earlier else {}
    outputs = {
        "self_discover": create_self_discover(
            model, models={"planner": terse(args.model, 90)}
        ).invoke(task | saved),
        "chain_of_thought": create_plan_and_solve(model, style="chain_of_thought").invoke(task),
    }
    return {
        name: {key: value for key, value in output.items() if key != "messages"}
        | {"right": is_right(output["answer"], row["answer"])}
        for name, output in outputs.items()
    }


if __name__ == "__main__":
    parser = arguments(__doc__, rows=6)
    parser.add_argument("--task", default="object_counting")
    args = parser.parse_args()
    rows = [row for row in read_rows(args.data) if row["task"] == args.task]
    outcomes = run_rows(args, rows[: args.rows], solve)
    for name in ("self_discover", "chain_of_thought"):
        own = [outcome[name] for outcome in outcomes]
        right = sum(output["right"] for output in own)
        print(f"{name}: {right} of {len(own)}; {cost([output['usage'] for output in own])}")
