"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README, SUPPORT = ROOT / "README.md", ROOT / "examples/support/README.md"
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]
SHELLS = ("sh", "bash", "console")


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix()


def blocks(page, *languages):
    fenced = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return re.findall(fenced, page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """A page's shell commands, in order. A line that joins two with `&&` gives both."""
    text = "".join(blocks(page, *SHELLS)).replace("\\\n", "")
    return [line for line in re.split(r"\n| && ", text) if line and not line.startswith("#")]
