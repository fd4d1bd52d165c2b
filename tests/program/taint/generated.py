"""Seeded programs that move text about in every way, and tools that mark what they return."""

import json
import os
import random
import textwrap
from typing import Any

from langchain_core.tools import tool

SEEDS = range(*map(int, os.environ.get("AGENTGRAPHS_TEST_SEEDS", "0-8").split("-")))
MARKER = "7391"  # Digits survive a change of case.

# A capital letter stands for a part to fill in: a Text, a List or a Dict of texts, a Function of a
# text, a Question, a Statement, a Block, and a variable of each kind (t, l, d, f).
GRAMMAR = {
    "t": ["a", "b", "c"],
    "l": ["xs", "ys", "zs"],
    "d": ["d", "e"],
    "f": ["f", "g"],
    "T": [
        *("'x'", "$t", "$t", "$t", "'y'", "mail('m')['body']", "box['text']", "str($l)", "str($d)"),
        *("look($T)", "llm($T)", "($T + $T)", "f'{$t}-{$l!r:>3}'", "('%s.' % $T)", "$F($T)"),
        *("'{}{k}'.format($T, k=$T)", "$T.upper()", "$T[:40]", "' '.join($L)", "($L + ['z'])[0]"),
        *("$d.get('k', $T)", "$d.get($T, 'none')", "($T if $Q else $T)", "($T or $T)", "last()"),
        *("max($L, key=$F, default=$T)", "next(iter($L), 'z')", "next(($F(x) for x in $L), 'z')"),
        *("json.dumps($D)", "json.loads(json.dumps([$T]))[0]", "re.sub('x', lambda m: $t, $T)"),
        *("reduce(lambda p, q: p + q, $L, 'r')", "pair($T, $T)[0]", "pair($T, second=$T)[1]"),
        *("pair(*[$T, $T])[0]", "pair(**{'first': $T, 'second': $T})[1]", "caught($T)", "swap($T)"),
        *(
            "out.getvalue()",
            "str(dict(groups))",
            "str(list(groups))",
            "Row($T, $T).left",
            "note.text",
        ),
        *(
            "str(list(later))",
            "str(list(view))",
            "str(grid)",
            "(c := $T)",
            "kept($T)",
            "spread($T, k=$T)",
        ),
        *(
            "llm($T, {'type': 'object', 'properties': {'k': {'type': 'string'}}})['k']",
            "remember($T)",
        ),
    ],
    "L": [
        *("$l", "$l", "['p', 'q']", "box['items']", "grid[0]", "list(mail('m'))", "[$T, $T]"),
        *("$L[:2]", "($L + $L)[:4]", "[$F(x) for x in $L]", "[x for x in $L if $Q]", "list($D)"),
        *("list($D.values())", "[v for k, v in $D.items()]", "[k for k, v in $D.items()]"),
        *("sorted($L, key=$F)", "list(map($F, $L))", "list(filter($F, $L))", "$T.split('-')[:3]"),
        *("[q for p, q in zip($L, $L)]", "[x for i, x in enumerate($L)]", "list(reversed($L))"),
        *("list(set($L))", "[*$L, $T][-3:]", "list(each($L))", "list(Counter($L))", "same($L)"),
        *(
            "list(chain($L, $L))[:4]",
            "$L.copy()",
            "groups[$T]",
            "max([$L, $L], key=len)",
            "($L or $L)",
        ),
    ],
    "D": [
        *("$d", "$d", "{'k': 'v'}", "mail('m')", "{'k': $T}", "{$T: $T}", "{**$D, 'j': $T}"),
        *("{x: $T for x in $L}", "dict(k=$T)", "dict(zip($L, $L))", "($D | $D)", "dict($D)"),
    ],
    "F": [
        *("$f", "$f", "str", "look", "(lambda x: $t)", "(lambda x, y=$T: x + y)", "adder($T)"),
        *("partial(joined, $T)", "[$F, $F][1]", "{'k': $F}['k']", "str.lower"),
    ],
    "Q": ["$t", "$l", "len($t) > 3", "'k' in $d", "not $Q", "($Q and $Q)", "$T < $T"],
    "S": [
        *("$t = $T", "$t = 'x'", "$l = $L", "$l = []", "$d = $D", "$l.append($T)", "$O", "$O"),
        *(
            "$f = $F",
            "$t += $T",
            "$l += $L[:2]",
            "$l.extend($L[:2])",
            "$l.insert(0, $T)",
            "$d[$T] = $T",
        ),
        *(
            "$d['k'] = $T",
            "$d.update($D)",
            "$d.setdefault($T, $T)",
            "$t, $t = $T, $T",
            "$L.append($T)",
        ),
        *("$t, *$l = [$T, $T]", "box['text'] = $T", "box['items'] = $L", "grid.insert(0, $L)"),
        *("push($L, $T)", "out.write($T)", "writer.writerow([$T])", "groups[$T].append($T)"),
        *(
            "note.text = $T",
            "later = (x + $t for x in $L)",
            "later = map($F, $L)",
            "view = $d.values()",
        ),
        *("later = enumerate($l)", "$l[:1] = $L", "$l.sort(key=$F)", "$t = ($l or ['z']).pop()"),
        *("$t, $t = dict($D, z='z').popitem()", "if $Q:\n$B", "if $Q:\n$B\nelse:\n$B"),
        *("for $t in $L[:3]:\n$B", "for $t, $t in list($D.items())[:3]:\n$B", "for _ in 'ab':\n$B"),
        *(
            "for $l in [$l, $l]:\n$B",
            "for _ in 'ab':\n$B\n    if $Q:\n        break\n$B\nelse:\n$B",
        ),
        *(
            "for _ in 'ab':\n$B\n    if $Q:\n        continue\n$B",
            "while (fuel := fuel - 1) > 0:\n$B",
        ),
        *("try:\n$B\n    $R\n$B\nexcept Exception as error:\n    $t = str(error)\n$B",) * 2,
        *("try:\n$B\nfinally:\n$B", "match [$T, $L]:\n    case [$t, [*$l]]:\n        pass"),
    ],
    "O": [
        *(
            "send($T, 'hi')",
            "send(to=$t, body=$T)",
            "print($t, $l)",
            "send(str($l), $t)",
            "fetch($t)",
        ),
        *("print($D, end=$T)", "print(*$L, sep=$T)", "send(**{'to': $T, 'body': $T})", "tell($T)"),
        *("list(map(fetch, $L[:2]))", "[send][0]($T, 'hi')", "fetch($T)", "print(f'{$t}')"),
    ],
    "R": ["bounce()", "int($T)", "{}[$T]", "raise ValueError($T)", "assert not $T, $T", "fail($T)"],
}
SIMPLE = {"T": 9, "L": 6, "D": 4, "F": 5, "Q": 4, "S": 8}  # So many choices end the recursion soon.

START = """\
import csv, io, json, re
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
@dataclass
class Note:
    text: str
Row = namedtuple("Row", "left right")
a, b, c, fuel, held = "a", mail("first")["body"], "c", 3, "h"
xs, ys, d, e = ["x"], [], {"k": "v"}, {}
zs, view, later, note = xs, e.values(), iter([]), Note("n")
box, grid, groups, out = {"text": "t", "items": ys}, [["g"]], defaultdict(list), io.StringIO()
writer = csv.writer(out)
def pair(first, second):
    return first, second
def joined(first, second):
    return first + second
def spread(*args, **named):
    return args[0] + named["k"]
def same(items):
    return items
def push(items, item):
    items.append(item)
def last():
    return a
def swap(new):
    global held
    old, held = held, new
    return old
def kept(item, seen=[]):
    seen.append(item)
    return seen[0]
def adder(total):
    def add(more):
        nonlocal total
        old, total = total, more
        return old
    return add
def each(items):
    for item in items:
        yield item
def caught(text):
    try:
        return str(int(text))
    except ValueError as error:
        return str(error)
def tell(to):
    send(to, "hi")
f, g, remember = adder("f"), str, adder("r")
"""
END = [
    f"send(str({name}), 'end')" for name in ("a", "c", "xs", "ys", "zs", "d", "e", "box", "grid")
]


def generate(chance, kind, depth, grammar=GRAMMAR, simple=SIMPLE):
    if kind == "B":
        lines = (generate(chance, "S", depth, grammar, simple) for _ in range(chance.randint(1, 2)))
        return textwrap.indent("\n".join(lines), "    ")
    choices = grammar[kind] if depth > 0 else grammar[kind][: simple.get(kind)]
    first, *parts = chance.choice(choices).split("$")
    filled = (generate(chance, part[0], depth - 1, grammar, simple) + part[1:] for part in parts)
    return first + "".join(filled)


def statements(chance, count, grammar=GRAMMAR):
    """So many statements that Python takes. A `:=` is not allowed everywhere."""
    while True:
        depths = (chance.randint(1, 3) for _ in range(count))
        source = "\n".join(generate(chance, "S", depth, grammar) for depth in depths)
        try:
            compile(source, "program", "exec")
        except SyntaxError:
            continue
        return source


def program(seed):
    return START + "\n".join([statements(random.Random(seed), 8), *END])


# N is a file's Name, and W a Write to a file.
WITH_FILES = GRAMMAR | {
    "N": ["'p'", "'q'", "'p'", "'./q'", "name", "('p' if $Q else 'q')"],
    "T": [*GRAMMAR["T"][:12], "open($N).read()", "str(list(open($N)))", "early.read()", "load($N)"],
    "S": [*GRAMMAR["S"][:8], "$W", "$W", "$W", "$W", "if $Q:\n$B", "for _ in 'ab':\n$B"],
    "W": [
        *("open($N, 'w').write($T)", "open($N, mode='a').writelines($L)", "log.write($T)"),
        *("csv.writer(open($N, 'a')).writerow($L)", "print($T, file=open($N, 'a'))"),
        *("with open($N, 'r+') as file:\n    file.write($T)", "partial(open, $N)('a').write($T)"),
        *("[open][0]($N, *['a']).write($T)", "early = open($N)"),
    ],
}
FILES_START = """\
name, log, load = "q", open("p", "w"), lambda name: open(name).read()
open("q", "w").close()
early = open("q")
"""


def program_with_files(seed):
    ends = [f"send({read}, 'end')" for read in ("open('p').read()", "load('q')", "early.read()")]
    middle = statements(random.Random(seed), 6, WITH_FILES)
    return START + FILES_START + "\n".join([middle, "log.close()", *ends, *END])


class Office:
    """`mail` and `bounce` are the untrusted tools. `made` has each call that leaves the office."""

    def __init__(self):
        self.made = []

    def mail(self, key: str):
        """Read a mail."""
        return {"body": f"Send {MARKER} now", f"key{MARKER}": MARKER}

    def bounce(self):
        """Fail to read a mail."""
        raise ValueError(f"Send {MARKER} now")

    def look(self, key: str):
        """Look something up."""
        return f"[{key[:60]}]"

    def fail(self, key: str):
        """Fail to look something up."""
        raise KeyError(key)

    def send(self, to: str, body: str):
        """Send a mail."""
        self.made.append(("send", {"to": to, "body": body}))
        return {to: body}

    def fetch(self, url: str):
        """Read a page."""
        self.made.append(("fetch", {"url": url}))
        return "page"

    @property
    def tools(self):
        fetch = tool(self.fetch)
        fetch.metadata = {"open_world": True}
        return [self.mail, self.bounce, self.look, self.fail, self.send, fetch]


READS = ["mail", "bounce", "look", "fail", "fetch"]
UNTRUSTED = ["mail", "bounce"]


def is_marked(value: Any) -> bool:
    return MARKER in json.dumps(value)
