"""Guessing whether a rehearsal's read would have seen the effect of a write that it held.

Tools do not say what they touch, so the guess is made from their arguments. A wrong guess makes no
wrong write: it only changes whether a list of changes is called complete.
"""

from collections import defaultdict

from agentgraphs.core.text import as_text
from agentgraphs.program.functions import Request


class Effects:
    """The calls of one rehearsal, which begins with a write."""

    def __init__(self) -> None:
        self.is_missed = False
        """Whether a read was repeated, or all its arguments name what one write changes."""
        self.may_be_missed = False
        """Whether that holds, or a read shares any value with a write."""
        self._reads: set[str] = set()
        self._values: set[str] = set()
        self._writes_naming: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._writes = 0

    def note_write(self, request: Request) -> None:
        """Note a write that was held."""
        self._writes += 1
        for place, (name, value) in enumerate(request.args.items()):
            self._values.add(text := as_text(value))
            self._writes_naming[name, text].add(self._writes)
            # Tools name one id differently. A later number is an amount more often than an id.
            if place == 0 or isinstance(value, str):
                self._writes_naming["", text].add(self._writes)

    def note_read(self, request: Request) -> None:
        """Note a read that was made."""
        texts = {name: as_text(value) for name, value in request.args.items()}
        self.is_missed |= request.identity in self._reads or self._names_a_write(texts)
        self.may_be_missed |= self.is_missed or not self._values.isdisjoint(texts.values())
        self._reads.add(request.identity)

    def _names_a_write(self, args: dict[str, str]) -> bool:
        """Whether one write had all these arguments. A read that has none may see any write."""
        naming = self._writes_naming
        groups = [(naming[name, text], naming["", text]) for name, text in args.items()]
        if not groups:
            return True
        fewest = set().union(*min(groups, key=lambda pair: len(pair[0]) + len(pair[1])))
        return any(all(write in one or write in other for one, other in groups) for write in fewest)
