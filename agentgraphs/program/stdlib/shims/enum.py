"""The commonest parts of Python's `enum`.

Monty has no metaclasses. So `objects.py` decorates each enum class with `with_members`, which
replaces it by an object that can be called, indexed and iterated over.
"""

from typing import Any


class auto:
    """Stands for the next number, or in a `StrEnum` for the member's name in lower case."""


class Enum:
    """A member of an enum."""

    _builtin_base: Any = object
    _prints_value = False

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value

    def __str__(self) -> str:
        return str(self.value) if self._prints_value else f"{type(self).__name__}.{self.name}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self.name}: {self.value!r}>"

    def __copy__(self, memo: Any = None) -> Any:
        return self

    __deepcopy__ = __copy__

    def _sent(self) -> Any:
        return self.value


def _on_value(work: Any) -> Any:
    """A method that does `work` with the member's value, and with those of other members."""
    return lambda *args: work(*[getattr(one, "_builtin", one) for one in args])


class _Mixed(Enum):
    """A member that also is an `int` or a `str`."""

    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = self._builtin = value

    __eq__ = _on_value(lambda a, b: a == b)
    __hash__ = _on_value(hash)
    __bool__ = _on_value(bool)
    __add__ = _on_value(lambda a, b: a + b)
    __radd__ = _on_value(lambda a, b: b + a)
    __mul__ = _on_value(lambda a, b: a * b)
    __rmul__ = __mul__
    __int__ = _on_value(int)
    __float__ = _on_value(float)
    _rank = _on_value(lambda a: a)


class IntMixed(_Mixed):
    """A member of a class with the bases `int, Enum`."""

    _builtin_base = int
    __index__ = _on_value(int)
    __neg__ = _on_value(lambda a: -a)
    __sub__ = _on_value(lambda a, b: a - b)
    __rsub__ = _on_value(lambda a, b: b - a)
    __floordiv__ = _on_value(lambda a, b: a // b)
    __mod__ = _on_value(lambda a, b: a % b)
    __truediv__ = _on_value(lambda a, b: a / b)
    __rtruediv__ = _on_value(lambda a, b: b / a)


class StrMixed(_Mixed):
    """A member of a class with the bases `str, Enum`."""

    _builtin_base = str
    __len__ = _on_value(len)
    __contains__ = _on_value(lambda a, b: b in a)
    lower = _on_value(lambda a: a.lower())
    upper = _on_value(lambda a: a.upper())
    title = _on_value(lambda a: a.title())
    replace = _on_value(lambda a, *args: a.replace(*args))
    startswith = _on_value(lambda a, *args: a.startswith(*args))


class IntEnum(IntMixed):
    """A member that is an `int`, and prints as one."""

    _prints_value = True


class StrEnum(StrMixed):
    """A member that is a `str`, and prints as one."""

    _prints_value = True


class _Enumeration:
    """What the name of an enum class refers to."""

    def __init__(self, kind: Any, names: list[str]) -> None:
        self._member_class, self.__name__ = kind, kind.__name__
        self.__members__: dict[str, Any] = {}
        self._members: list[Any] = []
        for name in names:
            value = self._value_of(name)
            if not (same := [member for member in self._members if member.value == value]):
                self._members.append(kind(name, value))
            self.__members__[name] = member = (same or self._members[-1:])[0]
            setattr(self, name, member)
            setattr(kind, name, member)

    def _value_of(self, name: str) -> Any:
        kind = self._member_class
        value = getattr(kind, name)
        if isinstance(value, auto):
            if issubclass(kind, StrEnum):
                return name.lower()
            value = max([int(member.value) for member in self._members], default=0) + 1
        return kind._builtin_base(value) if issubclass(kind, _Mixed) else value

    def __call__(self, value: Any) -> Any:
        for member in self._members:
            if member is value or member.value == value:
                return member
        raise ValueError(f"{value!r} is not a valid {self.__name__}")

    def __getitem__(self, name: str) -> Any:
        return self.__members__[name]

    def __contains__(self, value: Any) -> bool:
        return any(member is value or member.value == value for member in self._members)

    def __iter__(self) -> Any:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<enum {self.__name__!r}>"


def with_members(names: list[str]) -> Any:
    """A class decorator that makes these attributes the members of an enum."""
    return lambda kind: _Enumeration(kind, names)


def unique(enumeration: Any) -> Any:
    if len(enumeration.__members__) > len(enumeration._members):
        raise ValueError(f"duplicate values found in {enumeration!r}")
    return enumeration
