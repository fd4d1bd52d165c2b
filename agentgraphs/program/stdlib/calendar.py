"""The names of days and months, and `monthrange`, as in Python's `calendar`."""

from datetime import date, timedelta

day_name = [date(2024, 1, day).strftime("%A") for day in range(1, 8)]
month_name = ["", *[date(2024, month, 1).strftime("%B") for month in range(1, 13)]]
day_abbr = [name[:3] for name in day_name]
month_abbr = [name[:3] for name in month_name]


def monthrange(year: int, month: int) -> tuple[int, int]:
    last = date(year + month // 12, month % 12 + 1, 1) - timedelta(days=1)
    return date(year, month, 1).weekday(), last.day
