"""A workbook of one sheet. Its XML is written here, as the libraries take several times as long."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal

from agentgraphs.errors import InputError
from agentgraphs.tables.workbook import APPLICATION, EXACT_DIGITS

Value = str | int | Decimal | None

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_TOO_LONG = 10**EXACT_DIGITS
_DAY_ZERO = datetime.datetime(1899, 12, 30)
# Excel's calendar is wrong before March 1900.
_ISO_DATE = re.compile(
    r"(?!1900)(?:19|2\d)\d\d-\d\d-\d\d(?: (?!00:00:00)\d\d:\d\d:\d\d)?", re.ASCII
)
# XML cannot hold control characters, so Excel spells them as `_x0007_`.
_UNSAFE = re.compile(r"[&<>\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}

# A cell's style is an index into this list. The bold style of the header comes after them.
_FORMATS = [
    "General",
    "@",
    "yyyy-mm-dd",
    "yyyy-mm-dd hh:mm:ss",
    "0",
    "0.0",
    "0.00",
    "0.000",
    "0.0000",
]
_TEXT, _DATE, _MOMENT, _WHOLE, _HEADER = 1, 2, 3, 4, len(_FORMATS)

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINK = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument"


def workbook_bytes(name: str, table: list[Sequence[Value]]) -> bytes:
    if len(table) > _MAX_ROWS or len(table[0]) > _MAX_COLUMNS:
        raise InputError(
            f"{name} would have more than the {_MAX_ROWS:,} rows or {_MAX_COLUMNS:,} columns "
            "that Excel holds. Write a .csv file."
        )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        # A part that is opened by its name gets a fixed date, so the bytes never vary.
        for path, pieces in (_fixed_parts() | {"xl/sheet.xml": _sheet(name, table)}).items():
            with io.TextIOWrapper(archive.open(path, "w"), "utf-8", newline="") as part:
                part.write('<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n')
                part.writelines([pieces] if isinstance(pieces, str) else pieces)
    return file.getvalue()


def _sheet(name: str, table: list[Sequence[Value]]) -> Iterator[str]:
    from openpyxl.utils import get_column_letter

    letters = [get_column_letter(index + 1) for index in range(len(table[0]))]
    yield (
        f'<worksheet {_MAIN}><dimension ref="A1:{letters[-1] if letters else "A"}{len(table)}"/>'
        '<sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        "</sheetView></sheetViews>"
    )
    if letters:  # In a column that is too narrow, Excel shows a number as ####.
        yield "<cols>"
        for n, cells in enumerate(zip(*table[:1000], strict=True), start=1):
            width = min(60, max(8, *(len(str(cell)) for cell in cells)) + 3)
            yield f'<col min="{n}" max="{n}" width="{width}" customWidth="1"/>'
        yield "</cols>"
    yield "<sheetData>"
    for number, row in enumerate(table, start=1):
        at, spell = str(number), _cell if number > 1 else _header_cell
        try:
            written = [
                f'<c r="{letter}{at}" {spell(cell)}</c>'
                for letter, cell in zip(letters, row, strict=True)
                if cell is not None and cell != ""
            ]
        except InputError as error:
            raise InputError(f"{name}, row {number} has {error}") from None
        yield f'<row r="{at}">{"".join(written)}</row>'
    yield "</sheetData></worksheet>"


def _header_cell(cell: Value) -> str:
    return _text(str(cell), _HEADER)


def _cell(cell: Value) -> str:
    """The attributes and the content of a cell's element."""
    if isinstance(cell, str) or cell is None:
        text = cell or ""
        if _ISO_DATE.fullmatch(text):
            with suppress(ValueError):
                days = (datetime.datetime.fromisoformat(text) - _DAY_ZERO).total_seconds() / 86_400
                return f's="{_MOMENT if " " in text else _DATE}"><v>{days!r}</v>'
        return _text(text, _TEXT)
    if isinstance(cell, bool):
        return f't="b"><v>{cell:d}</v>'
    digits = str(cell) if isinstance(cell, int) else f"{cell:f}"
    if not -_TOO_LONG < cell < _TOO_LONG:  # As a number, it would lose its last digits.
        return _text(digits, _TEXT)
    style = _WHOLE + len(digits.partition(".")[2])
    return f's="{style if style < _HEADER else 0}"><v>{digits}</v>'


def _text(text: str, style: int) -> str:
    if len(text) > _MAX_CHARACTERS:
        raise InputError(
            f"more than the {_MAX_CHARACTERS:,} characters that Excel holds in a cell."
        )
    if _UNSAFE.search(text):
        text = _UNSAFE.sub(lambda c: _ENTITIES.get(c[0]) or f"_x{ord(c[0]):04X}_", text)
    space = "" if text == text.strip() and "\n" not in text else ' xml:space="preserve"'
    return f's="{style}" t="inlineStr"><is><t{space}>{text}</t></is>'


def _fixed_parts() -> dict[str, str | Iterator[str]]:
    def links(*targets: tuple[str, str]) -> str:
        items = (f'<Relationship Id="{k}" Type="{_LINK}/{k}" Target="{t}"/>' for k, t in targets)
        namespace = f"{_SCHEMAS}/package/2006/relationships"
        return f'<Relationships xmlns="{namespace}">{"".join(items)}</Relationships>'

    def style(number_format: int, font: int) -> str:
        return (
            f'<xf numFmtId="{number_format}" fontId="{font}" fillId="0" borderId="0" xfId="0" '
            'applyNumberFormat="1" applyFont="1"/>'
        )

    types = {
        "xl/workbook": "spreadsheetml.sheet.main",
        "xl/sheet": "spreadsheetml.worksheet",
        "xl/styles": "spreadsheetml.styles",
        "docProps/app": "extended-properties",
    }
    custom = dict(enumerate(_FORMATS[1:], start=164))  # Lower ids are Excel's own formats.
    font = '<sz val="11"/><name val="Calibri"/>'
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Default Extension="xml" ContentType="application/xml"/>'
            + "".join(
                f'<Override PartName="/{path}.xml" ContentType="{_TYPE}.{kind}+xml"/>'
                for path, kind in types.items()
            )
            + "</Types>"
        ),
        "_rels/.rels": links(
            ("officeDocument", "xl/workbook.xml"), ("extended-properties", "docProps/app.xml")
        ),
        "docProps/app.xml": (
            f'<Properties xmlns="{_SCHEMAS}/officeDocument/2006/extended-properties">'
            f"<Application>{APPLICATION}</Application></Properties>"
        ),
        "xl/_rels/workbook.xml.rels": links(("worksheet", "sheet.xml"), ("styles", "styles.xml")),
        "xl/workbook.xml": (
            f'<workbook {_MAIN} xmlns:r="{_LINK}"><bookViews><workbookView/></bookViews>'
            '<sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>'
        ),
        "xl/styles.xml": (
            f"<styleSheet {_MAIN}><numFmts>"
            + "".join(f'<numFmt numFmtId="{n}" formatCode="{code}"/>' for n, code in custom.items())
            + f"</numFmts><fonts><font>{font}</font><font><b/>{font}</font></fonts><fills>"
            '<fill><patternFill patternType="none"/></fill>'
            '<fill><patternFill patternType="gray125"/></fill></fills>'
            "<borders><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
            '<cellStyleXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
            f"<cellXfs>{''.join(style(n, 0) for n in [0, *custom])}{style(164, 1)}</cellXfs>"
            '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
            "</styleSheet>"
        ),
    }
