"""Computing with values that are not known yet. The code that `prefetch/` writes calls these.

A pending read gives `_UNKNOWN_`, and so does anything computed from it. A collection that holds it
has "gaps", but its other items can be used. One that skipped code may have mutated is "lost": not
even its length is known. A "miss" is counted each time that something could not be computed.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentgraphs.program.preludes.tools import _call_, _plain_, _tools_


class _Unknown_:
    misses = 0
    skipped_a_function = False
    skipped_a_read = False
    awaits_check = False
    """A precondition check is pending, so no read may start before its loop's next iteration."""
    awaits_discarded_check = False
    """A check whose result is unused is pending, so later iterations start only checks like it."""

    def __repr__(self) -> str:
        return "<not known yet>"


_UNKNOWN_ = _Unknown_()
# These are keyed by id. Each keeps its object alive, so that the id is not reused.
_gaps_: dict[int, Any] = {id(_UNKNOWN_): _UNKNOWN_}
_lost_: dict[int, Any] = {id(_UNKNOWN_): _UNKNOWN_}
_IMMUTABLE_ = ("str", "int", "float", "bool", "NoneType", "function", "Decimal", "datetime", "date")
_COPYING_ = [enumerate, zip, list, tuple, len, reversed]


class _Iterations_:
    """Makes each iteration of a loop wait only for its own checks, and later code for them all."""

    def __init__(self) -> None:
        self.before: Any = None
        self.awaited = False

    def start(self) -> None:
        if self.before is None:
            self.before = _UNKNOWN_.awaits_check
        self.awaited = self.awaited or _UNKNOWN_.awaits_check
        _UNKNOWN_.awaits_check = self.before

    def end(self) -> None:
        _UNKNOWN_.awaits_check = _UNKNOWN_.awaits_check or self.awaited


def _tool_(name: str, line: int = 0, is_check: bool = False, is_discarded: bool = False) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        waits = _UNKNOWN_.awaits_check or (_UNKNOWN_.awaits_discarded_check and not is_discarded)
        known = not waits and _known_(*args, *kwargs.values())
        arguments = _plain_([args, kwargs]) if known else [None, {}]
        if (found := _call_(line, name, arguments[0], arguments[1])) is not ...:
            return found
        return _await_check_(is_discarded, _skip_()) if is_check else _skip_()

    if not line:
        _tools_[id(call)] = name
    return call


def _check_at_(line: int, value: Any, is_check: bool, is_discarded: bool) -> Any:
    """Like `_at_`, for a precondition check, or for a read whose result an `assert` tests."""
    name = _tools_.get(id(value))
    return _tool_(name, line, is_check, is_discarded) if name else value


def _await_check_(is_discarded: bool, skipped: Any) -> Any:
    _UNKNOWN_.awaits_check = True
    _UNKNOWN_.awaits_discarded_check = _UNKNOWN_.awaits_discarded_check or is_discarded
    return skipped


def _known_(*values: Any) -> bool:
    return not _UNKNOWN_.misses or not any(id(value) in _gaps_ for value in values)


def _usable_(value: Any) -> bool:
    """Whether a value's length and truth are known, though some of its items may not be."""
    return id(value) not in _lost_


def _skip_(*changed: Any, holders: Any = (), calls_function: bool = False) -> Any:
    """Stand in for code that cannot run yet, and mark what it may have mutated as lost."""
    _UNKNOWN_.misses += 1
    _UNKNOWN_.skipped_a_function = _UNKNOWN_.skipped_a_function or calls_function
    for value in changed:
        if type(value).__name__ not in _IMMUTABLE_:
            _lost_[id(value)] = _gaps_[id(value)] = value
            _gap_(*holders)
    return _UNKNOWN_


def _skip_reads_(skipped: Any) -> Any:
    """Tell the host, once, that skipped code may read. It then runs the lookahead again later."""
    if not _UNKNOWN_.skipped_a_read:
        _UNKNOWN_.skipped_a_read = True
        _call_(0, "", None, {})
    return skipped


def _stop_() -> None:
    """End this run of the lookahead, since the code that is to be skipped may write or raise."""
    _skip_reads_(None)
    _call_(0, "answer", None, {})


def _returned_(value: Any) -> Any:
    """Count a miss if a function returns an unknown value, so that `_unless_missed_` notices."""
    _UNKNOWN_.misses += not _known_(value)
    return value


def _shared_(value: Any) -> Any:
    """Read a variable that functions mutate. It is unknown once any function was skipped."""
    return _skip_() if _UNKNOWN_.skipped_a_function else value


def _hold_(holder: Any, *owners: Any) -> Any:
    """If a list, tuple or dict holds an unknown item, mark it and its owners as having gaps."""
    items = holder.values() if isinstance(holder, dict) else holder
    if not _known_(*items):
        _gaps_[id(holder)] = holder
        _gap_(*owners)
    return holder


def _gap_(*holders: Any) -> None:
    for holder in holders:
        if type(holder).__name__ not in _IMMUTABLE_:
            _gaps_[id(holder)] = holder


def _put_(holder: Any, key: Any, value: Any, *owners: Any) -> None:
    if not (_usable_(holder) and _known_(key)):
        _skip_(holder, *owners)
        return
    holder[key] = value
    _hold_([value], holder, *owners)


def _item_(holder: Any, key: Any) -> Any:
    return holder[key] if _usable_(holder) and _known_(key) else _skip_()


def _has_(key: Any, holder: Any) -> Any:
    has_keys = isinstance(holder, dict) and _usable_(holder)
    return key in holder if _known_(key) and (has_keys or _known_(holder)) else _skip_()


def _unpack_(value: Any, count: int) -> Any:
    return value if _usable_(value) else [_UNKNOWN_] * count


def _compute_(work: Any, *operands: Any) -> Any:
    return work(*operands) if _known_(*operands) else _skip_()


def _branch_(test: Any, go_on: Any, skip: Any) -> Any:
    return go_on(test) if _usable_(test) else skip()


def _each_(items: Any, hits_in: Any, skip: Any) -> Any:
    """A comprehension that goes on past an item that is not known."""
    if not _usable_(items):
        return skip()
    found, iterations = [], _Iterations_()
    try:
        for item in items:
            iterations.start()
            found.append(hits_in(item))
    finally:
        iterations.end()
    if not all(_usable_(hits) for hits in found):
        return _skip_()
    return _hold_([hit for hits in found for hit in hits])


def _dict_(pairs: Any) -> Any:
    has_keys = _usable_(pairs) and _known_(*[pair[0] for pair in pairs])
    return _hold_(dict(pairs)) if has_keys else _skip_()


def _apply_(function: Any, args: Any, kwargs: Any, skip: Any) -> Any:
    """Call a tool or one of the program's own functions, which both accept unknown values."""
    if not (_usable_(function) and _usable_(args) and _usable_(kwargs)):
        return skip()
    if type(function).__name__ in ("function", "method"):
        return function(*args, **kwargs)
    return _builtin_(function, args, kwargs, skip)


def _builtin_(function: Any, args: Any, kwargs: Any, skip: Any) -> Any:
    if _known_(function, args, kwargs):
        return _unless_missed_(lambda: function(*args, **kwargs), skip)
    if function in _COPYING_ and _usable_(args) and all(_usable_(arg) for arg in args):
        return _copied_(function(*args, **kwargs)) if _known_(kwargs) else skip()
    return skip()


def _method_(
    holder: Any, name: str, call: Any, args: Any, kwargs: Any, skip: Any, *owners: Any
) -> Any:
    if _known_(holder, args, kwargs):
        return _unless_missed_(lambda: call(holder, args, kwargs), skip)
    if not (_usable_(holder) and _usable_(args) and isinstance(holder, (list, dict))):
        return skip()
    if name == "append":
        _hold_(args, holder, *owners)
        return call(holder, args, kwargs)
    if name in ("keys", "values", "items"):
        return _copied_(list(call(holder, args, kwargs)))
    return call(holder, args, kwargs) if name in ("get", "pop") and _known_(args) else skip()


def _copied_(items: Any) -> Any:
    if isinstance(items, int):
        return items
    for item in items:
        if isinstance(item, tuple):
            _hold_(item)
    return _hold_(items)


def _unless_missed_(work: Any, skip: Any) -> Any:
    """Run a builtin, but drop its result if a callback, such as a `key`, met an unknown value."""
    misses = _UNKNOWN_.misses
    try:
        value = work()
    except Exception:
        if _UNKNOWN_.misses == misses:
            raise
    return value if _UNKNOWN_.misses == misses else skip()
