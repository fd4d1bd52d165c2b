import datetime
import io
import zipfile
from decimal import Decimal

import openpyxl
import pytest

from agentgraphs.errors import InputError
from agentgraphs.tables import describe_table, read_table

ROWS = [
    {"name": "Müller", "zip": "01067", "amount": Decimal("1250.5"), "due": "2030-01-31"},
    {"name": "Léon", "zip": "75001", "amount": Decimal("-3.25"), "due": None},
]
PLAIN = "name,zip,amount,due\nMüller,01067,1250.50,2030-01-31\nLéon,75001,-3.25,\n"
GERMAN = "name;zip;amount;due\nMüller;01067;1.250,50 €;31.01.2030\nLéon;75001;-3,25 €;\n"
AMERICAN = 'name,zip,amount,due\nMüller,01067,"$1,250.50",1/31/30\nLéon,75001,($3.25),n/a\n'


def read(text, **options):
    return read_table("a.csv", text.encode(), **options)


def column(*cells, **options):
    return [row["n"] for row in read("n;m\n" + "".join(f"{c};x\n" for c in cells), **options)]


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def repacked(content, old, new):
    source, file = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (GERMAN, "cp1252"),
        (AMERICAN, "utf-8"),
        (f"sep=;\n{GERMAN}", "utf-8"),
        (f"Debts, by customer\nAccount:;1234\n;;;\n{GERMAN}Summe;;1.247,25 €;\n", "utf-8"),
        (f"Exported,2030-02-01\n\n{PLAIN},,1247.25,\n", "utf-8"),
        (f"{PLAIN}\nGRAND TOTAL,,9,\nSource: the bank\n", "utf-8"),
        (f"{PLAIN}Total of 2 customers,,1247.25,\n\nAverage,,623.63,\n", "utf-8"),
        (PLAIN.replace("\n", "\n\n"), "utf-8"),
        (PLAIN.replace("01067", '="01067"').replace("75001", '="75001"'), "utf-8"),
        (PLAIN.replace("\n", ",\n"), "utf-8"),
        (PLAIN.replace("\nLéon", "\nname,zip,amount,due\nLéon"), "utf-8"),
        (PLAIN.replace("\nLéon", "\nMüller Total,,1250.50,\nLéon"), "utf-8"),
        (PLAIN.replace("due\n", "due\n,,[EUR],\n"), "utf-8"),
    ],
)
def test_the_same_data_gives_the_same_values_in_every_form(text, encoding):
    assert read_table("a.csv", text.encode(encoding)) == ROWS


def test_a_workbook_gives_the_same_values():
    book = book_of(
        ["Debts"],
        [],
        ["name", "zip", "amount", "due"],
        ["Müller", 1067, "1.250,50", datetime.date(2030, 1, 31)],
        ["Léon", 75001, -3.25],
        ["Total", None, "=SUM(C4:C5)"],
    )
    book.active["B4"].number_format = "00000"
    assert read_table("a.xlsx", saved(book)) == ROWS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "12,00"], [1, None, 12]),
        (["1", "2.5"], [Decimal(1), Decimal("2.5")]),
        (["1.250", "2,5"], [Decimal(1250), Decimal("2.5")]),
        (["1 250", "1'250", "3-", "1e+03"], [1250, 1250, -3, 1000]),
        (["\uff11\uff12", "\N{MINUS SIGN}3"], [12, -3]),
        (["$1,250", "$3"], [1250, 3]),
        (["15%", "2,5 %"], [Decimal("0.15"), Decimal("0.025")]),
        (["TRUE", "false"], [True, False]),
        (["13/02/2030", "01/02/2030 1:05 PM"], ["2030-02-13", "2030-02-01 13:05:00"]),
        (["Jan 5, 2030", "5-Feb-30"], ["2030-01-05", "2030-02-05"]),
    ],
)
def test_a_column_is_typed_as_a_whole(cells, expected):
    assert [(type(v), v) for v in column(*cells)] == [(type(v), v) for v in expected]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["4111111111111111", "12"],
        ["+491701234567", "+33123456789"],
        ["INV 1001", "INV 1002"],
        ["12E3", "45"],
        ["$3", "€4"],
        ["3", "#N/A"],
        ["NA", "DE"],
        ["1.2.10", "1.3.11"],
    ],
)
def test_what_is_no_plain_amount_stays_text(cells):
    assert column(*cells) == cells


def test_what_could_mean_two_things_needs_an_argument():
    with pytest.raises(InputError, match=r"line 3 has '1.250'.*decimal=\"comma\""):
        column("7", "1.250")
    assert column("1.250", decimal="comma") == [1250]
    assert column("1.250", decimal="point") == [Decimal("1.25")]
    with pytest.raises(InputError, match=r"line 2 has '01/02/2030'.*day_first=True"):
        column("01/02/2030")
    assert column("01/02/2030", day_first=False) == ["2030-01-02"]


def test_another_column_or_the_kind_of_file_can_settle_it():
    assert read("a;b\n1.250;2,5")[0]["a"] == 1250
    assert read("a,b\n01/02/2030,13/02/2030")[0]["a"] == "2030-02-01"
    assert read("a,b\n1.250,x")[0]["a"] == Decimal("1.25")
    stored = saved(book_of(["a"], [1.125]))
    assert read_table("a.xlsx", stored, decimal="comma") == [{"a": Decimal("1.125")}]


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("a,,a,a_2\n1,2,3,4", ["a", "column_2", "a_3", "a_2"], 1),
        (",a\nx,1\ny,2", ["column_1", "a"], 2),
        ("Kim,1\nLee,2", ["column_1", "column_2"], 2),
        ("land,2029,2030\nx,2010,5\ny,3,4", ["land", "2029", "2030"], 2),
        ("amount\n12,50\n3,25", ["amount"], 2),
        ("city\nParis\nWashington, DC\nRome", ["city"], 3),
        ("Staff\n\nname,city\nKim,Rome\nLee,Oslo", ["name", "city"], 2),
        ("a,b,c,d,e\n1,2,,,\n3,4,,,", ["a", "b", "c", "d", "e"], 2),
    ],
)
def test_the_header_is_found(text, names, count):
    rows = read(text)
    assert (list(rows[0]), len(rows)) == (names, count)


@pytest.mark.parametrize(
    "last", ["Total,France,9", "Total Marine Ltd,,9", "Ann,Peru,3", "Ann,,3", "Ann,,"]
)
def test_a_last_row_of_data_is_kept(last):
    assert len(read(f"name,land,n\nKim,Chad,1\nLee,Mali,2\n{last}")) == 3


def test_a_row_number_that_happens_to_be_a_sum_makes_no_total():
    assert len(read("id,a,b\n1,5,6\n2,7,8\n3,9,")) == 3


def test_a_total_in_any_language_is_found_by_its_sum():
    assert len(read("name,land,n\nKim,Chad,1\nLee,Mali,2\nAnn,Peru,4\nYhteensä,,7")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nx,1\ny,1,250\nz,2", "line 3 has 3 cells"),
        ('a,b\nx,1\n"y,2', "line 3 cannot be read"),
        ("a,b\nx,1.23457E+11", "shortens a long id"),
        ("name,n\nx,1\n\ncity,size\ny,2", "line 4 starts a second table"),
    ],
)
def test_a_broken_table_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("stored", [b"<v></v>", b"<v>0</v>"])
def test_a_formula_with_no_stored_value_is_not_taken_for_empty_or_zero(stored):
    content = saved(book_of(["a", "b"], [1, "=A2*2"], [2, "=A3*2"]))
    content = repacked(repacked(content, b"<v />", b"<v></v>"), b"<v></v>", stored)
    with pytest.raises(InputError, match="row 2 has a formula with no stored value"):
        read_table("a.xlsx", content)


def test_a_merged_cell_holds_for_each_of_its_rows():
    book = book_of(["land", "n"], ["Chad", 1], [None, 2])
    book.active.merge_cells("A2:A3")
    assert [row["land"] for row in read_table("a.xlsx", saved(book))] == ["Chad", "Chad"]


def test_among_several_sheets_one_must_be_named():
    book = book_of(["Read me"])
    for row in (["a", "b"], [1, 2]):
        (book["One"] if "One" in book else book.create_sheet("One")).append(row)
    assert read_table("a.xlsx", saved(book)) == [{"a": 1, "b": 2}]
    book.copy_worksheet(book["One"]).title = "Two"
    content = saved(book)
    with pytest.raises(InputError, match=r'"One", "Two". Pass one as sheet='):
        read_table("a.xlsx", content)
    with pytest.raises(InputError, match=r"no sheet 'Three', only: .*\"Two\""):
        read_table("a.xlsx", content, sheet="Three")
    assert read_table("a.xlsx", content, sheet="Two") == [{"a": 1, "b": 2}]
    assert 'sheet="Two": 1 row with "a": int, "b": int' in describe_table("a.xlsx", content)


def test_a_small_file_cannot_take_all_memory():
    bomb = repacked(saved(book_of(["a"])), b"<sheetData>", b"<sheetData>" + b" " * 11_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        read_table("a.xlsx", bomb)
    book = book_of(*[[1]] * 1300)
    book.active["XFD1"] = 1
    with pytest.raises(InputError, match="more than 20,000,000 cells"):
        read_table("a.xlsx", saved(book))


def test_a_description_has_the_types_and_no_value():
    assert describe_table("a.CSV", f"{GERMAN}Summe;;1;".encode()) == (
        "2 rows (and 1 of totals or notes, left out) with "
        '"name": str, "zip": str, "amount": Decimal, "due": str (ISO date)'
    )
    doubt = describe_table("a.csv", b"a;b\n1.250;x")
    assert 'decimal="comma"' in doubt and '"b": str' in doubt and "250" not in doubt
    assert "23457" not in describe_table("a.csv", b"a,b\nx,1.23457E+11")
    assert "kim" not in describe_table("a.csv", b"Kim,kim@a.example\nLee,lee@a.example")
    assert describe_table("a.xlsx", b"junk").startswith("cannot be read: a.xlsx is not a readable")
    assert describe_table("a.pdf", b"a,b\n1,2") is None
