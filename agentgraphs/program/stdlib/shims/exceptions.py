"""A program's own exceptions. Monty can neither subclass `Exception` nor raise anything else.

So an own exception is a plain object, and a built-in exception, its *carrier*, is raised in its
place. Each `except` clause then tests the object that is carried.
"""

from functools import cache
from typing import Any

_carried: dict[Any, tuple[Any, Any]] = {}
"""Each carrier with its object, by the carrier's id and also by its text.

The text is needed since Monty copies an exception that passes through a builtin such as `sorted`.
"""
_passing: Any = None


class _Error:
    _builtin_base: Any = Exception

    def __init_subclass__(cls) -> None:
        own = cls.__init__

        def initialise(self: Any, *args: Any, **options: Any) -> None:
            # Set `args` first, as CPython does, in case the class's `__init__` never sets them.
            self.args = getattr(self, "args", args)
            own(self, *args, **options)

        cls.__init__ = initialise  # type: ignore[method-assign]

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __str__(self) -> str:
        if len(self.args) == 1:
            return (repr if self._builtin_base is KeyError else str)(self.args[0])
        if self.args and issubclass(self._builtin_base, OSError):
            raise NotImplementedError("An OSError takes only a message here.")
        return str(self.args or "")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([repr(one) for one in self.args])})"


@cache
def base(kind: Any) -> Any:
    """The class to inherit from in place of a built-in exception."""
    return type(kind.__name__, (_Error,), {"_builtin_base": kind})


def carrier(error: Any) -> Any:
    """What to raise for an exception or its class."""
    if not hasattr(error, "_builtin_base"):
        return error
    error = error() if isinstance(error, type) else error
    raised = error._builtin_base(f"{type(error).__name__} was raised: {error}")
    _carried[id(raised)] = _carried[str(raised)] = raised, error
    return raised


def original(raised: Any) -> Any:
    """The object that an exception carries, or else the exception itself."""
    return (_carried.get(id(raised)) or _carried.get(str(raised)) or [raised])[-1]


class Watch:
    """Notes the exception that leaves the body of a `try`, for `catching`."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, raised: Any, traceback: Any) -> None:
        global _passing
        _passing = raised


def catching(kinds: Any) -> Any:
    """The type for an `except` clause to name, given the `kinds` that the program wrote there.

    It is `BaseException` if the exception in flight is of those kinds, and `()` if it is not.
    """
    error = original(_passing)
    is_caught = isinstance(error, kinds) or issubclass(
        getattr(error, "_builtin_base", Watch), kinds
    )
    return BaseException if is_caught else ()
