"""Dates as a table spells them, turned into ISO text."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, None)
}
_TIME = r"(?:,?[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?\s?(?P<half>[AP]M)?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        # With points the day is always first. `1.2.10` is more likely a version.
        rf"(?=\d\d\.\d\d\.|.*\d{{4}})(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?=.*/|.*\d{{4}})(?P<one>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
        rf"(?P<day>\d\d?)\.?[- ](?P<month>[a-z]{{3,9}})\.?[- ]{_YEAR}",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]


def is_date(text: str) -> bool:
    return any(iso_dates([text], day_first) for day_first in (True, False))


def iso_dates(texts: Iterable[str], day_first: bool) -> dict[str, str] | None:
    """The ISO form of each text, or None unless all are dates when they are read in this order."""
    dates = {}
    for text in texts:
        if not (date := _iso(text, day_first)):
            return None
        dates[text] = date
    return dates


def _iso(text: str, day_first: bool) -> str | None:
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    parts = found.groupdict("")
    if "one" in parts:
        parts["day"], parts["month"] = found.group("one", "other")[:: 1 if day_first else -1]
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 50 else 1900
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    with suppress(ValueError):
        month = _MONTH_NUMBERS.get(parts["month"].lower()) or int(parts["month"])
        minute, second = int(parts["minute"] or 0), int(parts["second"] or 0)
        moment = datetime.datetime(year, month, int(parts["day"]), hour, minute, second)
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    return None
