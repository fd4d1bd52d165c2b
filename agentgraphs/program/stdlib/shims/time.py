"""The `time` module, with a clock that moves on by the time that the program has slept.

Monty's own clock is frozen, so that a replay sees the same times. A replay also makes the same
sleeps, so this clock keeps that guarantee.
"""

# mypy: disable-error-code="no-redef"

import re
import time as _time
from functools import cache
from time import *  # noqa: F403
from typing import Any

_MONTH = "1[0-2]|0?[1-9]"
_FIELDS = {
    **dict.fromkeys("YG", "[0-9]{4}"),
    **dict.fromkeys("UVW", "5[0-3]|[0-4]?[0-9]"),
    **dict.fromkeys("uw", "[0-7]"),
    "j": "[0-9]{1,3}",
    "y": "[0-9]{2}",
    "m": _MONTH,
    "d": "3[01]|[12][0-9]|[0 ]?[1-9]",
    "H": "2[0-3]|[01 ]?[0-9]",
    "I": f"{_MONTH}| [1-9]",
    "M": "[0-5]?[0-9]",
    "S": "6[01]|[0-5]?[0-9]",
    "f": "[0-9]{1,6}",
    "z": "Z|[+-][0-9:]+",
    **dict.fromkeys("aAbBpZ", "[a-zA-Z]+"),
}

slept = 0.0


def sleep(seconds: float) -> None:
    global slept
    _time.sleep(seconds)
    slept += seconds


def time() -> float:
    return _time.time() + slept


def time_ns() -> int:
    return _time.time_ns() + round(slept * 1e9)


def strftime(form: str, moment: Any = None) -> str:
    return _time.strftime(form, moment or localtime())


def strptime(text: str, form: str = "%a %b %d %H:%M:%S %Y") -> Any:
    return parse(_time, text, form)


def parse(holder: Any, text: Any, form: str) -> Any:
    """`strptime` by CPython's rules. Monty's are looser: its `%Y` accepts "26"."""
    fields, separated = _fields_of(form)
    if not (fields and isinstance(text, str)):
        return holder.strptime(text, form)
    if not (found := fields.fullmatch(text)):
        raise ValueError(f"time data {text!r} does not match format {form!r}")
    return holder.strptime("|".join(found.groups()), separated)


@cache
def _fields_of(form: str) -> Any:
    """A pattern with a group for each field of `form`, and a form that reads those groups."""
    pattern, directives = "", []
    for part in re.findall(r"%.?|\s+|.", form):
        if part[0] != "%" or part == "%%":
            pattern += r"\s+" if part.isspace() else re.escape(part[0])
        elif part[1:] in _FIELDS:
            pattern += f"({_FIELDS[part[1]]})"
            directives.append(part)
        else:
            return None, None
    return re.compile(pattern, re.IGNORECASE), "|".join(directives)


def _now_by_default(convert: Any) -> Any:
    return lambda seconds=None: convert(time() if seconds is None else seconds)


monotonic = perf_counter = time
monotonic_ns = perf_counter_ns = time_ns
gmtime = _now_by_default(_time.gmtime)
localtime = _now_by_default(_time.localtime)
ctime = _now_by_default(_time.ctime)
