"""The `statistics` module. Monty's takes no `Decimal` for a mean or a spread."""

import statistics as _statistics
from decimal import Decimal, localcontext
from statistics import *  # noqa: F403
from typing import Any


def _with_decimals(usual: Any, exact: Any) -> Any:
    def compute(data: Any, *args: Any, **options: Any) -> Any:
        data = list(data)
        if Decimal not in [type(one) for one in data]:
            return usual(data, *args, **options)
        usual([0] * len(data))  # This raises if there are too few numbers.
        with localcontext() as context:
            context.prec *= 3
            result = exact(data, *args, **options)
        return +result  # Unary plus rounds the result to the program's own precision.

    return compute


def _mean(data: list[Any]) -> Any:
    return _shortest(sum(data) / len(data))


def _variance(data: list[Any], xbar: Any = None) -> Any:
    return _squares(data, xbar, len(data) - 1)


def _pvariance(data: list[Any], mu: Any = None) -> Any:
    return _squares(data, mu, len(data))


def _squares(data: list[Any], middle: Any, divisor: int) -> Any:
    if middle is not None:
        return _shortest(sum([(one - middle) ** 2 for one in data]) / divisor)
    spread = len(data) * sum([one * one for one in data]) - sum(data) ** 2
    return _shortest(spread / (len(data) * divisor))


def _root_of(square: Any) -> Any:
    return lambda *args, **options: square(*args, **options).sqrt() or Decimal("0.0")


def _shortest(number: Any) -> Any:
    """Drop trailing zeros. CPython computes with fractions, so its results have none."""
    return number.normalize() + 0


mean = _with_decimals(_statistics.mean, _mean)
variance = _with_decimals(_statistics.variance, _variance)
pvariance = _with_decimals(_statistics.pvariance, _pvariance)
stdev = _with_decimals(_statistics.stdev, _root_of(_variance))
pstdev = _with_decimals(_statistics.pstdev, _root_of(_pvariance))
