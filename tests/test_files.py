import pytest

from agentgraphs.errors import InputError
from agentgraphs.files import read_text

pytestmark = pytest.mark.filterwarnings("ignore:.*does not say its encoding")

TEXT = "The café in Málaga charges €5 for a “small” crème brûlée.\nIt opens at nine.\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_reads_text_however_it_was_saved(write, encoding, newline):
    assert read_text(write("a.txt", TEXT.replace("\n", newline).encode(encoding))) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text",
    [
        *["", "é", "The fee is €5.", "£5", "25°C", "½", "दिल", "ไทย", "서울", "a+AGE-b", "~{ab~}"],
        *[
            "n\n1\n2\n3\n",
            "# coding: cp1252\nZoë",
            '<meta charset="cp1252">é',
            "┌─┬─┐ ✓✓ §¶ 東京 🙂",
        ],
    ],
)
def test_unicode_is_never_mistaken(write, text, encoding):
    assert read_text(write("a.txt", text.encode(encoding))) == text


@pytest.mark.parametrize("text", ["n;m\n249;€5\n", "n;m\n189;Café\n", "£5"])
def test_a_short_table_from_excel_is_read(write, text):
    assert read_text(write("a.csv", text.encode("cp1252"))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(write, encoding):
    text = "Plain words.\n" * 30_000 + "The café charges €5.\n"
    assert read_text(write("a.txt", text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zażółć gęślą jaźń", "cp1250"),
        ("Столица России", "cp1251"),
        ("中国的首都是北京", "gbk"),
        ("東京は日本の首都です", "cp932"),
        ("\x1b[32mMooring\x1b[0m costs 12 crowns.", "utf-8"),
    ],
)
def test_other_code_pages_and_colour_codes_are_read(write, text, encoding):
    assert read_text(write("a.txt", text.encode(encoding))) == text


def test_only_a_doubtful_encoding_is_named_in_a_warning(write, recwarn):
    for content in (b"", b"Plain", "Café".encode(), "Café".encode("utf-16"), TEXT.encode("cp1252")):
        read_text(write("a.txt", content))
    assert not recwarn
    with pytest.warns(UserWarning, match=r"a\.txt .* may be Windows-1250"):
        read_text(write("a.txt", "Łukasz Wiśniewski, Małgorzata Żak".encode("cp1250")))


def test_names_a_file_that_is_missing_or_not_text(write, tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt cannot be read"):
        read_text(tmp_path / "gone.txt")
    with pytest.raises(InputError, match=r"a\.txt is not text"):
        read_text(write("a.txt", bytes(range(256)) * 3))


@pytest.mark.parametrize("names", ["Peña Núñez Muñoz Ibáñez", "Müller Köhler", "Zoë Søren Åsa"])
@pytest.mark.parametrize("rows", [1, 10])
def test_names_that_feed_tools_are_read_rightly_or_refused(write, names, rows):
    text = "name,amount\n" + "".join(f"{name},5\n" for name in names.split()) * rows
    try:
        assert read_text(write("names.csv", text.encode("cp1252")), feeds_tools=True) == text
    except InputError as error:
        assert "Save it as UTF-8" in str(error) and "Müller" not in names


def test_a_table_from_a_mac_is_not_taken_for_one_from_windows(write):
    path = write("a.csv", "country,total\nTürkiye,5\nGermany,7\n".encode("mac_roman"))
    assert "Türkiye" in read_text(path)
    with pytest.raises(InputError, match=r"may be Mac.*Save it as UTF-8"):
        read_text(path, feeds_tools=True)
