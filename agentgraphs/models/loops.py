"""Using one model from several event loops, as each `asyncio.run` makes a new one.

An open connection belongs to the loop that opened it, and fails in any other.
"""

import asyncio
import sys
import threading
from typing import Any

from langchain_core.language_models import BaseChatModel

_pools: dict[asyncio.AbstractEventLoop, Any] = {}
_lock = threading.Lock()


def for_loop(model: BaseChatModel, loop: asyncio.AbstractEventLoop) -> BaseChatModel:
    """Return an OpenAI-style `model` with connections that `loop` can use. This may block.

    A model that was given an HTTP client keeps it, and so does every model in the first loop.
    """
    if "langchain_openai" not in sys.modules or getattr(model, "http_async_client", None):
        return model

    import openai

    root = getattr(model, "root_async_client", None)
    if not isinstance(root, openai.AsyncOpenAI):
        return model
    with _lock:
        if loop not in _pools:
            _pools[loop] = openai.DefaultAsyncHttpxClient() if _pools else None
            for ended in [other for other in _pools if other is not loop and other.is_closed()]:
                del _pools[ended]
        pool = _pools[loop]
    if pool is None:
        return model
    root = root.with_options(http_client=pool)
    return model.model_copy(
        update={"root_async_client": root, "async_client": root.chat.completions}
    )
