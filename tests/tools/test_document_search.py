import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from agentgraphs.errors import ConfigError, InputError, ToolError
from agentgraphs.tools import corpus, document_search

SCAN = b"BI /W 1 /H 1 /BPC 8 /CS /G ID \x00 EI"


def pdf(*pages, password=None):
    """A PDF whose pages are each a line of text, or raw drawing commands."""

    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer = PdfWriter()
    for content in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        stream = ContentStream(None, writer)
        stream.set_data(content if content is SCAN else f"BT /F1 9 Tf ({content}) Tj ET".encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def found(paths, query, key="text", **options):
    return [result[key] for result in document_search(paths, **options).invoke(query)]


def test_a_pdf_that_is_only_locked_against_editing_is_read(write):
    assert found(write("a.pdf", pdf("kiln", password="")), "kiln") == ["kiln"]


def test_searches_every_kind_of_file_in_a_folder(write, tmp_path):
    text = write("ferry.TXT", "\n\nThe ferry\nleaves at noon.")
    notes = write("deep/er/a.md", "# Harbour\n\nIntro.\n\n## Fees ##\n\nMooring costs 12 crowns.")
    rows = write("b.jsonl", '\n{"title": "Dravik", "text": "A town of weavers."}\n')
    report = write("report.PDF", pdf("Cover", "Herring stocks fell."))
    search = document_search(str(tmp_path))

    def only(title, source, text):
        return [{"title": title, "source": source, "text": text}]

    assert search.invoke("noon") == only("ferry", f"{text}:3", "The ferry leaves at noon.")
    assert search.invoke("fee") == only("Harbour > Fees", f"{notes}:7", "Mooring costs 12 crowns.")
    assert search.invoke("weaver") == only("Dravik", f"{rows}:2", "A town of weavers.")
    assert search.invoke("herring") == only("report", f"{report}#page=2", "Herring stocks fell.")
    assert search.invoke("What is a zeppelin?") == []


def test_a_long_file_is_cut_between_sentences_and_keeps_its_lines(write):
    sentences = [f"Crate {n} holds item{n} and little else." for n in range(1, 201)]
    path = write("crates.txt", "\n".join(sentences))
    results = document_search(path, k=200).invoke("crate")
    assert sum(result["text"].count("Crate") for result in results) == 200
    for result in results:
        line = int(result["source"].rpartition(":")[2])
        assert result["text"].startswith(sentences[line - 1])
        assert len(result["text"]) <= 600


def test_text_without_spaces_is_cut_too(write):
    [text] = found(write("a.txt", "山" * 2000 + "首都" + "川" * 2000), "首都")
    assert "首都" in text
    assert len(text) <= 600


def test_markdown_keeps_code_comments_and_lone_headings(write):
    path = write("a.md", "## Setup\n```sh\n# install it\n```\n## Buy milk\n## C#\nA language.")
    assert found(path, "install", "title") == ["a > Setup"]
    assert found(path, "milk") == ["Buy milk"]
    assert found(path, "language", "title") == ["a > C#"]


def test_a_title_outranks_a_mention(write):
    rows = [{"title": "Selmora", "text": "Near Dravik."}, {"title": "Dravik", "text": "A port."}]
    path = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert found(path, "Dravik", "title") == ["Dravik", "Selmora"]


@pytest.mark.parametrize(
    ("row", "title", "text"),
    [
        ({"Name": "Dravik", "Body": "Has a kiln.", "id": 4}, "Dravik", "Has a kiln."),
        ({"title": None, "content": ["One.", "A kiln."]}, "rows", "One. A kiln."),
        ({"title": "Oven", "kind": "kiln", "heat": 900}, "Oven", "kind: kiln; heat: 900"),
        ({"title": "Kiln", "text": ""}, "Kiln", "Kiln"),
        ({"text": "A\N{LINE SEPARATOR}kiln."}, "rows", "A kiln."),
        ("A kiln.", "rows", "A kiln."),
    ],
)
def test_json_lines_of_other_shapes(write, row, title, text):
    path = write("rows.jsonl", json.dumps(row, ensure_ascii=False))
    assert (found(path, "kiln", "title"), found(path, "kiln")) == ([title], [text])


def test_half_an_emoji_is_replaced(write):
    assert found(write("a.jsonl", r'{"text": "kiln \ud83d"}'), "kiln") == ["kiln ?"]


def test_hidden_files_are_passed_over_unless_named(write, tmp_path):
    write("a.txt", "kiln one")
    write(".git/b.txt", "kiln two")
    hidden = write(".c.txt", "kiln three")
    with pytest.warns(UserWarning, match=r"\.c\.txt is hidden"):
        assert found(tmp_path, "kiln") == ["kiln one"]
    assert found([tmp_path, hidden], "kiln") == ["kiln one", "kiln three"]


def test_files_are_read_once(write, tmp_path):
    path = write("a.txt", "kiln")
    search = document_search([tmp_path, path])
    path.unlink()
    search.invoke("kiln")[0]["text"] = "changed by a caller"
    assert [result["text"] for result in search.invoke("kiln")] == ["kiln"]


UNREADABLE = {
    "cut.pdf": (pdf("Text")[:200], "cut.pdf is not a readable PDF"),
    "scan.pdf": (pdf(SCAN), "scan.pdf#page=1 is a scan"),
    "locked.pdf": (pdf("Text", password="secret"), "locked.pdf needs a password"),
    "binary.txt": (bytes(range(256)), "binary.txt is not text"),
    "empty.md": ("", "empty.md has no text"),
    "bad.jsonl": ("{\n{\n{", r"bad.jsonl:1 is not valid JSON.*2 more"),
    "letter.doc": (b"PK", "letter.doc is not of a readable kind"),
    "cut.docx": (b"PK", "cut.docx is not a readable Word file"),
    "cut.xlsx": (b"PK", "cut.xlsx is not a readable Excel file"),
    "cut.json": ("[1,", "cut.json is not a readable JSON file.*line 1"),
    "cut.ipynb": ("{}", "cut.ipynb is not a readable notebook"),
    "open.csv": (b"a,b\n1,\x222\n3,4", "open.csv is not a readable table"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_named(write, tmp_path, name):
    content, cause = UNREADABLE[name]
    path = write(name, content)
    with pytest.raises(InputError, match=cause):
        document_search(tmp_path)
    good = write("good.txt", "kiln")
    with pytest.raises(InputError, match=cause):
        document_search([good, path])
    with pytest.warns(UserWarning, match=cause):
        assert found(tmp_path, "kiln") == ["kiln"]


def test_the_rest_of_a_partly_readable_file_is_kept(write):
    with pytest.warns(UserWarning, match="page=1 is a scan"):
        assert found(write("a.pdf", pdf(SCAN, "kiln")), "kiln") == ["kiln"]
    with pytest.warns(UserWarning, match="jsonl:2 is not valid"):
        assert found(write("a.jsonl", '{"text": "kiln"}\n{"te'), "kiln") == ["kiln"]


def test_bad_arguments_name_their_cause(write, tmp_path):
    with pytest.raises(InputError, match="gone does not exist"):
        document_search(tmp_path / "gone")
    with pytest.raises(InputError, match=r"no readable documents.*\.pdf"):
        document_search(tmp_path)
    for nothing in ([], ""):
        with pytest.raises(InputError, match="needs the path"):
            document_search(nothing)
    with pytest.raises(ConfigError, match="k must be"):
        document_search(tmp_path, k=0)
    with pytest.raises(ToolError, match="query is empty"):
        found(write("a.txt", "kiln"), " ")


@pytest.mark.parametrize(
    "limit", ["MAX_FILES", "MAX_TEXT_MEGABYTES", "MAX_PDF_MEGABYTES", "MAX_PASSAGES"]
)
def test_too_much_is_refused(write, tmp_path, monkeypatch, limit):
    write("a.txt", "kiln")
    write("b.pdf", pdf("kiln"))
    monkeypatch.setattr(corpus, limit, 0)
    with pytest.raises(InputError, match="exceed the limit of 0"):
        document_search(tmp_path)


def test_threads_share_one_tool(write):
    search = document_search(write("a.jsonl", "".join(f'"crate {n}"\n' for n in range(200))), k=1)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(search.invoke, [f"crates {n}" for n in range(200)])
    assert [result["text"] for [result] in results] == [f"crate {n}" for n in range(200)]
