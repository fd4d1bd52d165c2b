"""Enums, UUIDs, URLs, fractions, dataclasses and own exceptions do what they do in CPython."""

import json
import random
import uuid

import pytest

from agentgraphs.errors import PlanError
from tests.program import shop as shops
from tests.program.lookahead import looks, programs_of, trace
from tests.program.sequential import Shop, in_cpython, in_pattern
from tests.program.test_shims import printed

pytestmark = pytest.mark.sample(5)

ENUMS = """
import copy, enum, json
from enum import Enum, IntEnum, StrEnum, auto, unique
class Color(Enum):
    "A colour."
    RED = auto()
    BLUE = 5
    GREEN = auto()
    NAVY = 5
    def is_warm(self): return self is Color.RED
@unique
class Level(enum.IntEnum):
    NONE = 0
    HIGH = 10
    LOW = 2
class Status(StrEnum):
    OPEN = auto()
    DONE = "all done"
class Size(str, Enum):
    S = "small"
    L = "large"
"""
ERRORS = """
class AppError(Exception): "The base."
class NotFound(AppError): pass
class Denied(AppError):
    def __init__(self, who, code=403):
        super().__init__(f"{who} may not")
        self.code = code
class Missing(KeyError): pass
class Quiet(ValueError):
    def __init__(self, a, b): self.a = a
def fail(error): raise error
"""
PROGRAMS = {
    ENUMS: """
put([[c.name, c.value, str(c), repr(c), f"{c:>12}", c.is_warm()] for c in Color])

put([Color(5).name, Color["NAVY"].name, len(Color), list(Color.__members__), str(Color)])

for look_up in (lambda: Color(9), lambda: Color["x"], lambda: Color.RED < Color.BLUE):
    try: look_up()
    except Exception as error: put(type(error).__name__)

put([Color.RED == 1, Color.RED in Color, {Color.RED: 1}[Color(1)], bool(Color.RED)])

put([copy.deepcopy([Color.RED])[0] is Color.RED, type(Color.RED).__name__, Color.__name__])

put([isinstance(x, k) for x in (Color.RED, Level.LOW, Size.S, 1) for k in (Color, Enum, int, str)])

put([Size.S.value.title(), Size.S.name, list(reversed(Color)), "{:3}{}".format(Level.LOW, Size.S)])

import csv, io; out = io.StringIO(); csv.writer(out).writerow(Size)
csv.DictWriter(out, ["a"]).writerows([{"a": Size.L}]); put(out.getvalue())

put([1 < Level.LOW == 2, Level.HIGH // 3, Level.HIGH % 3, sorted([-2, 1], **{"key": abs})])

match Color(6):
    case Color.RED: put("red")
    case Color.GREEN: put("green")

put([Level.LOW < Level.HIGH, 1 < Level.LOW <= 2, Level.LOW + 1, 5 - Level.LOW, not Level.NONE])

put([sorted(Level), max(Level).name, min([(l, 1) for l in Level]), "abc"[Level.LOW], sum(Level)])

rows = [{"at": l} for l in Level]; rows.sort(key=lambda row: row["at"], reverse=True); put(rows)

put([f"{Level.LOW:3}|{Level.LOW:02d}|{Level.LOW}|{Status.OPEN:6}|{Size.S}|{Size.S:8}", str(Size.L)])

put([Status.OPEN == "open", "small" in list(Size), {"small": 1}[Size.S]])
put([Size.S.upper(), "a" + Size.S])

put([", ".join(Size(s) for s in ["small"]), json.dumps({Size.S: [Level.LOW]}, default=str)])

put([", ".join(Size), "-".join(map(Size, ["large"])), "".join({Size.S: 1})])

put(value={"a": [Color.BLUE, {Status.DONE}], Size.S: (Level.LOW,)}); list(map(put, Color))

from dataclasses import asdict, dataclass
@dataclass
class Row:
    color: Color | None = Color.RED
put([Row(), asdict(Row())["color"] is Color.RED])
""",
    ERRORS: """
for error in (NotFound("a"), Denied("kim"), AppError(), Missing("k"), Quiet(1, 2), KeyError("b")):
    try: fail(error)
    except NotFound as e: put(["not found", str(e), e is error])
    except (Denied, Quiet) as e: put(["denied", str(e), repr(e), getattr(e, "code", 0)])
    except AppError as e: put(["app", str(e), e.args])
    except LookupError as e: put(["look-up", str(e), type(e).__name__])

try:
    try: raise NotFound
    except Denied: put("sibling")
    except ValueError: put("builtin")
    finally: put("finally")
except Exception as e: put([repr(e), isinstance(e, Exception), isinstance(e, ValueError)])

try:
    try: risky(1 // 0)
    except AppError: put("wrong")
except ZeroDivisionError: put(issubclass(Missing, LookupError))

try:
    try: raise Denied("kim", code=1)
    except AppError:
        try: raise Denied("kim", code=2)
        except Denied as inner: put(inner.code)
        raise
except Denied as e: put(e.code)

try:
    try: raise NotFound("a")
    except NotFound as e: raise Denied("kim") from e
except NotFound: put("wrong")
except Denied as e: put(f"{e}")

try: sorted([1, 2], key=lambda x: fail(Denied(x)))
except Denied as e: put(e.code)

def numbers():
    yield 1
    raise NotFound("end")
try:
    for number in numbers(): put(number)
except NotFound as e: put(str(e))

class Late(Denied):
    def __init__(self): Exception.__init__(self, "late", 2)
    def __str__(self): return "very " + super().__str__()
put(str(Late()))
""",
    "import math\nfrom decimal import Decimal\nfrom fractions import Fraction as F\n": """
put([repr(F(x)) for x in (3, "-2/4", " 1.25 ", "1e-2", 0.1, Decimal("1.5"), F(1, -3))])

for bad in (["x"], ["1/0"], [1, 0], [1.5, 2], ["1/-2"], ["nan"], [None]):
    try: F(*bad)
    except Exception as error: put(type(error).__name__)

a = F(1, 3); a += 1; put([a, sum([a, a]), 1 - a, a * 0.5, a**-2, a**0.5, -a, abs(-a), F(4, 2)])

put([F(1, 10) < 0.1, F(1, 2) <= 0.5, F(1, 3) > F(33, 100), F(2) == 2, F(1, 2) in {0.5}, not F(0)])

put([sorted([F(1, 2), 0.4, F(1, 3), 1]), max(F(1, 2), F(2, 3)), {2: "a"}[F(2)], F(1, 2) == "a"])

put([f(F(n, 2)) for f in (round, int, float) for n in (-3, 1, 3)] + [round(F(2, 3), 2)])

put([math.floor(F(-1, 3)), math.ceil(F(7, 3)), F(math.pi).limit_denominator(1000)])
""",
    "import uuid\n": """
one = uuid.UUID("{12345678-1234-5678-9234-56781234567A}")
put([one, one.hex, one.int, one.version, repr(one), f"{one}", one == uuid.UUID(int=one.int)])

put([uuid.uuid5(uuid.NAMESPACE_DNS, "é"), uuid.uuid4().version, len({uuid.uuid4() for _ in "ab"})])

try: uuid.UUID("1234")
except ValueError as error: put([str(error), sorted([uuid.UUID(int=2), uuid.UUID(int=1)])])
""",
    "import urllib.parse\nfrom urllib.parse import urlencode, urlparse\n": """
put([urlencode({"a b": "é&", "n": [1, 2], "x": None}, doseq=many) for many in (False, True)])

from urllib import parse
put([urlencode([("a", "b c/")], quote_via=parse.quote), urllib.parse.quote("a/b c", safe="")])

url = urlparse("HTTPS://kim:pw@Example.com:8080/a/b;p?x=1#top")
put([url, url.hostname, url.port, url.username, url[2], repr(url), url._replace(query="").geturl()])

put([urlparse("http://[::1]:80/").hostname, urlparse("a/b").port, urlparse("file:///a").geturl()])
""",
    "import dataclasses\nfrom dataclasses import asdict, astuple, dataclass, field\n": """
@dataclass
class Line:
    sku: str
    tags: list = field(default_factory=list)
@dataclasses.dataclass(frozen=True)
class Order:
    lines: list
    by: dict
order = Order([Line("a")], {"k": (Line("b", [1]),)})
asdict(order)["lines"][0]["tags"].append(1)
put([repr(asdict(order)), repr(astuple(order)), dataclasses.replace(order, by={})])
put([one.name for one in dataclasses.fields(Line)])
try: asdict({})
except TypeError: put("no dataclass")
""",
    "from datetime import UTC, datetime\n": """
put([datetime.utcnow().tzinfo, str(datetime.utcfromtimestamp(86400.5))])
put(abs(datetime.utcnow().replace(tzinfo=UTC) - datetime.now(UTC)).seconds)
""",
}


@pytest.mark.parametrize(
    ("first", "source"),
    [(first, one) for first, sources in PROGRAMS.items() for one in sources.strip().split("\n\n")],
    ids=lambda source: source.strip()[:25],
)
@pytest.mark.filterwarnings("ignore:datetime.datetime.utc")  # Models still write it.
def test_it_does_what_cpython_does(first, source):
    plain, shop = Shop(), Shop()

    assert in_pattern(first + source, shop.tools) == in_cpython(first + source, plain.tools) is None
    assert shop.writes == plain.writes != []


def assert_same_as_cpython(imports, results):
    found = printed(f"import json\n{imports}\nprint(json.dumps({results}))")
    exec(imports, names := {})
    assert json.loads(found) == json.loads(json.dumps(eval(results, names)))


def test_generated_urls_are_read_as_in_cpython():
    chance = random.Random(0)
    starts = ["", "", "/", "//h/", "http://h", "https://u@h:1/", "mailto:a"]
    parts = ["a", "b/", "/c", "../", "./", "..", "?", "k=v", "&", "#f", "%C3%A9", "%ff", "%", "+ é"]
    urls = [
        chance.choice(starts) + "".join(chance.choices(parts, k=chance.randint(0, 4)))
        for _ in range(300)
    ]
    assert_same_as_cpython(
        "from urllib import parse as p",
        "[[list(p.urlparse(u)), list(p.urlsplit(u)), p.quote(u), p.quote_plus(u), p.unquote(u), "
        "p.parse_qs(u), p.parse_qsl(u, True), "
        "[p.urljoin(b, u) for b in ('http://x', 'http://x/y/z?q')]"
        f"] for u in {urls!r}]",
    )


def test_generated_fractions_are_computed_as_in_cpython():
    chance = random.Random(0)
    numbers = [n for n in range(-40, 40) if n]
    cases = [chance.choices(numbers, k=4) for _ in range(200)]
    assert_same_as_cpython(
        "from fractions import Fraction as F",
        "[str([x + y, x - y, x * y, x / y, x // y, x % y, x < y, x == y, round(x), round(x, 1), "
        f"x.limit_denominator(abs(n))]) for x, y, n in "
        f"[(F(a, b), F(c, d), c) for a, b, c, d in {cases}]]",
    )


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("from enum import Flag", "cannot import name 'Flag' from 'enum'. The module has only"),
        ("import urllib.request", "You can import: .*urllib.parse"),
        ("import requests", "Only the tools"),
        ("Enum('Color', 'RED BLUE')", "as a class"),
        ("class A(float, Enum): X = 1.5", "An enum's base is"),
        ("class A(Enum):\n def __init__(self, x): pass", "NAME = value"),
        ("class A(Enum): X = 1\ntype(A.X) is A", "Use isinstance"),
        ("class A(Enum): X = 1\nmatch 1:\n case int(): pass", "Use isinstance"),
        ("import uuid; uuid.uuid1()", "no uuid.uuid1"),
        ("import uuid; uuid.uuid4().node", "Nothing has .node"),
        ("class A(KeyError, ValueError): pass", "one base"),
        ("import json\nclass A(json.JSONDecodeError): pass", "Use Exception"),
        ("class A(Exception): pass\nA().__cause__", "in an attribute"),
        ("class A:\n def f(self): super().f()", "no super"),
    ],
)
def test_the_check_refuses_what_the_shims_cannot_do(code, told):
    shop = Shop()
    with pytest.raises(PlanError, match=told):
        in_pattern(f"from enum import Enum\nput(1)\n{code}", shop.tools)
    assert shop.calls == []


def test_an_uncaught_exception_has_its_name_text_and_line():
    source = "class Late(Exception): pass\nx = 1\nraise Late('by a day')"
    first = shops.Shop().run(source, "answer(x)")

    assert first["rounds"][0]["error"] == "Exception: Late was raised: by a day"
    assert first["rounds"][0]["line"] == 3


def test_classes_last_into_a_later_program():
    later = "try: fail(NotFound(Color(5)))\nexcept AppError as e: answer(e.args[0])"

    assert shops.Shop().run(f"{ENUMS}{ERRORS}print(1)", later)["answer"] == "5"


def test_a_uuid_is_the_same_after_a_resume_and_new_in_each_turn_and_thread():
    source = "import random, uuid\nrandom.seed(1)\nid = uuid.uuid4()\nlook(id)\npay(id)\nanswer(id)"
    shop = shops.Shop().build(
        script={"planner": lambda _: shops.code(source)}, approve_tools=["pay"]
    )
    answers = []
    for thread in "aab":
        shop.config = {"configurable": {"thread_id": thread}}
        answers.append(shop.decide_all(shop.start())["answer"])

    assert shop.looked[::2] == shop.looked[1::2] == shop.paid == answers
    assert len({uuid.UUID(text) for text in answers}) == 3


@pytest.mark.parametrize(
    "source",
    [
        f"{ENUMS}put([get(level) < Level.LOW for level in Level])",
        f"{ERRORS}for n in range(3):\n try: print(get(n))\n except NotFound as e: print(e)",
        "from fractions import Fraction\nput(sum(Fraction(get(n), 3) for n in range(3)))",
        "import uuid\nput([get(uuid.uuid4().int) for _ in range(3)])",
        "from urllib.parse import quote\nput([get(len(quote(' ' * n))) for n in range(3)])",
    ],
)
def test_reads_start_together(source):
    tools = Shop().tools
    programs = programs_of([source], tools)
    results = trace(programs, tools)

    _, found = next(looks(programs, results, lambda keys: keys))

    assert found == list(results)[:3]
