"""One reader for each kind of document.

A reader yields passages. It adds to the file's `gaps` the parts that it had to leave out, and
raises `InputError` if it can read nothing.
"""

from collections.abc import Callable, Iterator

from agentgraphs.patterns.shared.passages import Passage
from agentgraphs.tools.formats import office, pages, records, tables, text
from agentgraphs.tools.formats.file import File

Reader = Callable[[File], Iterator[Passage]]

MAIN_READERS: dict[str, Reader] = {
    ".txt": text.read_plain,
    ".text": text.read_plain,
    ".rst": text.read_plain,
    ".md": text.read_markdown,
    ".markdown": text.read_markdown,
    ".jsonl": records.read_json_lines,
    ".ndjson": records.read_json_lines,
    ".pdf": pages.read_pdf,
}
# A folder often holds these by the way, as data or settings, so they never make a search fail.
OTHER_READERS: dict[str, Reader] = {
    ".mdx": text.read_markdown,
    ".docx": pages.read_word,
    ".pptx": office.read_slides,
    ".eml": office.read_email,
    ".html": pages.read_html,
    ".htm": pages.read_html,
    ".csv": tables.read_delimited,
    ".tsv": tables.read_delimited,
    ".xlsx": tables.read_workbook,
    ".xlsm": tables.read_workbook,
    ".json": records.read_json,
    ".ipynb": records.read_notebook,
}
READERS = MAIN_READERS | OTHER_READERS
