import datetime
import json
import zipfile
from email.message import EmailMessage

import docx
import nbformat.v4 as nb
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from langchain_core.documents import Document

from agentgraphs.errors import InputError
from agentgraphs.tools import corpus, document_search


def hits(path, query, **options):
    """What is found, as pairs of its place in the file and its text."""
    found = document_search(path, **options).invoke(query)
    return [(hit["source"].removeprefix(str(path)), hit["text"]) for hit in found]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('Port,Fee\nSelmora,3\nDravik,"12,5"\n', 3),
        ("Port;Fee\r\nSelmora;3,5\r\nDravik;12,5\r\n", 3),
        ("Port;Fee\nSelmora;3;ask Ann\nDravik;12,5", 3),
        ("sep=;\nPort;Fee\nDravik;12,5", 2),
        ("Fees of 2024\n\nPort\tFee\n\nDravik\t12,5", 5),
        ('Fees;\n;\nPort;Fee\n"Sel\nmora";3\nDravik;12,5', 5),
    ],
)
def test_a_csv_row_has_its_header_and_number(write, text, row):
    assert hits(write("a.csv", text), "dravik") == [(f"#row={row}", "Port: Dravik; Fee: 12,5")]


@pytest.mark.parametrize(
    ("below", "text"),
    [
        ("Boat,Length\nGull,9", "Boat: Gull; Length: 9"),
        ("Boats\n\nBoat,Length\nGull,9", "Boat: Gull; Length: 9"),
        ("Ell,4\nGull,9", "Port: Gull; Fee: 9"),
        ("Ell,free\n\nGull,9", "Port: Gull; Fee: 9"),
    ],
)
def test_a_second_table_on_a_sheet_has_its_own_header(write, below, text):
    assert hits(write("a.csv", f"Port,Fee\nDravik,12\n\n{below}"), "gull")[0][1] == text


def test_a_form_has_no_header(write):
    path = write("a.csv", "Kind:,Tidal\nMaster:,Mara Quill\nBerths:,12")
    assert hits(path, "master") == [("#row=2", "Master: Mara Quill")]


def test_a_long_cell_keeps_its_name_in_every_passage(write):
    found = hits(
        write("a.csv", "Port,Note\nDravik," + "kiln " * 90), "kiln", passage_chars=100, k=9
    )
    assert sum(text.count("kiln") for _, text in found) == 90
    assert all(text.startswith("Note: ") and len(text) <= 100 for _, text in found)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet("Fees")
    for row in (
        ["Tariff"],
        [],
        ["Coast", "Port", "Fee", None, "Since"],
        [None, None, "Net", "Tax"],
        ["North", "Selmora", 3, 0.1, "=C5*2"],
        [None, "Dravik", 0.1 + 0.2, 0.07, datetime.date(2024, 2, 1)],
    ):
        sheet.append(row)
    for cells in ("A1:E1", "C3:D3", "A5:A6"):
        sheet.merge_cells(cells)
    sheet["D6"].number_format = "0%"
    book.create_sheet("Pay").sheet_state = "hidden"
    book["Pay"].append(["Dravik"])
    book.save(path := tmp_path / "a.xlsx")
    text = "Coast: North; Port: Dravik; Fee Net: 0.3; Fee Tax: 7%; Since: 2024-02-01"
    with pytest.warns(UserWarning, match="Fees has formulas with no saved result.*Pay is hidden"):
        assert hits(path, "dravik") == [("#sheet=Fees&row=6", text)]
        assert hits(path, "tariff") == [("#sheet=Fees&row=1", "Tariff")]


@pytest.mark.slow
def test_a_word_files_page_headers_and_footers_are_read_once(tmp_path):
    document = docx.Document()
    document.add_paragraph("The fee is 12.")
    [section] = document.sections
    for header in section.header, section.first_page_header:
        header.paragraphs[0].add_run("SUPER")
        header.paragraphs[0].add_run("SEDED\tin May")
    section.footer.paragraphs[0].text = "Fees exclude tax."
    document.save(path := tmp_path / "a.docx")
    assert hits(path, "superseded") == [("#header", "SUPERSEDED in May")]
    assert hits(path, "tax") == [("#footer", "Fees exclude tax.")]


def test_a_word_file(tmp_path):
    document = docx.Document()
    document.add_heading("Leave", 1)
    document.add_paragraph("Staff get ").add_run("25 days").bold = True
    document.add_heading("Fees", 2)
    table = document.add_table(0, 3)
    for row in [["Tariff", "", ""], ["Coast", "Port", "Fee"], ["North", "Selmora", "3"]] + [
        ["", f"port{n}", str(n)] for n in range(40)
    ]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    table.cell(0, 0).merge(table.cell(0, 2))
    table.cell(2, 0).merge(table.cell(3, 0))
    document.save(path := tmp_path / "a.docx")
    assert hits(path, "staff") == [("#section=Leave", "Staff get 25 days")]
    assert hits(path, "port0") == [("#section=Fees", "Coast: North; Port: port0; Fee: 0")]
    assert hits(path, "port39") == [("#section=Fees", "Port: port39; Fee: 39")]


def test_html_is_read_as_it_is_shown_and_nothing_is_fetched(write, service):
    path = write(
        "a.html",
        f"""<head><style>.kiln {{}}</style><script src="{service.url}">kiln()</script></head>
        <table><tr><td><h1>Kilns</h1><!-- kiln --><p hidden>kiln</p><img src="{service.url}">
        <p>A <a href="/x">kiln</a> &amp; an oven.<h2>Fees</h2>
        <table><tr><th>Port<th>Fee<tr><td rowspan=2>Dravik<td>1<tr><td>2</table></table>""",
    )
    assert hits(path, "oven") == [("#section=Kilns", "A kiln & an oven.")]
    table = "| Port | Fee | | --- | --- | | Dravik | 1 | | Dravik | 2 |"
    assert hits(path, "dravik") == [("#section=Fees", table)]
    assert len(hits(path, "kiln")) == 2
    assert not service.requests


@pytest.mark.parametrize(
    "row",
    [
        '<th scope="row">{}<td>{}',
        "<th>{}:<td>{}",
        "<td><p><b>{}</b></p><td><p>{}</p>",
        "<td>{}<td>{}",
    ],
)
def test_the_first_row_of_keys_and_values_is_no_header(write, row):
    pairs = [("Kind", "Tidal"), *[("Berth", "Open all year")] * 9, ("Master", "Mara Quill")]
    path = write("a.html", "<table>" + "".join("<tr>" + row.format(*pair) for pair in pairs))
    assert hits(path, "master", passage_chars=100)[0][1].endswith("year Master: Mara Quill")
    assert hits(path, "tidal", passage_chars=100)[0][1].startswith("Kind: Tidal Berth")


@pytest.mark.parametrize(
    ("header", "fee"),
    [("<th>Port<th>Fee", "low"), ("<td><b>Port</b><td><b>Fee</b>", "low"), ("<td>Port<td>Fee", 3)],
)
def test_a_header_over_two_columns_labels_them(write, header, fee):
    rows = "".join(f"<tr><td>port{n}<td>{fee}" for n in range(60))
    path = write("a.html", f"<table><tr>{header}{rows}")
    assert hits(path, "port50") == [("", f"Port: port50; Fee: {fee}")]


def word_file(path, xml):
    """A Word file that says `The fee is ... crowns.`, with the XML in the gap."""
    document = docx.Document()
    paragraph = document.add_paragraph("The fee is ")
    paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'm')}>{xml}</w:p>"))
    paragraph.add_run(" crowns.")
    document.save(path)
    return path


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_linear_equation_and_a_field_are_read(write, tmp_path):
    equation = "<m:oMath><m:r><m:t>12n</m:t></m:r><m:r><m:t>+5</m:t></m:r></m:oMath>"
    for path in (
        word_file(tmp_path / "a.docx", equation),
        word_file(tmp_path / "b.docx", f"<m:oMathPara>{equation}</m:oMathPara>"),
        word_file(tmp_path / "c.docx", "<w:fldSimple><w:r><w:t>12n+5</w:t></w:r></w:fldSimple>"),
        write("a.html", "The fee is <math><mn>12</mn><mi>n</mi><mo>+</mo><mn>5</math> crowns."),
        write("b.html", 'The fee is <math alttext="12n+5"><mstyle>?</mstyle></math> crowns.'),
    ):
        assert hits(path, "fee") == [("", "The fee is 12n+5 crowns.")]


@pytest.mark.slow
def test_a_fraction_is_named_as_left_out_and_not_run_together(write, tmp_path):
    half = "<m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den>"
    for path in (
        word_file(tmp_path / "a.docx", f"<m:oMath><m:f>{half}</m:f></m:oMath>"),
        write("a.html", "The fee is <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> crowns."),
    ):
        with pytest.warns(UserWarning, match=f"{path.name} has equations"):
            assert hits(path, "fee") == [("", "The fee is [equation left out] crowns.")]


def test_a_word_in_colour_is_found(write):
    path = write("log.txt", "\x1b[32mMooring\x1b[0m costs 12 crowns.")
    assert hits(path, "mooring") == [(":1", "Mooring costs 12 crowns.")]


def test_a_superscript_does_not_join_its_number(write):
    path = write("a.html", "<p>The dose is 10<sup>3</sup> mg.")
    assert hits(path, "dose") == [("", "The dose is 10^3^ mg.")]


@pytest.mark.parametrize("name", ["a.md", "a.mdx"])
def test_a_long_markdown_table_keeps_its_header_and_lines(write, name):
    rows = "".join(f"| port{n} | Low. A\\|B |\n" for n in range(60))
    path = write(name, f"# Fees\nBefore.\n\n| Port | Fee |\n|:--|--:|\n{rows}\nAfterwards.")
    assert hits(path, "port50") == [(":56", "Port: port50; Fee: Low. A|B")]
    assert hits(path, "afterwards") == [(":67", "Afterwards.")]


def test_json_is_cited_by_pointer(write):
    path = write("a.json", '{"year": 2024, "a/b": [{"port": "Ell"}, {"port": "Ås", "fee": 1.10}]}')
    assert hits(path, "Ås") == [("#/a~1b/1", "port: Ås; fee: 1.10")]
    assert hits(path, "2024") == [("", "year: 2024")]


def test_a_notebook_is_cited_by_cell_and_has_no_base64(write):
    picture = nb.new_output("display_data", {"image/png": "iVBORw0KGgo", "text/plain": "<Figure>"})
    cells = [
        nb.new_markdown_cell("# Tides\nA chart ![](data:image/png;base64,iVBORw0KGgo=)"),
        nb.new_code_cell("plot()", outputs=[nb.new_output("stream", text="noon\n"), picture]),
    ]
    path = write("a.ipynb", json.dumps(nb.new_notebook(cells=cells)))
    assert sorted(hits(path, "tides")) == [
        ("#cell=1", "A chart ![]()"),
        ("#cell=2", "plot() noon <Figure>"),
    ]


def test_documents_are_searched_beside_paths(write):
    path = write("a.txt", "kiln")
    documents = [
        Document("kiln", metadata={"source": "b.pdf", "page": 0, "total_pages": 2, "title": "B"}),
        Document("kiln", metadata={"source": "docs/c.pdf", "page": 4}),
        Document("kiln"),
    ]
    found = document_search(iter([path, *documents]), k=9).invoke("kiln")
    assert {hit["source"]: hit["title"] for hit in found} == {
        f"{path}:1": "a",
        "b.pdf#page=1": "B",
        "docs/c.pdf#page=4": "c",
        "document 3": "document 3",
    }
    with pytest.raises(InputError, match="document 1 has no text"):
        document_search(Document(" "))
    with pytest.raises(InputError, match="is not fetched"):
        document_search("https://a.test/b.html")


def test_every_file_that_is_left_out_is_named(write, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_OTHER_MEGABYTES", 0.001)
    for name in ["a.png", ".b.md", "node_modules/c/d.json", "credentials.json", "old/e.json"]:
        write(name, '"kiln"')
    write("big.csv", "kiln\n" * 300)
    good = write("good.md", "kiln")
    with pytest.warns(UserWarning) as warned:
        assert hits(tmp_path, "kiln", exclude="old") == [(f"/{good.name}:1", "kiln")]
    said = " ".join(str(warning.message) for warning in warned)
    for cause in ["a.png is not of", ".b.md is hidden", "node_modules holds", "big.csv is over"]:
        assert cause in said
    assert "credentials.json may hold secrets" in said
    assert "e.json" not in said


@pytest.mark.parametrize("name", ["passwords.txt", "openai_key.txt", "mcp.json", "config.json"])
def test_a_file_named_like_a_secret_is_read_only_if_it_is_named(write, tmp_path, name):
    secret = write(name, '"kiln"')
    for prose in ("turkey.txt", "password-policy.txt", "secrets.md"):
        write(prose, "kiln")
    with pytest.warns(UserWarning, match=f"{name} may hold secrets"):
        assert len(hits(tmp_path, "kiln", k=9)) == 3
    assert hits(secret, "kiln")


def test_tables_never_crowd_out_text(write, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_PASSAGES", 2)
    write("a.csv", "Oven\nkiln\nkiln")
    write("b.txt", "kiln")
    with pytest.warns(UserWarning, match="a.csv would pass the limit"):
        assert hits(tmp_path, "kiln") == [("/b.txt:1", "kiln")]


@pytest.mark.parametrize(
    ("style", "shown"),
    [
        ('"£"#,##0', "£450"),
        ("#,##0 [$€-407]", "€450"),
        ("[$CHF] 0.00", "CHF 450"),
        ('_("R$"* #,##0_)', "R$450"),
        ("#,##0 _€", "450"),
        ("[$-409]0", "450"),
    ],
)
def test_a_cell_keeps_its_currency(tmp_path, style, shown):
    book = openpyxl.Workbook()
    book.active.append(["Item", "Cost"])
    book.active.append(["Racking", 450])
    book.active["A2"].number_format = book.active["B2"].number_format = style
    book.save(tmp_path / "a.xlsx")
    assert hits(tmp_path / "a.xlsx", "racking")[0][1] == f"Item: Racking; Cost: {shown}"


def test_chapters_are_titled_with_their_document_and_its_lock_is_passed_over(tmp_path, recwarn):
    minutes = docx.Document()
    for heading in ["Present", "Budget"]:
        minutes.add_heading(heading, 1)
        minutes.add_paragraph("Agreed.")
    minutes.save(tmp_path / "Minutes.docx")
    (tmp_path / "~$nutes.docx").write_bytes(b"Ada")
    assert document_search(tmp_path).invoke("budget")[0]["title"] == "Minutes > Budget"
    assert not [warning for warning in recwarn if "Left out" in str(warning.message)]


def test_slides_are_numbered_as_they_are_shown(tmp_path):
    def row(*cells):
        return "<tr>" + "".join(f"<tc><p><t>{cell}</t></p></tc>" for cell in cells) + "</tr>"

    slides = {
        "c": '<sld show="0"><p><t>Old fees</t></p></sld>',
        "b": "<sld><p><t>Fe</t><t>es</t><br/><t>rise</t></p><p><t>In May</t></p></sld>",
        "a": f"<sld><tbl>{row('Port', 'Fee')}{row('Dravik', 12)}</tbl></sld>",
    }
    with zipfile.ZipFile(path := tmp_path / "a.pptx", "w") as parts:
        listed = "".join(f'<sldId id="256" r:id="{name}"/>' for name in slides)
        parts.writestr("ppt/presentation.xml", f'<a xmlns:r="r"><sldIdLst>{listed}</sldIdLst></a>')
        links = "".join(f'<link Id="{name}" Target="slides/{name}.xml"/>' for name in slides)
        parts.writestr("ppt/_rels/presentation.xml.rels", f"<links>{links}</links>")
        for name, slide in slides.items():
            parts.writestr(f"ppt/slides/{name}.xml", slide)
    with pytest.warns(UserWarning, match="slide=1 is hidden"):
        found = sorted(hits(path, "fees"))
    assert found == [("#slide=2", "Fees rise | In May"), ("#slide=3", "Port: Dravik; Fee: 12")]


@pytest.mark.parametrize(("kind", "body"), [("plain", "It is £12."), ("html", "<p>It is £12.</p>")])
def test_an_email_is_titled_with_its_subject_sender_and_date(tmp_path, kind, body):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Café fee", "ada@example.org"
    mail["Date"] = date = "Tue, 19 May 2026 09:12:00 +0100"
    mail.set_content(body, subtype=kind, charset="cp1252", cte="base64")
    mail.add_attachment("Not the body.", filename="fees.txt")
    (path := tmp_path / "a.eml").write_bytes(bytes(mail))
    with pytest.warns(UserWarning, match=r"attachment fees\.txt"):
        found = document_search(path).invoke("fee")
    title = f"Café fee, ada@example.org, {date}"
    assert found == [{"title": title, "source": str(path), "text": "It is £12."}]
