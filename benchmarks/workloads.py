"""Plans of timed tool calls, and what a perfect model would write for them.

The peers' environment imports this too, so it needs only the standard library.
"""

import asyncio
import json
import os
import re
import time
import zlib
from pathlib import Path
from typing import NamedTuple

DONE = "All done."


class Call(NamedTuple):
    seconds: float
    needs: tuple[int, ...] = ()


Plan = dict[int, Call]
"""Calls by number, from 1, each after those that it needs."""


def chains(*durations: list[float]) -> Plan:
    """Chains that are independent of each other, numbered a level at a time."""
    plan: Plan = {}
    last: dict[int, tuple[int, ...]] = {}
    for level in range(max(map(len, durations))):
        for index, chain in enumerate(durations):
            if level < len(chain):
                plan[len(plan) + 1] = Call(chain[level], last.get(index, ()))
                last[index] = (len(plan),)
    return plan


def skewed(width: int, slow: float, fast: float) -> Plan:
    """As many chains as levels. Each has one slow call, at a level of its own."""
    return chains(*([slow if i == j else fast for j in range(width)] for i in range(width)))


def musique_shapes(path: Path, seconds: float) -> dict[str, tuple[Plan, int]]:
    """Each shape of decomposition in a MuSiQue file, and how many questions have it."""
    found: dict[tuple, list[str]] = {}
    for line in filter(None, path.read_text(encoding="utf-8").split("\n")):
        row = json.loads(line)
        references = (re.findall(r"#(\d+)", hop["question"]) for hop in row["decomposition"])
        shape = tuple(tuple(sorted(set(map(int, numbers)))) for numbers in references)
        found.setdefault(shape, []).append(row["type"])
    return {
        f"{types[0]} " + "/".join("+".join(map(str, needs)) or "0" for needs in shape): (
            {number: Call(seconds, needs) for number, needs in enumerate(shape, start=1)},
            len(types),
        )
        for shape, types in sorted(found.items(), key=lambda item: item[1][0])
    }


def critical_path(plan: Plan, line_seconds: float = 0.0) -> float:
    """When the last call can end, if the text of call N arrives at N times `line_seconds`."""
    ends: dict[int, float] = {}
    for number, call in plan.items():
        ends[number] = max([number * line_seconds, *map(ends.get, call.needs)]) + call.seconds
    return max(ends.values())


def _value(key: int, first: str = "", second: str = "") -> str:
    """A result depends on its inputs, so a run that passes wrong ones is found out."""
    return f"v{zlib.crc32(f'{key} {first} {second}'.encode()):08x}"


def lookup(key: int, seconds: float, first: str = "", second: str = "") -> str:
    """Look up a record, given up to two earlier ones."""
    time.sleep(seconds)
    return _value(key, first, second)


def awaited_lookup():
    async def lookup(key: int, seconds: float, first: str = "", second: str = "") -> str:
        """Look up a record, given up to two earlier ones."""
        await asyncio.sleep(seconds)
        return _value(key, first, second)

    return lookup


def values(plan: Plan) -> dict[int, str]:
    found: dict[int, str] = {}
    for number, call in plan.items():
        found[number] = _value(number, *map(found.get, call.needs))
    return found


def arguments(plan: Plan, number: int, refer) -> dict:
    inputs = zip(("first", "second"), map(refer, plan[number].needs), strict=False)
    return {"key": number, "seconds": plan[number].seconds, **dict(inputs)}


def verdict(plan: Plan, prompt: str) -> str:
    """The final answer, which is right only if every call's true result reached the prompt."""
    missing = set(values(plan).values()) - set(re.findall(r"v[0-9a-f]{8}", prompt))
    return f"{len(missing)} results are missing." if missing else DONE


def ready_calls(plan: Plan, prompt: str) -> list[tuple[str, dict]]:
    """The best that an agent which takes turns can do: every call whose inputs it has seen."""
    known = values(plan)
    seen = {number for number, value in known.items() if value in prompt}
    ready = [n for n, call in plan.items() if n not in seen and seen.issuperset(call.needs)]
    return [("lookup", arguments(plan, number, known.get)) for number in ready]


def _keywords(plan: Plan, number: int, reference: str) -> str:
    named = arguments(plan, number, reference.format)
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in named.items())


def rewoo_text(plan: Plan) -> str:
    return "".join(f"#E{n} = lookup[{_keywords(plan, n, '#E{}')}]\n" for n in plan)


def compiler_text(plan: Plan) -> str:
    return "".join(f"{n}. lookup({_keywords(plan, n, '${}')})\n" for n in plan)


def peer_rewoo_text(plan: Plan) -> str:
    return "PLAN: Look up each record.\n\n" + "\n\n".join(
        f"SOLVER: r{n}\nTOOL: lookup\nPARAMS: {json.dumps(arguments(plan, n, '{{r{}}}'.format))}"
        for n in plan
    )


def peer_compiler_text(plan: Plan) -> str:
    return "\n\n".join(
        f"NODE: n{n}\nTOOL: lookup\nARGS: {json.dumps(arguments(plan, n, '#n{}'.format))}\n"
        f"DEPENDS_ON: [{', '.join(f'n{need}' for need in call.needs)}]"
        for n, call in plan.items()
    )


def load() -> str:
    return f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."


def table(headers: list[str], rows: list[list]) -> None:
    for cells in (headers, ["---"] * len(headers), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)
