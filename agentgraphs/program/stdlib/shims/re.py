"""The `re` module. Monty follows Rust's rules, so a pattern is rewritten where those differ.

Most text is matched by the pattern as it was written. The rewrite is needed for a final newline,
which `$` must match before, and for characters that the engines put in different classes.
"""

# mypy: disable-error-code="no-redef"

import re as _re
from functools import lru_cache
from re import *  # noqa: F403
from typing import Any

_FLAGS = {"i": 2, "m": 8, "s": 16, "u": 32, "x": 64, "a": 256}
_TOKEN = (
    r"\\N\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:#[^)]*\)|P[<=][^>)]*|<?[=!]|[a-z-]+)|."
)
_CLASSES = {
    "w": lambda character: character.isalnum() or character == "_",
    "d": lambda character: character.isdecimal(),
    "s": lambda character: character.isspace(),
}
_SEPARATORS = "\x1c\x1d\x1e\x1f"  # Only CPython's Unicode `\s` matches these.
_SEPARATOR = _re.compile(f"[{_SEPARATORS}]")
_TURKISH = "\u0130\u0131"  # Only CPython counts these as upper or lower case of "i".
_ASCII = {chr(code) for code in range(128)}
_ZERO_WIDTH = {"^": "(?:|x)", "$": "(?:|x)", r"\A": "", r"\Z": "", r"\b": "", r"\B": ""}
_ZERO_WIDTH |= dict.fromkeys(["(?=", "(?!", "(?<=", "(?<!"], "(?:|")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "\\": "\\"}

_ordinary = _ASCII - set(_SEPARATORS)
"""The characters that both engines are known to treat alike."""


class Pattern:
    """A compiled pattern with the methods of `re.Pattern`, which matches as CPython's does."""

    def __init__(self, pattern: Any, flags: int) -> None:
        self._usual = _re.compile(pattern, flags)
        self._source = pattern
        while self._source[:2] == "(?" and set(self._source[2:].split(")")[0]) <= {*_FLAGS}:
            letters, _, self._source = self._source[2:].partition(")")
            flags |= sum({_FLAGS[letter] for letter in letters})
        if flags & _FLAGS["x"]:
            # Remove a verbose pattern's comments, which would swallow whatever we append to it.
            tokens = _re.findall(f"#[^\n]*|{_TOKEN}", self._source, _re.DOTALL)
            self._source = "".join([token for token in tokens if token[0] != "#"])
        self.pattern, self.flags = pattern, flags if flags & _re.ASCII else flags | _FLAGS["u"]
        self._flags = flags & ~_FLAGS["u"]
        self._has_dollar = "$" in pattern and not (flags & _re.MULTILINE and "-m" not in pattern)
        self._has_space = r"\s" in pattern.lower()
        self._alphabet: set[str] = set()
        self._rewrites: dict[bool, Any] = {}
        self._may_be_empty: bool | None = None

    def __repr__(self) -> str:
        return repr(self._usual)

    def search(self, string: str) -> Any:
        return self._for(string).search(string)

    def match(self, string: str) -> Any:
        return self._for(string).match(string)

    def fullmatch(self, string: str) -> Any:
        return self._for(string).fullmatch(string)

    def finditer(self, string: str) -> Any:
        return iter(self._matches(string))

    def findall(self, string: str) -> Any:
        if not self._can_be_empty():
            return self._for(string).findall(string)
        found = [[group or "" for group in m.groups() or [m[0]]] for m in self._matches(string)]
        return [tuple(groups) if len(groups) > 1 else groups[0] for groups in found]

    def split(self, string: str, maxsplit: int = 0) -> Any:
        if not self._can_be_empty():
            return self._for(string).split(string, maxsplit)
        return self._cut(string, maxsplit, lambda found: found.groups())

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        """Replace matches. Monty's own takes no function, and misreads the template `\\1kg`."""
        is_text = isinstance(repl, str)
        if is_text and "\\" not in repl and "$" not in repl and not self._can_be_empty():
            return self._for(string).sub(repl, string, count)
        replace = _expander(repl) if is_text else repl
        parts = self._cut(string, count, lambda found: [replace(found)])
        return "".join([part for part in parts if part is not None])

    def _cut(self, text: str, count: int, between: Any) -> list[Any]:
        """The text around the first `count` matches, with what `between` gives for each of them."""
        parts, end = [], 0
        for found in self._matches(text)[: max(count, 0) if count else None]:
            parts += [text[end : found.start()], *between(found)]
            end = found.end()
        return [*parts, text[end:]]

    def _matches(self, text: str) -> Any:
        """All the matches, including an empty one right after another, which Monty leaves out."""
        engine = self._for(text)
        found = list(engine.finditer(text))
        if not self._can_be_empty():
            return found
        source = self._source if engine is self._usual else engine.pattern
        if ends := {one.end() for one in found} - {one.start() for one in found}:
            empty = _re.finditer(f"(?={source})", text, self._flags)
            found += [one for one in empty if one.start() in ends]
            found.sort(key=lambda one: one.start())
        if any(part in self._source for part in ("|", "*?", "??", "}?")):
            self._require_none_longer(source, text, [one.start() for one in found if not one[0]])
        return found

    def _require_none_longer(self, source: str, text: str, places: list[int]) -> None:
        """Raise where CPython would find both an empty and a longer match, as Monty cannot."""
        for place in places:
            before = min(place, 20)  # Keep this many characters for a lookbehind to see.
            longer = f"(?s:.{{{before}}})(?:{source})(?<!\\A(?s:.{{{before}}}))"
            if _re.match(longer, text[place - before : place + 1_000], self._flags):
                raise NotImplementedError(
                    f"{self.pattern!r} matches both nothing and some text at one place. "
                    "Write it so that it cannot match nothing, as with + for *."
                )

    def _can_be_empty(self) -> bool:
        if self._may_be_empty is None:
            engine = self._usual
            if any(token in self._source for token in _ZERO_WIDTH):
                relaxed = "".join([_ZERO_WIDTH.get(token, token) for token in self._tokens()])
                engine = _re.compile(relaxed, self._flags)
            self._may_be_empty = bool(engine.search(""))
        return self._may_be_empty

    def _tokens(self) -> list[str]:
        return _re.findall(_TOKEN, self._source, _re.DOTALL)

    def _for(self, text: Any) -> Any:
        """The compiled pattern that matches this text as CPython would."""
        if not isinstance(text, str):
            return self._usual
        if text.isascii():
            is_odd = self._has_space and bool(_SEPARATOR.search(text))
        else:
            is_odd = bool(self._flags & _re.ASCII) or "(?a" in self._source or _has_odd(text)
        if not (is_odd or (self._has_dollar and text.endswith("\n"))):
            return self._usual
        if is_odd and not self._alphabet.issuperset(text):
            self._alphabet |= _ASCII | set(text)
            self._rewrites = {}
        if is_odd not in self._rewrites:
            tokens = [self._spelled(token) if is_odd else token for token in self._tokens()]
            source = "".join([r"(?:$|(?=\n\Z))" if token == "$" else token for token in tokens])
            self._rewrites[is_odd] = _re.compile(source, self._flags)
        return self._rewrites[is_odd]

    def _spelled(self, token: str) -> str:
        """The token with each class, such as `\\w`, as a list of the characters seen so far."""
        only_ascii, any_case = self._flags & _re.ASCII, self._flags & _re.IGNORECASE
        is_scoped = token[:2] == "(?" and token[2:].islower() and "a" in token and "#" not in token
        if is_scoped or (only_ascii and any_case and not token.isascii()):
            raise NotImplementedError(f"{self.pattern!r} cannot use the ASCII flag here.")
        if token in (r"\b", r"\B"):
            word = self._spelled(r"\w")
            after, before = ("!", "=") if token == r"\b" else ("=", "!")
            return f"(?:(?<={word})(?{after}{word})|(?<!{word})(?{before}{word}))"
        if token[0] == "\\" and token[1:].lower() in _CLASSES:
            return f"[{self._members(token[1])}]"
        if token[0] == "[":
            parts = _re.findall(r"(?s)\\.|.", token)
            token = "".join(
                [self._members(p[1]) if p[1:].lower() in _CLASSES else p for p in parts]
            )
        if any_case and not only_ascii and (token in "iI" or token[0] == "["):
            has_i = bool(_re.match(token, "i", self._flags))
            if has_i != (token[:2] == "[^"):
                return f"(?:{token}|[{_TURKISH}])" if has_i else f"(?:(?![{_TURKISH}]){token})"
        return token

    def _members(self, letter: str) -> str:
        allowed = _ASCII - set(_SEPARATORS) if self._flags & _re.ASCII else self._alphabet
        inside = {character for character in allowed if _CLASSES[letter.lower()](character)}
        members = inside if letter.islower() else self._alphabet - inside
        return "".join([f"\\U{ord(character):08x}" for character in members])


def _has_odd(text: str) -> bool:
    """Whether the engines disagree on a character. Only CPython's `\\w` has "½", for example."""
    for character in set(text) - _ordinary:
        if character in _SEPARATORS + _TURKISH:
            return True
        if character.isalnum() != bool(_re.match(r"\w", character)):
            return True
        _ordinary.add(character)
    return False


def _expander(template: str) -> Any:
    """A function that fills the template from a match, as `Match.expand` does."""
    parts: list[tuple[Any, str]] = []
    token = r"(?s)\\(0[0-7]{0,2}|[0-7]{3})|\\g<([^>]+)>|\\([0-9]{1,2})|\\(.?)|[^\\]+"
    for found in _re.finditer(token, template):
        octal, group, escaped = found[1], found[2] or found[3], found[4]
        if group:
            parts.append((int(group) if group.isdigit() else group, ""))
        elif octal:
            parts.append((None, chr(int(octal, 8))))
        elif escaped is not None and escaped not in _ESCAPES and _re.match("[a-zA-Z]|$", escaped):
            raise _re.error(f"bad escape {found[0]}")
        else:
            parts.append((None, _ESCAPES.get(escaped, found[0])))
    return lambda match: "".join([text if key is None else match[key] or "" for key, text in parts])


_cached: Any = lru_cache(512)(Pattern)


def compile(pattern: Any, flags: int = 0) -> Any:
    if isinstance(pattern, Pattern):
        if flags:
            raise ValueError("cannot process flags argument with a compiled pattern")
        return pattern
    return _cached(pattern, flags)


def search(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).search(string)


def match(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).match(string)


def fullmatch(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).fullmatch(string)


def finditer(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).finditer(string)


def findall(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).findall(string)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)
