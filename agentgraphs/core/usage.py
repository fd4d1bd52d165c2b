"""Counting the calls, tokens and money that a run uses."""

from collections import Counter
from typing import Any, cast

from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata

from agentgraphs.core.state import ModelUsage, Usage
from agentgraphs.models.quirks import PROVIDERS, USUAL

Tally = Counter[tuple[str, str]]
"""Usage as amounts by (role, unit), which can be added and subtracted. Tools use the role ""."""

_MODEL_COUNTS = ("model_calls", "input_tokens", "output_tokens", "cached_tokens")


def total(tally: Tally, *units: str) -> float:
    """The sum of these units over all roles."""
    return sum(amount for (_, unit), amount in tally.items() if unit in units)


def to_usage(tally: Tally) -> Usage:
    """Convert a tally to the `usage` that a graph stores and returns."""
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
    """Convert stored `usage` back to a tally."""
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
    quirks = PROVIDERS.get(reply.response_metadata.get("model_provider", ""), USUAL)
    free = free or quirks.is_free
    if not tokens:
        return Tally({(role, "unpriced"): int(not free)})
    cached = tokens.get("input_token_details", {}).get("cache_read") or 0
    counts = (tokens["input_tokens"], tokens["output_tokens"], cached)
    cost = 0.0 if free else reply.response_metadata.get("cost")  # OpenRouter reports the cost.
    if not isinstance(cost, int | float):
        cost = _price(tokens, model_name, quirks.price_list)
    amounts: dict[str, Any] = dict(zip(_MODEL_COUNTS[1:], counts, strict=True))
    amounts |= {"unpriced": 1} if cost is None else {"cost_usd": cost}
    return Tally({(role, unit): amount for unit, amount in amounts.items()})


def _price(tokens: UsageMetadata, model_name: str, seller: str | None) -> float | None:
    import genai_prices

    details: dict[str, Any] = dict(tokens.get("input_token_details", {}))
    # LangChain counts cache writes either all together or by how long they are kept.
    brief, long = (details.get(f"ephemeral_{ttl}_input_tokens") or 0 for ttl in ("5m", "1h"))
    used = genai_prices.Usage(
        input_tokens=tokens["input_tokens"],
        output_tokens=tokens["output_tokens"],
        cache_read_tokens=details.get("cache_read") or 0,
        cache_write_tokens=details.get("cache_creation") or brief + long,
        cache_write_1h_tokens=long,
    )
    try:
        return float(genai_prices.calc_price(used, model_name, provider_id=seller).total_price)
    except (LookupError, ValueError):
        return None
