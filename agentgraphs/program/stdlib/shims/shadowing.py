"""Finding what a call means when a variable has the same name as a tool."""

from typing import Any

_CALLABLE = ("function", "builtin_function_or_method", "type", "partial", "_lru_cache_wrapper")


def finder(name: str, make_tool: Any, names_by_id: dict[int, str]) -> Any:
    """A function that reads the variable, and gives its value if that is callable, or the tool."""
    # Register a new tool object, and keep it alive here. Assigning the variable frees the original
    # one, and any other object could then get its id and be mistaken for the tool.
    for old in [key for key, known in names_by_id.items() if known == name]:
        names_by_id.pop(old)
    tool = make_tool(name)

    def find(read: Any) -> Any:
        try:
            value = read()
        except NameError:  # Inside a function, `orders = orders()` reads an unassigned local.
            return tool
        is_callable = type(value).__name__ in _CALLABLE or hasattr(value, "__call__")  # noqa: B004
        return value if is_callable else tool

    return find
