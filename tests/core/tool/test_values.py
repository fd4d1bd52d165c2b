import dataclasses
import datetime
import itertools
import sqlite3
import threading
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from agentgraphs import Budget
from tests.core.tool.calling import result_of

pytestmark = pytest.mark.sample(3)


@dataclasses.dataclass
class Reading:
    level: object


class Order(BaseModel):
    total: object


class Opaque:
    def __repr__(self):
        return "<Opaque [200]>"


def rows(query):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute(query).fetchall()


def loop():
    items = []
    items.append(items)
    return items


def returning(value):
    def get():
        return value

    return get


def plainly(graph, given):
    return graph.invoke(given)


@pytest.mark.parametrize(
    ("returned", "value"),
    [
        ([np.int64(7), np.bool_(True), np.float32(0.1), np.float64(2)], [7, True, 0.1, 2.0]),
        (np.arange(2000), list(range(2000))),
        (np.array(["2024-05-31"], "datetime64[ns]"), ["2024-05-31T00:00:00.000000000"]),
        (np.array([(1, 2.5)], [("n", "i4"), ("x", "f8")]), {"n": [1], "x": [2.5]}),
        (pd.DataFrame({"n": range(100)}), [{"n": n} for n in range(100)]),
        (pd.DataFrame({"k": ["a", "a"], "n": [1, 2]}).groupby("k").sum(), [{"k": "a", "n": 3}]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (
            pd.Series({"a": pd.Timestamp("2024-05-31"), "b": pd.NaT}),
            {"a": "2024-05-31T00:00:00", "b": None},
        ),
        (rows("select 'Kim' as name"), [{"name": "Kim"}]),
        ((n for n in range(3)), [0, 1, 2]),
        (
            [Decimal("1.10"), datetime.date(2024, 5, 31), Fraction(1, 3)],
            ["1.10", "2024-05-31", "1/3"],
        ),
        ([Reading(np.int8(3)), Order(total=np.int8(4))], [{"level": 3}, {"total": 4}]),
        ([float("nan"), "é".encode(), {1: "a"}], [None, "é", {"1": "a"}]),
        (b"\x89PNG", "data:application/octet-stream;base64,iVBORw=="),
        ({"half \ud83d": "of \ud83d"}, {"half \\ud83d": "of \\ud83d"}),
    ],
)
def test_a_result_keeps_its_values(returned, value):
    assert repr(result_of(plainly, returning(returned))["value"]) == repr(value)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ({"deep": [Opaque()]}, "Opaque"),
        (Order(total=Opaque()), "Opaque"),
        ({1: "a", "1": "b"}, "both '1'"),
        (rows("select 1 as id, 2 as id"), "both 'id'"),
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), "both 'id'"),
        (loop(), "holds itself"),
        (itertools.repeat("x" * 100_000), "over the limit"),
    ],
)
def test_what_cannot_be_kept_fails_and_says_that_the_call_was_made(returned, cause):
    error = result_of(plainly, returning(returned))["error"]
    assert error.startswith("The call was made") and cause in error


@pytest.mark.parametrize("awaited", [False, True])
def test_a_generator_is_read_within_the_steps_time(invoke, awaited):
    released = threading.Event()

    def stuck():
        yield released.wait(2)

    async def gives_stuck():
        return stuck()

    result = result_of(invoke, gives_stuck if awaited else stuck, budget=Budget(step_seconds=0.05))
    released.set()
    assert "Timed out" in result["error"]


def test_a_lone_surrogate_in_an_error_can_be_stored(thread):
    def broken():
        raise ValueError("No file \udc80")

    result = result_of(lambda g, x: g.invoke(x, thread), broken, checkpointer=InMemorySaver())
    assert result["error"] == "ValueError: No file \\udc80"
