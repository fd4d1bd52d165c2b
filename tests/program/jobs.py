"""Generated programs that write, the tools that they call, and plain Python's run of them."""

import copy
import random
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.program.sequential import in_cpython

KEYS = 5
READS = ["rate", "rows", "risky", "stock"]
_HELPERS = """def send(text):
    return note(f'sent {text}')
def settle(key):
    if rate(key) > 2:
        note(f'settled {key}')
    return rate(key)
"""


class Writer:
    """Writes one program. It has only some of the features, so that a failure is easy to read."""

    def __init__(self, seed, *, catches=True):
        self.compound = ["for", "if", *["try"] * catches]
        self.chance, self.prompts, self.loops = random.Random(f"program {seed}"), 0, []
        features = ["llm", "result", "decide", "stock", "fail", "helper", "error"]
        self.features = {name for name in features if self.chance.random() < 0.4}

    def program(self):
        start = ["x, ids, r = 1, [], {'id': 0, 'tags': ['t']}"]
        start += _HELPERS.splitlines() * ("helper" in self.features)
        body = [*self.block(2), *self.block(2), "note('last')" if self.maybe() else "pass"]
        return "\n".join([*start, *body, "answer('Done.')"])

    def maybe(self):
        return self.chance.random() < 0.5

    def pick(self, always, **by_feature):
        """Fill in one of the templates that this program's features allow."""
        extra = [one for name, ones in by_feature.items() if name in self.features for one in ones]
        template = self.chance.choice([*always, *extra])
        return re.sub(r"\$(\w+)", lambda found: getattr(self, found[1])(), template)

    def key(self):
        return self.chance.choice([*self.loops * 3, *map(str, range(KEYS))])

    def prompt(self):
        """A prompt that the program sends only once, since it names its place and its loops."""
        self.prompts += 1
        return "f'" + " ".join([f"p{self.prompts}", *(f"{{{i}}}" for i in self.loops)]) + " {x}'"

    def number(self):
        return self.pick(
            ["$key", "x", "rate($key)", "rate($key) + x", "len(rows($key))"],
            llm=["len(llm($prompt))"] * 2,
            stock=["stock($key)"] * 2,
            helper=["settle($key)"],
            error=["risky($key)"],
        )

    def write(self):
        return self.pick(
            ["note($number)", "note('same')", "put($key, $number)"],
            llm=["note(llm($prompt))"],
            result=["note(r['id'])", "note(f\"for {r['id']}\")", "note([r['tags'][0], $number])"],
            decide=["note(r['id'] + 1)", "note(str(r['id'])[:2])", "note(ids)", "note(r)"],
            fail=["charge($number)"] * 2,
            helper=["send($number)", "send(r['id'])"],
        )

    def test(self):
        return self.pick(
            ["$number % 2", "$number > 2", "rows($key)"],
            decide=[
                *("r['id'] % 2", "r.get('id')", "r['id'] == 101", "'id' in r", "len(ids) > 1"),
                *("r is not None", "isinstance(r, dict)", "str(r['id']).endswith('1')"),
            ],
        )

    def block(self, depth):
        return [line for _ in range(self.chance.randint(1, 2)) for line in self.statement(depth)]

    def indented(self, depth):
        return [f"    {line}" for line in self.block(depth - 1)]

    def statement(self, depth):
        match self.chance.choice([*self.compound, "", ""]) if depth else "":
            case "for":
                over = self.pick(["range(2)", "range(3)", "sorted(set(rows($key)))"])
                self.loops.append(name := f"i{depth}")
                body = self.indented(depth)
                self.loops.pop()
                return [f"for {name} in {over}:", *body]
            case "if":
                lines = [f"if {self.test()}:", *self.indented(depth)]
                return [*lines, "else:", *self.indented(depth)] if self.maybe() else lines
            case "try":
                clause = self.pick(
                    ["except ValueError:", "except Exception:", "finally:", "except:"]
                )
                return ["try:", *self.indented(depth), clause, *self.indented(depth)]
        simple = self.pick(
            ["$write", "$write", "r = $write", "x = $number", "[note(n) for n in rows($key)]"],
            result=["r = $write"] * 2,
            decide=["r = $write", "ids.append($write['id'])", "x = rate(r['id'])"],
            stock=["while stock(0) > 3: put(0, stock(0) - 2)"],
        )
        return [simple]


def _number(*about):
    return zlib.crc32(repr(about).encode())


def reply_to(prompt):
    return "y" * (1 + _number(prompt) % 4)


@dataclass
class Made:
    tool: str
    args: dict
    result: Any = None
    """None if the tool refused the call."""

    @property
    def call(self):
        return self.tool, self.args


@dataclass
class Store:
    """The tools. Their own list of `writes` is the truth that the library is held to."""

    seed: int
    version: int = 0
    """Someone else changes the data by raising this."""
    stocks: dict = field(default_factory=dict)
    writes: list = field(default_factory=list)
    recent: set = field(default_factory=set)
    """The keys that have been put since a person last decided."""
    saw_a_write: bool = False
    """Whether one of the `recent` keys was read, which a rehearsal cannot have done."""
    on_write: Callable = lambda made: None

    def rate(self, key: int) -> int:
        """Read a number that no write changes."""
        return self._read("rate", key) % 6

    def rows(self, key: int) -> list[int]:
        """Read some keys."""
        number = self._read("rows", key)
        return [number // 7**place % KEYS for place in range(1, 1 + number % 4)]

    def risky(self, key: int) -> int:
        """Read a number, or fail."""
        if (number := self._read("risky", key)) % 3 == 0:
            raise ValueError("No such key.")
        return number % 5

    def stock(self, key: int) -> int:
        """Read what was put."""
        self.saw_a_write |= key in self.recent
        return self.stocks.get(key, self._read("stock", key) % 8)

    def put(self, key: int, value: int) -> dict:
        """Set a stock."""
        self.stocks[key] = value
        self.recent.add(key)
        return self._write("put", key=key, value=value)

    def note(self, text: Any) -> dict:
        """Write a note."""
        return self._write("note", text=text)

    def charge(self, amount: int) -> dict:
        """Charge a card, or fail."""
        if amount % 3 == 0:
            self._keep(Made("charge", {"amount": amount}))
            raise ValueError("The card was refused.")
        return self._write("charge", amount=amount)

    def _read(self, *call):
        is_changed = _number(call, self.version) % 2
        return _number(self.seed, call, self.version * is_changed)

    def _write(self, tool, **args):
        id_ = 101 + len(self.writes)
        self._keep(made := Made(tool, copy.deepcopy(args), {"id": id_, "tags": [f"t{id_}"]}))
        return made.result

    def _keep(self, made):
        self.writes.append(made)
        self.on_write(made)

    @property
    def tools(self):
        return [getattr(self, name) for name in [*READS, "put", "note", "charge"]]


def in_plain_python(source, store):
    """The calls that the program writes with, and whether it reaches its answer."""

    def llm(prompt):
        return reply_to(prompt)

    ending = in_cpython(source, [*store.tools, llm])
    return [made.call for made in store.writes], ending == "Done."
