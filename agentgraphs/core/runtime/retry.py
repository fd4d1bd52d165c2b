"""Retrying a call after a transient failure, such as a rate limit or a lost connection."""

import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import tenacity
from langchain_core.exceptions import ModelError as ProviderError

from agentgraphs.core.runtime.run import Run
from agentgraphs.models.quirks import OUT_OF_CREDIT, STATUS_OF_CODE

T = TypeVar("T")

LONGEST_DELAY = 60.0

_BACK_OFF = tenacity.wait_exponential(0.25) + tenacity.wait_random(0, 0.25)
# Rate limits are usually per minute, and five of these waits add up to about a minute.
_THROTTLED = tenacity.wait_exponential(2) + tenacity.wait_random(0, 2)

# HTTP clients share no base class, and importing each of them to test for it would be slow.
_NETWORK_ERRORS = {
    "APIConnectionError",
    "ChunkedEncodingError",
    "ClientConnectionError",
    "ClientPayloadError",
    "ConnectionClosedError",
    "ConnectionError",
    "NetworkError",
    "ProtocolError",
    "RemoteProtocolError",
    "Timeout",
    "TimeoutError",
    "TimeoutException",
}
# OpenRouter's client reports an error inside a reply as a plain ValueError.
_CODE_IN_TEXT = re.compile(r"OpenRouter API returned an error.*\(code: (\d+)\)$", re.DOTALL)


async def retrying(
    run: Run,
    call: Callable[[], Awaitable[T]],
    attempts: int,
    may_pass: Callable[[Exception], bool] | None = None,
) -> T:
    """Make a call up to `attempts` times, waiting for `Retry-After` or else backing off.

    `may_pass` says which errors are worth a retry, and defaults to `is_transient`.
    """

    if attempts == 1:
        # Skip tenacity for one attempt, the usual case for tools: it is slower than a quick tool.
        run.stop_if_drained()
        return await call()

    def is_worth_retrying(error: BaseException) -> bool:
        if not isinstance(error, Exception) or not (may_pass or is_transient)(error):
            return False
        return (_asked_delay(error) or 0) <= LONGEST_DELAY

    policy = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(is_worth_retrying),
        stop=tenacity.stop_after_attempt(attempts),
        wait=_delay,
        sleep=run.sleep,
        before=lambda _: run.stop_if_drained(),
        reraise=True,
    )

    # Wrap `call`, since tenacity awaits only a function that it can see is a coroutine function.
    async def attempt() -> T:
        return await call()

    return await policy(attempt)


def is_transient(error: BaseException) -> bool:
    """Whether a retry may succeed: after a rate limit, a server error or a network fault."""
    if OUT_OF_CREDIT.intersection(_codes(error)):
        return False
    if isinstance(error, ProviderError):
        return error.is_retryable
    if status := status_of(error):
        return status in (408, 429) or status >= 500
    return is_network_error(error)


def is_network_error(error: BaseException) -> bool:
    """Whether a connection was lost or timed out, whichever HTTP client raised the error."""
    kinds = {kind.__name__ for cause in causes_of(error) for kind in type(cause).__mro__}
    return bool(kinds & _NETWORK_ERRORS)


def is_time_out(error: BaseException) -> bool:
    """Whether the error is a time-out, going by the names of its classes."""
    return any("Timeout" in kind.__name__ for kind in type(error).__mro__)


def status_of(error: BaseException) -> int | None:
    """The HTTP status of an error. An error in mid-stream has only a code, which is mapped."""
    for code in _codes(error):
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
        if code in STATUS_OF_CODE:
            return STATUS_OF_CODE[code]
    return None


def _codes(error: BaseException) -> Iterator[str]:
    """Every status and error code, wherever a client keeps it."""
    for cause in causes_of(error):
        found = [
            _at(cause, "status_code"),
            _at(cause, "response", "status_code"),
            _at(cause, "response", "ResponseMetadata", "HTTPStatusCode"),
            _at(cause, "response", "Error", "Code"),
            _at(cause, "body", "code"),
            _at(cause, "body", "type"),
            _at(cause, "body", "error", "type"),
        ]
        if isinstance(status := _at(cause, "status"), int):  # As in urllib and aiohttp.
            found.append(status)
        if type(cause) is ValueError and (written := _CODE_IN_TEXT.match(str(cause))):
            found.append(written[1])
        yield from (str(code).lower() for code in found if code)


def _delay(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    assert error is not None
    if (asked := _asked_delay(error)) is not None:
        return asked
    return (_THROTTLED if status_of(error) == 429 else _BACK_OFF)(state)


def _asked_delay(error: BaseException) -> float | None:
    """`Retry-After` as seconds or a date, or the `retryDelay` in the body of Google's errors."""
    for cause in causes_of(error):
        details = _at(cause, "details", "error", "details")
        for asked in [
            _at(cause, "response", "headers", "retry-after"),
            _at(cause, "response", "ResponseMetadata", "HTTPHeaders", "retry-after"),
            _at(cause, "headers", "retry-after"),
            *(_at(part, "retryDelay") for part in (details if isinstance(details, list) else ())),
        ]:
            with suppress(ValueError, OverflowError):
                date = parsedate_tz(text := str(asked))
                return max(0.0, mktime_tz(date) - time.time() if date else float(text.rstrip("s")))
    return None


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each error that caused it or that it wraps, as a group does."""
    while error:
        yield error
        for inner in (*getattr(error, "exceptions", ()), getattr(error, "reason", None)):
            yield from causes_of(inner) if isinstance(inner, BaseException) else ()
        error = error.__cause__
