"""Tools' signatures as prompt text, in a form from which middleware's hidden tools can be removed.

A tool's entry is its signature, and any indented lines below that. Text that several entries share
is a numbered note after them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from agentgraphs.core.text import python_names

_OPENING, _CLOSING = "<likely_functions>\n", "</likely_functions>\n"
_ENTRY = re.compile(r"^([^\s\[(]+)[\[(].*(?:\n[ \t].*)*\n?", re.MULTILINE)
_NOTE = re.compile(r"^(\[note \d+\]) .*\n?", re.MULTILINE)
_SHORTEST_NOTE = 40


def with_notes(entries: Mapping[str, str], parts: Mapping[str, Iterable[str]]) -> str:
    """Join entries, and move each of their `parts` that several of them have into a note."""
    entries, notes, owners = dict(entries), list[str](), defaultdict[str, list[str]](list)
    for name in entries:
        for part in dict.fromkeys(parts[name]):
            owners[part].append(name)
    for part in sorted(owners, key=len, reverse=True):
        holders = [name for name in owners[part] if part in entries[name]]
        if len(holders) > 1 and len(part) >= _SHORTEST_NOTE:
            mark = f"[note {len(notes) + 1}]"
            entries |= {name: entries[name].replace(part, mark) for name in holders}
            notes.append(f"{mark} {part}")
    return "\n".join([*entries.values(), *notes])


def as_shortlist(entries: str) -> str:
    """Entries as the block with which a user's message may start."""
    return f"{_OPENING}{entries}\n{_CLOSING}" if entries else ""


def shortlist_in(message: str) -> str:
    """The block with which a user's message starts, or "" if it has none."""
    block, closing, _ = message.partition(_CLOSING)
    return block + closing if closing and block.startswith(_OPENING) else ""


def names_in(text: str) -> set[str]:
    """The names, as they are written, of the tools that have an entry in a text."""
    return set(_ENTRY.findall(text))


def without_tools(text: str, hidden: Collection[str], tools: Iterable[str]) -> str:
    """The text without the entries of the `hidden` tools, or the notes that only those used."""
    if not hidden:
        return text
    for in_python, name in python_names(tools).items():
        if name in hidden and (name in text or in_python in text):
            spellings = f"{re.escape(name)}|{re.escape(in_python)}_*"
            text = re.sub(rf"(?m)^(?:{spellings})[\[(].*(?:\n[ \t].*)*\n?", "", text, count=1)
    return _NOTE.sub(lambda note: note[0] if text.count(note[1]) > 1 else "", text)
