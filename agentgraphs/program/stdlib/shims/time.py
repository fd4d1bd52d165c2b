"""The `time` module, with a clock that moves on by the time that the program has slept.

Monty's own clock is frozen so that a replay agrees. A replay sleeps the same, so it still does.
"""

import time as _time
from time import *  # noqa: F403
from typing import Any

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


def _now_by_default(convert: Any) -> Any:
    return lambda seconds=None: convert(time() if seconds is None else seconds)


monotonic = perf_counter = time
monotonic_ns = perf_counter_ns = time_ns
gmtime = _now_by_default(_time.gmtime)
localtime = _now_by_default(_time.localtime)
ctime = _now_by_default(_time.ctime)
