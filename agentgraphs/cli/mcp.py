"""Tools from the MCP servers of an `mcpServers` JSON file."""

import atexit
from collections import Counter
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import Any

from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.drivers import Blocking
from agentgraphs.core.text import describe
from agentgraphs.errors import ConfigError
from agentgraphs.tools.mcp.settings import read_servers


def connect(path: str) -> list[BaseTool]:
    """Start or reach each server, and stay connected until the process ends."""
    if not find_spec("fastmcp"):
        raise ConfigError("--mcp needs the 'mcp' extra (in a clone: pip install '.[mcp]').")
    with suppress_langchain_beta_warning():
        from langchain.mcp import MCPAdapter

    connections, offered = AsyncExitStack(), []
    atexit.register(lambda: _on_the_tools_loop(connections.aclose()))
    for name, server in read_servers(path).items():
        try:
            adapter = MCPAdapter({"mcpServers": {name: server}})
            _on_the_tools_loop(connections.enter_async_context(adapter))
            offered += [(name, tool) for tool in _on_the_tools_loop(_tools_of(adapter))]
        except Exception as error:
            raise ConfigError(f"The MCP server {name!r} failed. {describe(error)}") from error
    uses = Counter(tool.name for _, tool in offered)
    return [
        tool.model_copy(update={"name": f"{name}_{tool.name}"}) if uses[tool.name] > 1 else tool
        for name, tool in offered
    ]


async def _tools_of(adapter: Any) -> list[BaseTool]:
    """The adapter leaves out the shape of a tool's result, which a program's planner is shown."""
    schemas = {tool.name: tool.output_schema for tool in await adapter.client.list_tools()}
    tools: list[BaseTool] = await adapter.list_tools()
    for tool in tools:
        if schema := schemas.get(tool.name):
            tool.metadata = {**(tool.metadata or {}), "output_schema": schema}
    return tools


def _on_the_tools_loop(work: Any) -> Any:
    """A client is bound to a loop, so it is opened on the one where a blocking run calls tools."""
    return Blocking().detach(None, lambda: work).result()
