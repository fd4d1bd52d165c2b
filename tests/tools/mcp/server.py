"""A real MCP server: `server.py JOURNAL [PORT] [old]`. It notes in the journal what it has done.

With a port it serves HTTP, and otherwise stdio. With `old`, it refuses protocol 2026-07-28, so it
has sessions and asks its questions in the middle of a request.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from fastmcp import Context, FastMCP
from mcp import types
from pydantic import BaseModel
from starlette.responses import Response

journal, IS_OLD = Path(sys.argv[1]), "old" in sys.argv
server = FastMCP("bank")
SURE = {"type": "object", "properties": {}}
TRANSFER = {
    "type": "object",
    "properties": {
        "cents": {"type": "integer", "minimum": 1},
        "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
    },
    "required": ["cents"],
}


class Account(BaseModel):
    owner: str
    process: int


def note(text):
    with journal.open("a") as file:
        print(text, file=file)


@server.tool(annotations={"read_only_hint": True})
def account() -> Account:
    """Whose account it is."""
    return Account(owner="Ada", process=os.getpid())


@server.tool
async def pay(to: str, then: str = "") -> str:
    """Pay someone."""
    if to == "nobody":
        raise ValueError("There is no such payee.")
    note(f"paid {to}")
    if then == "die":
        os._exit(1)
    if then == "hang":
        await asyncio.sleep(600)
    return "paid"


@server.tool
def receipt():
    """A receipt in several media."""
    return [
        types.TextContent(text="Paid."),
        types.ImageContent(data="AAAA", mime_type="image/png"),
        types.AudioContent(data="BBBB", mime_type="audio/wav"),
        types.ResourceLink(name="r", uri="bank://r.pdf", mime_type="application/pdf"),
    ]


async def ask(ctx, message, form, state):
    """The answer on the old protocol. On the new one, the result that asks for it."""
    if IS_OLD:
        return await ctx.session.elicit_form(message, form, related_request_id=ctx.request_id)
    params = types.ElicitRequestFormParams(message=message, requested_schema=form)
    requests = {"only": types.ElicitRequest(params=params)}
    return types.InputRequiredResult(input_requests=requests, request_state=state)


@server.tool
async def close(name: str, ctx: Context):
    """Close an account. It does some of the work before it asks."""
    if IS_OLD or not ctx.request_state:
        note(f"froze {name}")
        answer = await ask(ctx, f"Close {name}?", SURE, "frozen")
        if not IS_OLD:
            return answer
    else:
        answer = ctx.input_responses["only"]
    if answer.action != "accept":
        return "Kept open."
    note(f"closed {name}")
    return "Closed."


@server.tool
async def transfer(ctx: Context):
    """Ask for a form, and then for a confirmation."""
    if IS_OLD:
        note("began")
        form = (await ask(ctx, "How much?", TRANSFER, "")).content
        await ask(ctx, "Sure?", SURE, "")
        summary = f"{form['cents']!r} {form['speed']}"
    elif not ctx.request_state:
        note("began")
        return await ask(ctx, "How much?", TRANSFER, "form")
    elif ctx.request_state == "form":
        form = ctx.input_responses["only"].content
        return await ask(ctx, "Sure?", SURE, f"{form['cents']!r} {form['speed']}")
    else:
        summary = ctx.request_state
    note(f"sent {summary}")
    return "Sent."


def with_token(app):
    """If there is a file `token` beside the journal, every request must carry its text."""

    async def checked(scope, receive, send):
        token, given = journal.with_name("token"), dict(scope.get("headers", ()))
        sent = given.get(b"authorization", b"").decode()
        if scope["type"] == "http" and token.exists() and sent != f"Bearer {token.read_text()}":
            return await Response(f"Bad token: {sent}", 401)(scope, receive, send)
        if IS_OLD and given.get(b"mcp-method") == b"server/discover":
            return await Response("No session.", 400)(scope, receive, send)
        return await app(scope, receive, send)

    return checked


if ports := [int(word) for word in sys.argv[2:] if word.isdigit()]:
    import uvicorn

    uvicorn.run(with_token(server.http_app()), host="127.0.0.1", port=ports[0])
else:
    if IS_OLD:  # A client first tries the new protocol's `server/discover`.
        probe, error = json.loads(input()), {"code": types.METHOD_NOT_FOUND, "message": "Unknown."}
        print(json.dumps({"jsonrpc": "2.0", "id": probe["id"], "error": error}), flush=True)
    server.run(show_banner=False, log_level="ERROR")
