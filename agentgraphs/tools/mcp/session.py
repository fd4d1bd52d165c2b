"""One session with an MCP server, and the calls that are in flight on it.

A client is tied to the event loop that opened it, but tools are called from any thread or loop. So
every session lives on one background loop, and all the coroutines here run on it.
"""

import asyncio
import atexit
import concurrent.futures
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import httpx2
from fastmcp import Client
from fastmcp.client.transports import SSETransport, StreamableHttpTransport
from fastmcp.mcp_config import MCPServerTypes
from mcp import types

from agentgraphs.core.runtime.threads import background_loop

T = TypeVar("T")
Question = tuple[types.ElicitRequestParams, asyncio.Future[types.ElicitResult]]

_CLOSING_SECONDS = 10


@dataclass(eq=False)
class Exchange:
    """What a server has sent during one piece of work, apart from the result."""

    statuses: list[int] = field(default_factory=list)
    """The HTTP status of each request. The MCP client leaves them out of its errors."""
    questions: asyncio.Queue[Question] = field(default_factory=asyncio.Queue)
    has_asked: bool = False
    is_waiting: bool = False
    """Whether a question is with the user."""

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run the work in a context of its own, which the MCP client passes on to our hooks."""
        context = Context()
        context.run(_exchange.set, self)
        return asyncio.create_task(work, context=context)


_exchange: ContextVar[Exchange | None] = ContextVar("exchange", default=None)
_open: set["Session"] = set()


def mcp_loop() -> asyncio.AbstractEventLoop:
    """The loop of all sessions. It is not that of async tools, which may block on an MCP tool."""
    return background_loop("mcp")


class Session:
    """A client, from its handshake until it is closed. One that has ended is never reopened."""

    def __init__(self, server: MCPServerTypes) -> None:
        transport = server.to_transport()
        if isinstance(transport, StreamableHttpTransport | SSETransport):
            transport.httpx_client_factory = _http_client
        self.client: Client[Any] = Client(transport, elicitation_handler=self._on_question)
        self.handshake = Exchange()
        self.opening = self.handshake.start(self._open())
        self._calls: dict[Exchange, asyncio.Task[Any]] = {}
        self._closing: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        _open.add(self)

    @property
    def has_ended(self) -> bool:
        """Whether it is known that no further call can be made."""
        if self._closing or self._loop is not mcp_loop():  # A forked process has another loop.
            return True
        if not self.opening.done():
            return False
        # FastMCP has no public way to tell that a server's process has died. Without this check, a
        # write would be sent to the dead process, and its outcome would count as unknown.
        has_died = getattr(self.client.transport, "_is_session_dead", lambda: False)
        return not self.client.is_connected() or has_died()

    async def call(
        self, exchange: Exchange, name: str, args: dict[str, Any], **answers: Any
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Send one request, from the task that `exchange` started."""
        task = asyncio.current_task()
        assert task
        self._calls[exchange] = task
        try:
            reply = self.client.session.call_tool(name, args, allow_input_required=True, **answers)
            return cast(types.CallToolResult | types.InputRequiredResult, await reply)
        finally:
            del self._calls[exchange]

    def close(self) -> None:
        """Take no more calls, and close once those in flight have ended. Any thread may call it."""

        def begin() -> None:
            self._closing = self._closing or asyncio.create_task(self._close_when_idle())

        self._loop.call_soon_threadsafe(begin, context=Context())

    async def _open(self) -> list[types.Tool]:
        await self.client.__aenter__()  # type: ignore[no-untyped-call]
        # Every session lists the tools, since the client checks results against their schemas.
        return await self.client.list_tools()

    async def _close_when_idle(self) -> None:
        while self._calls:
            await asyncio.wait(self._calls.values())
        await self._close()

    async def _close(self) -> None:
        self.opening.cancel()
        await asyncio.gather(self.opening, return_exceptions=True)
        # Closing raises whatever broke the connection, which its calls have reported already.
        for close in (self.client.close, self.client.transport.close):
            with suppress(Exception):
                await close()
        _open.discard(self)

    async def _on_question(self, _: str, __: Any, params: Any, ___: Any) -> types.ElicitResult:
        """Hand a question to the call that it belongs to, and wait for the answer.

        Before protocol 2026-07-28, a server asks with a request of its own, which names no call.
        Over HTTP it arrives in the call's response. Otherwise only a lone call is sure to be meant.
        """
        exchange = _exchange.get()
        if exchange not in self._calls:
            running = [one for one in self._calls if not one.is_waiting]
            if len(running) != 1:
                raise RuntimeError("The client cannot tell which call the question belongs to.")
            [exchange] = running
        assert exchange
        answer: asyncio.Future[types.ElicitResult] = self._loop.create_future()
        exchange.has_asked = exchange.is_waiting = True
        exchange.questions.put_nowait((params, answer))
        self._calls[exchange].add_done_callback(lambda _: _cancel(answer))
        try:
            return await answer
        finally:
            exchange.is_waiting = False


def _cancel(answer: asyncio.Future[types.ElicitResult]) -> None:
    """Tell the server that a question will not be answered, unless it has been."""
    if not answer.done():
        answer.set_result(types.ElicitResult(action="cancel"))


def _http_client(*args: Any, **options: Any) -> httpx2.AsyncClient:
    async def note(response: httpx2.Response) -> None:
        if (exchange := _exchange.get()) and not response.is_redirect:
            exchange.statuses.append(response.status_code)

    # There is no limit on reading, since each call has its own.
    options["timeout"] = options.get("timeout") or httpx2.Timeout(30, read=None)
    return httpx2.AsyncClient(*args, **options, event_hooks={"response": [note]})


@atexit.register
def _close_all() -> None:
    """End the servers' processes before ours ends."""
    own = [session for session in list(_open) if session._loop is mcp_loop()]
    closing = [asyncio.run_coroutine_threadsafe(one._close(), mcp_loop()) for one in own]
    concurrent.futures.wait(closing, _CLOSING_SECONDS)
