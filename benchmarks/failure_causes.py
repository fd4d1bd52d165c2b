"""Sort the wrong answers of an `agentgraphs eval` run by where they went wrong.

Rows with `supporting_titles`, as in HotpotQA and MuSiQue, are look-ups. Other rows are sums.
It suits patterns whose steps are tool calls: the calls of an executor are not in the results.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from resumable import read_rows

from agentgraphs.evaluation.scorers import contains

CAUSES = ("Plan", "Retrieval", "Extraction", "Arithmetic", "Final answer")


def cause_of(record: dict, row: dict) -> str:
    if "supporting_titles" in row:
        return cause_in_look_up(record, set(row["supporting_titles"]))
    return cause_in_sum(record)


def cause_in_look_up(record: dict, needed: set[str]) -> str:
    searches = values_of(record, "search")
    if needed <= {passage["title"] for passages in searches for passage in passages}:
        return "Final answer"
    if len(searches) < len(needed):
        return "Plan"
    picked = values_of(record, "llm")
    subjects = [title.partition(" (")[0] for title in needed]
    if picked and not any(contains(text, subject) for text in picked for subject in subjects):
        return "Extraction"
    return "Retrieval"


def cause_in_sum(record: dict) -> str:
    if any(contains(str(value), record["expected"]) for value in values_of(record, "calculator")):
        return "Final answer"
    refused = any(result["status"] == "failed" for result in results_of(record, "calculator"))
    return "Arithmetic" if refused else "Plan"


def results_of(record: dict, tool: str) -> list[dict]:
    ids = {step["id"] for step in record["steps"] if step["tool"] == tool}
    return [result for step_id, result in record["results"].items() if step_id in ids]


def values_of(record: dict, tool: str) -> list:
    return [result["value"] for result in results_of(record, tool) if result["status"] == "ok"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data set, as JSON Lines")
    parser.add_argument("results", type=Path, help="the file that `eval --out` wrote")
    args = parser.parse_args()
    rows = {row["id"]: row for row in read_rows(args.data)}
    counts: dict[str, Counter] = defaultdict(Counter)
    for record in read_rows(args.results):
        outcome = "Right" if record["correct"] else cause_of(record, rows[record["id"]])
        counts[record["pattern"]][outcome] += 1
    columns = ("Right", *CAUSES)
    print(f"| Pattern | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for pattern, count in counts.items():
        print(f"| `{pattern}` | {' | '.join(str(count[column]) for column in columns)} |")
