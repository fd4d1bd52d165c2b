"""The result of a write that has not been made, because it is rehearsed or was left out.

It can be passed on, indexed and put into text, where it reads `<result of 3f2a91c07be4['id']>`. Any
other use ends the program, by an exception that it cannot catch.
"""

from typing import Any


class _Pending_:
    def __init__(self, path: str) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"<result of {self.path}>"

    def __getitem__(self, key: Any) -> Any:
        is_plain = isinstance(key, (str, int)) and self.path != "?"
        return _Pending_(f"{self.path}[{key!r}]" if is_plain else "?")

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key]

    def __add__(self, other: Any) -> Any:
        return repr(self) + other if isinstance(other, str) else _Pending_("?")

    def __radd__(self, other: Any) -> Any:
        return other + repr(self) if isinstance(other, str) else _Pending_("?")

    def __eq__(self, other: object) -> Any:
        _tested_(self)

    def __hash__(self) -> Any:
        _tested_(self)

    def __contains__(self, item: Any) -> Any:
        _tested_(self)

    def __iter__(self) -> Any:
        _tested_(self)


def _tested_(value: Any) -> Any:
    """Pass on a value that is about to be tested or taken apart, unless it holds a placeholder."""
    if isinstance(value, _Pending_) or (isinstance(value, str) and "<result of " in value):
        raise KeyboardInterrupt("_Pending_")
    return value


def _whole_(value: Any) -> Any:
    """Pass on a value that is about to be indexed. A placeholder may be, but not its text."""
    return _tested_(value) if isinstance(value, str) else value


def _all_tested_(values: Any) -> Any:
    for value in values if isinstance(values, (list, tuple, set)) else [values]:
        _tested_(value)
    return values


def _caught_(error: BaseException) -> None:
    """Keep a program from handling an error that only a placeholder caused."""
    if "_Pending_" in str(error) or "<result of " in str(error):
        _tested_(_Pending_("?"))
