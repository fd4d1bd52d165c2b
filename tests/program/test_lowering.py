"""Python that Monty lacks does what it does in CPython."""

import pytest

from tests.program.sequential import Shop, in_cpython, in_pattern

pytestmark = pytest.mark.sample(5)

PROGRAMS = r"""
put(next(x for x in [1, 2] if x > 1)); next(x for x in [])

d, l = {1: 2, 3: 4}, [1, 2, 3, 4]; del d[1], l[0], l[1:2]; put([d, l])

id, type, zip, len, dict, iter, bool = range(7); put([id, get(type), any(x for x in [1])])

import re; put([re.sub(r"\d", lambda m: str(get(int(m[0]))), "a1 b2", count=1)])

import re; put([re.sub(r"(\d+) kg", r"\1kg", "5 kg"), re.sub(",", r"\n\\\0\-", "a,b,c", 1)])

import re; put(re.compile(r"(?P<a>\w)-(\d)?").sub(r"$1 \g<a>_\2\g<0>$$", "A-1 B-"))

from re import I, sub; put([sub("a", "$0", "aA", flags=I), sub("(a)", repl=r"\1x", string="a")])

import operator as op; put(op.sub(5, 3))

import re; put(re.sub("a", "b", "aA", flags=re.I))
try: re.sub("a", r"\q", "a")
except Exception: put("bad escape")

from datetime import datetime
for form in ["%m/%d/%Y", "%m/%d/%y"]:
    try: put(datetime.strptime("12/20/26", form).isoformat())
    except ValueError: put(datetime.strptime("1/2/2026", form).year)

import time; put(time.strptime("2026", "%Y").tm_year)

from datetime import date; put(date(2024, 12, 30).isocalendar().week)

put([sorted("bA", key=str.lower), max("ab", key={"a": 1, "b": 2}.get)])

import sys
try: put(1); sys.exit(0)
except Exception: put(2)

from __future__ import annotations
from typing import TypedDict
class Row(TypedDict): x: int
put([Row(x=1), callable(get)])

queue = [1]
for i, x in enumerate(queue):
    put(x)
    if x < 3: queue.append(x + 1)

items = [1, 2, 3]
for x in reversed(items): items.remove(x); put(x)

pairs = zip([1, 2], [3, 4]); put(next(pairs)); put(pairs); put(list(pairs))

k = 1; numbers = (int(x) * k for x in ["1", "x"]); k = 2
for x in numbers: put(x)

seen = [1]; seen.extend(x for x in [2, 3, 2] if x not in seen); put(seen)

def chunks(items):
    for i in range(0, len(items), 2): yield items[i : i + 2]
found = []; found.extend("abc")
for chunk in chunks(found): put(chunk)

a, b = (get(x) for x in [1, 2]); put([a, b, dict(zip("ab", map(get, [1, 2])))])

import io; text = io.StringIO("a\nb"); text.write("x"); text.seek(0); put([next(text), text.read()])

due = (row for row in rows(1) if row)
for row in due: put(row)

def pairs(items):
    for i in range(0, len(items), 2): yield items[i : i + 2]
for pair in pairs(rows(1)): put(pair)

try: {}["a"]
except KeyError as error: put(error.__class__.__name__)

from datetime import UTC, date, datetime
forms = ["2024-03-05 10:00:00+00", "2024-03-05T10:00:00.1234567Z", "20240305T100000Z", "2024-03-05"]
forms += ["2024-03-05T10:30-0330", "2024-03-05T10", "2024-03-05T10:00:00,5"]
put([str(one) for one in map(datetime.fromisoformat, forms)])
put([str(date.fromisoformat("20240305")), str(datetime(2024, 3, 5, tzinfo=UTC))])

import textwrap; put(textwrap.dedent("  a\n   \n    b"))
""".strip().split("\n\n")


@pytest.mark.parametrize("source", PROGRAMS)
@pytest.mark.filterwarnings("ignore:'count' is passed as positional")  # Models still write it.
def test_it_does_what_cpython_does(source):
    plain, shop = Shop(), Shop()

    assert in_pattern(source, shop.tools) == in_cpython(source, plain.tools)
    assert shop.writes == plain.writes != []
