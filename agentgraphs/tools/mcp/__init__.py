"""`mcp_tools`, which connects to MCP servers and returns their tools."""

import os
from collections import Counter
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.threads import in_thread
from agentgraphs.errors import ConfigError

Servers = Mapping[str, Any] | str | os.PathLike[str]


def mcp_tools(servers: Servers) -> list[BaseTool]:
    """Connect to MCP servers, and return their tools as LangChain tools, both sync and async.

    Call it once, and keep the tools: each server stays connected for as long as they are in use,
    and is connected again if its session ends. It needs the `mcp` extra. See docs/tools.md.

    Example:
        ```python
        from agentgraphs import create_program, mcp_tools

        tools = mcp_tools({"mcpServers": {"notes": {"command": "python", "args": ["notes.py"]}}})
        graph = create_program("openai:gpt-5.4-mini", tools)
        ```

    Args:
        servers: `{"mcpServers": {name: settings}}`, just its inner dict, or the path of a JSON
            file that holds it. The commands in it are run, so use only files that you trust.

    Raises:
        ConfigError: The settings cannot be used, or a server cannot be started or reached.
    """
    # Use a thread, since `langgraph dev` refuses to read files on its event loop.
    return in_thread(lambda: _tools_of(servers)).result()


def _tools_of(servers: Servers) -> list[BaseTool]:
    if not find_spec("fastmcp"):
        raise ConfigError("MCP servers need the 'mcp' extra (in a clone: pip install '.[mcp]').")
    from agentgraphs.tools.mcp.calls import as_tool
    from agentgraphs.tools.mcp.connection import Connection
    from agentgraphs.tools.mcp.settings import read_servers

    connections = [Connection(name, one) for name, one in read_servers(servers).items()]
    listings = [connection.list_tools() for connection in connections]  # They start together.
    offered = [
        (connection, tool)
        for connection, listing in zip(connections, listings, strict=True)
        for tool in listing.result()
    ]
    uses = Counter(tool.name for _, tool in offered)
    return [
        as_tool(server, tool, f"{server.name}_{tool.name}" if uses[tool.name] > 1 else tool.name)
        for server, tool in offered
    ]
