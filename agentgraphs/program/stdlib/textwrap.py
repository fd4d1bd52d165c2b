"""`dedent`, as in Python's `textwrap`."""

import re


def dedent(text: str) -> str:
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    margins = [re.findall(r"^[ \t]*", line)[0] for line in lines if line] or [""]
    margin = min(margins)
    while not max(margins).startswith(margin):
        margin = margin[:-1]
    return "\n".join([line.removeprefix(margin) for line in lines])
