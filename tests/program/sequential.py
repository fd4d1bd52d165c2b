"""Running one of our own test programs twice: in CPython, and in the pattern."""

import json
import time
import zlib
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel


@dataclass
class Shop:
    """Tools over one number, which every write changes. `calls` has it as each call saw it."""

    delay: float = 0
    state: int = 0
    calls: list = field(default_factory=list)
    failed: bool = False

    def get(self, key: int) -> int:
        """Read a number."""
        return self._read("get", key) % 7

    def rows(self, key: int) -> list[int]:
        """Read some numbers."""
        seed = self._read("rows", key)
        return [seed // 7**place % 7 for place in range(seed % 4)]

    def risky(self, key: int) -> int:
        """Read a number, or fail."""
        if (seed := self._read("risky", key)) % 3 == 0:
            self.failed = True
            raise ValueError("no such key")
        return seed % 7

    def put(self, value: Any) -> int:
        """Write."""
        self.calls.append(("put", self.as_sent(value), self.state))
        self.state += 1
        return self.state % 7

    @staticmethod
    def as_sent(value):
        return json.dumps(to_jsonable_python(value, fallback=str))

    def _read(self, name, key):
        call = name, key, self.state
        self.calls.append(call)
        seed = zlib.crc32(repr(call).encode())
        time.sleep(self.delay * (1 + seed % 5))
        return seed

    @property
    def tools(self):
        return [self.get, self.rows, self.risky, self.put]

    @property
    def writes(self):
        return [value for name, value, _ in self.calls if name == "put"]


def in_cpython(source, tools):
    """The answer, or the type of the error."""
    answers = []

    def answer(value):
        answers.append(to_jsonable_python(value))
        raise SystemExit

    def guarded(tool):  # Not even a `finally` runs after an answer.
        return lambda *args, **kwargs: answer(None) if answers else tool(*args, **kwargs)

    names = {tool.__name__: guarded(tool) for tool in tools}
    try:
        exec(source, {**names, "answer": answer, "__name__": "__main__"})
    except SystemExit:
        pass
    except Exception as error:
        return answers[0] if answers else type(error).__name__
    return answers[0] if answers else None


def in_pattern(source, tools, invoke=lambda graph, task: graph.invoke(task)):
    reads = [tool.__name__ for tool in tools if tool.__name__ != "put"]
    graph = create_program(ScriptedModel(lambda _: "no answer"), tools, read_only=reads)
    output = invoke(graph, {"task": "Run it.", "saved_plan": source})
    if error := output["rounds"][0]["error"]:
        return error.partition(":")[0]
    return None if output["answer"] == "no answer" else output["answer"]
