"""The commonest parts of Python's `uuid`."""

import hashlib
import random
import re
from typing import Any

_int = int  # `UUID` has a parameter of this name.
# The sandbox seeds this from the turn, so a replay gets the same ids and another turn gets others.
# A program's own `random.seed` does not reach it.
_chance = random.Random()


class UUID:
    """A UUID, made from its text or its number."""

    def __init__(self, hex: Any = None, *, int: Any = None, version: Any = None) -> None:
        if (hex is None) == (int is None):
            raise TypeError("UUID() takes either hex or int.")
        if int is None:
            digits = hex.replace("urn:", "").replace("uuid:", "").strip("{}").replace("-", "")
            if not re.fullmatch("[0-9a-fA-F]{32}", digits):
                raise ValueError("badly formed hexadecimal UUID string")
            int = _int(digits, 16)
        if not 0 <= int < 2**128:
            raise ValueError("int is out of range (need a 128-bit value)")
        if version:  # Two bits mark the standard layout, and four hold the version.
            int += (2 - (int >> 62) % 4 << 62) + (version - (int >> 76) % 16 << 76)
        self.int, self.hex = int, f"{int:032x}"
        self.bytes, self.urn = bytes.fromhex(self.hex), f"urn:uuid:{self}"
        self.version = (int >> 76) % 16 if (int >> 62) % 4 == 2 else None

    def __str__(self) -> str:
        digits = self.hex
        return "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])

    def __repr__(self) -> str:
        return f"UUID('{self}')"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UUID) and other.hex == self.hex

    def __hash__(self) -> Any:
        return hash(self.int)

    def __int__(self) -> Any:
        return self.int

    _rank = __int__
    _sent = __str__


def uuid4() -> UUID:
    return UUID(int=_chance.getrandbits(128), version=4)


def uuid5(namespace: UUID, name: str) -> UUID:
    return UUID(hashlib.sha1(namespace.bytes + name.encode()).hexdigest()[:32], version=5)


NAMESPACE_DNS = UUID("6ba7b810-9dad-11d1-80b4-00c04fd430c8")
NAMESPACE_URL = UUID("6ba7b811-9dad-11d1-80b4-00c04fd430c8")
