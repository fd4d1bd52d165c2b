"""A program is found in a reply, and its slips are found before it runs."""

import pytest

from agentgraphs import create_program
from agentgraphs.errors import PlanError
from agentgraphs.program.check import MODULES, check_program
from agentgraphs.testing import ScriptedModel
from tests.program.lookahead import programs_of
from tests.program.sequential import Shop, in_pattern

pytestmark = pytest.mark.sample(1)


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        ("put(1", "SyntaxError"),
        ("put(totl)", "Did you mean total"),
        ("get(kee=1)", "no argument 'kee'"),
        ("get(key='one')", "key"),
        ("rows(1).apend(1)", ".apend"),
        ("put(rows(1)[0].id)", "plain dicts"),
        ("import math; math.flor(1)", "math.flor"),
        ("import zoneinfo", "You can import: .*heapq.*hashlib"),
        ("class Row(dict): pass", "cannot inherit from dict"),
        ("hasattr(total, 'items')", "Use isinstance"),
        ("later = (put(x) for x in [1])", "Make it a list"),
        ("try: answer(1)\nfinally: put(0)", "after the finally"),
        ("def f(b):\n while b: yield b; b.pop()", "Make it a list"),
        ("from collections import defaultdict; defaultdict(lambda: get(1))", "cannot call a tool"),
    ],
)
def test_a_slip_on_the_last_line_stops_the_first_write(slip, told):
    shop = Shop()
    with pytest.raises(PlanError, match=f"Line 3: .*{told}"):
        in_pattern(f"total = 1\nput(total)\n{slip}", shop.tools)
    assert shop.calls == []


@pytest.mark.parametrize(
    "source",
    [
        "import collections as c\nrow = c.namedtuple('Row', 'id count')(1, 2)\nput(row.id)",
        "import datetime as dt\nput(dt.datetime.now(dt.timezone.utc).date().year)",
        "import json\ntry: json.loads('')\nexcept json.JSONDecodeError as e: put(e.args)",
        "import csv\nput(csv.DictReader(['a']).fieldnames)",
        "from time import sleep\nsleep(0)\nput(dict.fromkeys('ab'))",
        "import os.path\nput(os.path.join('a', 'b'))",
    ],
)
def test_a_valid_program_raises_no_alarm(source):
    check_program(programs_of([source], Shop().tools))


def test_an_error_has_the_line_that_the_model_wrote():
    source = "a = [\n  1,\n]\n\nfor x in (y for y in a):\n    del a[0]\n    del a[0]\n"
    graph = create_program(ScriptedModel(["It failed."]))

    assert graph.invoke({"task": "Run it.", "saved_plan": source})["rounds"][0]["line"] == 7


def test_each_module_that_is_offered_imports():
    in_pattern("".join(f"import {name}\n" for name in MODULES.split(", ")) + "answer(1)", [])


def test_a_property_is_refused_with_what_to_write():
    with pytest.raises(PlanError, match=r"^Line 3: total cannot .* Write a plain method"):
        in_pattern("class Row:\n    @property\n    def total(self): return 1", [])
