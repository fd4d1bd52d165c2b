"""The templates. Every value is escaped, so text from a task, tool or model stays text."""

import json
from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from agentgraphs.core.text import are_passages, shorten
from agentgraphs.display import wording

COLOURS = {
    "waiting": ("#ffffff", "#94a3b8"),
    "running": ("#dbeafe", "#2563eb"),
    "paused": ("#fef3c7", "#b45309"),
    "ok": ("#dcfce7", "#15803d"),
    "failed": ("#fee2e2", "#dc2626"),
    "unknown": ("#ffedd5", "#c2410c"),
    "skipped": ("#f1f5f9", "#94a3b8"),
    "rejected": ("#fae8ff", "#a21caf"),
    "planned": ("#ffffff", "#94a3b8"),
    "undone": ("#dbeafe", "#3b82f6"),
}
"""The fill and the line for each status."""

_LONGEST_VALUE = 20_000
# A model's HTML, links and images stay text, so that they can neither load nor hide anything.
_markdown = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference"]
)


def render(template: str, /, **values: Any) -> Markup:
    return Markup(_environment.get_template(template).render(values))


def _pretty(value: Any) -> str:
    text = (
        value
        if isinstance(value, str)
        else json.dumps(value, indent=2, ensure_ascii=False, default=str)
    )
    return shorten(text, _LONGEST_VALUE)


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else wording.printable(value),
)
_environment.globals |= {"wording": wording, "COLOURS": COLOURS}
_environment.tests["passages"] = are_passages
_environment.filters |= {
    "pretty": _pretty,
    "markdown": lambda text: Markup(_markdown.render(wording.printable(text))),
    "one_line": wording.one_line,
    "duration": wording.duration,
    "dollars": wording.dollars,
    "thousands": "{:,}".format,
    "base64": lambda text: b64encode(text.encode()).decode(),
}
