"""A stand-in for OpenAI's chat completions, on loopback, for tests and benchmarks.

with OpenAIStandIn(lambda request: "Hello", failure_rate=0.3) as server:
    server.model().invoke("Hi")  # Or give a process `server.environment`.
"""

import json
import random
import re
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_core.messages import AIMessage

KEY = "sk-stand-in-0123456789"
MODEL = "gpt-4o-mini"
FAULTS = (429, 500, 503, "drop", "break")
"""A status, a connection dropped before any reply, and a reply that breaks off half-way."""


def as_asked(tools, reply):
    """A reply that is one block of Python, as a call of `run_python` if that tool is bound."""
    block = re.fullmatch(r"```python\n(.*?)\n?```", reply, re.S) if isinstance(reply, str) else None
    if not (block and "run_python" in json.dumps(tools or [])):
        return reply
    return AIMessage("", tool_calls=[{"name": "run_python", "args": {"code": block[1]}, "id": "1"}])


@dataclass
class Recorded:
    """A reply that is a recorded stream of server-sent events, sent as it is."""

    body: str


class OpenAIStandIn(ThreadingHTTPServer):
    """`reply(request)` returns text, an `AIMessage` (see `testing.tool_calls`) or `Recorded`.

    `latency` passes before each reply, and `line_delay` before each line of it, streamed or not.
    `faults` meet the first requests in turn (None lets one through), and then a seeded share
    `failure_rate` of the rest fails. With a `key`, any other key is refused.
    `requests` holds every request's JSON, and `outcomes` what each one met.
    """

    request_queue_size = 1024

    def __init__(
        self,
        reply,
        latency=0.0,
        *,
        line_delay=0.0,
        faults=(),
        failure_rate=0.0,
        seed=0,
        retry_after=0,
        key=None,
    ):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.latency, self.line_delay = reply, latency, line_delay
        self.faults, self.failure_rate = iter(faults), failure_rate
        self.retry_after, self.key = retry_after, key
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environment = {
            "AGENTGRAPHS_MODEL": f"openai:{MODEL}",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": key or KEY,
        }
        self.requests, self.outcomes = [], []
        self._random, self._lock = random.Random(seed), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def model(self, **fields):
        """A real client of this server."""
        from langchain_openai import ChatOpenAI

        settings = {"model": MODEL, "api_key": self.key or KEY, "stream_usage": True}
        return ChatOpenAI(base_url=self.url, **settings | fields)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Clients get killed on purpose.
            super().handle_error(request, client_address)

    def admit(self, request, key):
        with self._lock:
            outcome = next(self.faults, None)
            if outcome is None and self.failure_rate and self._random.random() < self.failure_rate:
                outcome = self._random.choice(FAULTS)
            if self.key and key != self.key:
                outcome = 401
            self.requests.append(request)
            self.outcomes.append(outcome or 200)
            return outcome or 200


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        request = json.loads(body)
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        outcome = self.server.admit(request, key)
        self.close_connection |= outcome in ("drop", "break")
        if outcome == "drop":
            return None
        if outcome == 401:
            return self._refuse(401, f"Incorrect API key provided: {key}")
        if outcome not in (200, "break"):
            return self._refuse(outcome, "The stand-in failed on purpose.")
        time.sleep(self.server.latency)
        try:
            _check_rules(request)
            reply = as_asked(request.get("tools"), self.server.reply(request))
        except Exception as error:  # No client retries a 400, so a faulty script fails at once.
            return self._refuse(400, repr(error))
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        send = self._stream if request.get("stream") else self._whole
        return send(request, reply, broken=outcome == "break")

    def _refuse(self, status, message):
        headers = {"Retry-After": self.server.retry_after} if status == 429 else {}
        self._send_json(status, {"error": {"message": message, "type": "stand_in"}}, headers)

    def _start(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status, value, headers, broken=False):
        body = json.dumps(value).encode()
        self._start(
            status, {"Content-Type": "application/json", "Content-Length": len(body), **headers}
        )
        self.wfile.write(body[: len(body) // 2] if broken else body)

    def _whole(self, request, reply, broken):
        time.sleep(self.server.line_delay * len(reply.text.splitlines()))
        message = {"role": "assistant", "content": reply.text, **_calls(reply)}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        value = _envelope(request, "chat.completion", [choice], usage=_usage(request, reply))
        self._send_json(200, value, {}, broken)

    def _stream(self, request, reply, broken):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in self._events(request, reply, broken):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
            self.wfile.flush()
        if not broken:
            self.wfile.write(b"0\r\n\r\n")

    def _events(self, request, reply, broken):
        def event(choices, **rest):
            chunk = _envelope(request, "chat.completion.chunk", choices, **rest)
            return f"data: {json.dumps(chunk)}\n\n"

        def delta(content, finish_reason=None):
            return event([{"index": 0, "delta": content, "finish_reason": finish_reason}])

        if isinstance(reply, Recorded):
            yield reply.body[: len(reply.body) // 2] if broken else reply.body
            return
        yield delta({"role": "assistant", "content": ""})
        text = reply.text[: len(reply.text) // 2] if broken else reply.text
        for line in text.splitlines(keepends=True):
            time.sleep(self.server.line_delay)
            yield delta({"content": line})
        if not broken:
            yield delta(_calls(reply), _finish_reason(reply))
            if request.get("stream_options", {}).get("include_usage"):
                yield event([], usage=_usage(request, reply))
            yield "data: [DONE]\n\n"


def _check_rules(request):
    """What the stricter providers refuse."""
    messages = request["messages"]
    roles = [message["role"] for message in messages]
    if "user user" in " ".join(roles):
        raise ValueError("Two user turns in a row.")
    calls = [call for message in messages for call in message.get("tool_calls") or ()]
    for named in [*messages, *(item["function"] for item in calls + request.get("tools", []))]:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", named.get("name", "none")):
            raise ValueError(f"Invalid name: {named['name']!r}.")
    if len(calls) != roles.count("tool"):
        raise ValueError("Each tool call needs one tool message.")


def _envelope(request, kind, choices, **rest):
    head = {"id": "chatcmpl-0", "object": kind, "created": 0, "model": request["model"]}
    return {**head, "choices": choices, **rest}


def _calls(reply):
    calls = [
        {
            "index": index,
            "id": call["id"],
            "type": "function",
            "function": {
                "name": call["name"],
                "arguments": json.dumps(args) if isinstance(args := call["args"], dict) else args,
            },
        }
        for index, call in enumerate([*reply.tool_calls, *reply.invalid_tool_calls])
    ]
    return {"tool_calls": calls} if calls else {}


def _finish_reason(reply):
    usual = "tool_calls" if reply.tool_calls else "stop"
    return reply.response_metadata.get("finish_reason", usual)


def _usage(request, reply):
    """The reply's own `usage_metadata`, or else four characters to a token."""
    prompt = json.dumps([request["messages"], request.get("tools")])
    written = reply.text + json.dumps(_calls(reply))
    used = reply.usage_metadata or {
        "input_tokens": len(prompt) // 4,
        "output_tokens": len(written) // 4 + 1,
    }
    cached = used.get("input_token_details", {}).get("cache_read", 0)
    return {
        "prompt_tokens": used["input_tokens"],
        "completion_tokens": used["output_tokens"],
        "total_tokens": used["input_tokens"] + used["output_tokens"],
        "prompt_tokens_details": {"cached_tokens": cached},
    }
