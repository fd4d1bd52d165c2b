"""A connection to one MCP server, which outlasts its sessions and never sends a call twice.

The one exception is a call that the server turned away unread, because its session had ended.
"""

import asyncio
import re
import uuid
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from http.client import responses
from typing import Any, TypedDict

from fastmcp.mcp_config import MCPConfig, RemoteMCPServer, StdioMCPServer
from langchain_core.tools import ToolException
from mcp import MCPError, types

from agentgraphs.core.nested import texts_in
from agentgraphs.core.text import describe
from agentgraphs.errors import ConfigError
from agentgraphs.tools.mcp.session import Exchange, Session, mcp_loop

REPLY_SECONDS = 300.0
"""How long a server may take to reply, unless its `timeout` says otherwise."""
ANSWER_SECONDS = 3600.0
"""How long a call is kept open while its question is with the user."""

_POLLING_SECONDS = 1.0
_ELICIT = "elicitation/create"
_REFUSALS = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS, types.URL_ELICITATION_REQUIRED)


class Asked(TypedDict):
    """A server's questions, and what is needed to go on with their call. It is plain JSON."""

    questions: dict[str, dict[str, Any]]
    state: str | None
    """From protocol 2026-07-28, the request has ended, and a new one carries on from this."""
    open_call: str | None
    """Before that, the request stays open in this process, under this key."""


Answers = dict[str, types.ElicitResult]
Reply = types.CallToolResult | Asked


def in_doubt(problem: str) -> ToolException:
    """The error of a call that may have run. Its cause tells it from a refusal by the server."""
    error = ToolException(problem)
    error.__cause__ = ConnectionError("The call did not finish.")
    return error


class Connection:
    """One server. Its methods may be called from any thread, and return futures."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.name, self._secrets = name, _secrets_in(settings)
        if not settings.keys() & {"command", "url"}:
            raise ConfigError(f'The MCP server {name!r} needs a "command" or a "url".')
        try:
            # Check its own kind first. `MCPConfig` would list why it is none of the four kinds.
            (StdioMCPServer if "command" in settings else RemoteMCPServer).model_validate(settings)
            self._server = MCPConfig.from_dict({"mcpServers": {name: settings}}).mcpServers[name]
        except ValueError as error:
            raise ConfigError(self._explain(error, Exchange())) from None
        milliseconds = self._server.timeout
        self._seconds = REPLY_SECONDS if milliseconds is None else milliseconds / 1000 or None
        self._session: Session | None = None
        self._open_calls: dict[str, tuple[Exchange, asyncio.Task[Reply], asyncio.Future[Any]]] = {}

    def list_tools(self) -> Future[list[types.Tool]]:
        """Connect, and list the server's tools. The error is a `ConfigError`."""

        async def listed() -> list[types.Tool]:
            return (await self._live_session(ConfigError)).opening.result()

        return asyncio.run_coroutine_threadsafe(listed(), mcp_loop())

    def call(
        self, name: str, args: dict[str, Any], asked: Asked | None, answers: Answers
    ) -> Future[Reply]:
        """Start a call, or go on with one that `asked`. The error is a `ToolException`."""
        return asyncio.run_coroutine_threadsafe(self._call(name, args, asked, answers), mcp_loop())

    def abandon(self, asked: Asked) -> None:
        """Cancel the call that asked, if it is still open."""
        if open_call := self._open_calls.pop(asked["open_call"] or "", None):
            mcp_loop().call_soon_threadsafe(open_call[1].cancel)

    async def _call(
        self, name: str, args: dict[str, Any], asked: Asked | None, answers: Answers
    ) -> Reply:
        if not (asked and asked["open_call"]):
            exchange = Exchange(has_asked=bool(asked))
            state = asked["state"] if asked else None
            request = self._request(exchange, name, args, state, answers)
            return await self._next_reply(exchange, exchange.start(request))
        if asked["open_call"] not in self._open_calls:
            raise in_doubt(
                f"The MCP server {self.name!r} did not get the answer: its call was open in "
                "another process, or too long ago."
            )
        exchange, task, answer = self._open_calls.pop(asked["open_call"])
        if not answer.done():
            answer.set_result(*answers.values())
        return await self._next_reply(exchange, task)

    async def _next_reply(self, exchange: Exchange, task: asyncio.Task[Reply]) -> Reply:
        """Wait for a request to end, or for a question that the server asks in the middle of it."""
        question = asyncio.create_task(exchange.questions.get())
        try:
            done, _ = await asyncio.wait(
                [task, question], timeout=self._seconds, return_when=asyncio.FIRST_COMPLETED
            )
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            question.cancel()
        if task in done:
            return task.result()
        if not done:
            task.cancel()
            raise in_doubt(f"The MCP server {self.name!r} did not reply in {self._seconds:g} s.")
        params, answer = question.result()
        key = uuid.uuid4().hex
        self._open_calls[key] = exchange, task, answer
        asked = Asked(questions={"": _as_json(params)}, state=None, open_call=key)
        expiry = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self.abandon, asked)

        def settle(_: Any) -> None:
            """If the request ends unanswered, its result is kept for the resume until `expiry`."""
            if not task.cancelled():
                task.exception()  # Otherwise asyncio would log an error that is never read.
            if key not in self._open_calls:
                expiry.cancel()

        task.add_done_callback(settle)
        return asked

    async def _request(
        self,
        exchange: Exchange,
        name: str,
        args: dict[str, Any],
        state: str | None,
        answers: Answers,
        *,
        may_resend: bool = True,
    ) -> Reply:
        session = await self._live_session(in_doubt if exchange.has_asked else ToolException)
        exchange.statuses.clear()
        try:
            result = await session.call(
                exchange, name, args, request_state=state, input_responses=answers or None
            )
        except Exception as error:
            has_expired = 404 in exchange.statuses and session.client.transport.get_session_id()
            if has_expired or getattr(error, "code", None) == types.CONNECTION_CLOSED:
                self._forget(session)
            was_refused = not exchange.has_asked and _was_refused(error, exchange.statuses)
            if was_refused and has_expired and may_resend:
                return await self._request(exchange, name, args, state, answers, may_resend=False)
            failure = (ToolException if was_refused else in_doubt)(self._explain(error, exchange))
            raise failure from failure.__cause__  # The client's own error may hold a key.
        if isinstance(result, types.CallToolResult):
            return result
        if not (requests := result.input_requests):  # The server is still working.
            exchange.has_asked = True
            await asyncio.sleep(_POLLING_SECONDS)
            return await self._request(exchange, name, args, result.request_state, {})
        if others := [one.method for one in requests.values() if one.method != _ELICIT]:
            raise in_doubt(f"The MCP server {self.name!r} needs {others[0]}, which is not offered.")
        questions = {key: _as_json(request.params) for key, request in requests.items()}
        return Asked(questions=questions, state=result.request_state, open_call=None)

    async def _live_session(self, failure: Callable[[str], Exception]) -> Session:
        """The session, opened anew if the last has ended. Callers share one handshake."""
        if self._session and self._session.has_ended:
            self._forget(self._session)
        if not self._session:
            try:
                self._session = Session(self._server)
            except ValueError as error:
                raise failure(self._explain(error, Exchange())) from None
            self._closer = weakref.finalize(self, self._session.close)
        session = self._session
        await asyncio.wait([session.opening], timeout=REPLY_SECONDS)
        if not session.opening.done() or session.opening.cancelled():
            problem: BaseException | None = TimeoutError("It did not reply to the handshake.")
        else:
            problem = session.opening.exception()
        if problem:
            self._forget(session)
            raise failure(self._explain(problem, session.handshake))
        return session

    def _forget(self, session: Session) -> None:
        if self._session is session:
            self._session = None
            self._closer()

    def _explain(self, error: BaseException, exchange: Exchange) -> str:
        """What went wrong, with no key in it."""
        server, status = f"The MCP server {self.name!r}", (exchange.statuses or [200])[-1]
        if status in (401, 403):
            return f"{server} refused access: HTTP {status} {responses[status]}. Check its token."
        if isinstance(error, MCPError):
            error = ConfigError(f"{error.message} {error.data or ''}".strip())
        http = f" with HTTP {status}" if status >= 400 else ""
        return f"{server} failed{http}. {describe(error, self._secrets)}"


def _was_refused(error: Exception, statuses: list[int]) -> bool:
    """Whether the server is known not to have run the tool."""
    if statuses and all(400 <= status < 500 and status != 408 for status in statuses):
        return True
    return isinstance(error, MCPError) and error.code in _REFUSALS and len(statuses) <= 1


def _secrets_in(settings: dict[str, Any]) -> list[str]:
    """Every part of a server's settings that may be a key."""
    given = texts_in([settings.get(key) for key in ("headers", "auth", "env", "url")])
    parts = re.split(r"[\s?&=:@]", " ".join(given))  # As in `Bearer KEY` and `?key=KEY`.
    return [*given, *parts]


def _as_json(params: Any) -> dict[str, Any]:
    return dict(params.model_dump(mode="json", exclude_none=True))
