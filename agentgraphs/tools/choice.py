"""Finding the tools that a flag or an environment variable names."""

import importlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from agentgraphs import tools as built_in
from agentgraphs.core.text import describe
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.tools.vision import vision_experts

BUILT_IN_TOOLS = ("calculator", "web_search", "wikipedia")


def choose_tools(
    names: Sequence[str], docs: Sequence[str], connected: Sequence[Any] = ()
) -> list[Any]:
    """Built-in tools that are named replace the default ones. `connected` are MCP servers'."""
    chosen = [name for name in dict.fromkeys(names) if ":" not in name]
    for name in chosen:
        if name not in (*BUILT_IN_TOOLS, "vision", "none"):
            raise ConfigError(
                f"Unknown tool {name!r}. The built-in ones are: {', '.join(BUILT_IN_TOOLS)}, "
                "vision, none. Name your own as module:name."
            )
    own = [tool for name in dict.fromkeys(names) if ":" in name for tool in _import_tools(name)]
    own += connected
    if "vision" in chosen:
        own += vision_experts()
    taken = make_toolbox(own)
    if docs:
        name = "search_documents" if "search" in taken else "search"
        own.insert(0, built_in.document_search(docs, name=name))
    if not chosen:
        defaults = ["calculator"] if names or docs or connected else BUILT_IN_TOOLS
        chosen = [name for name in defaults if name not in taken]
    return [*own, *(getattr(built_in, name) for name in chosen if name in BUILT_IN_TOOLS)]


def _import_tools(reference: str) -> list[Any]:
    """The tool, or the list of tools, at `module:name` or `file.py:name`."""
    found = load_object(reference, "--tools")
    return list(found) if isinstance(found, list | tuple) else [found]


def load_function(reference: str, flag: str) -> Callable[..., Any]:
    """The function at `module:name` or `file.py:name`."""
    if ":" not in reference or not callable(found := load_object(reference, flag)):
        raise ConfigError(f"{flag} {reference} does not name a function, as FILE.py:name does.")
    return cast(Callable[..., Any], found)


def load_object(reference: str, flag: str) -> Any:
    place, _, name = reference.rpartition(":")
    folder, module_name = Path.cwd(), place
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        if not path.is_file():
            raise ConfigError(f"{flag} {reference}: there is no file {place}.")
        folder, module_name = path.parent, path.stem
    sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(module_name), name)
    except Exception as error:
        raise ConfigError(f"{flag} {reference} cannot be loaded. {describe(error)}") from error
