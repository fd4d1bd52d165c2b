"""Counting what calls use."""

from collections import Counter
from typing import Any, cast

from langchain_core.messages import AIMessage

from agentgraphs.core.state import ModelUsage, Usage

Tally = Counter[tuple[str, str]]
"""Amounts by (role, unit): usage in a form that adds and subtracts. Tools have the role ""."""

_MODEL_COUNTS = ("model_calls", "input_tokens", "output_tokens", "cached_tokens")


def total(tally: Tally, *units: str) -> float:
    return sum(amount for (_, unit), amount in tally.items() if unit in units)


def to_usage(tally: Tally) -> Usage:
    roles = sorted({role for (role, _), amount in tally.items() if role and amount})
    return {
        **_model_usage(tally, roles),
        "tool_calls": tally["", "tool_calls"],
        "steps": tally["", "steps"],
        "by_role": {role: _model_usage(tally, [role]) for role in roles},
    }


def _model_usage(tally: Tally, roles: list[str]) -> ModelUsage:
    def of(unit: str) -> int:
        return sum(tally[role, unit] for role in roles)

    cost = None if of("unpriced") else round(float(of("cost_usd")), 10)
    return cast(ModelUsage, {**{unit: of(unit) for unit in _MODEL_COUNTS}, "cost_usd": cost})


def to_tally(usage: Usage) -> Tally:
    amounts: dict[tuple[str, str], Any] = {
        ("", "tool_calls"): usage["tool_calls"],
        ("", "steps"): usage["steps"],
    }
    for role, used in usage["by_role"].items():
        amounts |= {(role, unit): amount or 0 for unit, amount in used.items()}
        amounts[role, "unpriced"] = int(used["cost_usd"] is None)
    return Tally(amounts)


def tally_reply(role: str, reply: AIMessage, model_name: str, *, free: bool) -> Tally:
    """The tokens of one reply and their price. Finding a price may block, the first time."""
    tokens = reply.usage_metadata
    if not tokens:
        return Tally({(role, "unpriced"): int(not free)})
    cached = tokens.get("input_token_details", {}).get("cache_read") or 0
    counts = (tokens["input_tokens"], tokens["output_tokens"], cached)
    cost = 0.0 if free else _price(model_name, *counts)
    amounts: dict[str, Any] = dict(zip(_MODEL_COUNTS[1:], counts, strict=True))
    amounts |= {"unpriced": 1} if cost is None else {"cost_usd": cost}
    return Tally({(role, unit): amount for unit, amount in amounts.items()})


def _price(model_name: str, read: int, written: int, cached: int) -> float | None:
    import genai_prices

    used = genai_prices.Usage(input_tokens=read, output_tokens=written, cache_read_tokens=cached)
    try:
        return float(genai_prices.calc_price(used, model_name).total_price)
    except (LookupError, ValueError):
        return None
