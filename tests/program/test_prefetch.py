"""Reads start ahead in programs as models write them, and only those that will be made."""

import random
import threading
from contextlib import closing
from typing import Any

import pytest

from agentgraphs import create_program
from agentgraphs.program.prefetch.lookahead import Lookahead
from agentgraphs.testing import ScriptedModel
from tests.program.lookahead import WORLD, looks, programs_of, trace
from tests.program.sequential import Shop, in_cpython, in_pattern
from tests.program.test_meaning import program

pytestmark = pytest.mark.sample(3)

# Each reads the orders 1, 2 and 3, which can end only if all three are in flight together.
JOBS = {
    "loop": "total = 0\nfor id in ids():\n    total += order(id)['cents']\nput(total)",
    "branch": "if len(ids()) > 2:\n    a = order(1)\n    b = order(2)\nelse:\n    a = b = {}\n"
    "put([a, b, order(3)])",
    "list": "put([order(id=i)['team'] for i in ids()])",
    "dict": "put({i: order(i)['cents'] for i in ids()})",
    "set": "put(sorted({order(i)['team'] for i in ids()}))",
    "nested": "put([tag for i in ids() for tag in order(i)['tags']])",
    "filter": "put([i for i in ids() if order(i)['cents'] > 150])",
    "walrus": "put([o['id'] for i in ids() if (o := order(i))['cents'] > 150])",
    "sum": "put(sum(order(i)['cents'] for i in ids()) / 100)",
    "join": "put(', '.join(f\"{i}: {order(i)['team']}\" for i in ids()))",
    "map": "put(list(map(order, ids())))",
    "key": "put(sorted(ids(), key=lambda i: -order(i)['cents']))",
    "max": "put(max(ids(), key=lambda i: order(i)['cents']))",
    "text": "put(f\"{order(1)['team']} {order(2)['cents']:>6,} {order(3)['due']!r}\")",
    "expression": "put(order(1)['cents'] + order(2)['cents'] * len(order(3)['tags']))",
    "after a write": "put('start')\nput([order(i) for i in ids()])",
    "match": "for i in ids():\n    match i:\n        case 1: a = order(1)\n"
    "        case _: b = order(i)\nput([a, b])",
    "function": """
def overdue(id: int, today: str = "2025-03-02") -> bool:
    found = order(id)
    if not found.get("due"):
        return False
    return found["due"] < today
def main():
    late = []
    for id in ids():
        if overdue(id):
            late.append(id)
    put(late)
if __name__ == "__main__":
    main()""",
    "method": """
class Ledger:
    def __init__(self):
        self.rows = []
    def load(self, id):
        self.rows.append(order(id))
ledger = Ledger()
for i in ids():
    ledger.load(i)
put(ledger.rows)""",
    "try": """
found, failed = [], []
for i in ids():
    try:
        found.append(order(i))
    except Exception as e:
        failed.append(f"{i}: {e}")
put([found, failed])""",
    "try and continue": """
found = {}
for i in ids():
    try:
        one = order(i)
    except Exception as e:
        print("skipping", i, e)
        continue
    found[i] = one["cents"]
put(found)""",
    "assert": """
total = 0
for i in ids():
    one = order(i)
    assert one["cents"] > 0, one
    total += one["cents"]
put(total)""",
    "continue": """
kept = []
for n, i in enumerate(ids(), 1):
    one = order(i)
    if one["team"] != "red":
        continue
    kept.append((n, one["id"]))
put(kept)""",
    "second loop": """
pairs = []
for i in ids():
    pairs.append({"id": i, "owner": owner(i)})
for pair in pairs:
    pair["order"] = order(pair["id"])
put(pairs)""",
    "zip and items": """
names = dict(zip(ids(), "abc"))
rows = {}
for i, name in names.items():
    rows[name] = order(i)
put(rows)""",
    "memo": """
cache = {}
def look_up(id):
    if id not in cache:
        cache[id] = order(id)
    return cache[id]
put([look_up(i)["team"] for i in [1, 2, 1, 3, 2]])""",
    "paging": """
rows, number = [], 1
while True:
    got = page(number)
    rows.extend(got["ids"])
    if not got["more"]:
        break
    number += 1
put([order(i)["cents"] for i in rows])""",
    "grouping": """
from collections import Counter, defaultdict
teams, tags = defaultdict(list), Counter()
for i in ids():
    o = order(i)
    teams[o["team"]].append(o["id"])
    tags.update(o["tags"])
    tags[o["team"]] += 1
put([teams, tags.most_common(2), max(tags, key=tags.get)])""",
    "dates": """
from datetime import date, datetime, timedelta
limit, weeks = date(2025, 3, 9) - timedelta(days=7), {}
for i in ids():
    due = datetime.strptime(order(i)["due"], "%Y-%m-%d").date()
    if due >= limit:
        weeks.setdefault(due.isocalendar()[1], []).append(due.isoformat())
put(weeks)""",
    "sub": r"""
import re
put([re.sub(r"-(\d+)", r"_\1x", order(i)["due"]) for i in ids()])""",
    "re": r"""
import re
numbers = [int(n) for n in re.findall(r"#(\d+)", "See #1, #2 and #3.")]
notes = []
for n in numbers:
    team = order(n)["team"]
    m = re.match(r"r(\w+)", team)
    notes.append(m.group(1) if m else re.sub("b", lambda m: m[0].upper(), team))
put(notes)""",
    "csv": """
import csv, io
from decimal import Decimal
total = Decimal("0")
with io.StringIO() as out:
    writer = csv.DictWriter(out, fieldnames=["id", "amount"])
    writer.writeheader()
    for i in ids():
        amount = Decimal(order(i)["cents"]) / 100
        total += amount
        writer.writerow({"id": i, "amount": f"{amount:.2f}"})
    put([out.getvalue(), str(total)])""",
    "dataclass": """
from dataclasses import dataclass
@dataclass
class Row:
    id: int
    cents: int
rows = [Row(i, order(i)["cents"]) for i in ids()]
rows.sort(key=lambda row: row.cents, reverse=True)
put([row.id for row in rows])""",
    "generator": """
def orders():
    for i in ids():
        yield order(i)
put([o["id"] for o in list(orders())])""",
    "best so far": """
best = None
for i in ids():
    o = {**order(i), "seen": True}
    if best is None or o["cents"] > best["cents"]:
        best = o
put(best)""",
}


def office(together):
    barrier, written = threading.Barrier(together, timeout=10), []

    def ids() -> list[int]:
        """The orders' ids."""
        return [1, 2, 3]

    def page(number: int) -> dict:
        """A page of ids."""
        return {"ids": [number], "more": number < 3}

    def owner(id: int) -> str:
        """Whose order it is."""
        return f"owner {id}"

    def order(id: int) -> dict:
        """An order."""
        barrier.wait()
        team = "red" if id % 2 else "blue"
        return {"id": id, "cents": id * 100, "team": team, "due": f"2025-03-0{id}", "tags": ["a"]}

    def put(value: Any) -> None:
        """Write."""
        written.append(Shop.as_sent(value))

    return [ids, page, owner, order, put], written, barrier


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_reads_overlap(name):
    plain, expected, _ = office(together=1)
    tools, written, barrier = office(together=3)

    assert in_pattern(JOBS[name], tools) == in_cpython(JOBS[name], plain) is None
    assert written == expected
    assert not barrier.broken


def test_reads_overlap_in_a_second_round_with_the_first_ones_names(invoke):
    tools, _, _ = office(together=3)
    first = "wanted = ids()\ndef cents(id):\n    return order(id)['cents']\nprint(wanted)"
    second = "answer(sum(cents(i) for i in wanted))"
    model = ScriptedModel([f"```python\n{source}\n```" for source in (first, second)])
    graph = create_program(model, tools, read_only=["ids", "order"])

    assert invoke(graph, {"task": "Sum them."})["answer"] == "600"


def test_llm_calls_overlap():
    barrier = threading.Barrier(3, timeout=10)
    model = ScriptedModel({"worker": lambda _: str(barrier.wait())})
    source = "answer(''.join(sorted(llm(f'Rate {text}') for text in 'abc')))"

    assert create_program(model).invoke({"task": "Rate.", "saved_plan": source})["answer"] == "012"


def assert_finds_only_true_reads(source, seed):
    shop, chance = Shop(), random.Random(seed)
    programs = programs_of([source], shop.tools)
    results = trace(programs, shop.tools)
    for first, found in looks(programs, results, lambda keys: keys[chance.randint(0, 2) :]):
        assert shop.failed or set(found) <= results.keys(), source
        assert shop.failed or first in found or first[1].startswith('["put"'), source


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 104))
def test_the_lookahead_finds_only_true_reads_in_whatever_order_they_end(seed, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.prefetch.lookahead.MAX_SECONDS", 10)
    assert_finds_only_true_reads(program(seed), seed)


@pytest.mark.parametrize(
    "change",
    [
        "if get(1) >= 0:\n    same = items\n    same.append({'n': 10})",
        "if get(1) >= 0:\n    for item in items: item['n'] = 10",
        "for item in items:\n    if get(1) >= 0: item['n'] = 10",
        "for item in items: item['n'] = get(1) + 10",
    ],
)
def test_a_change_through_another_name_is_waited_for(change):
    assert_finds_only_true_reads(f"items = [{{'n': 0}}]\n{change}\nget(len(str(items)))", 0)


def started_ahead(source):
    """The reads that the lookahead starts while none has ended, as "tool argument"."""

    def require(key: str) -> bool:
        """Raise unless this is allowed."""

    def resultless(key: str) -> None:
        """The same, and declared to return nothing."""

    def read(key: str) -> str:
        """Read a record."""

    lookahead = Lookahead(programs_of([source], [require, resultless, read]), WORLD)
    with closing(lookahead):
        return [f"{call.tool} {call.args['key']}" for _, call in lookahead.look()]


@pytest.mark.parametrize(
    ("source", "is_complete"),
    [
        ("rows = [get(n) for n in range(3)]\nput(rows[0])\nget(9)", True),
        ("answer([get(n) for n in range(3)])", True),
        ("get(get(1))", False),
        ("if get(1):\n    answer(get(2))", False),
        ("answer([get(n) for n in range(get(1))])", False),
        ("assert get(1)\nanswer(get(2))", False),
        ("def more():\n    return get(2)\nanswer(get(1) and more())", False),
    ],
)
def test_the_lookahead_knows_whether_another_look_could_find_more(source, is_complete):
    def get(n: int) -> int:
        """Read."""

    def put(n: int) -> int:
        """Write."""

    with closing(Lookahead(programs_of([source], [get, put]), WORLD)) as lookahead:
        assert list(lookahead.look())
        assert lookahead.saw_every_read == is_complete


MAY = "def may(key):\n    try:\n        found = require(key)\n        return [found]\n"
MAY += "    except PermissionError:\n        return []\n"


@pytest.mark.parametrize(
    "source",
    [
        "require('a')\nanswer(read('b'))",
        "_ = require('a')\nanswer(read('b'))",
        "[require(key) for key in 'a']\nanswer(read('b'))",
        "list(map(require, 'a'))\nanswer(read('b'))",
        "inputs or require('a')\nanswer(read('b'))",
        "def check():\n    return require('a')\ncheck()\nanswer(read('b'))",
        "def check():\n    require('a')\n    return 'b'\nanswer(read(check()))",
        "assert require('a')\nanswer(read('b'))",
        "allowed = require('a')\nassert allowed\nanswer(read('b'))",
        "def check(ok):\n    assert ok\ncheck(require('a'))\nanswer(read('b'))",
        "if require('a'):\n    assert inputs\nanswer(read('b'))",
        "assert require('a')\nfor key in 'bc':\n    assert read(key)",
        "if not require('a'):\n    exit()\nanswer(read('b'))",
        "if require('a'):\n    require('root')\nanswer(read('b'))",
        "try:\n    print(require('a'), read('b'))\nexcept PermissionError:\n    pass",
        "try:\n    print(require('a'))\nexcept PermissionError:\n    raise\nanswer(read('b'))",
        "try:\n    print(require('a'))\nexcept KeyError:\n    pass\nanswer(read('b'))",
        "for key in 'ab':\n    try:\n        print(require(key))\n"
        "    except Exception:\n        break",
        f"{MAY}answer(read('b') if may('a') else 'No.')",
        f"{MAY}ok = False\nfor key in 'ab':\n    if ok:\n        print(read(key))\n"
        "    ok = key == 'a' and may(key)",
    ],
)
def test_no_read_starts_ahead_of_a_call_that_is_there_for_its_error(source, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.prefetch.lookahead.MAX_SECONDS", 10)
    assert started_ahead(source) == ["require a"]


@pytest.mark.parametrize(
    ("source", "started"),
    [
        ("print(resultless('a'), read('b'))", ["resultless a"]),
        ("x = read('a')\nrequire('b')\nanswer([x, read('c')])", ["read a", "require b"]),
        ("for key in 'ab':\n    require(key)\n    print(read(key))", ["require a", "require b"]),
        (
            "for key in 'ab':\n    print(read(key))\n    require(key)",
            ["read a", "require a", "require b"],
        ),
        ("a = read('a')\nb = read('b')\nassert a and b\nprint(read('c'))", ["read a", "read b"]),
        (
            "for key in 'ab':\n    found = require(key)\n    ok = found['ok']\n    assert ok\n"
            "    print(read(key))\nprint(read('c'))",
            ["require a", "require b"],
        ),
        (
            "for key in 'ab':\n    print(read(key))\n    assert require(key)",
            ["read a", "require a", "require b"],
        ),
        (
            "def checked(key):\n    found = require(key)\n    assert found\n    return key\n"
            "print([read(checked(key)) for key in 'ab'])",
            ["require a", "require b"],
        ),
        (
            "def check(found):\n    assert found\nfor key in 'ab':\n    check(require(key))",
            ["require a", "require b"],
        ),
        (
            "for key in 'ab':\n    try:\n        assert require(key)\n"
            "    except AssertionError:\n        continue\n    print(read(key))",
            ["require a", "require b"],
        ),
        (f"{MAY}print([read(k) for k in 'ab' if may(k)], read('c'))", ["require a", "require b"]),
        (
            "try:\n    for key in 'ab':\n        print(read(key))\n    print(read('c'))\n"
            "except Exception:\n    answer('It failed.')",
            ["read a", "read b"],
        ),
    ],
)
def test_reads_before_a_check_and_the_checks_of_other_items_start(source, started, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.prefetch.lookahead.MAX_SECONDS", 10)
    assert started_ahead(source) == started
