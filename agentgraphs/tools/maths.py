"""The calculator's operators and functions. Each does a bounded amount of work."""

import ast
import math
import operator
import statistics
from collections.abc import Callable
from fractions import Fraction
from typing import Any

Number = int | Fraction | float

_MAX_EXACT_BITS = 2048
_MAX_COUNT = 10_000
_MAX_PLACES = 300


def _power(base: Number, exponent: Number) -> Number:
    """Exact while that is cheap. Beyond it, floats overflow at once instead of running for ever."""
    bits = max(part.bit_length() for part in base.as_integer_ratio())
    if isinstance(exponent, int) and bits * abs(exponent) <= _MAX_EXACT_BITS:
        return Fraction(base) ** exponent
    return math.pow(base, exponent)


def _round(number: Fraction, places: int = 0) -> Number:
    """Halves go away from zero, as at school; Python would send them to the even neighbour."""
    if abs(places) > _MAX_PLACES:
        raise OverflowError
    scale = Fraction(10) ** operator.index(places)
    size = math.floor(abs(number) * scale + Fraction(1, 2)) / scale
    return size if number >= 0 else -size


def _counting(function: Callable[..., int]) -> Callable[..., int]:
    def bounded(*counts: int) -> int:
        if any(count > _MAX_COUNT for count in counts):
            raise OverflowError
        return function(*counts)

    return bounded


def _trigonometric(function: Callable[[float], float]) -> Callable[[float], float]:
    def without_noise(angle: float) -> float:
        # pi is inexact, so sin(pi) would come out as 1.2e-16.
        value = function(angle)
        return 0 if abs(value) < 1e-14 and abs(angle) > 1 else value

    return without_noise


def _of_several(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda *numbers: function(numbers)


CONSTANTS = {"pi": math.pi, "e": math.e, "percent": Fraction(1, 100)}

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda dividend, divisor: Fraction(dividend) / divisor,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": _of_several(min),
    "max": _of_several(max),
    "sum": _of_several(sum),
    "mean": _of_several(statistics.mean),
    "median": _of_several(statistics.median),
    "pow": _power,
    "sqrt": math.sqrt,
    "cbrt": math.cbrt,
    "exp": math.exp,
    "ln": math.log,
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "sin": _trigonometric(math.sin),
    "cos": _trigonometric(math.cos),
    "tan": _trigonometric(math.tan),
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
    "radians": math.radians,
    "degrees": math.degrees,
    "gcd": math.gcd,
    "lcm": math.lcm,
    "factorial": _counting(math.factorial),
    "comb": _counting(math.comb),
    "perm": _counting(math.perm),
}
