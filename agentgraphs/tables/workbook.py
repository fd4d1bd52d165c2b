"""The cells of an Excel workbook, as they were typed.

The XML is read here because openpyxl takes several times as long, and the faster libraries do not
give a cell's format, which is where Excel keeps the zeros of `007`.
"""

import datetime
import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

from agentgraphs.errors import InputError
from agentgraphs.tables.grid import Grid, StoredNumber, check_size

APPLICATION = "agentgraphs"
"""The name by which a workbook says that we wrote it."""
EXACT_DIGITS = 15
"""How many digits of a number Excel keeps."""

_MAX_UNPACKED_BYTES = 1_000_000_000
# Real workbooks unpack to at most about 30 times their size.
_MAX_EXPANSION = 200
_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
_PERCENT = re.compile(r"[0#] ?%")


def cell_text(value: Any, style: str) -> str:
    """A cell's value as it was typed. Excel keeps `007` and `15%` as numbers with a format."""
    if value is None:
        return ""
    if type(value) not in (int, float):
        is_moment = isinstance(value, datetime.datetime)
        return str(value).removesuffix(" 00:00:00") if is_moment else str(value)
    if "%" in style and _PERCENT.search(style):
        return StoredNumber(f"{value * 100:.13g}%")
    if isinstance(value, float) and abs(value) >= 10**EXACT_DIGITS:
        return f"{value:.14E}"
    if value == int(value):
        return str(int(value)).zfill(0 if style.strip("0") else len(style))
    return StoredNumber(f"{value:.15g}")


class Workbook:
    def __init__(self, source: str, content: bytes) -> None:
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

        self._source = source
        with self._reading():
            self._archive = _open_archive(source, content)
            package = self._links("")
            main = next(path for kind, path in package.values() if kind == "officeDocument")
            book, links = self._part(main), self._links(main)
            parts = dict([*package.values(), *links.values()])

            self.sheets: dict[str, str] = {}
            """The path of each sheet's XML, by its title."""
            self.visible: list[str] = []
            for sheet in book.iterfind("{*}sheets/*"):
                kind, path = links[next(v for k, v in sheet.items() if k.endswith("}id"))]
                if kind == "worksheet":
                    self.sheets[sheet.attrib["name"]] = path
                    if sheet.get("state", "visible") == "visible":
                        self.visible.append(sheet.attrib["name"])

            self._epoch = MAC_EPOCH if _is_set(book, "workbookPr", "date1904") else WINDOWS_EPOCH
            self._awaits_calculation = _is_set(book, "calcPr", "fullCalcOnLoad")
            writer = self._part(parts.get("extended-properties")).findtext("{*}Application")
            self._is_ours = writer == APPLICATION
            formats = _formats(self._part(parts.get("styles")))
            readers = {style: self._reader_of(style) for style in set(formats)}
            self._styles = {str(index): readers[style] for index, style in enumerate(formats)}
            path = parts.get("sharedStrings", "")
            self._strings = [self._text(item) for item in self._stream(path, "*")] if path else []

    def grid(self, title: str) -> Grid:
        from openpyxl.utils import range_boundaries

        grid, rest = Grid(f"{self._source}, sheet {title!r}"), Element("rest")
        number = width = 0
        text_columns: set[int] = set()
        formulas: dict[int, set[str]] = {}
        with self._reading():
            for row in self._stream(self.sheets[title], "*/{*}sheetData", rest):
                number = int(row.get("r") or number + 1)
                cells = self._cells(row, number, formulas, text_columns)
                if "".join(cells).strip():
                    grid.rows[number] = tuple(cells)
                    width = max(width, len(cells))
                    check_size(grid.source, len(grid.rows) * width)
            for merged in rest.iterfind("*/{*}mergeCells/*"):
                left, top, _, bottom = range_boundaries(merged.attrib["ref"])
                if left and top and bottom and top < bottom:
                    grid.merged.append((left - 1, top, bottom))
        # Some libraries store 0 for every formula, and ask the spreadsheet to calculate them.
        are_placeholders = self._awaits_calculation and set().union(*formulas.values()) <= {"", "0"}
        grid.uncomputed = {n for n, values in formulas.items() if are_placeholders or "" in values}
        grid.text_columns = text_columns if self._is_ours else None
        for number, short in grid.rows.items():
            if len(short) < width:
                grid.rows[number] = (*short, *[""] * (width - len(short)))
        return grid

    def _cells(
        self, row: Element, number: int, formulas: dict[int, set[str]], text_columns: set[int]
    ) -> list[str]:
        """A row's cells up to the last filled one. It adds to `formulas` and `text_columns`."""
        namespace = row.tag.removesuffix("row")
        value_tag, formula_tag, text_tag = namespace + "v", namespace + "f", namespace + "is"
        cells: list[str] = []
        column = -1
        for cell in row:
            column = _COLUMNS[at.rstrip("0123456789")] if (at := cell.get("r")) else column + 1
            kind, text, has_formula = cell.get("t", "n"), "", False
            for part in cell:
                if part.tag == value_tag:
                    text = part.text or ""
                elif part.tag == text_tag:
                    text = self._text(part)
                elif part.tag == formula_tag:
                    has_formula = True
            # A formula whose result is empty text has the kind "str", and no value either.
            if has_formula and (text or kind != "str"):
                formulas.setdefault(number, set()).add(text)
            if not text:
                continue
            if kind == "n":
                text = self._styles[cell.get("s", "0")](text)
            elif kind == "inlineStr":
                if number > 1:
                    text_columns.add(column)
            elif kind == "s":
                text = self._strings[int(text)]
            elif kind == "b":
                text = str(text in ("1", "true"))
            elif kind == "d":
                text = text.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
            if column != len(cells):
                if column < len(cells):
                    raise ValueError(f"the cells of row {number} are out of order")
                cells += [""] * (column - len(cells))
            cells.append(text)
        return cells

    def _text(self, item: Element) -> str:
        if len(item) == 1 and not len(item[0]):
            text = item[0].text or ""
        else:  # The text is in runs of different fonts, and may have a guide to its pronunciation.
            runs = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
            text = "".join(run.text or "" for run in runs)
        if "_x" in text:
            text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)
        return text

    def _reader_of(self, style: str) -> Callable[[str], str]:
        """The function that turns a stored number of this format into text."""
        from openpyxl.styles.numbers import is_date_format, is_timedelta_format
        from openpyxl.utils.datetime import from_excel

        is_duration = is_timedelta_format(style)
        is_plain = not _PERCENT.search(style) and (style == "0" or style.strip("0"))

        @cache
        def date(stored: str) -> str:
            try:
                return cell_text(from_excel(float(stored), self._epoch, is_duration), "")
            except (OverflowError, ValueError):
                return "#VALUE!"

        def number(stored: str) -> str:
            if stored.isdecimal():
                return stored if is_plain else cell_text(int(stored), style)
            return cell_text(float(stored), style)

        return date if is_date_format(style) else number

    def _stream(self, path: str, parent: str, top: Element | None = None) -> Iterator[Element]:
        """The children of `parent`, each dropped once it is read. The rest goes into `top`."""
        builder = TreeBuilder()
        document = builder.start("document", {})
        parser = XMLParser(target=builder)
        with self._archive.open(path) as file:
            while chunk := file.read(16_384):
                parser.feed(chunk)
                if (found := document.find(parent)) is not None:
                    yield from found[:-1]  # The last one may not be complete yet.
                    del found[:-1]
        parser.close()
        yield from document.iterfind(f"{parent}/*")
        if top is not None:
            top.extend(document)

    def _part(self, path: str | None) -> Element:
        return fromstring(self._archive.read(path)) if path else Element("missing")

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this part refers to, by the link's id."""
        folder, name = posixpath.split(path)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._part(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Damaged files raise errors of every kind.
            raise InputError(
                f"{self._source} is not a readable Excel file: it is damaged, has a password, "
                "or is of another kind. Save it again as .xlsx or as CSV."
            ) from error


class _Columns(dict[str, int]):
    """The index of a column by its letters."""

    def __missing__(self, letters: str) -> int:
        from openpyxl.utils import column_index_from_string

        return self.setdefault(letters, column_index_from_string(letters) - 1)


_COLUMNS = _Columns()


def _open_archive(source: str, content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    # zipfile reads no more of a part than the size that the archive declares for it.
    size = sum(part.file_size for part in archive.infolist())
    if size > min(_MAX_UNPACKED_BYTES, max(10_000_000, _MAX_EXPANSION * len(content))):
        raise InputError(
            f"{source} unpacks to {size:,} bytes. The limit is {_MAX_EXPANSION} times the size of "
            f"the file, and at most {_MAX_UNPACKED_BYTES:,} bytes. Save it as CSV, or split it."
        )
    return archive


def _formats(styles: Element) -> list[str]:
    """The number format of each of the workbook's styles."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    # These built-in formats are the dates of East Asian versions of Excel.
    codes = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd") | BUILTIN_FORMATS
    for custom in styles.iterfind("{*}numFmts/*"):
        codes[int(custom.attrib["numFmtId"])] = custom.attrib["formatCode"]
    ids = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/*")]
    return [codes.get(number, "General") for number in ids or [0]]


def _is_set(book: Element, tag: str, flag: str) -> bool:
    return any(found.get(flag) in ("1", "true") for found in book.iterfind(f"{{*}}{tag}"))
