"""How many of the programs that a model wrote for the office tasks are shown whole in one review.

Give the results of `program` on `office.py:untyped_office`. No model is called: each task's
recorded programs run again, with `review_changes=True`, on a fresh office.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from office import untyped_office
from office_tables import data_file

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel


def recorded_model(record):
    programs = (f"```python\n{one['source']}\n```" for one in record["turns"][0]["rounds"])
    steps, results = record["steps"], record["results"]
    replies = {s["args"]["prompt"]: results[s["id"]]["value"] for s in steps if s["tool"] == "llm"}

    def reply(call):
        if call.prompt == "worker":
            return next(text for prompt, text in replies.items() if prompt in call.question)
        return next(programs, "That is all.")

    return ScriptedModel(reply)


def run(record, row, *, review):
    """The reviews, each approved, and the writes that were made."""
    made, config, reviews = untyped_office(row), {"configurable": {"thread_id": "1"}}, []
    options = {"read_only": made.read_only, "checkpointer": InMemorySaver(), **made.options}
    graph = create_program(recorded_model(record), made.tools, review_changes=review, **options)
    output = graph.invoke({"task": row["question"]}, config)
    while "__interrupt__" in output:
        reviews.append(output["__interrupt__"][0].value)
        output = graph.invoke(Command(resume={"type": "approve"}), config)
    return reviews, calls(output["changes"])


def calls(changes):
    return [(change["tool"], change["args"]) for change in changes]


def verdict(record, row):
    (_, expected), (reviews, made) = run(record, row, review=False), run(record, row, review=True)
    if not (expected or reviews):
        return "no write"
    if made != expected:
        return "other writes than with no review"
    if not reviews[0]["complete"]:
        return "marked as partial"
    return "whole" if calls(reviews[0]["changes"]) == made else "other writes than first shown"


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    paths, counts = parser.parse_args().results, Counter()
    rows = {row["id"]: row for row in read(data_file("tasks.jsonl"))}
    for path in paths:
        for record in read(path):
            counts[found := verdict(record, rows[record["id"]])] += 1
            if found not in ("whole", "no write"):
                print(f"{path}, {record['id']}: {found}")
    print(f"{counts['whole']} of the {counts.total() - counts['no write']} that write are whole.")
