import openpyxl
import pytest

from agentgraphs.cli.inputs import read_arguments, read_inputs
from agentgraphs.errors import InputError
from agentgraphs.program.recipes.file import parse_recipe
from tests.program.recipes.store import recipe


def values(path, kind, decimal=None):
    """The column `n`, as a recipe gets it whose parameter has that type."""
    show = parse_recipe(recipe(f"show(n: {kind})", "Show it.", "return str(n)"))
    return [show.fit(row).get("n") for row in read_arguments(path, show, {}, decimal)]


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "kind", "decimal", "expected"),
    [
        ("n\nTRUE\nFalse\nyes\n0", "bool", None, [True, False, True, False]),
        ('n\n"12,426"\n776\n007', "int", None, [12426, 776, 7]),
        ("n;m\n12,50;a\n1.250,5;b\n0,125;c", "float", None, [12.5, 1250.5, 0.125]),
        ('n\n"1,250"\n2.5', "float", None, [1250.0, 2.5]),
        ("n\n1.250\n1e3", "float", None, [1.25, 1000.0]),
        ("n\n1 250\n1'250\n\N{MINUS SIGN}3\n4.0", "int", None, [1250, 1250, -3, 4]),
        ('n\n"$1,250.50"\n-$3', "float", None, [1250.5, -3.0]),
        ("n;m\n1.250;a", "int", "comma", [1250]),
        ("n;m\n1,250;a", "float", "point", [1250.0]),
        ("n;m\n1.250;a\nTRUE;b\n[1,2];c", "str", "comma", ["1.250", "TRUE", "[1,2]"]),
        ('n\n"[1, 2]"', "list[int]", None, [[1, 2]]),
    ],
)
def test_a_cell_is_read_as_its_parameters_type(write, text, kind, decimal, expected):
    assert values(write("a.csv", text), kind, decimal) == expected


def test_the_booleans_of_a_workbook_are_read(tmp_path):
    assert values(workbook(tmp_path / "a.xlsx", ["n"], [True], [False]), "bool") == [True, False]


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ('n\n2\n"1,250"', "float", "'1,250'.*--decimal"),
        ("n\n2\n1.000", "int", "'1.000'.*--decimal"),
        ("n;m\n2;a\n12,426;b", "int", "'12,426'.*--decimal"),
        ('n\n2\n"12,50"', "int", "12.5 is not of type 'integer'"),
        ("n\n2\n15%", "float", "'15%'.*no unit"),
        ("n\n2\n$3\n€4", "float", "'\\$3'.*no unit"),
        ("n\nno\nmaybe", "bool", "'maybe'.*TRUE or FALSE"),
        ("n\na\n#REF!", "str", "'#REF!'.*formula"),
    ],
)
def test_a_cell_that_does_not_fit_is_named_with_its_line(write, text, kind, message):
    with pytest.raises(InputError, match=f"line 3.*{message}"):
        values(write("a.csv", text), kind)


def test_a_failed_formula_is_not_taken_for_an_empty_cell(tmp_path):
    path = workbook(tmp_path / "a.xlsx", ["m", "n"], ["a", "#N/A"])
    show = parse_recipe(recipe("show(m: str, n: int = 1)", "Show it.", "return m"))
    with pytest.raises(InputError, match="row 2 has '#N/A'"):
        read_arguments(path, show, {}, None)


def test_a_plan_has_no_types_so_a_decimal_comma_needs_the_flag(write):
    path = write("a.csv", "n;m\n12,50;a")
    with pytest.raises(InputError, match=r"line 2 has '12,50'.*--decimal comma"):
        read_inputs(path, ["n"], None)
    assert read_inputs(path, ["n"], "comma") == [{"n": "12.50"}]
    assert read_inputs(write("b.csv", "n\n+49 170 123"), ["n"], "comma") == [{"n": "+49 170 123"}]


@pytest.mark.parametrize(
    "last", ["Total,,3.75", "GRAND TOTAL:,x,9", ",Summe,9", ",,3.75", "Source: the bank"]
)
def test_a_last_row_of_totals_or_a_note_is_refused(write, last):
    with pytest.raises(InputError, match=r"line 4 .* a total or a note. Delete it"):
        read_inputs(write("a.csv", f"name,port,n\nKim,Ell,1.50\nLee,Ell,2.25\n{last}"), ["n"], None)


@pytest.mark.parametrize("last", ["Ann,Ell,3.75", "Ann,,4.00", "Total Marine Ltd,Ell,1.00"])
def test_a_last_row_of_data_is_run(write, last):
    path = write("a.csv", f"name,port,n\nTotal,Ell,1.50\nLee,Ell,2.25\n{last}")
    assert len(read_inputs(path, ["n"], None)) == 3


@pytest.mark.parametrize(("name", "text"), [("a.csv", "n\nKim"), ("a.json", '[{"n": "Kim"}]')])
def test_a_code_fence_is_no_row(write, name, text):
    assert read_inputs(write(name, f"```text\n{text}\n```\n"), ["n"], None) == [{"n": "Kim"}]
