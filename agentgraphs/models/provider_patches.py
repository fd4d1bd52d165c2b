"""Copies of clients, mended where no setting will do. `quirks.py` says which needs which."""

import copy
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from agentgraphs.errors import ConfigError
from agentgraphs.models.quirks import quirks_of

OLLAMA_CONTEXT = 32_768
# A connection that is kept open breaks when the next call comes from another event loop.
_CLOSE = {"connection": "close"}


def mended(model: BaseChatModel) -> BaseChatModel:
    """This may block. The caller's model is not changed."""
    # Unless it is asked to, a client of an OpenAI-style server streams with no count of tokens,
    # and then no budget of tokens or cost would hold.
    if getattr(model, "stream_usage", False) is None:
        model = model.model_copy(update={"stream_usage": True})
    mend = _MENDS.get(quirks_of(model).mended_by)
    return mend(model) if mend else model


def restrain_openrouter(model: Any) -> Any:
    """With `max_retries=0`, OpenRouter's SDK falls back on its own policy: an hour of retries."""
    options = {"retries": None, "http_headers": _CLOSE}
    return model.model_copy(update={"model_kwargs": options | model.model_kwargs})


def close_connections(model: Any) -> Any:
    client = copy.copy(model.async_client)
    client.headers = {**client.headers, **_CLOSE}
    return model.model_copy(update={"async_client": client})


def return_reasoning(model: Any) -> Any:
    """DeepSeek wants its reasoning back in a request with tools, but its client drops that."""
    changed = model.model_copy()
    object.__setattr__(changed, "__class__", _returning_reasoning(model.__class__))
    return changed


@cache
def _returning_reasoning(client: Any) -> Any:
    def payload_of(self: Any, input_: Any, **options: Any) -> Any:
        payload = client._get_request_payload(self, input_, **options)
        if payload.get("tools"):
            messages = self._convert_input(input_).to_messages()
            for message, sent in zip(messages, payload["messages"], strict=True):
                if message.type == "ai":
                    reasoning = message.additional_kwargs.get("reasoning_content")
                    sent["reasoning_content"] = reasoning or ""
        return payload

    members = {"_get_request_payload": payload_of, "__module__": client.__module__}
    return type(client.__name__, (client,), members)


def fit_ollama(model: Any) -> Any:
    """Ollama drops what overflows its context, unannounced. So set a size, and keep prompts to it.

    Its client has no profile, but the server knows the model's limit and whether it has tools.
    """
    import httpx
    import ollama

    about = ollama.ShowResponse(model_info={})
    # If the server is away, the first call says so, and is tried again.
    with suppress(ollama.ResponseError, ConnectionError, httpx.HTTPError):
        about = model._client.show(model.model)
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", about.parameters or "", re.MULTILINE)
    wanted = model.num_ctx or (int(in_modelfile[1]) if in_modelfile else _ollama_context())
    facts = about.modelinfo or {}
    limit = facts.get(f"{facts.get('general.architecture')}.context_length", wanted)
    profile = {"max_input_tokens": min(wanted, limit)}
    if about.capabilities:
        profile["tool_calling"] = "tools" in about.capabilities
    unpooled = {"limits": httpx.Limits(max_keepalive_connections=0)}  # As `_CLOSE` does.
    changes = {
        "num_ctx": min(wanted, limit),
        "profile": profile | (model.profile or {}),
        "async_client_kwargs": unpooled | (model.async_client_kwargs or {}),
    }
    return type(model)(**{key: getattr(model, key) for key in model.model_fields_set} | changes)


def _ollama_context() -> int:
    tokens = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip() or "0"
    if not tokens.isdecimal():
        raise ConfigError(f"OLLAMA_CONTEXT_LENGTH must be a number of tokens, not {tokens!r}.")
    return int(tokens) or OLLAMA_CONTEXT


_MENDS: dict[str, Callable[[BaseChatModel], BaseChatModel]] = {
    mend.__name__: mend
    for mend in (restrain_openrouter, close_connections, return_reasoning, fit_ollama)
}
