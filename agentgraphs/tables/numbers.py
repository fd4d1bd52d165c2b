"""Numbers as a table spells them: with either decimal mark, thousands, currencies and percent."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import NamedTuple

from agentgraphs.tables.grid import StoredNumber

EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Digits such as `1,250`, whose mark may be for decimals or for thousands."""
WITH_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,\d+)?")
WITH_POINT = re.compile(
    r"(?:\d+|[1-9]\d{0,2}(?:[,\s'’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?"  # Or 1,25,000.
)
SHORTENED = re.compile(r"\d[.,]\d{4,}E\+(?:1[1-9]|2[01])")
IS_SHORTENED = (
    "is how a spreadsheet shortens a long id. Format the column as text, and enter all its digits"
)

_SYMBOLS = "".join(c for c in map(chr, range(0x2100)) if unicodedata.category(c) == "Sc")
# Other letters beside digits make an id or a quantity, such as `INV 1001` or `12 kg`.
_CURRENCY = (
    rf"(?:US|AU|CA|NZ|HK|[ACRS])?[{_SYMBOLS}￥]|kr\.?|zł|Kč|Ft|Fr\.|円|元|(?:USD|EUR|GBP|CHF|JPY|CNY"
    r"|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD)(?!\d+$)"
)
_SPELLED = re.compile(
    rf"(?P<sign>[-+(]?)\s?(?P<before>{_CURRENCY})?\s*(?P<inner>[-(]?)"
    r"(?P<digits>\d(?:[\d.,]|[\s'’](?=\d{3}))*|[.,]\d+)(?P<exponent>[eE][-+]\d\d?)?"
    rf"\s?(?P<after>%|{_CURRENCY})?(?P<end>[-)]?)"
)
_AS_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in b"0123456789.,-%"}  # Full width.
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}  # Accountants put a negative amount in brackets.
_NO_GROUPS = {ord(c): None for c in ".,'’ \t\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2009"}
_AS_PLAIN = {"point": _NO_GROUPS | {ord("."): "."}, "comma": _NO_GROUPS | {ord(","): "."}}


class Spelled(NamedTuple):
    """The parts of a number, before its decimal mark is known."""

    sign: str
    digits: str
    exponent: str
    unit: str
    marks: tuple[str, ...]
    """The decimal marks with which the digits make sense: "point", "comma" or both."""
    is_stored: bool

    def value(self, mark: str) -> Decimal:
        digits = self.digits.translate(_AS_PLAIN["point" if self.is_stored else mark])
        number = Decimal(self.sign + digits + self.exponent)
        return number.scaleb(-2) if self.unit == "%" else number

    @property
    def is_doubtful(self) -> bool:
        return len(self.marks) == 2 and not self.is_stored and bool(EITHER.fullmatch(self.digits))


def spelled(text: str) -> Spelled | None:
    """The parts of the text, or None if it is not a number."""
    if not (found := _SPELLED.fullmatch(text if text.isascii() else text.translate(_AS_ASCII))):
        return None
    sign, before, inner, digits, exponent, after, end = found.groups("")
    if digits[0] in ".,":
        digits = f"0{digits}"
    is_stored = isinstance(text, StoredNumber)
    marks = ("point", "comma") if is_stored else marks_of(digits)
    if before in ("$", "£", "¥") and EITHER.fullmatch(digits) and "," in digits and not is_stored:
        marks = ("point",)  # Nobody writes a price of 1.25 as $1,250.
    if not marks or (before and after) or (signs := sign + inner + end) not in _SIGNS:
        return None
    return Spelled(_SIGNS[signs], digits, exponent, before or after, marks, is_stored)


def is_number(text: str) -> bool:
    return spelled(text) is not None


def marks_of(digits: str) -> tuple[str, ...]:
    point = ("point",) if WITH_POINT.fullmatch(digits) else ()
    return (*point, "comma") if WITH_COMMA.fullmatch(digits) else point


def marks_shown(numbers: Iterable[Spelled]) -> set[str]:
    """The decimal marks of the numbers that can be read in only one way."""
    return {number.marks[0] for number in numbers if len(number.marks) == 1}


def are_ids(texts: Collection[str]) -> bool:
    """Whether digits name things, as postcodes, card numbers and telephone numbers do."""
    lines = "\n".join(texts)
    if re.search(r"^(?:0\d+|\d{16,}|\+\d[\d ]{7,})$", lines, re.MULTILINE):
        return True
    return all(re.fullmatch(r"\d{3} \d{3} \d{3}", text) for text in texts)
