"""A `print` that also keeps a copy for the planner, with every tainted value redacted."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentgraphs.program.preludes.tools import _at_

_print_, _tool_at_ = print, _at_
_trusted_: dict[int, dict[Any, bool]] = {}
_copy_: list[tuple[str, bool]] = []
# Only these type names are shown, since a class's name could be built from tainted data.
_KINDS_ = (
    *("str", "int", "float", "bool", "NoneType", "list", "dict", "tuple", "set"),
    *("date", "datetime", "timedelta"),
)


def _at_(line: int, value: Any) -> Any:  # type: ignore[no-redef]
    return _printer_(line) if value is _print_ else _tool_at_(line, value)


def _watch_(trusted: dict[int, dict[Any, bool]]) -> None:
    _trusted_.update(trusted)
    _copy_.clear()


def _printer_(line: int) -> Any:
    def show(*values: Any, **options: Any) -> None:
        texts = [str(value) for value in values]
        _print_(*texts, **options)
        places = _trusted_.get(line, {"*": False})
        trusted = [places.get(place, places["*"]) for place in range(len(values))]
        parts = [
            texts[place] if trusted[place] else f"<untrusted {_kind_(values[place])}>"
            for place in range(len(values))
        ]
        if places["*"]:
            sep, end = options.get("sep"), options.get("end")
            text = (" " if sep is None else sep).join(parts) + ("\n" if end is None else end)
            _copy_.append((text, all(trusted)))
        else:  # Tainted data controls this print, so even a placeholder could leak it.
            _copy_.append(("", False))

    return show


def _kind_(value: Any) -> str:
    kind = type(value).__name__
    if kind == "list" and value and not isinstance(value[0], list):
        return f"list[{_kind_(value[0])}]"
    return kind.removesuffix("Type") if kind in _KINDS_ else "object"
