"""The part of Python's `io` that `csv` needs."""

from typing import Any


class StringIO:
    """A text buffer with the commonest methods of Python's `io.StringIO`."""

    def __init__(self, initial_value: str = "", newline: str | None = "\n") -> None:
        self._parts, self._size, self._place, self._newline = [""], 0, 0, newline
        self.write(initial_value or "")
        self._place = 0

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got {type(text).__name__!r}")
        length = len(text)
        if self._newline is None:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = text.replace("\n", self._newline or "\n")
        start, end = self._place, self._place + len(text)
        if start == self._size:
            self._parts.append(text)
        else:
            old = self.getvalue()
            self._parts = [old[:start].ljust(start, "\0"), text, old[end:]]
        self._size, self._place = max(self._size, end), end
        return length

    def getvalue(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    def seek(self, place: int) -> int:
        self._place = place
        return place

    def read(self) -> str:
        return self._read_to(self._size)

    def readline(self) -> str:
        text, ending = self.getvalue(), self._newline or "\n"
        found = text.find(ending, self._place)
        end = self._size if found < 0 else found + len(ending)
        if self._newline == "":  # A carriage return alone then ends a line too.
            found = text.find("\r", self._place, end)
            end = found + 1 if found >= 0 and text[found + 1 : found + 2] != "\n" else end
        return self._read_to(end)

    def close(self) -> None:
        pass

    def _read_to(self, end: int) -> str:
        start, self._place = self._place, max(self._place, end)
        return self.getvalue()[start:end]

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> str:
        if self._place >= self._size:
            raise StopIteration
        return self.readline()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: Any) -> None:
        pass
