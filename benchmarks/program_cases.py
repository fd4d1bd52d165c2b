"""The programs that `programs.py` times, each in every agent's own idiom, and their tools."""

import asyncio
import threading
import time
from collections import Counter
from typing import NamedTuple

SECONDS = 0.3
WIDTH = 62
"""How many calls `program` makes at once by default. The tools hold every agent to the same."""


class Case(NamedTuple):
    critical_path: float
    waves: list[list[tuple[str, dict]]]
    """The calls, in the fewest turns that a tool-calling agent could make them in."""
    sequential: str
    """Plain Python. The next three are the fastest that we found for each of the other agents."""
    gather: str
    threads: str
    promise_all: str
    width: int = WIDTH


class Service:
    """The tools of one run. They take time, serve `width` calls at once and record each call."""

    def __init__(self, width: int = WIDTH, time_scale: float = 1.0) -> None:
        self.width, self._time_scale = width, time_scale
        self.calls: list[tuple[str, dict]] = []

    def blocking_tools(self) -> list:
        slots = threading.Semaphore(self.width)

        def serve(tool: str, seconds: float = SECONDS, **args) -> None:
            self.calls.append((tool, {"seconds": seconds, **args}))
            with slots:
                time.sleep(seconds * self._time_scale)

        def get(key: str, seconds: float = SECONDS) -> dict:
            """Get a record.

            Args:
                key: Its key.
                seconds: How long that takes.
            """
            serve("get", seconds, key=key)
            return {"key": key, "size": len(key)}

        def keys(count: int) -> list[str]:
            """List keys.

            Args:
                count: How many.
            """
            serve("keys", count=count)
            return _keys(count)

        def mail(text: str) -> str:
            """Send a mail.

            Args:
                text: What it says.
            """
            serve("mail", text=text)
            return text

        return [get, keys, mail]

    def async_tools(self) -> list:
        """With these, an agent on an event loop is not held back by the size of a thread pool."""
        slots = asyncio.Semaphore(self.width)

        async def serve(tool: str, seconds: float = SECONDS, **args) -> None:
            self.calls.append((tool, {"seconds": seconds, **args}))
            async with slots:
                await asyncio.sleep(seconds * self._time_scale)

        async def get(key: str, seconds: float = SECONDS) -> dict:
            """Get a record."""
            await serve("get", seconds, key=key)
            return {"key": key, "size": len(key)}

        async def keys(count: int) -> list[str]:
            """List keys."""
            await serve("keys", count=count)
            return _keys(count)

        async def mail(text: str) -> str:
            """Send a mail."""
            await serve("mail", text=text)
            return text

        return [get, keys, mail]

    def mismatch(self, case: Case) -> str | None:
        """How the calls that were made differ from those of the case, if they do."""
        made, wanted = _counted(self.calls), _counted(c for wave in case.waves for c in wave)
        missing, extra = (wanted - made).total(), (made - wanted).total()
        return f"left out {missing} calls and made {extra} others" if missing or extra else None


def _counted(calls) -> Counter:
    return Counter((tool, *sorted({"seconds": SECONDS, **args}.items())) for tool, args in calls)


def _keys(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def _gets(names, **args):
    return [("get", {"key": name, **args}) for name in names]


def _listed(count, *later):
    return [[("keys", {"count": count})], _gets(_keys(count)), *later]


_LONG_KEYS = _keys(40)[10:]

CASES = {
    "Filter 8, then write": Case(
        critical_path=0.9,
        waves=_listed(8, [("mail", {"text": " ".join(_keys(8))})]),
        sequential="""
wanted = []
for key in keys(8):
    if get(key)['size'] > 1:
        wanted.append(key)
mail(' '.join(wanted))""",
        gather="""
rows = await asyncio.gather(*[get(key=key) for key in await keys(count=8)])
await mail(text=' '.join([row['key'] for row in rows if row['size'] > 1]))""",
        threads="""
rows = list(pool.map(get, keys(8)))
mail(' '.join([row['key'] for row in rows if row['size'] > 1]))""",
        promise_all="""
const rows = await Promise.all((await tools.keys({count: 8})).map(key => tools.get({key})));
await tools.mail({text: rows.filter(row => row.size > 1).map(row => row.key).join(' ')});""",
    ),
    "Two hops for 40": Case(
        critical_path=0.9,
        waves=_listed(40, _gets(f"{key}x" for key in _LONG_KEYS)),
        sequential="""
total = 0
for key in keys(40):
    row = get(key)
    if row['size'] > 2:
        total += get(row['key'] + 'x')['size']""",
        gather="""
async def size(key):
    row = await get(key=key)
    return (await get(key=row['key'] + 'x'))['size'] if row['size'] > 2 else 0
total = sum(await asyncio.gather(*[size(key) for key in await keys(count=40)]))""",
        threads="""
def size(key):
    row = get(key)
    return get(row['key'] + 'x')['size'] if row['size'] > 2 else 0
total = sum(pool.map(size, keys(40)))""",
        promise_all="""
const sizes = await Promise.all((await tools.keys({count: 40})).map(async key => {
  const row = await tools.get({key});
  return row.size > 2 ? (await tools.get({key: row.key + 'x'})).size : 0;
}));
const total = sizes.reduce((sum, size) => sum + size);""",
    ),
    "Comprehension over 40": Case(
        critical_path=0.9,
        waves=_listed(40, _gets(f"{key}y" for key in _LONG_KEYS)),
        sequential="""
total = sum([get(key + 'y')['size'] for key in keys(40) if get(key)['size'] > 2])""",
        gather="""
async def size(key):
    return (await get(key=key + 'y'))['size'] if (await get(key=key))['size'] > 2 else 0
total = sum(await asyncio.gather(*[size(key) for key in await keys(count=40)]))""",
        threads="""
def size(key):
    return get(key + 'y')['size'] if get(key)['size'] > 2 else 0
total = sum(pool.map(size, keys(40)))""",
        promise_all="""
const sizes = await Promise.all((await tools.keys({count: 40})).map(async key =>
  (await tools.get({key})).size > 2 ? (await tools.get({key: key + 'y'})).size : 0));
const total = sizes.reduce((sum, size) => sum + size);""",
    ),
    "Skewed chains": Case(
        critical_path=1.6,
        waves=[
            _gets("a", seconds=1.5) + _gets("b"),
            *(_gets(["b" * length]) for length in range(2, 6)),
            _gets(["abbbbb"], seconds=0.1),
        ],
        sequential="""
slow = get('a', 1.5)
row = get('b')
for _ in range(4):
    row = get(row['key'] + 'b')
get(slow['key'] + row['key'], 0.1)""",
        # Pydantic AI resumes a program only when all of its running calls have ended, so `gather`
        # would hold the chain up. Its speculation starts the slow call early in this order.
        gather="""
row = await get(key='b')
for _ in range(4):
    row = await get(key=row['key'] + 'b')
slow = await get(key='a', seconds=1.5)
await get(key=slow['key'] + row['key'], seconds=0.1)""",
        threads="""
slow = pool.submit(get, 'a', 1.5)
row = get('b')
for _ in range(4):
    row = get(row['key'] + 'b')
get(slow.result()['key'] + row['key'], 0.1)""",
        promise_all="""
const chain = async () => {
  let row = await tools.get({key: 'b'});
  for (let n = 0; n < 4; n++) row = await tools.get({key: row.key + 'b'});
  return row;
};
const [slow, row] = await Promise.all([tools.get({key: 'a', seconds: 1.5}), chain()]);
await tools.get({key: slow.key + row.key, seconds: 0.1});""",
    ),
    "3 pages, 30 items": Case(
        critical_path=1.2,
        waves=[
            *(_gets(["p" * page]) for page in (1, 2, 3)),
            _gets(f"{'p' * page}{n}" for page in (1, 2, 3) for n in range(10)),
        ],
        sequential="""
page, rows = 0, []
while page < 3:
    found = get('p' * (page + 1))
    rows += [found['key'] + str(n) for n in range(10)]
    page = found['size']
details = [get(row) for row in rows]""",
        gather="""
page, rows = 0, []
while page < 3:
    found = await get(key='p' * (page + 1))
    rows += [found['key'] + str(n) for n in range(10)]
    page = found['size']
details = await asyncio.gather(*[get(key=row) for row in rows])""",
        threads="""
page, started = 0, []
while page < 3:
    found = get('p' * (page + 1))
    started += [pool.submit(get, found['key'] + str(n)) for n in range(10)]
    page = found['size']
details = [future.result() for future in started]""",
        promise_all="""
const started = [];
for (let page = 0; page < 3; ) {
  const found = await tools.get({key: 'p'.repeat(page + 1)});
  for (let n = 0; n < 10; n++) started.push(tools.get({key: found.key + n}));
  page = found.size;
}
const details = await Promise.all(started);""",
    ),
    "300 items": Case(
        critical_path=1.8,
        waves=_listed(300),
        sequential="sizes = [get(key)['size'] for key in keys(300)]",
        gather="""
rows = await asyncio.gather(*[get(key=key) for key in await keys(count=300)])
sizes = [row['size'] for row in rows]""",
        threads="sizes = [row['size'] for row in pool.map(get, keys(300))]",
        promise_all="""
const rows = await Promise.all((await tools.keys({count: 300})).map(key => tools.get({key})));
const sizes = rows.map(row => row.size);""",
    ),
}

UNLIMITED = {"300 at once": CASES["300 items"]._replace(critical_path=0.6, width=300)}
"""`WIDTH` is our own default, so this case shows what the others gain where no limit applies."""
