"""Tools as functions. `_call_` leaves the sandbox, and the host answers it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentgraphs.program.preludes.pending import _Pending_

    def _call_(line: int, name: str, args: Any, kwargs: Any, missed: Any = None) -> Any: ...


_tools_: dict[int, str] = {}
_missed_: dict[str, list[Any]] = {}
_LAZY_ = (
    *("dict_keys", "dict_values", "dict_items", "range", "map", "filter", "deque"),
    *("chain", "islice"),
)


def _tool_(name: str, line: int = 0) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        found = _call_(line, name, _plain_(args), _plain_(kwargs), _missed_)
        is_pending = isinstance(found, tuple) and found and found[0] is ...
        return _Pending_(found[1]) if is_pending else found

    if not line:
        _tools_[id(call)] = name
    return call


def _at_(line: int, value: Any) -> Any:
    """Tag a tool with the line that names it. A variable that shadows a tool stays as it is."""
    return _tool_(_tools_[id(value)], line) if id(value) in _tools_ else value


def _watched_(holder: Any, key: str) -> Any:
    """Return `holder`. If it is a dict that lacks `key`, first note the keys that it does have."""
    if isinstance(holder, dict) and holder and key not in holder:
        holders = _missed_.setdefault(key, [])
        if len(holders) < 3:
            holders.append(list(holder)[:200])
    return holder


def _plain_(value: Any) -> Any:
    """Turn iterators and views into lists, since they would reach the host as their `repr`."""
    kind = type(value).__name__
    if isinstance(value, dict):
        return {key: _plain_(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple, set)) or kind in _LAZY_ or kind.endswith("iterator"):
        return [_plain_(inner) for inner in value]
    if kind == "_Pending_":
        return repr(value)
    if kind in ("function", "module"):
        raise TypeError(f"A tool takes plain data, not a {kind}.")
    return value
