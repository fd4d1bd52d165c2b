"""The result of a write that has not been made, because it is rehearsed or was left out.

It can be passed on, indexed and put into text, where it reads `<result of 3f2a91c0['id']>`. A
decision that depends on it ends the program, by an exception that `except Exception` lets through.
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

    def __eq__(self, other: object) -> bool:
        raise KeyboardInterrupt("_Pending_")

    def __hash__(self) -> int:
        return id(self)

    def __contains__(self, item: Any) -> bool:
        raise KeyboardInterrupt("_Pending_")

    def __iter__(self) -> Any:
        raise KeyboardInterrupt("_Pending_")


def _tested_(value: Any) -> Any:
    """Pass on a value whose truth is about to be tested. Monty would not call `__bool__`."""
    if isinstance(value, _Pending_):
        raise KeyboardInterrupt("_Pending_")
    return value
