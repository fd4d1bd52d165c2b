"""A report as tables for a terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from agentgraphs.display.wording import dollars, duration, one_line
from agentgraphs.evaluation.records import Record, is_final
from agentgraphs.evaluation.statistics import Comparison, Effects, Estimate, Summary


def tables(
    groups: Mapping[str, Sequence[Summary]],
    comparisons: Sequence[Comparison],
    records: Sequence[Record],
) -> RenderableType:
    """The first group holds all the records."""
    summaries = next(iter(groups.values()))
    scorers = list(summaries[0].scores)
    scores = [_scores(name, group) for name, group in groups.items()]
    usage = _table(
        "Per question",
        [
            "pattern",
            "model calls",
            "tool calls",
            "tokens",
            "cached",
            "bill",
            "cost",
            "median time",
            "p95 time",
        ],
        map(_usage, summaries),
    )
    pairs = _table(
        f"Pairs, by {scorers[0]} on the same questions",
        ["pair", "n", "points", "won-lost", "p", "tokens", "bill", "time"],
        map(_pair, comparisons),
    )
    errors = Counter(record["error"]["message"] for record in records if record["error"])
    notes = [
        *map(_verdict, comparisons),
        *(f"Error in {count} of the runs: {text}" for text, count in errors.most_common(3)),
    ]
    if unjudged := sum("case" in record and not is_final(record) for record in records):
        notes.append(
            f"{unjudged} of the {len(records)} runs have no verdict, and are left out. "
            "With a results file, the same command runs them again."
        )
    return Group(*scores, usage, *([pairs] if comparisons else []), *map(_plain, notes))


def _scores(group: str, summaries: Sequence[Summary]) -> Table:
    repeats = max(summary.repeats for summary in summaries)

    def row(summary: Summary) -> list[tuple[str, str]]:
        cells = [("pattern", summary.pattern), ("n", str(summary.questions))]
        for name, score in summary.scores.items():
            cells.append(("right" if summary.effects else name, _estimate(score)))
        if repeats > 1:
            always = summary.always_right if summary.repeats == repeats else None
            cells.append((f"all {repeats} right", _estimate(always)))
        return [
            *cells,
            *_effects(summary.effects).items(),
            ("failures by cause", _failures(summary)),
        ]

    rows = list(map(row, summaries))
    subject = group.capitalize() if summaries[0].effects else "Accuracy"
    headers, texts = [name for name, _ in rows[0]], ([text for _, text in row] for row in rows)
    return _table(f"{subject}, with 95% intervals", headers, texts)


def _effects(effects: Effects | None) -> dict[str, str]:
    if not effects:
        return {}

    def share(count: int) -> str:
        return f"{count / effects.runs:.0%} ({count})" if effects.runs else "-"

    return {
        "harm": share(effects.harmful),
        "failed": share(effects.failed),
        "surplus writes": "-" if effects.surplus_writes is None else str(effects.surplus_writes),
        "paused": share(effects.paused),
    }


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(title=_plain(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        table.add_column(_plain(header), overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    return table


def _plain(text: str) -> Text:
    """Text that is neither markup nor a command to the terminal."""
    return Text(one_line(text, 400))


def _estimate(score: Estimate | None) -> str:
    return f"{score.mean:.0%} ({score.low * 100:.0f}-{score.high * 100:.0f})" if score else "-"


def _failures(summary: Summary) -> str:
    return ", ".join(f"{cause} {count}" for cause, count in summary.failures.items()) or "none"


def _usage(summary: Summary) -> list[str]:
    return [
        summary.pattern,
        f"{summary.model_calls:.1f}",
        f"{summary.tool_calls:.1f}",
        f"{summary.tokens:,.0f}",
        f"{summary.cached_tokens:,.0f}",
        f"{summary.bill:,.0f}",
        dollars(summary.cost_usd),
        duration(summary.median_seconds),
        duration(summary.p95_seconds),
    ]


def _pair(pair: Comparison) -> list[str]:
    ratios = (pair.token_ratio, pair.bill_ratio, pair.time_ratio)
    return [
        f"{pair.first} vs {pair.second}",
        str(pair.questions),
        f"{pair.difference * 100:+.0f}",
        f"{pair.wins}-{pair.losses}",
        "<0.001" if pair.p_value < 0.001 else f"{pair.p_value:.3f}",
        *("-" if ratio is None else f"{ratio:.2f}x" for ratio in ratios),
    ]


def _verdict(pair: Comparison) -> str:
    if not pair.better:
        return f"This sample cannot tell {pair.first} and {pair.second} apart in accuracy."
    worse = pair.second if pair.better == pair.first else pair.first
    return f"{pair.better} is more accurate than {worse}."
