import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agentgraphs.core.exact import decode, encode
from agentgraphs.core.text import as_text, parse_json

SINGLE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.binary(max_size=3),
    st.sampled_from(["1", "2.50", "NaN", "keys", "values"]),
)
KEYS = SINGLE | st.tuples(st.integers(0, 9), st.text("ab"))
VALUES = st.recursive(
    SINGLE,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(st.tuples(KEYS, inner), max_size=3, unique_by=lambda p: as_text(p[0])).map(dict)
    ),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(VALUES)
def test_a_value_comes_back_from_a_checkpoint_as_it_was(value):
    serde, stored = JsonPlusSerializer(), list(encode(value))
    assert json.loads(json.dumps(stored, allow_nan=False)) == stored
    assert repr(decode(*serde.loads_typed(serde.dumps_typed(stored)))) == repr(value)


def test_rows_of_one_kind_share_one_entry():
    rows = [{"total": Decimal(n)} for n in range(1000)]
    assert encode(rows)[1] == [{"values": {"total": "decimal"}}]


def test_what_was_edited_stays_as_it_was_left():
    _, types = encode({"card": 2**64, "file": b"\xff", "totals": [None, Decimal(1), Decimal(2)]})
    edited = {"card": "[REDACTED]", "file": "Redacted", "totals": ["2"], "new": "3"}
    assert decode(edited, types) == edited | {"totals": [Decimal(2)]}


def test_json_text_is_parsed_and_an_empty_cell_in_it_is_none():
    assert parse_json(f' [{{"n": {2**64}, "mail": NaN}}]\n') == [{"n": 2**64, "mail": None}]


@pytest.mark.parametrize("text", ["7", '"a"', "[1] is a note", '["\\ud83d"]', "[" * 2_000, b"[]"])
def test_anything_but_a_json_object_or_array_is_not_parsed(text):
    assert parse_json(text) == text
