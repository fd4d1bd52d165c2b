"""Seeded programs that pair trusted text with a mail, and then move the two about."""

import random
from textwrap import indent

from tests.program.taint.generated import generate

# A capital letter stands for a part to fill in: a Text, a Row of texts, a list of rows (Jobs), a
# Dict of texts, an Index, a Key, a Statement or a Block. Small letters stand for variables.
GRAMMAR = {
    "r": ["row", "row", "alias", "pair"],
    "I": ["0", "1", "0", "1", "-1", "-2", "one", "True"],
    "K": ["'to'", "'body'", "key"],
    "T": ["'kim'", "'lee'", "text", "$R[$I]", "$D[$K]", "$r.pop($I)", "$D.pop($K, 'none')"],
    "R": [
        *("$r", "$r", "['kim', text]", "('kim', text)", "[text, 'kim']", "[$T, $T]", "($T, $T)"),
        *("$J[$I]", "$R[::-1]", "$R[1:]", "[*$R, $T]", "[*[], *$R]", "([$T] + list($R))"),
        *("($r * 2)", "sorted($R)", "tuple(reversed($R))", "flipped($R)", "turned($r)"),
        *("(lambda *texts: texts)(*$R)", "(lambda p, q: [q, p])(*$R[:2])", "$J.pop()", "max($J)"),
        *("($R if one else $R)", "$r.copy()", "list($D.values())", "next(iter($J))"),
    ],
    "J": [
        *("jobs", "jobs", "[$R, $R]", "[[$T, text] for _ in mail('m')]", "($J + $J)", "$J[::-1]"),
        *("[(q, p) for p, q, *_ in $J]", "[rest for _, *rest in $J]", "list(zip($R, $R))"),
        *("list(zip(*$J))", "[job for _, job in enumerate($J)]", "list($D.items())"),
        *("sorted($J, key=str)", "list(reversed($J))", "list(map(flipped, $J))", "list(each($J))"),
        "list({str(job): job for job in $J}.values())",
    ],
    "D": [
        *("entry", "{'to': 'kim', 'body': text}", "{**$D}", "{**$D, $K: $T}", "dict($D)"),
        *("dict($D, to=$T)", "dict(zip(['to', 'body'], $R))", "($D | {$K: $T})"),
    ],
    "S": [
        *("$r.reverse()", "$r.sort()", "$r.insert(0, $T)", "$r.pop(0)", "del $r[0]", "$r = $R"),
        *("$r[$I] = $T", "$r.remove($r[0])", "$r[:1] = []", "$r[:0] = $R", "$r += $R", "$r *= 2"),
        *(
            "$r[0], $r[1] = $r[1], $r[0]",
            "$r.clear()\n$r.extend($R)",
            "$r.append($T)",
            "turned($r)",
        ),
        *("$r = $R", "jobs = $J", "jobs.append($R)", "jobs += [$R]", "jobs.sort(key=str)"),
        *("jobs[$I].reverse()", "for $r in $J[:2]:\n$B", "for _ in 'ab':\n    send($T, 'hi')\n$B"),
        *("*_, last = $R\nsend(last, 'hi')", "*_, p, q = 'x', *$R\nsend(p, q)", "entry = $D"),
        *("first, *$r = $R\nsend(first, 'hi')", "entry[$K] = $T", "del entry[$K]", "send($T, $T)"),
        *("entry = dict([job[:2] for job in $J])\nfor p, q in entry.items():\n    send(p, q)",),
        *("later = (job[0] for job in [$r])\n$r.reverse()\nsend(next(later), 'hi')",),
        *("match $R:\n    case [p, *_, q]:\n        send(p, q)",),
    ],
}
SIMPLE = {"T": 3, "R": 5, "J": 2, "D": 2, "S": 22}  # The first so many choices nest no deeper.

START = """\
text, one, key = mail('m')['body'], 1, 'to'
row, pair, entry = ['kim', text], ['lee', 'kim'], {'to': 'kim', 'body': text}
alias, jobs = row, [row, ('lee', text)]
def flipped(row):
    return row[1], row[0]
def turned(row):
    row.reverse()
    return row
def each(jobs):
    for job in jobs:
        yield job
"""
END = [
    *(f"send({name}[{index}], 'hi')" for name in ("row", "alias", "pair") for index in (0, 1, -1)),
    *("for job in jobs: send(job[0], job[1])", "send(entry['to'], entry['body'])"),
]


def program(seed):
    """A short program, since each change to a row leaves the analysis less to get wrong."""
    chance = random.Random(seed)
    steps = [generate(chance, "S", chance.randint(1, 4), GRAMMAR, SIMPLE) for _ in range(3)]
    # A step may fail, as when it sorts a tuple, and the later ones must still run.
    guarded = (f"try:\n{indent(step, '    ')}\nexcept Exception:\n    pass" for step in steps + END)
    return START + "\n".join(guarded)
