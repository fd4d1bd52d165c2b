"""Switching off a client's own retries, which would multiply ours and escape the budget."""

import sys
from typing import Any

from langchain_core.language_models import BaseChatModel


def without_retries(model: BaseChatModel) -> BaseChatModel:
    """Return a copy of an OpenAI-style `model` that tries each request once; others as they are."""
    # A model of that family has imported its module, so the others need not pay for the import.
    if "langchain_openai" not in sys.modules:
        return model

    import openai
    from langchain_openai.chat_models.base import BaseChatOpenAI

    if not isinstance(model, BaseChatOpenAI):
        return model

    # The clients are built with the model, so `max_retries` alone would change nothing.
    changes: dict[str, Any] = {}
    for kind in ("client", "async_client"):
        root = getattr(model, f"root_{kind}")
        if isinstance(root, openai.OpenAI | openai.AsyncOpenAI) and root.max_retries:
            once = root.with_options(max_retries=0)
            changes |= {f"root_{kind}": once, kind: once.chat.completions, "max_retries": 0}
    return model.model_copy(update=changes) if changes else model
