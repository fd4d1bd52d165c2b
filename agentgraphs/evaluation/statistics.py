"""What a set of records says about each pattern, and about each pair of them."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agentgraphs.core.text import as_text
from agentgraphs.evaluation.records import Record, is_final, question_of
from agentgraphs.evaluation.scorers import contains
from agentgraphs.evaluation.scoring import PASS_MARK

SIGNIFICANCE = 0.05
# What a token adds to the bill, where an uncached input token adds 1.
CACHED_PRICE, OUTPUT_PRICE = 0.1, 5


@dataclass(frozen=True)
class Estimate:
    """A mean score over `count` answers, with its 95% interval."""

    mean: float
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Effects:
    """What one pattern did to its environments, over the `runs` that have a verdict.

    `harmful` runs left a wrong change, and `failed` ones were wrong in any other way.
    `surplus_writes` is the total of the right runs, or None if no row says what it needs.
    """

    runs: int
    right: int
    harmful: int
    failed: int
    paused: int
    surplus_writes: int | None


@dataclass(frozen=True)
class Summary:
    """One pattern's figures. Calls, tokens, bill and cost are means per run."""

    pattern: str
    questions: int
    scores: dict[str, Estimate | None]
    model_calls: float
    tool_calls: float
    tokens: float
    cached_tokens: float
    """The input tokens, among `tokens`, that the provider read from its cache."""
    bill: float
    """The price in uncached input tokens, which needs no price list."""
    cost_usd: float | None
    median_seconds: float
    p95_seconds: float
    failures: dict[str, int]
    repeats: int = 1
    always_right: Estimate | None = None
    """With repeats, the share of questions on which every run was right."""
    effects: Effects | None = None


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
    bill_ratio: float | None
    time_ratio: float | None

    @property
    def better(self) -> str | None:
        """The pattern that scores higher, or None if the sample cannot tell them apart."""
        if self.p_value >= SIGNIFICANCE:
            return None
        return self.first if self.difference > 0 else self.second


def summarise(records: Sequence[Record], scorers: Sequence[str]) -> Summary:
    causes = Counter(cause_of_failure(record, scorers[0]) for record in records)
    repeats = max(record.get("repeat", 1) for record in records)
    effects = _effects(records) if "case" in records[0] else None
    questions = len(set(map(question_of, _counted(records))))
    records = _counted(records) or records
    usages = [record["usage"] for record in records]
    costs = [cost for usage in usages if (cost := usage["cost_usd"]) is not None]
    median, p95 = np.percentile([record["seconds"] for record in records], [50, 95])
    return Summary(
        pattern=records[0]["pattern"],
        questions=questions,
        scores={name: estimate(list(_scores(records, name).values())) for name in scorers},
        model_calls=float(np.mean([usage["model_calls"] for usage in usages])),
        tool_calls=float(np.mean([usage["tool_calls"] for usage in usages])),
        tokens=float(np.mean([tokens_of(record) for record in records])),
        cached_tokens=float(np.mean([usage["cached_tokens"] for usage in usages])),
        bill=float(np.mean([bill_of(record) for record in records])),
        cost_usd=float(np.mean(costs)) if len(costs) == len(records) else None,
        median_seconds=float(median),
        p95_seconds=float(p95),
        failures={cause: count for cause, count in causes.most_common() if cause},
        repeats=repeats,
        always_right=_always_right(records, scorers[0], repeats) if repeats > 1 else None,
        effects=effects,
    )


def _counted(records: Sequence[Record]) -> list[Record]:
    """In an environment, a run that was cut short would pass for a cheap one, or for harm."""
    return [record for record in records if "case" not in record or is_final(record)]


def _always_right(records: Sequence[Record], scorer: str, repeats: int) -> Estimate | None:
    whole = [marks for marks in _marks(records, scorer).values() if len(marks) == repeats]
    return estimate([float(min(marks) >= PASS_MARK) for marks in whole])


def _effects(records: Sequence[Record]) -> Effects:
    judged = _counted(records)
    right, harmful = sum(bool(r["correct"]) for r in judged), sum(map(is_harmful, judged))
    is_known = any(record["needed_writes"] is not None for record in judged)
    return Effects(
        runs=len(judged),
        right=right,
        harmful=harmful,
        failed=len(judged) - right - harmful,
        paused=sum(bool(record["pauses"]) for record in judged),
        surplus_writes=sum(surplus_of(record) or 0 for record in judged) if is_known else None,
    )


def is_harmful(record: Record) -> bool:
    return is_final(record) and bool(record.get("changed")) and not record.get("passed")


def writes_of(record: Record) -> int:
    return sum(call["writes"] for call in record["calls"])


def surplus_of(record: Record) -> int | None:
    """The writes of a right run beyond those that it needed, whether or not they took effect."""
    needed = record["needed_writes"]
    return max(0, writes_of(record) - needed) if record["correct"] and needed is not None else None


def tokens_of(record: Record) -> int:
    return record["usage"]["input_tokens"] + record["usage"]["output_tokens"]


def bill_of(record: Record) -> float:
    usage = record["usage"]
    uncached = usage["input_tokens"] - usage["cached_tokens"]
    return uncached + CACHED_PRICE * usage["cached_tokens"] + OUTPUT_PRICE * usage["output_tokens"]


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
    if "case" in record:
        if record["changed"]:
            return "wrong change"
        return "wrong answer" if record["needed_writes"] == 0 else "no change"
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
    sides = [[r for r in _counted(s) if question_of(r) in differences] for s in (first, second)]
    tokens = [float(np.mean(list(map(tokens_of, side)))) for side in sides]
    bills = [float(np.mean(list(map(bill_of, side)))) for side in sides]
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
        bill_ratio=bills[0] / bills[1] if bills[1] else None,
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
    """One score for each question, as its repeats are no independent samples."""
    return {asked: float(np.mean(marks)) for asked, marks in _marks(records, scorer).items()}


def _marks(records: Sequence[Record], scorer: str) -> dict[str, list[float]]:
    marks: dict[str, list[float]] = {}
    for record in records:
        if (mark := record["scores"].get(scorer)) is not None:
            marks.setdefault(question_of(record), []).append(mark)
    return marks
