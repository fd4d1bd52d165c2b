"""Corrections to Monty's `datetime`. A `holder` is the object whose method was called."""

import re
from collections import namedtuple
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import Any

import shims.time as clock  # type: ignore[import-not-found]

_MICROSECONDS = {"days": 86_400 * 10**6, "seconds": 10**6, "microseconds": 1, "milliseconds": 1_000}
_MICROSECONDS |= {"minutes": 60 * 10**6, "hours": 3_600 * 10**6, "weeks": 604_800 * 10**6}
_ISO_DATE = r"([0-9]{4})(?:-([0-9]{2}-[0-9]{2}|W[0-9]{2}(?:-[0-9])?)|([0-9]{4}|W[0-9]{2,3}))"
_ISO_TIME = (
    r"([0-9]{2})(?:(:?)([0-9]{2})(?:\2([0-9]{2})(?:[.,]([0-9]{1,6})[0-9]*)?)?)?"
    r"(?: ?(?:(Z)|([+-][0-9]{2})(?::?([0-9]{2}))?))?"
)
_compiled = cache(lambda form: re.compile(form))  # Compiling takes far longer than matching.

strptime = clock.parse
UTC = timezone.utc  # noqa: UP017
IsoCalendarDate = namedtuple("IsoCalendarDate", "year week weekday")


def now(holder: Any, tz: Any = None) -> Any:
    """`datetime.now`, moved on by the time that the program has slept."""
    return holder.fromtimestamp(clock.time(), tz) if clock.slept else holder.now(tz)


def utcnow(holder: Any) -> Any:
    """`datetime.utcnow`, by the same clock as `now`."""
    return now(holder, UTC).replace(tzinfo=None)


def utcfromtimestamp(holder: Any, timestamp: float) -> Any:
    """`datetime.utcfromtimestamp`."""
    return holder.fromtimestamp(timestamp, UTC).replace(tzinfo=None)


def today(holder: Any) -> Any:
    """`date.today` or `datetime.today`, by the same clock as `now`."""
    moment = now(datetime)
    return moment.date() if holder is date else moment


def isocalendar(holder: Any) -> Any:
    """`date.isocalendar`, as a named tuple."""
    return IsoCalendarDate(*[int(number) for number in holder.strftime("%G %V %u").split()])


def duration(*args: Any, **amounts: Any) -> timedelta:
    """`timedelta`, also for floats. Monty's takes only whole numbers."""
    try:
        return timedelta(*args, **amounts)
    except TypeError:
        whole, fraction = 0, 0.0
    for unit, amount in [*zip(_MICROSECONDS, args, strict=False), *amounts.items()]:
        if unit not in _MICROSECONDS or not isinstance(amount, int | float):
            raise TypeError(f"timedelta() cannot take a {type(amount).__name__} for {unit}")
        whole += int(amount) * _MICROSECONDS[unit]
        fraction += (amount - int(amount)) * _MICROSECONDS[unit]
    odd = whole % 2  # A tie is rounded to an even total.
    return _divided(whole - odd + round(fraction + odd), 1)


def multiply(left: Any, right: Any) -> Any:
    """`*`, also for a `timedelta` and a float, which Monty cannot multiply."""
    if type(left) is timedelta and type(right) is float:
        above, below = right.as_integer_ratio()
        return _divided(left // timedelta(microseconds=1) * above, below)
    if type(right) is timedelta and type(left) is float:
        return multiply(right, left)
    return left * right


def divide(left: Any, right: Any) -> Any:
    """`/`, also for a `timedelta` and a float, which Monty cannot divide."""
    if type(left) is timedelta and type(right) is float:
        above, below = right.as_integer_ratio()
        return _divided(left // timedelta(microseconds=1) * below, above)
    return left / right


def _divided(microseconds: int, divisor: int) -> timedelta:
    whole, rest = divmod(microseconds, divisor)
    whole += (abs(2 * rest), whole % 2) > (abs(divisor), 0)
    days, rest = divmod(whole, _MICROSECONDS["days"])
    return timedelta(days, 0, rest)


def fromisoformat(holder: Any, text: Any) -> Any:
    """CPython's `fromisoformat`. Monty's reads any number as a timestamp, and lacks some forms."""
    if not isinstance(text, str):
        return holder.fromisoformat(text)
    if holder is time:
        return time.fromisoformat(_iso_time(text.removeprefix("T"), text))
    rest = "()" if holder is date else "(?:.(.+))?"
    year, extended, basic, time_of_day = _iso_parts(_ISO_DATE + rest, text, text)
    digits = (extended or basic).replace("-", "")
    day = f"{year}-{digits[:2]}-{digits[2:]}"
    if digits[0] == "W":
        day = str(datetime.strptime(f"{year} {digits[1:3]} {digits[3:] or 1}", "%G %V %u").date())
    return holder.fromisoformat(f"{day}T{_iso_time(time_of_day, text)}" if time_of_day else day)


def _iso_time(part: str, text: str) -> str:
    hour, _, minute, second, fraction, utc, hours, minutes = _iso_parts(_ISO_TIME, part, text)
    zone = utc or (f"{hours}:{minutes or '00'}" if hours else "")
    return f"{hour}:{minute or '00'}:{second or '00'}.{(fraction or '').ljust(6, '0')}{zone}"


def _iso_parts(form: str, part: str, text: str) -> Any:
    if not (found := _compiled(form).fullmatch(part)):
        raise ValueError(f"Invalid isoformat string: {text!r}")
    return found.groups()
