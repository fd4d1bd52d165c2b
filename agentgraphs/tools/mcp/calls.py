"""A server's tool as a LangChain tool: one call, through any questions, up to its result."""

import threading
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from mcp import types

from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.core.runtime.run import enclosing_run
from agentgraphs.tools.mcp.connection import Answers, Asked, Connection, Reply, in_doubt
from agentgraphs.tools.mcp.progress import Progress
from agentgraphs.tools.mcp.questions import ask, wording

Result = tuple[list[dict[str, Any]], dict[str, Any] | None]
"""Content blocks and an artifact, as LangChain's own MCP adapter returns them."""


def as_tool(connection: Connection, tool: types.Tool, name: str) -> BaseTool:
    """The tool under this name, with the server's hints and result schema in its metadata."""
    call = partial(_call, connection, tool.name)

    def blocking(**args: Any) -> Any:
        return Blocking().adapt(call)(args, Blocking())

    async def awaiting(**args: Any) -> Any:
        return await call(args, Awaiting())

    hints = tool.annotations.model_dump(exclude_none=True) if tool.annotations else {}
    about = {"server": {"name": connection.name}, "tool": {"annotations": hints}}
    return StructuredTool(
        name=name,
        description=tool.description or "",
        args_schema=tool.input_schema,
        func=blocking,
        coroutine=awaiting,
        response_format="content_and_artifact",
        metadata={"mcp": about, "output_schema": tool.output_schema},
        handle_tool_error=_for_model,
    )


async def _call(connection: Connection, name: str, args: dict[str, Any], driver: Driver) -> Result:
    """Make a call. After a pause this runs again, and goes on from the server's last question."""

    async def send(asked: Asked | None, answers: Answers) -> Reply:
        reply, run = connection.call(name, args, asked, answers), enclosing_run()
        # Under `invoke`, a step that times out cannot stop this thread, so keep its limit here too.
        seconds = min(run.meter.step_seconds, threading.TIMEOUT_MAX) if run else None
        try:
            await driver.wait(reply, seconds)
        finally:
            reply.cancel()
        if reply.cancelled():
            raise in_doubt(f"The MCP server {connection.name!r} did not reply in time.")
        return reply.result()

    progress = Progress(driver, connection.name, name, args)
    log = await progress.read()
    reply = (log and log.pop()) or await send(None, {})
    given: list[types.ElicitResult] = []
    for asked in log:
        # LangGraph hands out stored answers by their order, so earlier ones must be taken first.
        given = [*given, *ask(connection.name, name, asked).values()] if asked else []
    while isinstance(reply, dict):
        if not progress.can_pause:
            connection.abandon(reply)
            raise _unanswered(connection.name, reply)
        if not await progress.keep(reply):
            connection.abandon(reply)  # A read that started early is made again before it pauses.
        answers = ask(connection.name, name, reply)
        given += answers.values()
        try:
            reply = await send(reply, answers)
        except ToolException:
            await progress.end()
            raise
    await progress.end()
    return _result_of(reply, was_declined=any(one.action != "accept" for one in given))


def _unanswered(server: str, asked: Asked) -> ToolException:
    """With no checkpointer a run cannot pause, so its turn ends with the question."""
    question = wording(server, asked)
    if run := enclosing_run():
        run.meter.end_with(question)
    return in_doubt(
        f"The call was cancelled, as only a run with a checkpointer can ask. {question}"
    )


def _result_of(result: types.CallToolResult, was_declined: bool) -> Result:
    blocks = list(map(_block_of, result.content))
    text = "\n".join(block["text"] for block in blocks if "text" in block)
    if result.is_error:
        raise ToolException(text or "The MCP server reported an error, and gave no reason.")
    if was_declined:
        # Servers report "Cancelled" as a success, and later writes must not rely on that.
        raise in_doubt(f"The user declined the server's question. It then replied: {text}")
    structured = result.structured_content
    return blocks, None if structured is None else {"structured_content": structured}


def _block_of(content: Any) -> dict[str, Any]:
    """An MCP content block as LangChain's."""
    part = getattr(content, "resource", content)
    if hasattr(part, "text"):
        return {"type": "text", "text": part.text}
    mime_type = part.mime_type or "application/octet-stream"
    kind = next((one for one in ("image", "audio") if mime_type.startswith(f"{one}/")), "file")
    data = getattr(part, "data", None) or getattr(part, "blob", None)
    source = {"url": str(part.uri)} if content.type == "resource_link" else {"base64": data or ""}
    return {"type": kind, **source, "mime_type": mime_type}


def _for_model(error: ToolException) -> str:
    """The error's text in `create_agent`, which has no record of writes to stop a repeat."""
    warning = "If the call changes anything, it may have done so. Check before you repeat it."
    return f"{error}\n{warning}" if error.__cause__ else str(error)
