"""Speed of document search on 20,000 passages and, given HotpotQA files, its recall.

python benchmarks/document_search.py [--hotpotqa QUESTIONS.jsonl CORPUS.jsonl]
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from agentgraphs.files import read_text
from agentgraphs.tools import document_search

PASSAGES = 20_000
TARGET_MS = 20


def measure_speed() -> bool:
    # Word frequencies follow Zipf's law, so most queries match nearly every passage: the slow case.
    rng = random.Random(0)
    vocabulary = [f"w{rank}" for rank in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def words(count: int) -> str:
        return " ".join(rng.choices(vocabulary, cum_weights=weights, k=count))

    with tempfile.TemporaryDirectory() as folder:
        rows = (json.dumps({"title": words(3), "text": words(80)}) for _ in range(PASSAGES))
        Path(folder, "corpus.jsonl").write_text("\n".join(rows), encoding="utf-8")
        started = time.perf_counter()
        search = document_search(folder)
        print(f"Indexed {PASSAGES:,} passages in {time.perf_counter() - started:.1f} s")

    times = []
    for query in [words(12) for _ in range(500)]:
        started = time.perf_counter()
        search.invoke(query)
        times.append(1000 * (time.perf_counter() - started))
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"Query: median {median:.1f} ms, 99th percentile {slow:.1f} ms (target {TARGET_MS} ms)")
    return slow < TARGET_MS


def measure_recall(questions: Path, corpus: Path) -> None:
    rows = [json.loads(line) for line in read_text(questions).split("\n") if line]
    for k in (3, 5, 10):
        search = document_search(corpus, k=k)
        shares = []
        for row in rows:
            wanted = set(row["supporting_titles"])
            titles = {result["title"] for result in search.invoke(row["question"])}
            shares.append(len(wanted & titles) / len(wanted))
        print(
            f"k={k}: {statistics.mean(shares):.0%} of supporting titles; "
            f"all of them for {shares.count(1) / len(rows):.0%} of {len(rows)} questions"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotpotqa", nargs=2, type=Path, metavar=("QUESTIONS", "CORPUS"))
    files = parser.parse_args().hotpotqa
    is_fast_enough = measure_speed()
    if files:
        measure_recall(*files)
    sys.exit(0 if is_fast_enough else 1)
