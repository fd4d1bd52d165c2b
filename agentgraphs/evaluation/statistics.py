"""What a set of records says about each pattern, and about each pair of them."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agentgraphs.core.text import as_text
from agentgraphs.evaluation.records import Record
from agentgraphs.evaluation.scorers import contains
from agentgraphs.evaluation.scoring import PASS_MARK

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean score over `count` answers, with its 95% interval."""

    mean: float
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Summary:
    """One pattern's figures. Calls, tokens and cost are means per question."""

    pattern: str
    questions: int
    scores: dict[str, Estimate | None]
    model_calls: float
    tool_calls: float
    tokens: float
    cost_usd: float | None
    median_seconds: float
    p95_seconds: float
    failures: dict[str, int]


@dataclass(frozen=True)
class Comparison:
    """Two patterns on the questions that both ran. Each figure is `first` against `second`."""

    first: str
    second: str
    questions: int
    difference: float
    wins: int
    losses: int
    p_value: float
    """Adjusted for the number of pairs, by Holm's method."""
    token_ratio: float | None
    time_ratio: float | None

    @property
    def better(self) -> str | None:
        """The pattern that scores higher, or None if the sample cannot tell them apart."""
        if self.p_value >= SIGNIFICANCE:
            return None
        return self.first if self.difference > 0 else self.second


def summarise(records: Sequence[Record], scorers: Sequence[str]) -> Summary:
    usages = [record["usage"] for record in records]
    costs = [cost for usage in usages if (cost := usage["cost_usd"]) is not None]
    median, p95 = np.percentile([record["seconds"] for record in records], [50, 95])
    causes = Counter(cause_of_failure(record, scorers[0]) for record in records)
    return Summary(
        pattern=records[0]["pattern"],
        questions=len(records),
        scores={name: estimate(list(_scores(records, name).values())) for name in scorers},
        model_calls=float(np.mean([usage["model_calls"] for usage in usages])),
        tool_calls=float(np.mean([usage["tool_calls"] for usage in usages])),
        tokens=float(np.mean([tokens_of(record) for record in records])),
        cost_usd=float(np.mean(costs)) if len(costs) == len(records) else None,
        median_seconds=float(median),
        p95_seconds=float(p95),
        failures={cause: count for cause, count in causes.most_common() if cause},
    )


def tokens_of(record: Record) -> int:
    return record["usage"]["input_tokens"] + record["usage"]["output_tokens"]


def cause_of_failure(record: Record, scorer: str) -> str | None:
    """The first cause that the record shows, or None if its answer is right."""
    if record["error"]:
        cause = record["error"]["cause"]
        return cause if cause == "exception" else f"{cause} error"
    score = record["scores"].get(scorer)
    if score is None:
        return "not scored"
    if score >= PASS_MARK:
        return None
    if record["stop_reason"] == "budget":
        return "budget"
    results = record["results"].values()
    if any(result["status"] == "failed" for result in results):
        return "failed step"
    found = " ".join(as_text(result["value"]) for result in results if result["status"] == "ok")
    is_telling = record["expected"].lower() not in ("yes", "no")
    return (
        "missed in results"
        if is_telling and contains(found, record["expected"])
        else "wrong answer"
    )


def estimate(scores: Sequence[float]) -> Estimate | None:
    """Wilson's interval for right-or-wrong scores, and a bootstrap for graded ones."""
    from scipy import stats

    if not scores:
        return None
    if set(scores) <= {0, 1}:
        interval = stats.binomtest(int(sum(scores)), len(scores)).proportion_ci(method="wilson")
        low, high = float(interval.low), float(interval.high)
    elif len(set(scores)) == 1:
        low, high = 0.0, 1.0
    else:
        resampled = stats.bootstrap([scores], np.mean, method="percentile", batch=500, rng=0)
        low, high = map(float, resampled.confidence_interval)
    return Estimate(float(np.mean(scores)), low, high, len(scores))


def compare(by_pattern: Mapping[str, Sequence[Record]], scorer: str) -> list[Comparison]:
    pairs = itertools.combinations(by_pattern.values(), 2)
    found = [comparison for pair in pairs if (comparison := _compare(*pair, scorer))]
    ranked = sorted(found, key=lambda comparison: comparison.p_value)
    scaled = [(len(ranked) - rank) * item.p_value for rank, item in enumerate(ranked)]
    adjusted = dict(zip(ranked, itertools.accumulate(scaled, max), strict=True))
    return [replace(item, p_value=min(1.0, adjusted[item])) for item in found]


def _compare(first: Sequence[Record], second: Sequence[Record], scorer: str) -> Comparison | None:
    ours, theirs = _scores(first, scorer), _scores(second, scorer)
    differences = {asked: ours[asked] - theirs[asked] for asked in ours if asked in theirs}
    if not differences:
        return None
    sides = [[r for r in side if r["question"] in differences] for side in (first, second)]
    tokens = [sum(map(tokens_of, side)) for side in sides]
    seconds = [float(np.median([record["seconds"] for record in side])) for side in sides]
    return Comparison(
        first=first[0]["pattern"],
        second=second[0]["pattern"],
        questions=len(differences),
        difference=float(np.mean(list(differences.values()))),
        wins=sum(difference > 0 for difference in differences.values()),
        losses=sum(difference < 0 for difference in differences.values()),
        p_value=_p_value([difference for difference in differences.values() if difference]),
        token_ratio=tokens[0] / tokens[1] if tokens[1] else None,
        time_ratio=seconds[0] / seconds[1] if seconds[1] else None,
    )


def _p_value(differences: Sequence[float]) -> float:
    """McNemar's exact test for right-or-wrong scores, and its permutation form for graded ones."""
    from scipy import stats

    if len(differences) < 2:
        return 1.0
    if set(differences) <= {-1, 1}:
        return float(stats.binomtest(differences.count(1), len(differences)).pvalue)
    test = stats.permutation_test(
        [np.array(differences)], np.mean, permutation_type="samples", batch=500, rng=0
    )
    return float(test.pvalue)


def _scores(records: Sequence[Record], scorer: str) -> dict[str, float]:
    scores = {record["question"]: record["scores"].get(scorer) for record in records}
    return {question: score for question, score in scores.items() if score is not None}
