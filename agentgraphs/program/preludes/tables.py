"""Tables as lists of dicts. The host reads and writes them, in answer to `_table_`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:

    def _table_(action: str, source: Any, options: dict[str, Any]) -> Any: ...


_AT_ONCE_ = 5_000  # Passing a whole large table in one message would take much more memory.


def read_table(name: Any, sheet: Any = None, decimal: Any = None, day_first: Any = None) -> Any:
    source = name if isinstance(name, bytes) else str(name)
    count = _table_("read", source, {"sheet": sheet, "decimal": decimal, "day_first": day_first})
    if count is ...:
        return ...
    return [
        row for _ in range(0, count, _AT_ONCE_) for row in _table_("take", "", {"most": _AT_ONCE_})
    ]


def write_table(name: Any, rows: Any) -> None:
    rows = list(rows)
    for start in range(0, len(rows), _AT_ONCE_):
        _table_("add", "", {"rows": rows[start : start + _AT_ONCE_], "start": start})
    _table_("write", str(name), {"count": len(rows)})
