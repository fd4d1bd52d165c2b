"""Tree of Thoughts on the Game of 24, with a model as rater, and as proposer unless code is."""

import runpy
from pathlib import Path

from resumable import arguments, cost, read_rows, run_rows, terse

GAME = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "game24.py"))


def solve(row: dict) -> dict:
    graph = GAME["build"](terse(args.model, 70), args.proposer, beam=args.beam)
    task = GAME["task_for"](row["numbers"])
    output = graph.invoke({"task": task})
    kept = {key: output[key] for key in ("answer", "tree", "usage")}
    return kept | {"right": GAME["check"](task, output["answer"]).passed}


if __name__ == "__main__":
    parser = arguments(__doc__, rows=3)
    parser.add_argument("--proposer", choices=["model", "code"], default="model")
    parser.add_argument("--beam", type=int, default=2)
    args = parser.parse_args()
    outcomes = run_rows(args, read_rows(args.data)[: args.rows], solve)
    print(f"Solved {sum(outcome['right'] for outcome in outcomes)} of {len(outcomes)}")
    print(cost([outcome["usage"] for outcome in outcomes]))
