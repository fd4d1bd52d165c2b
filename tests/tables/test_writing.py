import datetime
import io
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentgraphs.errors import InputError
from agentgraphs.tables import read_table, write_table

TEXTS = ["=1+1", "+49 170", "-x", "@me", "'=quoted", 'a "b", c;\td\ne', "<&> _x0041_ \x07 ü"]
ROWS = [
    {"text": text, "id": "007", "long": "1" * 20, "n": -n, "x": Decimal("1.125"), "ok": n > 2}
    | {"due": "2030-01-31" if n else None}
    for n, text in enumerate(TEXTS)
]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_what_is_written_reads_back_the_same(name):
    assert read_table(name, write_table(name, ROWS)) == ROWS
    assert read_table(name, write_table(name, [])) == []


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text(min_size=1) | st.sampled_from(["12", "TRUE", "1,5", " a "]), min_size=1))
def test_a_workbook_keeps_any_text(texts):
    rows = [{"n": n, "key": "k", "text": text} for n, text in enumerate(texts)]
    assert read_table("a.xlsx", write_table("a.xlsx", rows)) == rows


def test_a_workbook_has_true_numbers_and_dates_and_no_formula():
    row = ["=1+1", "007", 10**17 + 1, Decimal("2.50"), 0.1, True, datetime.date(2030, 1, 31), None]
    content = write_table("a.xlsx", [["=a", *"bcdefgh"], row])
    header, cells = openpyxl.load_workbook(io.BytesIO(content)).active.rows
    assert "".join(cell.data_type for cell in (header[0], *cells)) == "ssssnnbdn"
    moment = datetime.datetime(2030, 1, 31)
    expected = ["=1+1", "007", "100000000000000001", 2.5, 0.1, True, moment, None]
    assert [cell.value for cell in cells] == expected
    assert cells[3].number_format == "0.00"


def test_csv_has_no_formula_and_dicts_may_differ_in_their_keys():
    rows = [{"=a": " =1", "b": -2}, {"c": "x;=1", "b": Decimal("1E+3")}]
    expected = "\ufeff'=a,b,c\r\n' =1,-2,\r\n,1000,\"x;=1\"\r\n"
    assert write_table("a.csv", rows).decode() == expected


def test_a_workbook_does_not_hold_the_time_of_writing():
    parts = zipfile.ZipFile(io.BytesIO(write_table("a.xlsx", ROWS))).infolist()
    assert {part.date_time for part in parts} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("a.xls", [], "End it in .csv"),
        ("a.csv", {"a": 1}, "list of dicts"),
        ("a.csv", [{"a": 1}, [2]], "list of dicts"),
        ("a.csv", [{"a": [1]}], "row 2 .* has a list"),
        ("a.csv", [{"a": float("inf")}], "Infinity"),
        ("a.xlsx", [{"a": "\ud800"}], "not valid Unicode"),
        ("a.xlsx", [{"a": "x" * 40_000}], "row 2 has more than the 32,767"),
        ("a.xlsx", [list(range(17_000))], "Write a .csv"),
    ],
)
def test_what_cannot_be_written_is_refused(name, rows, message):
    with pytest.raises(InputError, match=message):
        write_table(name, rows)
