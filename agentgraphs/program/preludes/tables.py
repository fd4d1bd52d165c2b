"""Tables as lists of dicts. The host reads and writes them, in answer to `_table_`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:

    def _table_(action: str, source: Any, options: dict[str, Any]) -> Any: ...


def read_table(name: Any, sheet: Any = None, decimal: Any = None, day_first: Any = None) -> Any:
    source = name if isinstance(name, bytes) else str(name)
    return _table_("read", source, {"sheet": sheet, "decimal": decimal, "day_first": day_first})


def write_table(name: Any, rows: Any) -> None:
    _table_("write", str(name), {"rows": list(rows)})
