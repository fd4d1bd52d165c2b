"""The commonest functions of Python's `urllib.parse`, for text in UTF-8."""

import re
from typing import Any

_URL = re.compile(r"(?s)(?:([a-zA-Z][a-zA-Z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)\??([^#]*)#?(.*)")
_ESCAPES = re.compile("((?:%[0-9a-fA-F]{2})+)")
_WEB = ("", "http", "https", "ftp", "sftp")
_WITH_HOST = (*_WEB[1:], "file", "ws", "wss", "git")


def quote(string: Any, safe: str = "/") -> str:
    string = getattr(string, "_builtin", string)
    if not isinstance(string, str | bytes):
        raise TypeError("quote() takes a str or bytes.")
    codes, kept = string.encode() if isinstance(string, str) else string, f"_.-~{safe}"
    return "".join(
        [chr(c) if c < 128 and (chr(c).isalnum() or chr(c) in kept) else f"%{c:02X}" for c in codes]
    )


def quote_plus(string: Any, safe: str = "") -> str:
    return quote(string, f"{safe} ").replace(" ", "+")


def unquote(string: str) -> str:
    parts = _ESCAPES.split(string)
    for place in range(1, len(parts), 2):
        parts[place] = bytes.fromhex(parts[place].replace("%", "")).decode("utf-8", "replace")
    return "".join(parts)


def unquote_plus(string: str) -> str:
    return unquote(string.replace("+", " "))


def urlencode(query: Any, doseq: bool = False, safe: str = "", quote_via: Any = quote_plus) -> str:
    def quoted(value: Any) -> Any:
        return quote_via(value if isinstance(value, bytes) else str(value), safe)

    pairs = []
    for key, value in query.items() if isinstance(query, dict) else query:
        is_many = doseq and isinstance(value, (list, tuple, set, frozenset, dict, range))
        if doseq and isinstance(getattr(value, "_builtin", None), str):
            value = value._builtin
        pairs += [f"{quoted(key)}={quoted(one)}" for one in (value if is_many else [value])]
    return "&".join(pairs)


def parse_qsl(qs: str, keep_blank_values: bool = False) -> list[tuple[str, str]]:
    fields = [field.partition("=") for field in qs.split("&") if field]
    return [(unquote_plus(k), unquote_plus(v)) for k, _, v in fields if v or keep_blank_values]


def parse_qs(qs: str, keep_blank_values: bool = False) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for key, value in parse_qsl(qs, keep_blank_values):
        values.setdefault(key, []).append(value)
    return values


class _Parts:
    """The parts of a URL, by name and by position."""

    netloc: str

    def __init__(self, **parts: str) -> None:
        self._parts = parts
        for name, part in parts.items():
            setattr(self, name, part)
        user, at, address = self.netloc.rpartition("@")
        name, colon, password = user.partition(":")
        self.username, self.password = name if at else None, password if colon else None
        host, _, port = address.removeprefix("[").partition("]" if "[" in address else ":")
        self.hostname, port = host.lower() or None, port.removeprefix(":")
        # Leave a bad port unset, so that reading it raises.
        if not port or (port.isdigit() and int(port) < 2**16):
            self.port = int(port) if port else None

    def geturl(self) -> str:
        return urlunparse(self) if "params" in self._parts else urlunsplit(self)

    def _replace(self, **changes: str) -> Any:
        if unknown := [name for name in changes if name not in self._parts]:
            raise ValueError(f"Got unexpected field names: {unknown}")
        return _Parts(**(self._parts | changes))

    def _sent(self) -> Any:
        return tuple(self._parts.values())

    def __iter__(self) -> Any:
        return iter(self._sent())

    def __getitem__(self, place: Any) -> Any:
        return self._sent()[place]

    def __eq__(self, other: object) -> Any:
        return self._sent() == (other._sent() if isinstance(other, _Parts) else other)

    def __hash__(self) -> int:
        return hash(self._sent())

    def __repr__(self) -> str:
        parts = ", ".join([f"{name}={part!r}" for name, part in self._parts.items()])
        return f"{'Parse' if 'params' in self._parts else 'Split'}Result({parts})"


def urlsplit(url: str, scheme: str = "") -> Any:
    found: Any = _URL.fullmatch(re.sub(r"^[\x00- ]+|[\t\r\n]", "", url))
    own, netloc, path, query, fragment = [part or "" for part in found.groups()]
    if ("[" in netloc) != ("]" in netloc):
        raise ValueError("Invalid IPv6 URL")
    scheme = own.lower() or scheme
    return _Parts(scheme=scheme, netloc=netloc, path=path, query=query, fragment=fragment)


def urlparse(url: str, scheme: str = "") -> Any:
    scheme, netloc, path, query, fragment = urlsplit(url, scheme)
    folder, slash, last = path.rpartition("/")
    last, _, params = last.partition(";") if scheme in (*_WEB, "tel", "sip") else (last, "", "")
    path = folder + slash + last
    return _Parts(
        scheme=scheme, netloc=netloc, path=path, params=params, query=query, fragment=fragment
    )


def urlunsplit(components: Any) -> str:
    scheme, netloc, path, query, fragment = components
    if netloc or (scheme in _WITH_HOST and not path.startswith("//")):
        path = f"//{netloc}{path and '/' + path.removeprefix('/')}"
    return f"{scheme and scheme + ':'}{path}{query and '?' + query}{fragment and '#' + fragment}"


def urlunparse(components: Any) -> str:
    scheme, netloc, path, params, query, fragment = components
    return urlunsplit([scheme, netloc, f"{path};{params}" if params else path, query, fragment])


def urljoin(base: str, url: str) -> str:
    if not (base and url):
        return base or url
    start = urlsplit(base)
    scheme, netloc, path, query, fragment = urlsplit(url, start.scheme)
    if scheme != start.scheme or scheme not in (*_WEB, "file", "ws", "wss"):
        return url
    if not (netloc or path):
        path, query = start.path, query or start.query
    elif not netloc:
        path = _resolved(start.path, path)
    return urlunsplit([scheme, netloc or start.netloc, path, query, fragment])


def _resolved(start: str, path: str) -> str:
    """A path that may be relative to `start`, without its `.` and `..` steps."""
    if not path.startswith("/"):
        path = re.sub("/+", "/", start[: start.rfind("/") + 1] + path)
    steps: list[str] = []
    for step in path.split("/"):
        if step == "..":
            steps = steps[:-1]
        elif step != ".":
            steps.append(step)
    is_folder = path.rpartition("/")[2] in (".", "..")
    return "/".join(steps + [""] * is_folder) or "/"
