"""`Fraction`, as in Python's `fractions`."""

import math
from decimal import Decimal, localcontext
from typing import Any


def _operator(exact: Any, inexact: Any) -> Any:
    """An operator's method. `exact` works on the ratios a/b and c/d."""

    def apply(left: Any, right: Any) -> Any:
        if isinstance(left, float) or isinstance(right, float):
            return inexact(float(left), float(right))
        if not all(isinstance(side, (int, Fraction)) for side in (left, right)):
            return NotImplemented
        return exact(*_ratio(left), *_ratio(right))

    return apply


def _reflected(method: Any) -> Any:
    return lambda right, left: method(left, right)


def _ratio(number: Any) -> Any:
    if isinstance(number, int):
        return int(number), 1
    if not isinstance(number, str):
        return number.as_integer_ratio()
    above, slash, below = number.strip().partition("/")
    if slash and below[:1].isdigit():
        return int(above), int(below)
    if slash or not math.isfinite(float(above)):
        raise ValueError(f"Invalid literal for Fraction: {number!r}")
    return Decimal(above).as_integer_ratio()


def _power(a: int, b: int, c: int, d: int) -> Any:
    if d > 1:
        return (a / b) ** (c / d)
    return Fraction(a**c, b**c) if c >= 0 else Fraction(b**-c, a**-c)


class Fraction:
    """An exact ratio of two whole numbers."""

    def __init__(self, numerator: Any = 0, denominator: Any = None) -> None:
        given = [numerator] if denominator is None else [numerator, denominator]
        kinds = (int, Fraction) if given[1:] else (int, Fraction, str, float, Decimal)
        if not all(isinstance(one, kinds) for one in given):
            raise TypeError("Fraction() takes a number, a text, or two whole numbers.")
        (a, b), (c, d) = _ratio(numerator), _ratio(given[1] if given[1:] else 1)
        if not b * c:
            raise ZeroDivisionError(f"Fraction({a * d}, 0)")
        common = math.gcd(a * d, b * c) * (1 if c > 0 else -1)
        self.numerator: int = a * d // common
        self.denominator: int = b * c // common

    __add__ = _operator(lambda a, b, c, d: Fraction(a * d + c * b, b * d), lambda x, y: x + y)
    __sub__ = _operator(lambda a, b, c, d: Fraction(a * d - c * b, b * d), lambda x, y: x - y)
    __mul__ = _operator(lambda a, b, c, d: Fraction(a * c, b * d), lambda x, y: x * y)
    __truediv__ = _operator(lambda a, b, c, d: Fraction(a * d, b * c), lambda x, y: x / y)
    __floordiv__ = _operator(lambda a, b, c, d: a * d // (b * c), lambda x, y: x // y)
    __mod__ = _operator(lambda a, b, c, d: Fraction(a * d % (b * c), b * d), lambda x, y: x % y)
    __pow__ = _operator(_power, lambda x, y: x**y)
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)

    def as_integer_ratio(self) -> tuple[int, int]:
        return self.numerator, self.denominator

    def limit_denominator(self, max_denominator: int = 1_000_000) -> Any:
        """The nearest fraction with no larger denominator, found from the continued fraction."""
        if max_denominator < 1:
            raise ValueError("max_denominator should be at least 1")
        older, newer = (0, 1), (1, 0)
        above, below = self.as_integer_ratio()
        while below:
            term = above // below
            fits = min(term, (max_denominator - older[1]) // newer[1]) if newer[1] else term
            step = older[0] + fits * newer[0], older[1] + fits * newer[1]
            if fits < term:
                choices: Any = [Fraction(*newer), Fraction(*step)]
                return min(choices, key=lambda one: abs(one - self)._rank())
            older, newer, above, below = newer, step, below, above % below
        return self

    def __neg__(self) -> Any:
        return Fraction(-self.numerator, self.denominator)

    def __abs__(self) -> Any:
        return Fraction(abs(self.numerator), self.denominator)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            scale = _power(10, 1, digits, 1)
            return round(self * scale) / scale
        whole, rest = divmod(self.numerator, self.denominator)
        return whole + ((2 * rest, whole % 2) > (self.denominator, 0))  # A tie goes to the even.

    def __int__(self) -> int:
        return abs(self.numerator) // self.denominator * (-1 if self.numerator < 0 else 1)

    def __float__(self) -> float:
        return self.numerator / self.denominator

    def __bool__(self) -> bool:
        return self.numerator != 0

    def __eq__(self, other: Any) -> bool:
        is_number = isinstance(other, (int, Fraction)) or (
            isinstance(other, (float, Decimal)) and math.isfinite(other)
        )
        return is_number and _ratio(other) == self.as_integer_ratio()

    def __hash__(self) -> int:
        return hash(self._rank())

    def __str__(self) -> str:
        return f"{self.numerator}/{self.denominator}".removesuffix("/1")

    def __repr__(self) -> str:
        return f"Fraction({self.numerator}, {self.denominator})"

    def _rank(self) -> Decimal:
        with localcontext() as context:
            context.prec = 800  # This is enough to hold any float exactly.
            return Decimal(self.numerator) / self.denominator

    _sent = __str__
