"""Where Monty differs from CPython, a shim makes it agree or the program is refused."""

import json
import random
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import pytest
from pydantic_monty import Monty, MontyError

from agentgraphs.errors import PlanError
from agentgraphs.program.sandbox import PendingCall, Sandbox
from tests.program.lookahead import WORLD, looks, programs_of, trace
from tests.program.sequential import Shop, in_cpython, in_pattern

pytestmark = pytest.mark.sample(5)

# Each program needs one shim or rewrite. Delete that once Monty runs the program rightly by itself.
SHIMMED = r"""
import re; put([re.findall(r"(\d+)$", "45\n"), re.sub("$", "!", "a\n"), re.findall("[$]", "$\n")])

import re; put([re.sub(r"\W", "_", "naïve", flags=re.ASCII), re.findall(r"(?a)\d", "1\u0661")])

import re; put([re.findall(r"[\w.]+", "12 m² ½"), re.findall(r"\bok", "\u2764\ufe0fok")])

import re; put(re.split(r"\s", "a\x1cb"))

import re; put(re.findall("(?i)istanbul", "İstanbul"))

import re; put([re.findall(r"\d*", "a12b"), re.sub("x*", "-", "axb"), re.split("(x*)", "axb")])

from re import finditer; found = finditer(r"\d", "12"); put([len(list(found)), len(list(found))])

import re; put(re.sub(r"(\d) kg", r"\1kg $1", "5 kg") + re.sub("a", lambda m: m[0] * 2, "a"))

def digits(text):
    import re
    return re.findall("(?x) [0-9]+ $ # At the end.", text)
put(sorted(["2\n", "1\n"], key=digits))

put([int("\uff11\uff12"), float("\uff11.5"), list(map(int, "\u0661")), int("f", base=16)])

from datetime import timedelta as span; put([str(span(hours=1.5)), str(span(0.5, -0.25))])

import datetime; hour = datetime.timedelta(hours=1); wait = hour; wait *= 1.5
put([str(one) for one in (hour * 0.1, 2.5 * hour, hour / 0.7, wait, 1.5 * 2.0)])

from datetime import date
try: put(str(date.fromisoformat("86400")))
except ValueError: put("not a date")

from datetime import date, datetime, time
put([str(date.fromisoformat("2024-W10-2")), str(time.fromisoformat("0930"))])
put(str(datetime.fromisoformat("2024-03-05 10:00:00 +0100")))

from datetime import datetime
for text, form in [("1/2/26", "%m/%d/%Y"), (" 1/2/26", "%d/%m/%y"), ("2024131", "%Y%m%d")]:
    try: put(str(datetime.strptime(text, form)))
    except ValueError: put("not a date")

from time import strptime
try: put(strptime("26", "%Y").tm_year)
except ValueError: put("not a year")

from datetime import UTC, date; put([date(2024, 12, 30).isocalendar().week, str(UTC)])

import statistics; from decimal import Decimal
prices = [Decimal("9.50"), Decimal("120.00"), Decimal("0.50")]
put([str(f(prices)) for f in (statistics.mean, statistics.stdev, statistics.pvariance)])

class Reply:
    def __init__(self, ok): self.ok = ok
    def __bool__(self): return self.ok
no, yes = Reply(False), Reply(True)
put([1 if no else 2, not no, bool(no), (no or yes).ok, (no and yes).ok, (yes and 3), any([no])])
put([all(r for r in [no]), len([r for r in (no, yes) if r]), len(list(filter(None, [no])))])
while no: put("never"); break

class Basket:
    def __len__(self): return 0
put(["full" if Basket() else "empty", len(Basket()), list(map(len, [Basket(), "ab"]))])

try: raise ValueError({"id": 1}, 2)
except ValueError as error: put([str(error), error.args])

try: assert 1 == 2, "no"
except AssertionError as error: put(str(error))

put([sorted(set().union(*[[1], [2]])), sorted(set.intersection({1, 2}, {2}, {2, 3}))])

import json; from collections import namedtuple
put(json.dumps({"at": namedtuple("Point", "x y")(1, 2)}, default=str))

import functools
class Job:
    def __call__(self): pass
put([callable(Job()), callable(functools.partial(len)), callable(1)])

x = 1
def read(): return x
del x
try: put(read())
except NameError: put("gone")

def numbers(texts):
    for text in texts: yield int(text)
try:
    for number in numbers(["1", "x"]): put(number)
except ValueError: put("stopped")

firsts = (next(iter(row)) for row in [[1], [], [2]])
try: put(list(firsts))
except RuntimeError: put("failed")

queue = [1]
for _, x in enumerate(queue): queue += [x + 1] * (x < 3)
put(queue)

put(sorted("bA", key=str.lower))

put(sorted([2, 1], key=lambda x: put(x)))

numbers = (int(text) for text in ["1", "x"]); put(next(numbers))

items = [1, 2]; del items[0]; put(items)

put([].__class__.__name__)

from typing import TypedDict
class Row(TypedDict): x: int
put(Row(x=1))

from collections import OrderedDict; put(OrderedDict(a=1))

import io; put([io.StringIO("a\r\nb\rc", None).read(), list(io.StringIO("a\r\nb\rc", ""))])

import calendar; put(calendar.monthrange(2024, 2))

import heapq; put(heapq.nlargest(1, [1, 2]))

import operator; put(operator.itemgetter(1)("ab"))

import pprint; pprint.pprint(put(1))

import string; put(string.punctuation)

import textwrap; put(textwrap.dedent(" a"))
""".strip().split("\n\n")


@pytest.fixture(scope="module")
def monty():
    with Monty() as pool:
        yield pool


def printed(source, world=WORLD):
    programs = programs_of([source], [])
    with Sandbox(world) as sandbox:
        sandbox.start(programs.prelude())
        event = sandbox.start(programs.code(0)[0])
        while isinstance(event, PendingCall):  # Only a sleep, which need not take any time here.
            event = sandbox.resume()
        assert not event.error
        return sandbox.take_printed().strip()


@pytest.mark.parametrize("source", SHIMMED)
def test_a_shim_does_what_cpython_does_and_monty_alone_does_not(source, monty):
    plain, shop, unaided = Shop(), Shop(), Shop()

    assert in_pattern(source, shop.tools) == in_cpython(source, plain.tools) is None
    assert shop.writes == plain.writes != []
    with monty.checkout() as session, suppress(MontyError):
        session.feed_run(source, external_lookup={"put": unaided.put})
    assert unaided.writes != plain.writes


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("class A:\n def __format__(self, spec): pass", "__format__ is never called"),
        ("class A:\n __lt__ = lambda self, other: True", "a sort key"),
        ("class A:\n def f(s): s.__x = 1\nclass B(A):\n def g(s): s.__x = 2", "another name"),
        ("@dataclass\nclass A: x: int\n@dataclass\nclass B(A): y: int", "inherits no fields"),
        ("hasattr(1.5, 'is_integer')", "Use isinstance"),
        ("isinstance({}, OrderedDict)", "Test for dict"),
        ("a = OrderedDict()\na == OrderedDict()", "Compare list"),
        ("import datetime\ndatetime.datetime(2024, 11, 3, 1, fold=1)", "no fold"),
    ],
)
def test_the_check_refuses_what_no_shim_corrects(code, told):
    shop = Shop()
    imports = "from collections import OrderedDict\nfrom dataclasses import dataclass"
    with pytest.raises(PlanError, match=told):
        in_pattern(f"{imports}\nput(1)\n{code}", shop.tools)
    assert shop.calls == []


@pytest.mark.parametrize(
    "source",
    [
        "left = {'n': 2}\ndef f():\n for x in 'ab': yield left['n']\nfor x in f(): left['n'] -= 1",
        "def f():\n for x in 'ab': print(x); yield x\nfor x in f(): print(x)",
        "try: found = (risky(x) for x in range(9)); next(found)\nexcept ValueError: pass",
    ],
)
def test_a_generator_that_must_be_lazy_is_refused_in_a_program_that_only_reads(source):
    with pytest.raises(PlanError, match="cannot be lazy"):
        in_pattern(source, Shop().tools)


@pytest.mark.parametrize(
    "source",
    [
        "import re; re.findall('|a', 'a')",
        "import re; re.findall(r'(?a:\\w)', 'é')",
        "try: {}[1]\nexcept KeyError as error: put(error.args[0])",
        "name = 'lower'; hasattr('a', name)",
        "def f(items): yield from items\na = b = [1]\nfor x in f(a): b.append(x)",
    ],
)
def test_a_difference_that_the_check_cannot_see_raises(source):
    assert in_pattern(source, Shop().tools) == "NotImplementedError"


@pytest.mark.parametrize(
    "source",
    [
        "try: {}[1]\nexcept KeyError as e: put(f'There is no {e.args[0]}.')",
        "try: {}['a']\nexcept KeyError as e: put(e.args)",
        "class A:\n date = 1\nput([hasattr(A(), 'date'), hasattr(1, 'year')])",
        "class A: x = 1\nput([getattr(A(), name, 0) for name in ('x', 'count')])",
        "class A:\n def __radd__(s, x): return 1\n def __getitem__(s, x): return 2\n"
        "put([1 + A(), A()[0]])",
        "int, time = str, 'noon'\nput([int(1), time.upper()])",
    ],
)
def test_code_that_is_only_like_a_difference_runs(source):
    plain, shop = Shop(), Shop()

    assert in_pattern(source, shop.tools) == in_cpython(source, plain.tools) is None
    assert shop.writes == plain.writes != []


def test_generated_patterns_match_as_in_cpython():
    chance = random.Random(0)
    atoms = ["a", "i", ".", r"\w", r"\W", r"\d", r"\s", r"[^\w\s]", r"[^\W\d]", "[a-z]", r"(\S)"]
    parts = [atom + times for atom in atoms for times in ("", "*", "+", "?")]
    parts += ["^", "$", r"\b", r"\Z", "(?=a)", r"(?<!\w)"] * 3
    cases = [
        (
            "".join(chance.choices(parts, k=chance.randint(1, 3))),
            chance.choice([0, 0, re.IGNORECASE, re.MULTILINE, re.ASCII]),
            "".join(chance.choices("aa1 ,\n\né½\u0301\u0661İ\x1c_", k=chance.randint(0, 6))),
        )
        for _ in range(150)
    ]
    results = (
        "[[re.findall(p, t, f), re.split(p, t, flags=f), re.sub(p, '-', t, flags=f), "
        f"bool(re.fullmatch(p, t, f))] for p, f, t in {cases!r}]"
    )

    found = json.loads(printed(f"import json, re\nprint(json.dumps({results}))"))

    assert found == json.loads(json.dumps(eval(results)))


def test_every_clock_moves_on_by_the_time_slept():
    source = """
import time
from datetime import date, datetime, timezone
start = time.monotonic()
time.sleep(86_400)
time.sleep(1.5)
print(time.monotonic() - start, date.today(), datetime.now(timezone.utc), time.strftime("%d"))
print(max([0], key=lambda _: datetime.now()))
"""
    assert printed(source) == "86401.5 2025-03-02 2025-03-02 00:00:01.500000+00:00 02\n0"


@pytest.mark.parametrize(("zone", "hours"), [("America/Los_Angeles", "16 17"), (None, "17 17")])
def test_daylight_saving_holds_in_a_named_zone(zone, hours):
    world = replace(WORLD, now=datetime.fromisoformat("2026-01-02T09:00-08:00"), zone=zone)
    source = """
from datetime import UTC, datetime
print(*[datetime(2026, month, 1, 9).astimezone(UTC).hour for month in (7, 1)], datetime.now().hour)
"""
    assert printed(source, world) == f"{hours} 9"


def test_reads_start_early_in_a_program_with_shims():
    source = """
import re, statistics
from datetime import date, timedelta
digits = re.compile(r"\\d$")
for text in ["1\\n", "2\\n", "3\\n"]:
    days = get(int(digits.search(text)[0]))
    print(date.today() + timedelta(days=days * 1.5))
"""
    tools = Shop().tools
    programs = programs_of([source], tools)

    _, found = next(looks(programs, trace(programs, tools), lambda keys: keys))

    assert len(found) == 3


def test_a_program_loads_no_shim_that_it_does_not_use():
    source = "total = len('ab') * 1.5 or None"

    assert programs_of([source], []).code(0)[0] == source
