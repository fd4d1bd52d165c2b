"""LATS on HotpotQA, with small settings. The model is the judge, and never sees the gold answer."""

from pathlib import Path

from resumable import arguments, cost, read_rows, run_rows, terse

from agentgraphs import create_lats
from agentgraphs.tools import document_search


def solve(row: dict) -> dict:
    graph = create_lats(terse(args.model, 70), [search], branches=2, max_rollouts=2, max_depth=3)
    output = graph.invoke({"task": row["question"]})
    kept = {key: output[key] for key in ("answer", "tree", "lessons", "usage")}
    return kept | {"right": row["answer"].casefold() in output["answer"].casefold()}


if __name__ == "__main__":
    parser = arguments(__doc__, rows=3)
    parser.add_argument("--corpus", type=Path, required=True)
    args = parser.parse_args()
    search = document_search(args.corpus, k=1)
    outcomes = run_rows(args, read_rows(args.data)[: args.rows], solve)
    right = sum(outcome["right"] for outcome in outcomes)
    print(f"The answer holds the gold one for {right} of {len(outcomes)}")
    print(cost([outcome["usage"] for outcome in outcomes]))
