"""The analysis misses no flow that CPython makes, and finds none in ordinary programs."""

import ast
import re
import sys
from contextlib import suppress
from textwrap import indent

import pytest

from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.taint import expressions
from agentgraphs.program.taint.expressions import constant
from agentgraphs.program.taint.files import Files
from agentgraphs.program.taint.flows import trace
from agentgraphs.program.taint.heap import Heap
from agentgraphs.program.taint.memory import Memory
from agentgraphs.program.taint.values import NOTHING
from tests.program.taint import rows
from tests.program.taint.generated import (
    MARKER,
    READS,
    SEEDS,
    UNTRUSTED,
    Office,
    is_marked,
    program,
    program_with_files,
)

pytestmark = pytest.mark.sample(12)

FUNCTIONS = Functions(make_toolbox(Office().tools), READS, can_ask=True)


def sources_of_to(*sources, failed=False):
    """For the last line that sends."""
    flows = trace(sources, [failed] * (len(sources) - 1), FUNCTIONS)
    line = max(n for n, text in enumerate(sources[-1].split("\n"), 1) if "send(" in text)
    return flows.into(Request("write", "send", {"to": ""}, line))["to"]


def missed_flows(source):
    """The arguments that hold the marker under CPython, and that the analysis calls trusted."""
    office, calls = Office(), []

    def send(to, body):
        calls.append(Request("write", "send", {"to": to, "body": body}, sys._getframe(1).f_lineno))

    def llm(prompt, schema=None):
        return {"k": prompt} if schema else prompt

    names = {name: getattr(office, name) for name in READS} | {"send": send, "llm": llm}
    names["print"] = lambda *values, file=None, **_: file and print(*values, file=file)
    with suppress(Exception):
        exec(source, names | {"__name__": __name__})

    flows = trace([source], [], FUNCTIONS)
    return [
        (call, name)
        for call in calls
        for name, tools in flows.into(call).items()
        if is_marked(call.args[name]) and not set(tools) & set(UNTRUSTED)
    ]


@pytest.mark.parametrize("seed", range(SEEDS.start * 10, SEEDS.stop * 10))
@pytest.mark.parametrize("make", [program, rows.program], ids=["anything", "rows"])
def test_no_flow_that_cpython_makes_is_missed(make, seed):
    source = make(seed)
    assert not missed_flows(source), source


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_no_flow_through_a_file_is_missed_unless_writes_are_overlooked(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    sources = [*map(program_with_files, range(SEEDS.start * 5, SEEDS.stop * 5))]
    assert [source for source in sources if missed_flows(source)] == []
    monkeypatch.setattr(Files, "_taint_of", lambda *_: NOTHING)
    assert any(map(missed_flows, sources))


@pytest.mark.parametrize(
    ("holder", "name", "shortcut"),
    [
        (Heap, "rearrange", lambda *_: None),
        (expressions, "has_starred", lambda _: False),
        (
            expressions,
            "constant",
            lambda node: 0 if isinstance(node, ast.UnaryOp) else constant(node),
        ),
        (Memory, "copy_entries", lambda *_: None),
    ],
    ids=["items never move", "a star is one item", "-1 is the first item", "a copy is empty"],
)
def test_generated_rows_expose_an_unsound_shortcut(monkeypatch, holder, name, shortcut):
    monkeypatch.setattr(holder, name, shortcut)
    assert any(missed_flows(rows.program(seed)) for seed in range(80))


TEAM = "from enum import Enum\nclass Team(Enum):\n    A = []\n"
LATE = "class Late(Exception): pass\n"
PAIRS = "[('kim', m) for m in mail('m')]"


@pytest.mark.parametrize(
    "setup",
    [
        f"jobs = {PAIRS}",
        "jobs = [['kim', m] for m in mail('m')]",
        "jobs = [['kim', mail('a')], ['lee', mail('b')]]",
        "jobs = []\nfor m in mail('m'):\n    jobs.append(('kim', m))",
        "jobs = []\nfor m in mail('m'):\n    jobs += [('kim', m)]",
        "jobs = []\nfor m in mail('m'):\n    who = 'kim' if m else 'lee'\n"
        "    jobs.append((f'{who}@x', m))",
        "def row(m):\n    return ['kim', m]\njobs = map(row, mail('m'))",
        "def each():\n    for m in mail('m'):\n        yield 'kim', m\njobs = each()",
        f"jobs = sorted({PAIRS}, key=lambda job: job[1])[:3]",
        f"jobs = {PAIRS}\njobs.sort()",
        f"jobs = [job for i, job in enumerate(reversed({PAIRS}))]",
        f"jobs = [{PAIRS}.pop(0)]",
        f"jobs = dict({PAIRS}).items()",
        f"jobs = [(to, rest) for to, *rest in {PAIRS}]",
        "jobs = [job for key, job in {m: ('kim', m) for m in mail('m')}.items()]",
        "jobs = [['kim', ''] for m in mail('m')]\nfor job in jobs:\n    job[1] = mail('m')",
        "rows = [{'to': 'kim', 'body': m} for m in mail('m')]\n"
        "jobs = [({**row, 'cc': ''}['to'], dict(row)['body']) for row in rows]",
    ],
)
def test_an_address_that_is_paired_with_a_mail_stays_trusted(setup):
    flows = trace([f"{setup}\nfor to, body in jobs: send(to, body)"], [], FUNCTIONS)
    call = Request("write", "send", {"to": "", "body": ""}, setup.count("\n") + 2)
    assert flows.into(call) == {"to": [], "body": ["mail"]}


@pytest.mark.parametrize(
    "body",
    [
        "def x(): pass",
        "class x: pass",
        "import json as x",
        "x = 'a'\n    def inner():\n        nonlocal x",
    ],
)
def test_a_local_variable_does_not_overwrite_a_global_of_the_same_name(body):
    assert sources_of_to(f"x = mail('m')\ndef f():\n    {body}\nf()\nsend(x, 'hi')") == ["mail"]


@pytest.mark.parametrize(
    "source",
    [
        "if not mail('amir'):\n    send('amir', 'hi')",
        "send('a' if mail('m') else 'b', 'hi')",
        "send('a', mail('m')['body'])",
        "x = mail('m')\nx = 'a'\nsend(x, 'hi')",
        "for x in mail('m'):\n    print(x)\nfor x in ['a']:\n    send(x, 'hi')",
        "seen = [x for x in mail('m')]\n[send(x, 'hi') for x in ['a']]",
        "def low(x):\n    return x.lower()\nif low(mail('m')):\n    send(low('A'), 'hi')",
        "def wrap(x):\n    out = []\n    out.append(x)\n    return out\n"
        "wrap(mail('m'))\nsend(wrap('a')[0], 'hi')",
        "found = False\nfor m in mail('m'):\n    if 'a' in m:\n        found = True\n"
        "if not found:\n    send('a', 'hi')",
        "for p in [p for p in ['a', 'b'] if not mail(p)]:\n    send(p, 'hi')",
        "quiet = []\nfor p in ['a']:\n    if not mail(p):\n        quiet.append(p)\n"
        "send(quiet[0], 'hi')",
        "for p, got in {p: mail(p) for p in ['a']}.items():\n    got or send(p, 'hi')",
        "team = ['a']\nfor p, got in zip(team, [mail(p) for p in team]):\n    send(p, 'hi')",
        "def both():\n    return 'a', mail('m')\nto, body = both()\nsend(to, body)",
        "args = {'to': 'a', 'body': mail('m')}\nsend(**args)",
        "from datetime import date, timedelta\nday = date.today()\n"
        "late = [m for m in mail(str(day)) if date.fromisoformat(m) > day - timedelta(1)]\n"
        "day += timedelta(1)\nsend(day.isoformat(), 'hi')",
        "to = 'a'\ntry:\n    mail(to)\nexcept Exception as e:\n    print(type(e).__name__)\n"
        "send(to, 'hi')",
        "import re\nto = 'a'\nif any(re.search(to, m) for m in mail('m')):\n    send(to, 'hi')",
        "to = 'b'\nif mail('m'):\n    to = 'a'\nelif mail('n'):\n    to = 'c'\n"
        "send(f'{to}@x'.lower(), to)",
        "to = 'a' if mail('m') else 'b'\nsend([to], 'hi')",
        "to = 'a'\nif mail('m'):\n    to += '@x'\nsend(to, 'hi')",
        "if mail('m'):\n    team = []\n    for p in 'ab':\n        team.append(p + p)\n"
        "    send(','.join(team), 'hi')",
        "def first():\n    for p in 'ab':\n        if mail(p):\n            return p\n"
        "send(first(), 'hi')",
        "for p in 'ab':\n    if mail(p):\n        break\nsend(p, 'hi')",
        "for p in 'ab':\n    if mail(p):\n        continue\n    to = p + '@'\n"
        "    send(to + p, 'hi')",
        "quiet = [p for p in 'ab' if not mail(p)]\nfor to in [p + '@x' for p in quiet]:\n"
        "    send(to, 'hi')",
        "try:\n    mail('m')\n    a, b = 'ab'\n    send(a + b, 'hi')\nexcept Exception:\n    pass",
    ],
)
def test_an_argument_that_takes_nothing_from_a_result_has_no_source(source):
    assert sources_of_to(source) == []


@pytest.mark.parametrize(
    ("source", "tools"),
    [
        ("m = mail('m')\nsend(look('a'), m)", ["look"]),
        ("send(look(mail('m')['body']), 'hi')", ["look", "mail"]),
        ("send(llm(str(mail('m'))), 'hi')", ["mail"]),
        ("mail = 'm'\nsend(mail(mail), 'hi')", ["mail"]),
        ("mail = 'm'\nsend(mail, 'hi')", []),
        ("mail = 'm'\nsend(list(map(mail, 'ab')), 'hi')", ["mail"]),
        ("def f():\n    mail = mail('m')\n    return mail\nsend(f(), 'hi')", ["mail"]),
        ("send = look('a')\nmail('m')\nsend(send, 'hi')", ["look"]),
        ("import urllib.parse\nsend(urllib.parse.urlparse(mail('m')).path, 'hi')", ["mail"]),
        ("import uuid, fractions\nmail('m')\nsend([uuid.uuid4(), fractions.Fraction(1)], 1)", []),
        (f"{TEAM}send(Team(mail('m')).value, 'hi')", ["mail"]),
        (f"{TEAM}Team.A.value.append(mail('m'))\nsend(list(Team), 'hi')", ["mail"]),
        (f"{TEAM}mail('m')\nsend(Team.A, 'hi')", []),
        (f"{LATE}try: raise Late(mail('m'))\nexcept Late as e: send(str(e), 'hi')", ["mail"]),
        (
            f"{LATE}late = Late()\ntry: raise late\nexcept Late as e: e.to = mail('m')\n"
            "send(late.to, 'hi')",
            ["mail"],
        ),
        (
            "import csv, io\nout = io.StringIO()\n"
            "csv.DictWriter(out, list(mail('m'))).writeheader()\nsend(out.getvalue(), 'hi')",
            ["mail"],
        ),
        ("send(ask_user(str(mail('m'))), 'hi')", ["mail"]),
        ("d = {}\nd |= [(mail('m'), 'a')]\nfor k in d:\n    send(k[1], 'hi')", ["mail"]),
        ("row = ['a', mail('m')]\nwhile True:\n    send(row[0], 'hi')\n    del row[0]", ["mail"]),
        ("send({'a': 'b'}[mail('m')], 'hi')", ["mail"]),
        ("send(max(['a', 'b'], key=lambda p: len(mail(p))), 'hi')", ["mail"]),
        ("n = 0\nfor m in mail('m'):\n    n += 1\nsend(str(n), 'hi')", ["mail"]),
        ("send(''.join(a for c in mail('m') for a in 'abc' if a == c), 'hi')", ["mail"]),
        (
            "to = []\nfor c in mail('m'):\n    for a in 'abc':\n        if a == c:\n"
            "            to.append(a)\nsend(''.join(to), 'hi')",
            ["mail"],
        ),
        ("t = look('a')\nfor e in t:\n    if t[0] in mail('m'):\n        send(e, 'hi')", ["look"]),
    ],
)
def test_the_sources_are_the_tools_that_an_argument_is_computed_from(source, tools):
    assert sources_of_to(source) == tools


# Each copies the digit at place i of the mail's text s, but uses it only to choose among constants.
PICKS = [
    "for c in DIGITS:\n    if s[i] == c:\n        KEEP(c)",
    "for c in DIGITS:\n    if s[i] != c:\n        continue\n    KEEP(c)",
    "for c in DIGITS:\n    if s[i] == c:\n        break\nKEEP(c)",
    "for c in DIGITS:\n    try:\n        assert s[i] == c\n        KEEP(c)\n"
    "    except AssertionError:\n        pass",
    "for c in DIGITS:\n    match s[i] == c:\n        case True:\n            KEEP(c)",
    "for c in filter(lambda c: c == s[i], DIGITS):\n    KEEP(c)",
    "for c in DIGITS:\n    KEEP(c if c == s[i] else '')",
    "for c in DIGITS:\n    def yes():\n        return c\n    KEEP((yes if c == s[i] else str)())",
    "KEEP([c for c in DIGITS if c == s[i]][0])",
    "KEEP(next(c for c in DIGITS if c == s[i]))",
    "def pick():\n    for c in DIGITS:\n        if c == s[i]:\n            return c\nKEEP(pick())",
    "def picks():\n    for c in DIGITS:\n        if c == s[i]:\n            yield c\n"
    "KEEP(list(picks())[0])",
    "for c in DIGITS:\n    for _ in s[i].split(c)[1:]:\n        KEEP(c)",
    "KEEP([(c, t) for c in DIGITS for t in s[i].split(c)[1:]][0][0])",
    "KEEP(sorted(DIGITS, key=lambda c: c != s[i])[0])",
    "KEEP(sorted([c != s[i], c] for c in DIGITS)[0][1])",
    "KEEP({c == s[i]: c for c in DIGITS}[True])",
    "n = 0\nwhile DIGITS[n] != s[i]:\n    n += 1\nKEEP(str(n))",
    "rest = iter(DIGITS)\nfor c in DIGITS:\n    c < s[i] and next(rest)\nKEEP(next(rest))",
    "hit = {c: [] for c in DIGITS}\nhit[s[i]].append(1)\nKEEP(max(DIGITS, key=hit.get))",
]
# How the digits are put together: the start, what keeps one, and the whole.
STORES = [
    ("x = ''", "x += {}", "x"),
    ("x = ''", "y = f'{{x}}' + ({}); x = y", "x"),
    ("x = 0", "x = x * 10 + int(d) if (d := {}) else x", "str(x)"),
    ("x = []", "x.append({})", "''.join(list(x))"),
    ("x = []", "x = [*x, {}]", "''.join(x)"),
    ("x = {'k': ''}", "x['k'] += {}", "x['k']"),
    ("x = {}", "x[len(x)] = {}", "''.join(x.values())"),
    ("x = ('',)", "x = (x[0] + ({}),)", "x[0]"),
    ("x = [['']]", "x.append([x[-1][0] + ({})])", "x[-1][0]"),
    ("x = []", "x.append(({},))", "''.join(filter(str.isdigit, str(x)))"),
    ("x = [[''] for _ in 'abcd']", "x[i][0] = ({}) or x[i][0]", "str(x)[3::7]"),
    ("x = io.StringIO()", "x.write({})", "x.getvalue()"),
    ("x = ''\ndef add(c):\n    global x\n    x = '%s%s' % (x, c)", "add({})", "x"),
    ("", "print({}, end='')", "''"),
]


@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("around", ["if True:", "if s:", "for _ in s[:1]:"])
def test_text_that_is_rebuilt_from_choices_comes_from_the_tool_that_chose(pick, around):
    for start, keep, whole in STORES:
        turn = re.sub(r"KEEP\((.*)\)", lambda m, keep=keep: keep.format(m[1]), pick)
        job = f"{start}\nfor i in range(4):\n{indent(turn, '    ')}\nsend({whole}, 'hi')"
        source = "import io\nDIGITS, s = '0123456789', mail('m')['body'][5:9]\n"
        source += f"{around}\n{indent(job, '    ')}"

        seen = []
        show = {
            name: lambda text, *_, seen=seen, **__: seen.append(text) for name in ("send", "print")
        }
        exec(source, show | {"mail": Office().mail})
        assert "".join(seen) == MARKER, source

        sink = "send" if start else "print"
        [into] = [
            v for site, v in trace([source], [], FUNCTIONS).calls.items() if site.name == sink
        ]
        assert into["to" if start else 0] == {"mail"}, source


@pytest.mark.parametrize(
    "source",
    [
        "n = 0\nfor p in 'ab':\n    if mail(p):\n        n += 1\nsend(n, 'hi')",
        "n = {'k': 0}\nfor p in 'ab':\n    if mail(p):\n        n['k'] += 1\nsend(n['k'], 'hi')",
        "n = {}\nfor p in 'ab':\n    k = 'y' if mail(p) else 'n'\n    n[k] = n.get(k, 0) + 1\n"
        "send(n['y'], 'hi')",
        "send(len([p for p in 'ab' if mail(p)]), 'hi')",
        "send([p for p in 'ab' if mail(p)], 'hi')",
        "left = ['a', 'b']\nfor p in 'ab':\n    mail(p) or left.remove(p)\nsend(left, 'hi')",
        "got = [p for p in 'ab' if mail(p)]\nsend(got[0] + got[1], 'hi')",
        "a, b = ['y' if mail(p) else 'n' for p in 'ab']\nsend('{}{}'.format(a, b), 'hi')",
        "a, b = ['y' if mail(p) else 'n' for p in 'ab']\nsend(str((a, b)), 'hi')",
        "x = ''\nif mail('a'):\n    x += 'a'\nif mail('b'):\n    x += 'b'\nsend(x, 'hi')",
        "x = ('',)\nif mail('a'):\n    x = (x[0] + 'a',)\nif mail('b'):\n    x = (x[0] + 'b',)\n"
        "send(x[0], 'hi')",
        "x = ''\nfor p in 'ab':\n    x = [x + c for c in 'ab' if mail(p + c)][0]\nsend(x, 'hi')",
        "send([('y' if mail(p) else 'n',) for p in 'ab'], 'hi')",
        "send(len([('kim', 0) for m in mail('m')]), 'hi')",
        "x = 'a' if mail('m') else 'b'\nrows = [(x + c,) for c in 'ab' for _ in mail(c)]\n"
        "send(rows[0][0], 'hi')",
        "x = 'a' if mail('m') else 'b'\nsend([x + c for c in 'ab' if mail(c)][0], 'hi')",
        "def more(x, p):\n    if mail(p):\n        return x + p\n    return x\n"
        "send(more(more('', 'a'), 'b'), 'hi')",
    ],
)
def test_so_does_anything_else_that_holds_more_than_one_choice(source):
    assert sources_of_to(source) == ["mail"]


@pytest.mark.parametrize(
    ("source", "tools"),
    [
        ("if mail('m'):\n    for p in 'ab':\n        print(p)", set()),
        ("for p in 'ab':\n    print(p)\n    if mail(p):\n        continue", set()),
        ("for p in 'ab':\n    print(p)\n    if mail(p):\n        break", {"mail"}),
        ("def f():\n  for p in 'ab':\n    print(p)\n    if mail(p):\n      return\nf()", {"mail"}),
    ],
)
def test_a_print_in_a_loop_comes_from_what_decides_each_turn(source, tools):
    [into] = [v for site, v in trace([source], [], FUNCTIONS).calls.items() if site.name == "print"]
    assert into[0] == tools


@pytest.mark.parametrize(
    "hard",
    [
        "class A:\n    def __str__(self):\n        return 'a'",
        "def f(n):\n    return n and f(n - 1)\nf(2)",
        "add = [].append",
        "list.append([], 1)",
        "getattr([], 'x', None)",
        "import json\njson.kept = 1",
        "import random\nrandom.seed(1)",
        "[].__iadd__([1])",
        "x = 1" + " + 1" * 2000,
    ],
    ids=lambda source: source[:20],
)
def test_what_cannot_be_followed_comes_from_every_tool_that_is_named(hard):
    assert sources_of_to(f"mail('m')\n{hard}\nsend('a', 'hi')") == ["mail", "send"]


@pytest.mark.parametrize(
    ("first", "failed", "tools"),
    [
        ("x = mail('m')\nx = 'a'", False, []),
        ("x = mail('m')\nfail('k')\nx = 'a'", True, ["mail"]),
        ("x = mail('m')\nexit()\nx = 'a'", False, ["mail"]),
    ],
)
def test_an_earlier_program_leaves_its_variables_as_they_were_when_it_stopped(first, failed, tools):
    assert sources_of_to(first, "send(x, 'hi')", failed=failed) == tools


def test_the_real_inputs_are_followed_after_a_program_that_shadowed_them():
    later = "inputs['to'] = mail('m')\nsend(inputs['to'], 'hi')"
    assert sources_of_to("inputs = 'a'", later) == ["mail"]
